//! Holding an open request to the clock and to today's policy.

use twokey_core::{Call, Derived, State, UserId};
use twokey_policy::Recheck;

use super::{Grounds, Record};
use crate::{
    Error, StoreError, digest,
    event::{Actor, Happened},
    store::{Content, Write},
};

pub async fn expire(tx: &mut Write, record: &mut Record) -> Result<(), StoreError> {
    if record.approval.expire(tx.now()) {
        tx.save_request(record, Actor::System, Happened::RequestExpired {}, Vec::new()).await?;
    }
    Ok(())
}

/// Afterwards `record.verdict` is today's, for any request that could still be granted.
pub async fn recheck(tx: &mut Write, record: &mut Record) -> Result<(), Error> {
    expire(tx, record).await?;
    let state = record.approval.state();
    if !state.is_open() && state != State::Consumed {
        return Ok(());
    }
    let governance = tx.governance();
    let policy = governance.policy(record.agent_id, &record.scope.tool, tx.now())?;
    let policy_digest = digest::of_policy(&policy.recorded());

    // The same policy gives the same verdict, so the call is read and judged only after a change.
    let mut grounds = None;
    if policy_digest != record.policy_digest {
        let call: Call = tx.read().part(record.seq()).await?;
        let derived: Derived = tx.read().part(record.seq()).await?;
        let today = grounds.insert(Grounds::decide(&policy, &record.scope, &call, &derived));
        (record.policy_digest, record.verdict) = (policy_digest, today.decision.verdict);
    }
    let found = record.approval.recheck(record.verdict, governance.operators(), tx.now());
    if found != Recheck::Unchanged {
        let grounds = grounds
            .filter(|_| found == Recheck::PolicyTightened)
            .as_ref()
            .map(Content::new)
            .transpose()?;
        let happened = Happened::RequestRechecked { terms: record.approval.terms() };
        tx.save_request(record, Actor::System, happened, grounds.into_iter().collect()).await?;
        // A shorter window may already have passed.
        expire(tx, record).await?;
    }
    Ok(())
}

/// Returns to the queue what rested on this person's approvals, so that others see it there.
pub async fn recheck_approved_by(tx: &mut Write, user: UserId) -> Result<(), Error> {
    for mut record in tx.read().open_requests().await? {
        if record.approval.ballots().iter().any(|ballot| ballot.user_id == user) {
            recheck(tx, &mut record).await?;
        }
    }
    Ok(())
}
