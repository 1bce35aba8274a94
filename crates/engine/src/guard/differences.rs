//! What a change does, in words for the admin who decides on it. They hold no id or time that
//! differs when the same change is made again.

use std::collections::BTreeSet;

use twokey_core::{
    AfterDualControl, AgentVersion, Change, ChangeKind, Effect, Grant, ReviewMode, Rule,
};

use crate::{
    Error,
    model::{
        event::{Event, EventKind},
        governance::Governance,
    },
};

/// Leaves out what a template's change does to the grants of its agents. That change stands for all of
/// it, also for an agent that comes to follow the template while the change is being proposed.
pub fn direct_events<'a>(events: &'a [Event], after: &Governance) -> Result<Vec<&'a Event>, Error> {
    let mut direct = Vec::new();
    let mut saved_templates = BTreeSet::new();
    for event in events {
        let from_template = match &event.event_kind {
            EventKind::TemplateSaved { template, .. } => {
                saved_templates.insert(&template.name);
                &None
            }
            EventKind::GrantCreated { grant, .. } => &grant.template,
            EventKind::GrantRevoked { grant_id, .. } => &after.grant(*grant_id)?.template,
            _ => &None,
        };
        if from_template.as_ref().is_none_or(|name| !saved_templates.contains(name)) {
            direct.push(event);
        }
    }
    Ok(direct)
}

pub fn changes_in(events: &[&Event], after: &Governance) -> Result<Vec<Change>, Error> {
    let mut changes = Vec::new();
    for event in events {
        match &event.event_kind {
            EventKind::TemplateSaved { changes: own, .. } => changes.extend(own.iter().cloned()),
            other => changes.extend(in_words(other, after)?),
        }
    }
    Ok(changes)
}

/// `None` for what merely follows from a change, such as a request's end.
fn in_words(event_kind: &EventKind, after: &Governance) -> Result<Option<Change>, Error> {
    let (kind, what) = match event_kind {
        EventKind::AgentCreated(AgentVersion { agent, .. }) => (
            ChangeKind::Add,
            format!(
                "Create the agent {}, owned by {}, with the autonomy {}",
                agent.code, agent.owner, agent.autonomy
            ),
        ),
        EventKind::AgentRevised(version)
        | EventKind::AgentTransitioned(version)
        | EventKind::AgentTransferred(version) => {
            let fields = version.differences.iter().map(|field| {
                format!(
                    "its {} from {} to {}",
                    field.field.replace('_', " "),
                    field.before,
                    field.after
                )
            });
            (
                ChangeKind::Alter,
                format!("Change {}: {}", version.agent.code, Vec::from_iter(fields).join("; ")),
            )
        }
        EventKind::GrantCreated { grant, .. } => {
            (ChangeKind::Add, format!("Add {}", grant_in_words(grant, after)?))
        }
        EventKind::GrantRevoked { grant_id, .. } => (
            ChangeKind::Remove,
            format!("Revoke {}", grant_in_words(after.grant(*grant_id)?, after)?),
        ),
        EventKind::RuleCreated(rule) => {
            (ChangeKind::Add, format!("Add {}", rule_in_words(rule, after)?))
        }
        EventKind::RuleRevoked { rule_id, .. } => {
            (ChangeKind::Remove, format!("Remove {}", rule_in_words(after.rule(*rule_id)?, after)?))
        }
        EventKind::ProhibitionCreated(prohibition) => {
            (ChangeKind::Add, format!("Prohibit {}", prohibition.tool))
        }
        EventKind::ProhibitionRevoked { prohibition_id } => (
            ChangeKind::Remove,
            format!("Lift the prohibition of {}", after.prohibition(*prohibition_id)?.tool),
        ),
        EventKind::GroupCreated { name, .. } => {
            (ChangeKind::Add, format!("Create the group {name}"))
        }
        EventKind::GroupDeleted { name, .. } => {
            (ChangeKind::Remove, format!("Delete the group {name}"))
        }
        EventKind::TemplateDeleted { name } => {
            (ChangeKind::Remove, format!("Delete the template {name}"))
        }
        EventKind::GroupJoined { user_id, group } => {
            (ChangeKind::Add, format!("Add {} to the group {group}", after.username(*user_id)?))
        }
        EventKind::GroupLeft { user_id, group } => (
            ChangeKind::Remove,
            format!("Remove {} from the group {group}", after.username(*user_id)?),
        ),
        _ => return Ok(None),
    };
    Ok(Some(Change { kind, what }))
}

fn grant_in_words(grant: &Grant, governance: &Governance) -> Result<String, Error> {
    let agent = &governance.agent(grant.agent_id)?.code;
    let approval = if grant.requires_approval { "with approval" } else { "without approval" };
    let mut terms = vec![format!("{} risk", grant.risk), approval.to_owned()];
    if let Some(approvers) = &grant.approvers {
        terms.push(format!(
            "by {}",
            approvers.in_words(1 + u8::from(grant.risk.needs_dual_control()))
        ));
    }
    if grant.risk.needs_dual_control() {
        terms.push(who_runs(grant.after_dual_control).to_owned());
    }
    match grant.review {
        ReviewMode::Off => {}
        ReviewMode::Advise => terms.push("the reviewer advising".to_owned()),
        ReviewMode::Decide => terms.push("the reviewer deciding".to_owned()),
    }
    if grant.requires_on_behalf_of {
        terms.push("on a named person's behalf".to_owned());
    }
    if let Some(budget) = &grant.budget {
        terms.push(format!("a budget of {budget}"));
    }
    if let Some(end) = grant.expires_at {
        terms.push(format!("until {end:?}"));
    }
    if let Some(when) = &grant.when {
        terms.push(format!("when {when}"));
    }
    let Grant { action, tool, domain, environment, interface, .. } = grant;
    Ok(format!(
        "the grant for {agent} to {action} {tool} ({domain}, {environment}, {interface}): {}",
        terms.join(", ")
    ))
}

fn rule_in_words(rule: &Rule, governance: &Governance) -> Result<String, Error> {
    let agents = match rule.agent_id {
        Some(id) => governance.agent(id)?.code.to_string(),
        None => "all agents".to_owned(),
    };
    let tools = Vec::from_iter(rule.tools.iter().map(|tool| tool.as_str())).join(", ");
    let tools = if tools.is_empty() { "all tools" } else { &tools };
    let people = |least, plain: &str| {
        rule.approvers.as_ref().map_or(plain.to_owned(), |approvers| approvers.in_words(least))
    };
    let effect = match rule.effect {
        Effect::Deny => "deny".to_owned(),
        Effect::RequireApproval => format!("ask {}", people(1, "a person")),
        Effect::RequireDualControl => {
            format!("ask {}, {}", people(2, "two people"), who_runs(rule.after_dual_control))
        }
    };
    Ok(format!("the rule “{}” for {agents} and {tools}: {effect}, when {}", rule.name, rule.when))
}

fn who_runs(after: AfterDualControl) -> &'static str {
    match after {
        AfterDualControl::Agent => "run by the agent",
        AfterDualControl::Manual => "carried out by hand",
    }
}
