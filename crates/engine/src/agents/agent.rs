//! Agents: their definitions, and the versions that each change leaves.

mod lifecycle;
mod preset;
mod read;
mod setup;

pub(crate) use lifecycle::{
    cancel_if_inactive, redefine, revise, transfer, transfer_as, transition,
};
use serde_json::json;
use twokey_core::{
    Agent, AgentCode, AgentStatus, AgentVersion, Label, NewAgent, Problem, PromptPolicy, Role,
    User, Username,
};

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
        Some(name) => owner_named(name, &governance)?,
        None => admin.user,
    };
    if governance.agent_coded(&input.code).is_some() {
        return Err(conflict(format!("An agent with the code {} exists.", input.code))
            .at("code")
            .into());
    }
    let machine_subject = match input.machine_subject {
        Some(subject) => subject,
        None => usual_subject(&input.code)?,
    };
    let agent = Agent {
        id: digest::new_id(),
        machine_subject,
        code: input.code,
        name: input.name,
        purpose: input.purpose,
        autonomy: input.autonomy,
        environments: input.environments.distinct().into(),
        domains: input.domains.distinct().into(),
        prompt_policy: tidied(input.prompt_policy.unwrap_or_default()),
        owner_id: owner.id,
        owner: owner.username.clone(),
        status: AgentStatus::Draft,
        version: 0,
        created_at: tx.now(),
        content_hash: String::new(),
    };
    save_version(tx, admin, agent, "Created", EventKind::AgentCreated).await
}

pub(crate) fn usual_subject(code: &AgentCode) -> Result<Label, Problem> {
    format!("agent:{code}").try_into().map_err(|rule| Problem::invalid("machine_subject", rule))
}

pub(crate) fn tidied(policy: PromptPolicy) -> PromptPolicy {
    PromptPolicy { trusted_sources: policy.trusted_sources.distinct(), ..policy }
}

fn owner_named<'a>(name: &Username, governance: &'a Governance) -> Result<&'a User, Problem> {
    governance
        .enabled_user(name)
        .ok_or_else(|| Problem::invalid("owner", "must be an enabled user"))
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
