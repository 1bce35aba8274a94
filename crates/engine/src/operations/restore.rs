//! Making an instance safe to use after its database or its clock has been set back.

use chrono::TimeDelta;
use futures_util::future::BoxFuture;
use twokey_core::{ReasonCode, Time};

use crate::{
    Engine, Error, StoreError,
    agents::credential,
    model::{
        event::{Actor, EventKind},
        governance::Account,
        request::RequestRecord,
    },
    proposals,
    requests::{
        allowance,
        close::{cancel_if_open, expire_at},
        remembered,
    },
    store::Transaction,
};

const AT_A_TIME: usize = 200;

/// A clock may be this far behind the log at a start without having been set.
const USUAL_LAG: TimeDelta = TimeDelta::seconds(2);

type EndRequest =
    for<'a> fn(&'a mut Transaction, &'a mut RequestRecord) -> BoxFuture<'a, Result<(), StoreError>>;

pub struct Restoration {
    pub last_event_at: Time,
    pub requests: usize,
    pub sessions: usize,
    pub sign_ins: u64,
    /// The key that the log was last started with.
    pub verifier_key: Option<String>,
}

impl Engine {
    /// What was open then may have been spent, denied or revoked since, so none of it may be used.
    /// For whoever can open the database, which is more than any role gives.
    pub async fn restore(&self) -> Result<Restoration, Error> {
        let restoration = self.write(|tx| Box::pin(begin(tx))).await?;
        self.end_remembered().await?;
        let cancel: EndRequest = |tx, record| {
            Box::pin(cancel_if_open(tx, record, Actor::Machine, ReasonCode::DatabaseRestored))
        };
        Ok(Restoration {
            requests: self.end_open_requests(cancel).await?,
            sessions: self.end_allowances().await?,
            ..restoration
        })
    }

    /// If the clock is behind the log at a start, nobody can tell how long Twokey was away, so all that
    /// lasts only a short time has run out. With `is_accepted`, time then goes back to the clock's.
    pub async fn check_clock(&self, is_accepted: bool) -> Result<(), Error> {
        let lag = self.0.clock.lag();
        if lag <= USUAL_LAG {
            return Ok(());
        }
        let seconds = lag.num_seconds();
        tracing::warn!(
            seconds,
            "the clock is behind the log, so open requests, allowances and credentials end"
        );
        self.end_open_requests(|tx, record| {
            Box::pin(expire_at(tx, record, record.approval.expires_at()))
        })
        .await?;
        self.end_allowances().await?;
        self.write(|tx| Box::pin(end_credentials(tx))).await?;
        self.write(|tx| Box::pin(proposals::cancel_all(tx))).await?;
        if is_accepted {
            self.0.clock.disown(self.0.store.reader().await?.log_end().await?.at);
        }
        self.write(move |tx| {
            tx.record(
                Actor::Machine,
                None,
                EventKind::ClockSetBack { seconds, accepted: is_accepted },
            );
            Box::pin(async { Ok(tx.note_time().await?) })
        })
        .await
    }

    /// Returns how many there were.
    async fn end_open_requests(&self, end: EndRequest) -> Result<usize, Error> {
        let open = self.0.store.reader().await?.open_requests().await?;
        for records in open.chunks(AT_A_TIME) {
            let ids: Vec<_> = records.iter().map(|record| record.id).collect();
            self.write(move |tx| {
                Box::pin(async move {
                    for mut record in tx.read().requests(&ids).await? {
                        end(tx, &mut record).await?;
                    }
                    Ok(())
                })
            })
            .await?;
        }
        Ok(open.len())
    }

    async fn end_remembered(&self) -> Result<(), Error> {
        for id in Vec::from_iter(self.governance().await?.agents().map(|agent| agent.id)) {
            self.write(move |tx| {
                Box::pin(async move {
                    let all = tx.read().remembered_for(id).await?;
                    remembered::revoke(tx, Actor::Machine, all).await
                })
            })
            .await?;
        }
        Ok(())
    }

    /// Returns how many sessions had any.
    async fn end_allowances(&self) -> Result<usize, Error> {
        let sessions = self.0.store.reader().await?.sessions_with_allowances(self.now()).await?;
        for &id in &sessions {
            self.write(move |tx| {
                Box::pin(async move {
                    let session = tx.read().known_session(id).await?;
                    allowance::revoke_all(tx, &session, Actor::Machine).await
                })
            })
            .await?;
        }
        Ok(sessions.len())
    }
}

async fn end_credentials(tx: &mut Transaction) -> Result<(), Error> {
    for agent in tx.governance().agents() {
        credential::revoke_all(tx, agent.id).await?;
    }
    Ok(())
}

async fn begin(tx: &mut Transaction) -> Result<Restoration, Error> {
    let last = tx.next_seq() - 1;
    let last = tx
        .read()
        .events(&[last])
        .await?
        .pop()
        .ok_or_else(|| StoreError::Location("the database is empty".into()))?;
    let last_event_at = last.event.at;
    let verifier_key =
        tx.read().last_logged_settings().await?.map(|settings| settings.verifier_key);
    tx.record(Actor::Machine, None, EventKind::Restored { last_event_at });
    end_credentials(tx).await?;
    proposals::cancel_all(tx).await?;
    tx.delete_all_device_logins().await?;
    tx.delete_all_push_devices().await?;
    for account in tx.governance().accounts().filter(|account| account.link.is_some()) {
        tx.save_account(Account { link: None, ..account.clone() }).await?;
    }
    Ok(Restoration {
        last_event_at,
        requests: 0,
        sessions: 0,
        sign_ins: tx.delete_all_sign_ins().await?,
        verifier_key,
    })
}
