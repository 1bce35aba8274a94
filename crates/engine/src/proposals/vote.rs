//! A second admin's vote, and the change that it makes in the same transaction.

use std::collections::HashSet;

use twokey_core::{
    AgentId, Choice, ErrorCode, Problem, Proposal, ProposalState, ProposalVote, Role,
};

use super::{end, expire, find, not_pending};
use crate::{
    Caller, Engine, Error,
    agents::{agent, grant, policy_file, rule, template},
    guard::Baseline,
    model::{
        caller::{Identity, Person},
        error::{Answer, forbidden},
        event::{Actor, EventKind},
        proposal::{ProposalRecord, ProposedChange},
    },
    people::group,
    store::{Keep, Transaction},
};

pub const OUTDATED: &str = "What this proposal would change has changed since it was made, so it cannot be applied. Its proposer can make the change again.";

struct Voted {
    record: ProposalRecord,
    changed_agents: HashSet<AgentId>,
}

impl Engine {
    pub async fn vote_on_proposal(
        &self,
        caller: Caller,
        input: ProposalVote,
    ) -> Result<Proposal, Error> {
        let answer = self.write(move |tx| Box::pin(vote(tx, caller, input))).await?;
        let Voted { record, changed_agents } = answer.into_result()?;
        if !changed_agents.is_empty() {
            self.hold_to_policy(&changed_agents, &self.last_governance(), Keep::Changes).await?;
        }
        self.view_proposal(record).await
    }
}

/// Whether this person may deny it.
pub fn check_voter(person: Person<'_>, record: &ProposalRecord) -> Result<(), Problem> {
    if person.user.id == record.proposer {
        return Err(forbidden(
            "You proposed this, so another admin must decide. You can withdraw it.",
        ));
    }
    person.require(Role::Admin)?.in_browser()?;
    Ok(())
}

pub fn check_approver(person: Person<'_>, record: &ProposalRecord) -> Result<(), Problem> {
    check_voter(person, record)?;
    check_independent(person, record)
}

pub fn check_independent(person: Person<'_>, record: &ProposalRecord) -> Result<(), Problem> {
    if person.user.unconfirmed.is_some() {
        return Err(forbidden(
            "Another admin must confirm your account before you can approve a proposal.",
        ));
    }
    if record.authors.contains(&person.user.username) {
        return Err(forbidden(
            "You made, reset or promoted the account that proposed this, so another admin must approve it.",
        ));
    }
    Ok(())
}

async fn vote(
    tx: &mut Transaction,
    caller: Caller,
    input: ProposalVote,
) -> Result<Answer<Voted>, Error> {
    let governance = tx.governance();
    let voter = caller.with_role(Role::Admin, &governance)?;
    let signed_in_with = voter.in_browser()?;
    let mut record = find(tx.read(), voter, input.id).await?;
    let state = match input.decision {
        Choice::Approve => {
            check_approver(voter, &record)?;
            ProposalState::Applied
        }
        Choice::Deny => {
            check_voter(voter, &record)?;
            ProposalState::Denied
        }
    };
    if record.hash() != *input.proposal_hash {
        let message = "The hash is not that of this proposal. Load the proposal again.";
        return Err(ErrorCode::Stale.because(message).at("proposal_hash").into());
    }
    expire(tx, &mut record).await?;
    if record.state != ProposalState::Pending {
        return Ok(Answer::Refused(not_pending(&record)));
    }

    let proposal_id = record.id;
    let comment = input.comment.filter(|comment| !comment.trim().is_empty());
    let event_kind = EventKind::ProposalVoted {
        proposal_id,
        decision: input.decision,
        signed_in_with,
        comment: comment.as_deref().map(str::to_owned),
    };
    let mut decided =
        ProposalRecord { decided_by: Some(voter.user.username.clone()), comment, ..record.clone() };
    end(tx, &mut decided, state, voter.actor(), event_kind).await?;
    if state == ProposalState::Denied {
        return Ok(Answer::Done(Voted { record: decided, changed_agents: HashSet::new() }));
    }

    tx.give_reason(Some(format!("A proposal that {} approved", voter.user.username)));
    let Some(baseline) = make_again(tx, &record).await? else {
        tx.start_over().await?;
        end(
            tx,
            &mut record,
            ProposalState::Outdated,
            Actor::System,
            EventKind::ProposalOutdated { proposal_id },
        )
        .await?;
        return Ok(Answer::Refused(ErrorCode::Stale.because(OUTDATED)));
    };
    baseline.lift_replaced_demands(tx).await?;
    let changed_agents = baseline.changed_agents(tx).into_iter().collect();
    Ok(Answer::Done(Voted { record: decided, changed_agents }))
}

/// Makes the change as its proposer. Returns how things stood before, or `None` if it now does
/// anything but what was proposed. The caller must then undo it.
pub async fn make_again(
    tx: &mut Transaction,
    record: &ProposalRecord,
) -> Result<Option<Baseline>, Error> {
    let change = tx.read().change_of(record).await?;
    let proposed = tx.read().effects_of(record).await?;
    let baseline = Baseline::of(tx);
    match make(tx, Caller::from(Identity::Proposer(record.proposer)), change).await {
        Ok(()) => {}
        Err(Error::Refused(_)) => return Ok(None),
        Err(failure) => return Err(failure),
    }
    let is_as_proposed = baseline.effects(tx, record.proposer).await? == proposed;
    Ok(is_as_proposed.then_some(baseline))
}

async fn make(tx: &mut Transaction, caller: Caller, change: ProposedChange) -> Result<(), Error> {
    match change {
        ProposedChange::ReviseAgent(input) => agent::revise(tx, caller, input).await.err(),
        ProposedChange::TransferAgent(input) => agent::transfer_as(tx, caller, input).await.err(),
        ProposedChange::CreateGrant(input) => grant::create_as(tx, caller, input).await.err(),
        ProposedChange::RevokeGrant(input) => grant::revoke_as(tx, caller, input).await.err(),
        ProposedChange::ChangeMembers(input) => {
            group::change_members(tx, caller, input).await.err()
        }
        ProposedChange::CreateGroup(input) => group::create(tx, caller, input).await.err(),
        ProposedChange::ApplyPolicy(input) => policy_file::apply(tx, caller, input).await.err(),
        ProposedChange::RevokeProhibition(input) => rule::lift_as(tx, caller, input).await.err(),
        ProposedChange::SaveTemplate(input) => template::save_as(tx, caller, input).await.err(),
        ProposedChange::GrantTools(input) => {
            crate::agents::tool::grant_as(tx, caller, input).await.err()
        }
        ProposedChange::CreateRule(input) => rule::create_as(tx, caller, input).await.err(),
        ProposedChange::RevokeRule(input) => rule::revoke_as(tx, caller, input).await.err(),
    }
    .map_or(Ok(()), Err)
}
