//! Failed sign-ins are counted in memory and logged together, so that strangers cannot grow the log.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use parking_lot::Mutex;
use twokey_core::{Time, Username};

use crate::{
    Engine, Error,
    model::{
        event::{Actor, EventKind},
        sign_in::Failures,
    },
};

const MOST_NAMED: usize = 20;

#[derive(Default)]
pub struct UnloggedFailures(Mutex<Option<Failures>>);

impl UnloggedFailures {
    pub fn add(&self, account: Option<&Username>, from: IpAddr, now: Time) {
        let mut unlogged = self.0.lock();
        let failures = unlogged.get_or_insert(Failures {
            since: now,
            count: 0,
            accounts: BTreeMap::new(),
            addresses: BTreeSet::new(),
        });
        failures.count += 1;
        if let Some(name) = account
            && (failures.accounts.len() < MOST_NAMED || failures.accounts.contains_key(name))
        {
            *failures.accounts.entry(name.clone()).or_default() += 1;
        }
        if failures.addresses.len() < MOST_NAMED {
            failures.addresses.insert(from);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_none()
    }
}

impl Engine {
    pub(crate) async fn log_failed_sign_ins(&self) -> Result<(), Error> {
        let Some(failures) = self.0.failed_sign_ins.0.lock().take() else { return Ok(()) };
        self.write(|tx| {
            Box::pin(async {
                tx.record(Actor::System, None, EventKind::SignInsFailed(failures));
                Ok(())
            })
        })
        .await
    }
}
