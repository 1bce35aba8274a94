//! Erasing requests' content: on an admin's order, or once it has been kept long enough.

use chrono::TimeDelta;
use twokey_core::{Erase, ErrorCode, Problem, ReasonCode, Request, Role, Time};

use crate::{
    Caller, Engine, Error, allowance,
    event::{Actor, Happened},
    request::{Record, cancel_if_open},
    store::Write,
};

const AT_A_TIME: usize = 100;

impl Engine {
    pub async fn erase_request(
        &self,
        caller: Caller,
        Erase { id, reason }: Erase,
    ) -> Result<Request, Error> {
        let record = self
            .write(move |tx| {
                Box::pin(async move {
                    let actor = caller.with_role(Role::Admin, &tx.governance())?.actor();
                    let mut record = tx
                        .read()
                        .request(id)
                        .await?
                        .ok_or_else(|| Problem::not_found("request"))?;
                    if record.erased_at.is_none() {
                        erase(tx, &mut record, actor, Some(reason.to_string())).await?;
                    }
                    Ok(record)
                })
            })
            .await?;
        if !self.0.store.scrub().await? {
            let message = "The content is erased, but a backup or another reader keeps a copy in the database's journal. Erase it again shortly.";
            return Err(ErrorCode::Unavailable.because(message).retry_after(10).into());
        }
        self.view(record).await
    }

    pub(crate) async fn apply_retention(&self) -> Result<(), Error> {
        let Some(retention_days) = self.settings().retention_days.map(|days| days.get()) else {
            return Ok(());
        };
        let (cutoff, mut requests) = (self.now() - TimeDelta::days(retention_days.into()), 0);
        loop {
            let erased = self.write(move |tx| Box::pin(erase_oldest(tx, cutoff))).await?;
            requests += erased;
            if erased < AT_A_TIME {
                break;
            }
        }
        self.write(move |tx| {
            Box::pin(async move {
                let sessions = tx.blank_names_of_sessions_idle_since(cutoff).await?;
                if requests > 0 || sessions > 0 {
                    tx.record(
                        Actor::System,
                        None,
                        Happened::Pruned { retention_days, requests, sessions },
                    );
                }
                Ok(())
            })
        })
        .await?;
        // If a reader is in the way, the next round tries again.
        Ok(self.0.store.scrub().await.map(drop)?)
    }
}

async fn erase_oldest(tx: &mut Write, cutoff: Time) -> Result<usize, Error> {
    let mut oldest = tx.read().oldest_unerased_requests(AT_A_TIME).await?;
    oldest.retain(|record| record.created_at < cutoff);
    for id in oldest.iter().map(|record| record.id) {
        // Read anew: erasing one can revoke the allowance that the next rests on.
        if let Some(mut record) = tx.read().request(id).await? {
            erase(tx, &mut record, Actor::System, None).await?;
            tx.delete_content(id).await?;
        }
    }
    Ok(oldest.len())
}

async fn erase(
    tx: &mut Write,
    record: &mut Record,
    actor: Actor,
    reason: Option<String>,
) -> Result<(), Error> {
    cancel_if_open(tx, record, actor.clone(), ReasonCode::ContentErased).await?;
    // Only a denied call can name a domain that no admin chose.
    if record.approval.terms().is_none()
        && !tx.governance().agent(record.agent_id)?.domains.contains(&record.scope.domain)
    {
        record.scope.domain = "erased".parse().map_err(|rule| Problem::invalid("domain", rule))?;
    }
    record.erased_at = Some(tx.now());
    tx.save_request(record, actor.clone(), Happened::RequestErased { reason }, Vec::new()).await?;
    if let Some(mut session) = tx.session_of(record).await? {
        let made = tx.read().allowances_from(record.id).await?;
        if !made.is_empty() {
            allowance::revoke(tx, &session, actor, made).await?;
        }
        session.trajectory.forget_calls();
        tx.save_session(&session)?;
        tx.blank_session_name(session.id).await?;
    }
    Ok(tx.blank_content(record.id).await?)
}
