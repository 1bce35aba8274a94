//! The one decision. Enforcement, rechecks and the card's explanation all come from here.

use serde::{Deserialize, Serialize};
use twokey_core::{
    Action, AfterDualControl, Agent, AgentId, AgentStatus, Autonomy, Domain, Environment, Finding,
    Grant, GrantId, Interface, ReasonCode, Risk, Seconds, Step, ToolName,
};

use crate::{Quorum, Terms};

/// What policy reads of a request, with defaults resolved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub tool: ToolName,
    pub interface: Interface,
    /// `None` leaves it to the matching grant.
    pub action: Option<Action>,
    pub domain: Domain,
    pub environment: Environment,
    pub declared_risk: Option<Risk>,
    pub unattended: bool,
}

/// Everything that a decision depends on. Kept with the request, it gives the same verdict forever.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub agent_id: AgentId,
    pub agent_version: u32,
    pub status: AgentStatus,
    pub autonomy: Autonomy,
    pub scope: Scope,
    /// The agent's live grants for this tool.
    pub grants: Vec<Grant>,
}

impl Facts {
    pub fn gather<'a>(
        agent: &Agent,
        grants: impl Iterator<Item = &'a Grant>,
        scope: Scope,
    ) -> Self {
        Self {
            agent_id: agent.id,
            agent_version: agent.version,
            status: agent.status,
            autonomy: agent.autonomy,
            grants: grants
                .filter(|grant| grant.is_live() && grant.tool.matches(&scope.tool))
                .cloned()
                .collect(),
            scope,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub verdict: Verdict,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Denied(ReasonCode),
    Permitted(Permit),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Permit {
    pub grant_id: GrantId,
    pub action: Action,
    pub default_ttl: Seconds,
    pub terms: Terms,
}

pub fn decide(facts: &Facts) -> Decision {
    let mut steps = Vec::new();
    let verdict = match permit(facts, &mut steps) {
        Ok(permit) => Verdict::Permitted(permit),
        Err((code, detail)) => {
            steps.push(Step { finding: Finding::Denied, detail });
            Verdict::Denied(code)
        }
    };
    Decision { verdict, steps }
}

fn permit(facts: &Facts, steps: &mut Vec<Step>) -> Result<Permit, (ReasonCode, String)> {
    let scope = &facts.scope;
    let mut note = |finding, detail| steps.push(Step { finding, detail });
    let grant = best_grant(facts);

    if let Some(action) = scope.action.or(grant.map(|grant| grant.action))
        && !facts.autonomy.permits(action)
    {
        let detail = format!("An agent with autonomy {} may not {action}.", facts.autonomy);
        return Err((ReasonCode::AutonomyLevelDenied, detail));
    }

    if facts.status != AgentStatus::Active {
        let detail = format!("The agent is not active: its status is {}.", facts.status);
        return Err((ReasonCode::AgentNotActive, detail));
    }
    note(Finding::Passed, format!("The agent is active, at version {}.", facts.agent_version));

    let place = format!("{} in {} over {}", scope.domain, scope.environment, scope.interface);
    let Some(grant) = grant else {
        let verb = scope.action.map_or("use", Action::as_str);
        let detail = format!("No grant lets this agent {verb} {} for {place}.", scope.tool);
        return Err((ReasonCode::ToolNotGranted, detail));
    };
    note(Finding::Passed, format!("A grant lets it {} {} for {place}.", grant.action, grant.tool));

    if let Some(declared) = scope.declared_risk.filter(|declared| *declared != grant.risk) {
        let detail =
            format!("The call declares {declared} risk, but its grant says {}.", grant.risk);
        return Err((ReasonCode::RiskClassificationMismatch, detail));
    }

    let (quorum, why) = quorum(facts.autonomy, grant);
    let needs_people = quorum != Quorum::Nobody;
    note(if needs_people { Finding::NeedsPeople } else { Finding::Passed }, why.to_owned());
    if needs_people && scope.unattended {
        let detail = "The call needs a person, but the agent runs unattended and cannot wait.";
        return Err((ReasonCode::ApprovalUnavailable, detail.to_owned()));
    }

    Ok(Permit {
        grant_id: grant.id,
        action: grant.action,
        default_ttl: grant.ttl_seconds,
        terms: Terms {
            risk: grant.risk,
            quorum,
            max_ttl: grant.max_ttl_seconds,
            consume_window: grant.consume_window_seconds,
            claim_window: grant.claim_window_seconds,
        },
    })
}

/// An exact name before a pattern, and among equals the strictest.
fn best_grant(facts: &Facts) -> Option<&Grant> {
    let scope = &facts.scope;
    let covers = |grant: &&Grant| {
        grant.tool.matches(&scope.tool)
            && grant.interface == scope.interface
            && grant.domain == scope.domain
            && grant.environment == scope.environment
            && scope.action.is_none_or(|action| action == grant.action)
    };
    facts.grants.iter().filter(covers).max_by_key(|grant| {
        let (quorum, _) = quorum(facts.autonomy, grant);
        (grant.tool.is_exact(), quorum, grant.risk, grant.action, grant.id)
    })
}

fn quorum(autonomy: Autonomy, grant: &Grant) -> (Quorum, &'static str) {
    let executes = grant.action == Action::Execute;
    match grant.risk {
        Risk::Critical => {
            (Quorum::Two(AfterDualControl::Manual), "Critical risk needs two people.")
        }
        Risk::High => (Quorum::Two(grant.after_dual_control), "High risk needs two people."),
        _ if grant.requires_approval => (Quorum::One, "The grant requires a person's approval."),
        _ if executes && autonomy == Autonomy::ApprovalExecution => {
            (Quorum::One, "This agent may execute only with a person's approval.")
        }
        Risk::Medium if executes => (Quorum::One, "Executing above low risk needs a person."),
        Risk::Low | Risk::Medium => (Quorum::Nobody, "The grant needs no approval."),
    }
}
