//! Agents: their definitions, and the versions that each change leaves.

mod lifecycle;

mod read;
mod setup;

pub(crate) use lifecycle::{
    cancel_if_inactive, enter, redefine, revise, transfer, transfer_as, transition,
};
use serde_json::json;
use twokey_core::{
    Agent, AgentCode, AgentStatus, AgentVersion, Label, NewAgent, Problem, PromptPolicy, Role,
    Time, ToolPattern, UntrustedArguments, User, Username,
};

use super::follow::follow;
use crate::{
    Caller, Engine, Error,
    model::{caller::Person, digest, error::conflict, event::EventKind, governance::Governance},
    store::Transaction,
};

impl Engine {
    pub async fn create_agent(&self, caller: Caller, input: NewAgent) -> Result<Agent, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                create(tx, caller.with_role(Role::Admin, &governance)?, input).await
            })
        })
        .await
    }
}

pub(crate) async fn create(
    tx: &mut Transaction,
    admin: Person<'_>,
    input: NewAgent,
) -> Result<Agent, Error> {
    let governance = tx.governance();
    let owner = match &input.owner {
        Some(name) => owner_named(name, input.personal == Some(true), &governance)?,
        None => admin.user,
    };
    let agent = define(input, owner, &governance, tx.now())?;
    require_not_prohibited(&agent.tools, &governance)?;
    insert(tx, admin, agent).await
}

/// Saves a new agent, with the grants of its template.
pub(crate) async fn insert(
    tx: &mut Transaction,
    person: Person<'_>,
    agent: Agent,
) -> Result<Agent, Error> {
    if tx.governance().agent_coded(&agent.code).is_some() {
        let message = format!("An agent with the code {} exists.", agent.code);
        return Err(conflict(message).at("code").into());
    }
    let agent = save_version(tx, person, agent, "Created", EventKind::AgentCreated).await?;
    follow(tx, &person.actor(), &agent).await?;
    Ok(agent)
}

/// The draft that `input` asks for, with its template's starting values and the defaults filled in.
pub(crate) fn define(
    input: NewAgent,
    owner: &User,
    governance: &Governance,
    now: Time,
) -> Result<Agent, Problem> {
    let input = with_starting_values(input, governance)?;
    fn required<T>(value: Option<T>, field: &str) -> Result<T, Problem> {
        value.ok_or_else(|| Problem::invalid(field, "is required"))
    }
    let machine_subject = match input.machine_subject {
        Some(subject) => subject,
        None => usual_subject(&input.code)?,
    };
    Ok(Agent {
        id: digest::new_id(),
        machine_subject,
        code: input.code,
        name: required(input.name, "name")?,
        purpose: required(input.purpose, "purpose")?,
        autonomy: required(input.autonomy, "autonomy")?,
        environments: required(input.environments, "environments")?.distinct().into(),
        domains: required(input.domains, "domains")?.distinct().into(),
        prompt_policy: tidied(input.prompt_policy.unwrap_or_default(), None),
        owner_id: owner.id,
        owner: owner.username.clone(),
        personal: input.personal == Some(true),
        template: input.template,
        tools: input.tools.map(|tools| tools.distinct().into()).unwrap_or_default(),
        status: AgentStatus::Draft,
        version: 0,
        created_at: now,
        content_hash: String::new(),
    })
}

fn with_starting_values(input: NewAgent, governance: &Governance) -> Result<NewAgent, Problem> {
    let Some(name) = &input.template else { return Ok(input) };
    let template = governance.known_template(name)?;
    Ok(NewAgent {
        name: input.name.or_else(|| name.as_str().parse().ok()),
        purpose: input.purpose.or_else(|| "".parse().ok()),
        autonomy: input.autonomy.or(template.value(|given| &given.autonomy)),
        environments: input.environments.or(template.value(|given| &given.environments)),
        domains: input.domains.or(template.value(|given| &given.domains)),
        prompt_policy: input.prompt_policy.or(template.value(|given| &given.prompt_policy)),
        ..input
    })
}

fn require_not_prohibited(tools: &[ToolPattern], governance: &Governance) -> Result<(), Problem> {
    if tools.iter().any(|tool| tool.is_exact() && governance.prohibits(tool.as_str())) {
        return Err(Problem::invalid("tools", "names a tool that is prohibited for all agents"));
    }
    Ok(())
}

pub(crate) fn usual_subject(code: &AgentCode) -> Result<Label, Problem> {
    format!("agent:{code}").try_into().map_err(|rule| Problem::invalid("machine_subject", rule))
}

/// The form to store, for an agent that has had `before`.
pub(crate) fn tidied(policy: PromptPolicy, before: Option<&PromptPolicy>) -> PromptPolicy {
    // An agent from release 0.1.0 only marks, and keeps its hash, until it is told to ask.
    let has_never_chosen = before.is_some_and(|before| before.untrusted_arguments.is_none());
    let untrusted_arguments = match policy.untrusted_arguments {
        None | Some(UntrustedArguments::Mark) if has_never_chosen => None,
        chosen => chosen.or(Some(UntrustedArguments::Ask)),
    };
    PromptPolicy {
        trusted_sources: policy.trusted_sources.distinct(),
        trusted_tools: policy.trusted_tools.filter(|tools| !tools.is_empty()),
        untrusted_arguments,
        ..policy
    }
}

fn owner_named<'a>(
    name: &Username,
    is_personal: bool,
    governance: &'a Governance,
) -> Result<&'a User, Problem> {
    match governance.enabled_user(name) {
        None => Err(Problem::invalid("owner", "must be an enabled user")),
        Some(user) if !is_personal && user.has(Role::Member) && !user.is_staff() => {
            Err(Problem::invalid("owner", "is a member, who can own only personal agents"))
        }
        Some(user) => Ok(user),
    }
}

/// The only way to write an agent, so that each change leaves a version and an event.
async fn save_version(
    tx: &mut Transaction,
    person: Person<'_>,
    mut agent: Agent,
    reason: &str,
    event_kind: fn(AgentVersion) -> EventKind,
) -> Result<Agent, Error> {
    agent.version += 1;
    let mut hashed = json!(agent);
    if let Some(fields) = hashed.as_object_mut() {
        fields.remove("content_hash");
    }
    agent.content_hash = digest::of_json(&hashed);
    let version = AgentVersion {
        differences: tx
            .governance()
            .agent(agent.id)
            .map(|before| agent.differences(before))
            .unwrap_or_default(),
        agent: agent.clone(),
        changed_by: person.user.username.clone(),
        changed_at: tx.now(),
        reason: reason.to_owned(),
    };
    tx.save(agent.clone()).await?;
    tx.insert_agent_version(&version).await?;
    tx.record(person.actor(), Some(agent.id), event_kind(version));
    Ok(agent)
}
