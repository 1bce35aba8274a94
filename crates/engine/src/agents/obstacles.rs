//! What keeps the calls of a grant or a rule from being decided as it says.

use twokey_core::{Agent, Approvers, Effect, Grant, Interface, ReviewMode, Rule, count_in_words};
use twokey_policy::slips_between;

use crate::{Settings, model::governance::Governance};

pub fn of_grant(grant: &Grant, governance: &Governance, settings: &Settings) -> Vec<String> {
    let mut obstacles = Vec::new();
    if grant.review == ReviewMode::Decide && settings.reviewer.url.is_none() {
        obstacles.push(format!(
            "This server has no safety reviewer, so the calls of the grant for {} are denied.",
            grant.tool
        ));
    }
    obstacles.extend(missed_tool(grant, governance));
    let is_dual = grant.risk.needs_dual_control();
    let asks = grant.requires_approval && grant.review != ReviewMode::Decide;
    if (asks || is_dual || grant.approvers.is_some())
        && let Some(lack) = lack_of_approvers(
            grant.approvers.as_ref(),
            is_dual,
            governance.agent(grant.agent_id).ok(),
            governance,
        )
    {
        obstacles.push(format!(
            "Nobody could approve the calls of the grant for {}: {lack}.",
            grant.tool
        ));
    }
    obstacles
}

/// Twokey knows only the tools that gateways report, so an agent that has reported none gets no warning.
fn missed_tool(grant: &Grant, governance: &Governance) -> Option<String> {
    let known = Vec::from_iter(governance.tools_of(grant.agent_id).map(|tool| &tool.name));
    if known.is_empty() || grant.template.is_some() {
        return None;
    }
    let matched = known.iter().find(|tool| grant.tool.matches(tool));
    let nearest =
        || known.iter().filter_map(|tool| Some((slips_between(&grant.tool, tool)?, tool))).min();
    match (grant.interface, matched) {
        (Interface::Mcp, Some(_)) => None,
        (Interface::Mcp, None) => {
            let hint =
                nearest().map(|(_, tool)| format!(" The nearest is {tool}.")).unwrap_or_default();
            Some(format!(
                "The grant for {} matches no MCP tool that this agent has reported.{hint}",
                grant.tool
            ))
        }
        (Interface::Api, _) => {
            let tool = matched.or(nearest().map(|(_, tool)| tool))?;
            let has_its_own = governance.grants_of(grant.agent_id).any(|other| {
                other.revoked_at.is_none()
                    && other.interface == Interface::Mcp
                    && other.tool.matches(tool)
            });
            (!has_its_own).then(|| {
                format!(
                    "The grant for {} is over the API, but this agent reaches {tool} over MCP.",
                    grant.tool
                )
            })
        }
    }
}

pub fn of_rule(rule: &Rule, governance: &Governance) -> Option<String> {
    if rule.effect == Effect::Deny {
        return None;
    }
    let agent = rule.agent_id.and_then(|id| governance.agent(id).ok());
    let is_dual = rule.effect == Effect::RequireDualControl;
    let lack = lack_of_approvers(rule.approvers.as_ref(), is_dual, agent, governance)?;
    Some(format!("Nobody could approve the calls that the rule “{}” holds: {lack}.", rule.name))
}

fn lack_of_approvers(
    approvers: Option<&Approvers>,
    is_dual: bool,
    agent: Option<&Agent>,
    governance: &Governance,
) -> Option<String> {
    let approvers = approvers.cloned().unwrap_or_default();
    let quorum = approvers.quorum.map_or(1, |quorum| u8::try_from(quorum.get()).unwrap_or(u8::MAX));
    let needed = quorum.max(1 + u8::from(is_dual));
    let is_personal = agent.is_some_and(|agent| agent.personal);
    let excludes_owner = approvers.exclude_owner == Some(true);
    if is_personal && needed == 1 && approvers.group.is_none() && !excludes_owner {
        return None;
    }
    let barred =
        agent.filter(|_| excludes_owner || is_personal && needed > 1).map(|agent| agent.owner_id);
    let eligible = governance.voters().iter().filter(|(user, voter)| {
        voter.is_operator
            && (voter.is_confirmed || needed == 1)
            && Some(**user) != barred
            && (approvers.group.is_none()
                || approvers.groups().any(|group| voter.groups.contains_key(group)))
    });
    let eligible = eligible.count();
    if eligible >= usize::from(needed) {
        return None;
    }
    let plural = if needed == 1 { "" } else { "s" };
    let of_group = approvers.group.map(|group| format!(" of {group}")).unwrap_or_default();
    let found = match eligible {
        0 => "nobody is".to_owned(),
        1 => "only one is".to_owned(),
        several => format!("only {several} are"),
    };
    Some(format!(
        "they need {} operator{plural}{of_group}, and {found} eligible",
        count_in_words(needed)
    ))
}

/// With a second domain or environment, calls that name none are refused.
pub fn of_revision(before: &Agent, after: &Agent) -> Vec<String> {
    let fields = [
        ("environment", before.environments.len(), after.environments.len()),
        ("domain", before.domains.len(), after.domains.len()),
    ];
    let warning = |(field, ..): (&str, usize, usize)| {
        format!(
            "With more than one {field}, each call of {} must name its {field}, or is refused. For a hook, a gateway or `twokey exec`, set TWOKEY_{}.",
            after.code,
            field.to_uppercase()
        )
    };
    fields.into_iter().filter(|(_, had, has)| *had == 1 && *has > 1).map(warning).collect()
}
