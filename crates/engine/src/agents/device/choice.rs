//! Which personal agent a device gets a key for.

use twokey_core::{
    Agent, AgentChoice, AgentCode, AgentId, AgentStatus, NewAgent, Problem, Role, TemplateName,
    Transition, Username,
};

use crate::{
    Error,
    agents::agent,
    model::{
        caller::Person,
        error::{conflict, forbidden},
        governance::Governance,
    },
    store::Transaction,
};

/// The person's active personal agents. Only someone who has none can make one, since a second
/// would be a way around a suspension, or a rule for the first.
pub fn choices(person: Person<'_>, governance: &Governance) -> Vec<AgentChoice> {
    let own = own_agents(person);
    if own.is_empty() {
        let new = |name: TemplateName| {
            let agent_code = free_code(&person.user.username, &name, governance)?;
            Some(AgentChoice { agent_code, template: Some(name), is_new: true })
        };
        return templates_for(person, governance).into_iter().filter_map(new).collect();
    }
    let existing = |agent: &Agent| AgentChoice {
        agent_code: agent.code.clone(),
        template: agent.template.clone(),
        is_new: false,
    };
    own.into_iter().filter(|agent| agent.status == AgentStatus::Active).map(existing).collect()
}

fn own_agents(person: Person<'_>) -> Vec<&Agent> {
    let is_own = |agent: &&Agent| {
        agent.is_personal_to(person.user.id) && agent.status != AgentStatus::Retired
    };
    person.agents().filter(is_own).collect()
}

/// While none is open, an admin has any that could be: they could make such an agent anyway.
fn templates_for(person: Person<'_>, governance: &Governance) -> Vec<TemplateName> {
    let is_admin = person.user.has(Role::Admin);
    if !(is_admin || person.user.has(Role::Operator) || person.user.has(Role::Member)) {
        return Vec::new();
    }
    let mut templates = governance.templates();
    templates.retain(|template| template.missing_for_login().is_none());
    if !is_admin || templates.iter().any(|template| template.definition.is_open()) {
        templates.retain(|template| template.definition.is_open());
    }
    templates.into_iter().map(|template| template.definition.name).collect()
}

/// Such as `DEV1_CODING_AGENT`, with a number after it if that is taken.
fn free_code(
    owner: &Username,
    template: &TemplateName,
    governance: &Governance,
) -> Option<AgentCode> {
    let person = owner.as_str().split('@').next().unwrap_or_default();
    let prefix = if person.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "U" };
    let words = format!("{prefix}{person:.50}_{template}");
    let stem = words.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let numbered = (2..10_000).map(|number| format!("{stem}_{number}"));
    std::iter::once(stem.clone())
        .chain(numbered)
        .filter_map(|code| code.parse().ok())
        .find(|code| governance.agent_coded(code).is_none())
}

/// Makes the agent if it is a new one.
pub async fn chosen_agent(
    tx: &mut Transaction,
    person: Person<'_>,
    named: Option<AgentCode>,
) -> Result<AgentId, Error> {
    let governance = tx.governance();
    let choices = choices(person, &governance);
    let choice = match (choices.as_slice(), named) {
        ([], _) => return Err(nothing_to_choose(person).into()),
        ([only], None) => only,
        (_, None) => return Err(Problem::invalid("agent_code", "is required").into()),
        (_, Some(code)) => {
            choices.iter().find(|choice| choice.agent_code == code).ok_or_else(|| {
                conflict("That agent is not among your choices. Enter the code again.")
            })?
        }
    };
    if let Some(agent) = governance.agent_coded(&choice.agent_code) {
        return Ok(agent.id);
    }
    let input = NewAgent {
        code: choice.agent_code.clone(),
        name: format!("Personal agent of {}", person.user.username).parse().ok(),
        purpose: None,
        autonomy: None,
        environments: None,
        domains: None,
        owner: None,
        personal: Some(true),
        template: choice.template.clone(),
        tools: None,
        machine_subject: None,
        prompt_policy: None,
    };
    let draft = agent::define(input, person.user, &governance, tx.now())?;
    let draft = agent::insert(tx, person, draft).await?;
    Ok(agent::transition(tx, person, draft, Transition::Activate, "Made by twokey login").await?.id)
}

fn nothing_to_choose(person: Person<'_>) -> Problem {
    match own_agents(person).first() {
        Some(agent) => {
            conflict(format!("{} is not active: its status is {}.", agent.code, agent.status))
        }
        None => forbidden("No template is open to you. An admin opens one under Templates."),
    }
}
