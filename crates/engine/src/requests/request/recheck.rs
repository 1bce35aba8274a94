//! Holding an open request to the clock, to today's policy and to its session.

use twokey_core::{Time, UserId};
use twokey_policy::{Recheck, SessionFacts, Verdict};

use super::{assessment, timer::escalate_if_due};
use crate::{
    Error, StoreError,
    model::{
        content::{Content, Part},
        digest,
        event::{Actor, EventKind},
        parts::DecisionRecord,
        request::RequestRecord,
    },
    requests::allowance,
    store::Transaction,
};

pub async fn expire(tx: &mut Transaction, record: &mut RequestRecord) -> Result<(), StoreError> {
    expire_at(tx, record, tx.now()).await
}

/// As if it were `time` now.
pub async fn expire_at(
    tx: &mut Transaction,
    record: &mut RequestRecord,
    time: Time,
) -> Result<(), StoreError> {
    if record.approval.expire(time) {
        tx.save_request(record, Actor::System, EventKind::RequestExpired {}, Vec::new()).await?;
    }
    Ok(())
}

/// Returns today's verdict, for any request that could still be granted.
pub async fn recheck(tx: &mut Transaction, record: &mut RequestRecord) -> Result<Verdict, Error> {
    expire(tx, record).await?;
    if record.could_be_granted() {
        let governance = tx.governance();
        let policy = governance.policy(record.agent_id, &record.scope.tool, tx.now())?;
        let policy_digest = digest::of_policy(&policy.recorded());
        // The same policy gives the same verdict, so the call is judged again only after a change.
        if policy_digest != record.policy_digest {
            let today = assessment::for_writer(tx, record, &policy, &policy_digest).await?;
            record.policy_digest = policy_digest;
            record.verdict = today.decision.verdict.clone();
        }
    }
    Ok(recheck_support(tx, record).await?)
}

/// Checks its votes, its allowances and its session, under the policy that it was last held to.
/// Only [`recheck`] is enough to let it go ahead.
pub async fn recheck_support(
    tx: &mut Transaction,
    record: &mut RequestRecord,
) -> Result<Verdict, StoreError> {
    expire(tx, record).await?;
    if !record.could_be_granted() {
        return Ok(record.verdict.clone());
    }
    if tx.settings().sign_in.passkey_for_dual_control {
        record.approval.demand_touch();
    }
    escalate_if_due(tx, record).await?;
    let cover = allowance::standing_cover(tx, record).await?;
    let session =
        tx.session_of(record).await?.map(|session| SessionFacts { risk: session.risk(tx), cover });
    let today = record.verdict.clone().in_session(&record.scope, session.as_ref());
    let contents = match record.approval.recheck(&today, tx.governance().operators(), tx.now()) {
        Recheck::Unchanged => return Ok(today),
        Recheck::VoteVoided => Vec::new(),
        Recheck::PolicyTightened => {
            vec![Content::new(&grounds_of(tx, record).await?.in_session(session))?]
        }
    };
    let event_kind = EventKind::RequestRechecked {
        grant_id: record.verdict.grant_id(),
        terms: record.approval.terms().cloned(),
    };
    tx.save_request(record, Actor::System, event_kind, contents).await?;
    // A shorter window may already have passed.
    expire(tx, record).await?;
    Ok(today)
}

/// Policy's part of the latest decision.
async fn grounds_of(
    tx: &mut Transaction,
    record: &RequestRecord,
) -> Result<DecisionRecord, StoreError> {
    match tx.assessments().get(record, &record.policy_digest) {
        Some(assessed) => Ok(DecisionRecord::clone(&assessed)),
        None => Ok(tx
            .read()
            .contents(record.id, &[DecisionRecord::NAME])
            .await?
            .required::<DecisionRecord>()?
            .without_session()),
    }
}

/// Returns to the queue what rested on this person's word, so that others see it there.
pub async fn recheck_approved_by(tx: &mut Transaction, user: UserId) -> Result<(), Error> {
    for mut record in tx.read().open_requests_naming(user).await? {
        let mut ballots = record.approval.ballots().iter().chain(record.approval.confirmation());
        if ballots.any(|ballot| ballot.user_id == user)
            || record.cover.iter().any(|cover| cover.user_id == user)
        {
            recheck_support(tx, &mut record).await?;
            // A group that had all it owed may have to escalate after all.
            tx.reset_timer(&record).await?;
        }
    }
    Ok(())
}
