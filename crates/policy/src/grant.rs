use twokey_core::{Action, AfterDualControl, Agent, Grant, Problem, Risk};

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
    Ok(())
}
