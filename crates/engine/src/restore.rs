//! Making a database safe to use after it has been set back to an earlier moment.

use twokey_core::{ReasonCode, Time};

use crate::{
    Engine, Error, StoreError, allowance, credential,
    event::{Actor, Happened},
    governance::Account,
    request::cancel_if_open,
    store::Write,
};

const AT_A_TIME: usize = 200;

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
        let mut restoration = self.write(|tx| Box::pin(begin(tx))).await?;
        let open = self.0.store.reader().await?.open_requests().await?;
        restoration.requests = open.len();
        for records in open.chunks(AT_A_TIME) {
            let ids: Vec<_> = records.iter().map(|record| record.id).collect();
            self.write(move |tx| {
                Box::pin(async move {
                    for mut record in tx.read().requests(&ids).await? {
                        cancel_if_open(
                            tx,
                            &mut record,
                            Actor::Machine,
                            ReasonCode::DatabaseRestored,
                        )
                        .await?;
                    }
                    Ok(())
                })
            })
            .await?;
        }
        let sessions = self.0.store.reader().await?.sessions_with_allowances(self.now()).await?;
        restoration.sessions = sessions.len();
        for id in sessions {
            self.write(move |tx| {
                Box::pin(async move {
                    let session = tx.read().known_session(id).await?;
                    allowance::revoke_all(tx, &session, Actor::Machine).await
                })
            })
            .await?;
        }
        Ok(restoration)
    }
}

async fn begin(tx: &mut Write) -> Result<Restoration, Error> {
    let last = tx.next_seq() - 1;
    let last = tx
        .read()
        .events(&[last])
        .await?
        .pop()
        .ok_or_else(|| StoreError::Location("the database is empty".into()))?;
    let last_event_at = last.event.at;
    let verifier_key =
        crate::settings::last_logged(tx.read()).await?.map(|settings| settings.verifier_key);
    tx.record(Actor::Machine, None, Happened::Restored { last_event_at });
    for agent in tx.governance().agents() {
        credential::revoke_all(tx, agent.id).await?;
    }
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
