//! The guard on changes of policy. A change is made, and then policy is compared with what it was.
//! If it could let one person run what needs two, it is undone and becomes a proposal.

mod differences;
mod weakening;

use std::sync::Arc;

use chrono::TimeDelta;
use serde_json::json;
use twokey_core::{AgentId, Change, ErrorCode, Problem, ProposalState, Role, TokenScope, shorten};

pub(crate) use self::weakening::Baseline;
use crate::{
    Caller, Engine, Error,
    model::{
        caller::Person,
        digest,
        error::Answer,
        event::EventKind,
        proposal::{ChangeEffects, ProposalRecord, ProposedChange},
    },
    store::{Command, Transaction},
};

const LIFETIME: TimeDelta = TimeDelta::days(7);
const MOST_PENDING_EACH: usize = 100;

impl Engine {
    /// Like [`Self::write`], for a command that could weaken a demand. It must do what `change` says.
    pub(crate) async fn write_or_propose<T: Send + 'static>(
        &self,
        caller: Caller,
        change: ProposedChange,
        command: impl Command<T>,
    ) -> Result<T, Error> {
        let change = Arc::new(change);
        let answer = self.write(move |tx| {
            Box::pin(async move {
                caller.require_scope(TokenScope::Policy, &tx.governance())?;
                let baseline = Baseline::of(tx);
                let value = command(tx).await?;
                match guard(tx, &caller, &baseline, &change).await? {
                    Some(proposed) => Ok(Answer::Refused(proposed)),
                    None => Ok(Answer::Done(value)),
                }
            })
        });
        answer.await?.into_result()
    }
}

/// Returns what to tell the caller, if their change has been undone and proposed.
async fn guard(
    tx: &mut Transaction,
    caller: &Caller,
    baseline: &Baseline,
    change: &ProposedChange,
) -> Result<Option<Problem>, Error> {
    let person = caller.person(&baseline.governance)?;
    if baseline.trusts(person) {
        baseline.lift_replaced_demands(tx).await?;
        return Ok(None);
    }
    let effects = baseline.effects(tx, person.user.id).await?;
    if effects.reasons.is_empty() {
        baseline.keep_revoked_demands(tx, person.user.id).await?;
        return Ok(None);
    }
    let agent_id = baseline.sole_agent(tx)?;
    tx.start_over().await?;
    let proposal = propose(tx, person, change, effects, agent_id).await?;
    let whose = if person.user.has(Role::Admin) { "another" } else { "an" };
    let message = format!(
        "This change needs {whose} admin's approval, so it has been proposed and not made: {}/proposals/{}",
        tx.settings().origin(),
        proposal.id
    );
    Ok(Some(Problem { proposal_id: Some(proposal.id), ..ErrorCode::Proposed.because(message) }))
}

async fn propose(
    tx: &mut Transaction,
    proposer: Person<'_>,
    change: &ProposedChange,
    effects: ChangeEffects,
    agent_id: Option<AgentId>,
) -> Result<ProposalRecord, Error> {
    let written = json!(change);
    let digest = digest::of_json(&json!([written, effects]));
    let mut own = tx.read().pending_proposals().await?;
    own.retain(|other| {
        other.proposer == proposer.user.id && other.state_at(tx.now()) == ProposalState::Pending
    });
    if let Some(same) = own.iter().find(|other| other.digest == digest) {
        return Ok(same.clone());
    }
    if own.len() >= MOST_PENDING_EACH {
        let message = format!(
            "A person may have at most {MOST_PENDING_EACH} proposals pending. Cancel some."
        );
        return Err(ErrorCode::RateLimited.because(message).retry_after(60).into());
    }

    let operation = written.get("operation").and_then(|name| name.as_str()).unwrap_or_default();
    let proposal = ProposalRecord {
        id: digest::new_id(),
        seq: tx.next_seq(),
        state: ProposalState::Pending,
        operation: operation.to_owned(),
        headline: headline(&effects.changes),
        agent_id,
        digest,
        proposer: proposer.user.id,
        authors: proposer.user.possible_holders(),
        created_at: tx.now(),
        expires_at: tx.now() + LIFETIME,
        decided_by: None,
        decided_at: None,
        comment: None,
    };
    tx.insert_proposal(&proposal, &effects, change).await?;
    let event_kind = EventKind::ProposalCreated {
        proposal_id: proposal.id,
        operation: proposal.operation.clone(),
        proposal_hash: proposal.hash(),
        changes: effects.changes,
        reasons: effects.reasons,
        expires_at: proposal.expires_at,
    };
    tx.record(proposer.actor(), agent_id, event_kind);
    Ok(proposal)
}

/// The first change, and how many more there are.
pub(crate) fn headline(changes: &[Change]) -> String {
    let first = changes.first().map(|change| shorten(&change.what, 160)).unwrap_or_default();
    match changes.len() {
        0 | 1 => first,
        count => format!("{first} (and {} more)", count - 1),
    }
}
