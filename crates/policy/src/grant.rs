use twokey_core::{
    Action, AfterDualControl, Agent, Autonomy, Grant, Problem, ReviewMode, Risk, Rule, Seconds,
    Time, Username,
};

use crate::{Quorum, Terms, budget::check_budget};

/// Refuses a grant that the agent could never use, or that is looser than its risk allows.
pub fn check_grant(agent: &Agent, grant: &Grant) -> Result<(), Problem> {
    let refuse = |field, rule: &str| Err(Problem::invalid(field, rule));
    if !agent.domains.contains(&grant.domain) {
        return refuse("domain", &format!("is not one of {}'s domains", agent.code));
    }
    if !agent.environments.contains(&grant.environment) {
        return refuse("environment", &format!("is not one of {}'s environments", agent.code));
    }
    if !agent.autonomy.permits(grant.action) {
        return refuse(
            "action",
            &format!("is beyond {}'s autonomy, {}", agent.code, agent.autonomy),
        );
    }
    check_terms(grant)
}

/// The part of [`check_grant`] that is the same for any agent.
pub fn check_terms(grant: &Grant) -> Result<(), Problem> {
    let refuse = |field, rule: &str| Err(Problem::invalid(field, rule));
    if !grant.requires_approval && grant.risk.needs_dual_control() {
        return refuse("requires_approval", "is a must at high and critical risk");
    }
    if !grant.requires_approval && grant.action == Action::Execute && grant.risk > Risk::Low {
        return refuse("requires_approval", "is a must for executing above low risk");
    }
    if grant.after_dual_control == AfterDualControl::Agent && grant.risk == Risk::Critical {
        return refuse("after_dual_control", "must be manual: a person carries out critical calls");
    }
    if grant.ttl_seconds > grant.max_ttl_seconds {
        return refuse("ttl_seconds", "must not exceed the most time to decide");
    }
    let escalates_after =
        grant.approvers.as_ref().and_then(|approvers| approvers.escalate_after_seconds);
    if escalates_after.is_some_and(|after| after >= grant.ttl_seconds) {
        return refuse(
            "approvers.escalate_after_seconds",
            "must be less than the time to decide, or requests would expire first",
        );
    }
    grant.budget.as_ref().map_or(Ok(()), check_budget)
}

/// Refuses a rule whose requests would all expire before they reach its second group.
pub fn check_escalation<'a>(
    rule: &Rule,
    live_grants: impl Iterator<Item = &'a Grant>,
) -> Result<(), Problem> {
    let Some(after) =
        rule.approvers.as_ref().and_then(|approvers| approvers.escalate_after_seconds)
    else {
        return Ok(());
    };
    let bears_on = |grant: &&Grant| {
        rule.agent_id.is_none_or(|id| id == grant.agent_id)
            && (rule.tools.is_empty() || rule.tools.iter().any(|tool| tool.overlaps(&grant.tool)))
    };
    let longest = live_grants
        .filter(bears_on)
        .map(|grant| grant.ttl_seconds)
        .max()
        .unwrap_or(Seconds::FIVE_MINUTES);
    if after >= longest {
        let rule = format!(
            "must be less than the time to decide, or requests would expire first. No grant for this rule's calls gives more than {} seconds",
            longest.get()
        );
        return Err(Problem::invalid("approvers.escalate_after_seconds", rule));
    }
    Ok(())
}

/// Who must approve under `grant`, and why.
pub fn quorum(autonomy: Autonomy, grant: &Grant) -> (Quorum, &'static str) {
    let (usual, why) = usual_quorum(autonomy, grant);
    let quorum = usual.with(grant.approvers.as_ref());
    let names_a_group = grant.approvers.as_ref().is_some_and(|approvers| approvers.group.is_some());
    if quorum != usual || names_a_group && usual == Quorum::One {
        return (quorum, "The grant says who must approve.");
    }
    (quorum, why)
}

