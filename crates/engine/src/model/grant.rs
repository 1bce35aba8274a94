//! Making a grant from what a person asks for.

use twokey_core::{Agent, AgentStatus, Grant, NewGrant, Problem, Seconds, Time};

use super::{digest, error::conflict};

/// The grant that `input` asks for, with its defaults filled in.
pub(crate) fn draft_grant(input: NewGrant, now: Time) -> Grant {
    let max_ttl_seconds = input.max_ttl_seconds.unwrap_or(Seconds::WEEK);
    Grant {
        id: digest::new_id(),
        agent_id: input.agent_id,
        interface: input.interface,
        tool: input.tool,
        action: input.action,
        domain: input.domain,
        environment: input.environment,
        risk: input.risk,
        requires_approval: input.requires_approval,
        when: input.when,
        requires_on_behalf_of: input.requires_on_behalf_of.unwrap_or(false),
        after_dual_control: input.after_dual_control.unwrap_or_default(),
        approvers: input.approvers.and_then(twokey_core::Approvers::tidied),
        review: input.review.unwrap_or_default(),
        ttl_seconds: input.ttl_seconds.unwrap_or(Seconds::FIVE_MINUTES.min(max_ttl_seconds)),
        max_ttl_seconds,
        consume_window_seconds: input.consume_window_seconds.unwrap_or(Seconds::TEN_MINUTES),
        claim_window_seconds: input.claim_window_seconds.unwrap_or(Seconds::DAY),
        created_at: now,
        expires_at: input.expires_at,
        revoked_at: None,
        budget: input.budget,
        template: None,
        only_tightens: false,
    }
}

pub(crate) fn require_not_retired(agent: &Agent) -> Result<(), Problem> {
    match agent.status {
        AgentStatus::Retired => {
            Err(conflict(format!("{} is retired, which is final.", agent.code)))
        }
        _ => Ok(()),
    }
}
