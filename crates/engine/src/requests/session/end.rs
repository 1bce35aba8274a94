//! Ending a session, or only its allowances.

use twokey_core::{ReasonCode, Session, SessionRef, State};

use super::{EVENT_BYTES, enter, find, look_for};
use crate::{
    Caller, Engine, Error,
    model::{caller::Principal, error::forbidden, event::EventKind, session::SessionRecord},
    requests::{allowance, close::cancel_if_open, quota::spend_quota},
    store::Transaction,
};

impl Engine {
    pub async fn end_session(&self, caller: Caller, named: SessionRef) -> Result<Session, Error> {
        let acting = caller.clone();
        let session = self.write(move |tx| Box::pin(end(tx, acting, named))).await?;
        self.view_session(&caller, session).await
    }

    pub async fn revoke_allowances(
        &self,
        caller: Caller,
        named: SessionRef,
    ) -> Result<Session, Error> {
        let acting = caller.clone();
        let session = self
            .write(move |tx| {
                Box::pin(async move {
                    let governance = tx.governance();
                    let caller = acting.principal(&governance)?;
                    let session = find(tx.read(), caller, &named).await?;
                    caller.require_may_restrain(governance.agent(session.agent_id)?)?;
                    let allowances = tx.read().unrevoked_allowances(session.id).await?;
                    let allowances = allowance::seen_by(tx.read(), caller, allowances).await?;
                    allowance::revoke(tx, &session, caller.actor(), allowances).await?;
                    Ok(session)
                })
            })
            .await?;
        self.view_session(&caller, session).await
    }
}

async fn end(
    tx: &mut Transaction,
    caller: Caller,
    named: SessionRef,
) -> Result<SessionRecord, Error> {
    let governance = tx.governance();
    let caller = caller.principal(&governance)?;
    let mut session = match (look_for(tx.read(), caller, &named).await?, caller, &named.session) {
        (Some(session), ..) => session,
        // Its first request may still be on its way, and must find it ended.
        (None, Principal::Agent(agent), Some(name)) => {
            spend_quota(tx, agent.agent_id, EVENT_BYTES).await?;
            enter(tx, agent, name, None, None).await?
        }
        (None, ..) => find(tx.read(), caller, &named).await?,
    };
    caller.require_may_restrain(governance.agent(session.agent_id)?)?;
    let open = tx.read().open_requests_in(&session).await?;
    if caller.is_limited_by_credential() {
        let now = tx.now();
        let live = allowance::live(tx.read(), session.id, &governance, now).await?;
        let sees_allowances =
            live.len() == allowance::seen_by(tx.read(), caller, live).await?.len();
        if !(sees_allowances && open.iter().all(|record| record.is_seen_by(caller))) {
            return Err(forbidden(
                "This session has open requests or allowances that the credential does not cover.",
            )
            .into());
        }
    }
    if !session.ended {
        session.ended = true;
        tx.record_in(&session, caller.actor(), EventKind::SessionEnded {}, Vec::new())?;
    }
    for mut record in open {
        if record.approval.state() != State::ApprovedForManualExecution {
            cancel_if_open(tx, &mut record, caller.actor(), ReasonCode::SessionEnded).await?;
        }
    }
    allowance::revoke_all(tx, &session, caller.actor()).await?;
    Ok(session)
}
