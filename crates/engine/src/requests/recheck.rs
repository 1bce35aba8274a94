//! Holding an open request to the clock, to today's policy and to its session.

use std::{collections::HashSet, sync::Arc};

use twokey_core::{AgentId, RequestId, UserId};
use twokey_policy::{AllowanceUse, Recheck, SessionFacts, Verdict};

use super::{assessment, budget, close::expire, timer::escalate_if_due};
use crate::{
    Engine, Error, StoreError,
    model::{
        content::{Content, Part},
        digest,
        event::{Actor, EventKind},
        governance::Governance,
        parts::DecisionRecord,
        request::RequestRecord,
    },
    store::{Keep, Transaction},
};

const RECHECKED_AT_A_TIME: usize = 100;

/// Returns today's verdict, for any request that could still be granted.
pub async fn recheck(tx: &mut Transaction, record: &mut RequestRecord) -> Result<Verdict, Error> {
    expire(tx, record).await?;
    if record.could_be_granted() {
        let governance = tx.governance();
        let policy = governance.policy(record.agent_id, &record.scope.tool, tx.now())?;
        let policy_digest = digest::of_policy(&policy.recorded());
        // The same policy gives the same verdict, so the call is judged again only after a change.
        if policy_digest != record.policy_digest {
            let mut today = assessment::for_writer(tx, record, &policy, &policy_digest).await?;
            if record.approval.state().is_open()
                && (record.has_shares || !today.decision.charges.is_empty())
            {
                budget::weigh_again(tx, record, Arc::make_mut(&mut today)).await?;
                tx.assessments().keep(record, &policy_digest, today.clone());
            }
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
    let cover = valid_allowance_uses(tx, record).await?;
    let session =
        tx.session_of(record).await?.map(|session| SessionFacts { risk: session.risk(tx), cover });
    let today = record.verdict.clone().in_session(&record.scope, session.as_ref());
    let contents = match record.approval.recheck(&today, tx.governance().voters(), tx.now()) {
        Recheck::Unchanged => return Ok(today),
        Recheck::VoteVoided => Vec::new(),
        Recheck::PolicyTightened => {
            vec![Content::new(&policy_decision(tx, record).await?.in_session(session))?]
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
async fn policy_decision(
    tx: &mut Transaction,
    record: &RequestRecord,
) -> Result<DecisionRecord, StoreError> {
    match tx.assessments().get(record, &record.policy_digest) {
        Some(assessed) => Ok(DecisionRecord::clone(&assessed)),
        None => {
            let contents = tx.read().contents(record.id, &[DecisionRecord::NAME]).await?;
            Ok(contents.required::<DecisionRecord>()?.without_session())
        }
    }
}

/// Returns to the queue what rested on this person's word, so that others see it there.
pub async fn recheck_approved_by(tx: &mut Transaction, user: UserId) -> Result<(), Error> {
    for mut record in tx.read().open_requests_naming(user).await? {
        let has_voted = record.approval.ballots().iter().any(|ballot| ballot.user_id == user);
        let has_confirmed =
            record.approval.confirmation().is_some_and(|ballot| ballot.user_id == user);
        let has_allowed = record.cover.iter().any(|allowance| allowance.user_id == user);
        if has_voted || has_confirmed || has_allowed {
            recheck_support(tx, &mut record).await?;
            // A group that had all it owed may have to escalate after all.
            tx.reset_timer(&record).await?;
        }
    }
    Ok(())
}

/// The allowances that a request was let through with. None, unless all of them still stand.
async fn valid_allowance_uses(
    tx: &mut Transaction,
    record: &RequestRecord,
) -> Result<Vec<AllowanceUse>, StoreError> {
    for allowance in &record.cover {
        let governance = tx.governance();
        let id = allowance.allowance_id;
        let stands = if allowance.remembered {
            tx.read().remembered(id).await?.is_some_and(|stored| stored.stands(&governance))
        } else {
            tx.read().allowance(id).await?.is_some_and(|stored| stored.stands(&governance))
        };
        if !stands {
            return Ok(Vec::new());
        }
    }
    Ok(record.cover.clone())
}

impl Engine {
    /// Holds these agents' open requests to a new policy, and returns those that it denies. With
    /// [`Keep::Nothing`] the policy is a draft. Each use of a request checks again, so nothing rests on this.
    pub(crate) async fn hold_to_policy(
        &self,
        agents: &HashSet<AgentId>,
        governance: &Arc<Governance>,
        keep: Keep,
    ) -> Result<Vec<RequestRecord>, Error> {
        let mut open = self.0.store.reader().await?.open_requests().await?;
        open.retain(|record| {
            agents.contains(&record.agent_id) && !record.approval.is_overdue(self.now())
        });
        open.sort_by_key(RequestRecord::seq);
        let mut denied = Vec::new();
        for records in open.chunks(RECHECKED_AT_A_TIME) {
            for record in records {
                let today = self.assessment(record, governance).await?;
                if today.is_some_and(|today| matches!(today.decision.verdict, Verdict::Denied(_))) {
                    denied.push(record.clone());
                }
            }
            if keep == Keep::Changes {
                self.recheck_all(records.iter().map(|record| record.id).collect()).await?;
            }
        }
        Ok(denied)
    }

    async fn recheck_all(&self, ids: Vec<RequestId>) -> Result<(), Error> {
        let rechecked = self.write(move |tx| {
            Box::pin(async move {
                for mut record in tx.read().requests(&ids).await? {
                    recheck(tx, &mut record).await?;
                }
                Ok(())
            })
        });
        match rechecked.await {
            // A later change has overtaken this one.
            Err(Error::Outdated(_)) => Ok(()),
            done => done,
        }
    }
}
