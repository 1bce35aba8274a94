//! Holding an open request to the clock, to today's policy and to its session.

use twokey_core::{Call, Derived, Grant, Rule, State, UserId};
use twokey_policy::{Policy, Recheck, SessionFacts, Verdict};

use super::{Grounds, Record, timer::escalate_if_due};
use crate::{
    Error, StoreError, allowance, digest,
    event::{Actor, Happened},
    store::{Content, Write},
};

pub async fn expire(tx: &mut Write, record: &mut Record) -> Result<(), StoreError> {
    if record.approval.expire(tx.now()) {
        tx.save_request(record, Actor::System, Happened::RequestExpired {}, Vec::new()).await?;
    }
    Ok(())
}

/// Returns today's verdict, for any request that could still be granted.
pub async fn recheck(tx: &mut Write, record: &mut Record) -> Result<Verdict, Error> {
    expire(tx, record).await?;
    let state = record.approval.state();
    if !state.is_open() && state != State::Consumed || record.erased_at.is_some() {
        return Ok(record.verdict.clone());
    }
    if tx.settings().sign_in.passkey_for_dual_control {
        record.approval.demand_touch();
    }
    escalate_if_due(tx, record).await?;
    let governance = tx.governance();
    let policy = governance.policy(record.agent_id, &record.scope.tool, tx.now())?;
    let policy_digest = digest::of_policy(&policy.recorded());
    // The same policy gives the same verdict, so the call is read and judged only after a change.
    let mut grounds = None;
    if policy_digest != record.policy_digest {
        let by_policy = grounds.insert(assess(tx, record, &policy).await?).decision.verdict.clone();
        (record.policy_digest, record.verdict) = (policy_digest, by_policy);
    }
    let cover = allowance::standing_cover(tx, record).await?;
    let session =
        tx.session_of(record).await?.map(|session| SessionFacts { risk: session.risk(tx), cover });
    let today = record.verdict.clone().in_session(&record.scope, session.as_ref());

    let contents =
        match (record.approval.recheck(&today, governance.operators(), tx.now()), grounds) {
            (Recheck::Unchanged, _) => return Ok(today),
            (Recheck::VoteVoided, _) => Vec::new(),
            (Recheck::PolicyTightened, Some(grounds)) => {
                vec![Content::new(&grounds.in_session(session))?]
            }
            (Recheck::PolicyTightened, None) => {
                vec![Content::new(&assess(tx, record, &policy).await?.in_session(session))?]
            }
        };
    let happened = Happened::RequestRechecked {
        grant_id: record.verdict.grant_id(),
        terms: record.approval.terms().cloned(),
    };
    tx.save_request(record, Actor::System, happened, contents).await?;
    // A shorter window may already have passed.
    expire(tx, record).await?;
    Ok(today)
}

async fn assess(
    tx: &mut Write,
    record: &Record,
    policy: &Policy<&Grant, &Rule>,
) -> Result<Grounds, StoreError> {
    let call: Call = tx.read().part(record.call_seq()).await?;
    let derived: Derived = tx.read().part(record.call_seq()).await?;
    Ok(Grounds::assess(policy, &record.scope, &call, &derived))
}

/// Returns to the queue what rested on this person's word, so that others see it there.
pub async fn recheck_approved_by(tx: &mut Write, user: UserId) -> Result<(), Error> {
    for mut record in tx.read().open_requests_naming(user).await? {
        let mut ballots = record.approval.ballots().iter().chain(record.approval.confirmation());
        if ballots.any(|ballot| ballot.user_id == user)
            || record.cover.iter().any(|cover| cover.user_id == user)
        {
            recheck(tx, &mut record).await?;
            // A group that had all it owed may have to escalate after all.
            tx.reset_timer(&record).await?;
        }
    }
    Ok(())
}