fn usual_quorum(autonomy: Autonomy, grant: &Grant) -> (Quorum, &'static str) {
    let executes = grant.action == Action::Execute;
    match grant.risk {
        Risk::Critical => {
            (Quorum::two(AfterDualControl::Manual), "Critical risk needs two people.")
        }
        Risk::High => (Quorum::two(grant.after_dual_control), "High risk needs two people."),
        _ if grant.review == ReviewMode::Decide => {
            (Quorum::One, "The grant needs one approval, which the safety reviewer may give.")
        }
        _ if grant.requires_approval => (Quorum::One, "The grant requires a person's approval."),
        _ if executes && autonomy == Autonomy::ApprovalExecution => {
            (Quorum::One, "This agent may execute only with a person's approval.")
        }
        Risk::Medium if executes => (Quorum::One, "Executing above low risk needs a person."),
        _ if grant.review == ReviewMode::Advise => {
            (Quorum::One, "A person decides where the safety reviewer advises.")
        }
        Risk::Low | Risk::Medium => (Quorum::Nobody, "The grant needs no approval."),
    }
}

pub fn terms(autonomy: Autonomy, owner: &Username, grant: &Grant) -> Terms {
    let mut terms = Terms {
        risk: grant.risk,
        quorum: Quorum::Nobody,
        panels: Default::default(),
        barred: Default::default(),
        personal_owner: None,
        max_ttl: grant.max_ttl_seconds,
        consume_window: grant.consume_window_seconds,
        claim_window: grant.claim_window_seconds,
    };
    let (quorum, _) = quorum(autonomy, grant);
    terms.demand(quorum, grant.approvers.as_ref(), owner);
    terms
}

/// The id only breaks ties, so that the order in which grants are given never matters.
pub fn strictness(autonomy: Autonomy, grant: &Grant) -> impl Ord + use<> {
    (demands(autonomy, grant), grant.requires_on_behalf_of, grant.action, grant.id)
}

/// Orders grants by how much they ask. A single approval is looser where the reviewer can give it.
/// Under dual control the reviewer can only block, which is stricter.
pub fn demands(autonomy: Autonomy, grant: &Grant) -> impl Ord + use<> {
    let (quorum, _) = quorum(autonomy, grant);
    let approvers = grant.approvers.as_ref();
    let names_a_group = approvers.is_some_and(|approvers| approvers.group.is_some());
    let excludes_owner = approvers.is_some_and(|approvers| approvers.exclude_owner.is_some());
    let reviewer_can_approve = quorum == Quorum::One && grant.review == ReviewMode::Decide;
    let has_budget = grant.budget.is_some();
    (
        quorum,
        names_a_group,
        excludes_owner,
        !reviewer_can_approve,
        grant.risk,
        grant.review,
        has_budget,
    )
}

/// The greatest wins: an exact name before a pattern, conditional before plain, then the strictest.
pub fn rank(autonomy: Autonomy, grant: &Grant) -> impl Ord + use<> {
    (grant.tool.is_exact(), grant.when.is_some(), strictness(autonomy, grant))
}

pub fn is_narrower(grant: &Grant, other: &Grant) -> bool {
    if grant.tool == other.tool {
        grant.when.is_some() && other.when.is_none()
    } else {
        other.tool.includes(&grant.tool)
    }
}

/// The looser grants that would take over some of `grant`'s calls at `when`, if it ended then.
pub fn uncovered_by<'a>(
    agent: &Agent,
    grant: &Grant,
    others: impl Iterator<Item = &'a Grant>,
    when: Time,
) -> Vec<&'a Grant> {
    let is_uncovered = |other: &&Grant| {
        other.is_live(when)
            && (other.interface, &other.domain, other.environment)
                == (grant.interface, &grant.domain, grant.environment)
            && other.tool.overlaps(&grant.tool)
            && rank(agent.autonomy, other) < rank(agent.autonomy, grant)
            && demands(agent.autonomy, other) < demands(agent.autonomy, grant)
    };
    others.filter(is_uncovered).collect()
}
