//! Revising, moving and handing over an agent, and what ends when that happens.

use std::collections::HashSet;

use twokey_core::{
    Agent, AgentRevision, AgentStatus, AgentTransfer, AgentTransition, ErrorCode, Grant, Problem,
    ReasonCode, RevisionEffects, Role, ToolName, Transition, Username,
};
use twokey_policy::{TransitionRefusal, check_grant};

use super::{owner_named, require_not_prohibited, save_version, tidied};
use crate::{
    Caller, Engine, Error,
    agents::{credential, follow::follow, grant, obstacles, rule},
    model::{
        caller::Person,
        error::{conflict, forbidden},
        event::EventKind,
        grant::require_not_retired,
        proposal::ProposedChange,
    },
    requests::close::cancel_if_open,
    store::{Keep, Transaction},
};

impl Engine {
    pub async fn revise_agent(&self, caller: Caller, input: AgentRevision) -> Result<Agent, Error> {
        let change = ProposedChange::ReviseAgent(input.clone());
        let revising = self.write_or_propose(caller.clone(), change, move |tx| {
            Box::pin(revise(tx, caller, input))
        });
        let (agent, _) = revising.await?;
        if agent.status == AgentStatus::Active {
            self.hold_to_policy(&HashSet::from([agent.id]), &self.last_governance(), Keep::Changes)
                .await?;
        }
        Ok(agent)
    }

    pub async fn preview_revision(
        &self,
        caller: Caller,
        input: AgentRevision,
    ) -> Result<RevisionEffects, Error> {
        let revising = self.write(move |tx| {
            tx.keep(Keep::Nothing);
            Box::pin(async move { Ok((revise(tx, caller, input).await?, tx.governance())) })
        });
        let ((agent, mut effects), draft) = revising.await?;
        if agent.status == AgentStatus::Active {
            let denied =
                self.hold_to_policy(&HashSet::from([agent.id]), &draft, Keep::Nothing).await?;
            effects.request_tools.extend(denied.into_iter().map(|record| record.scope.tool));
        }
        Ok(effects)
    }

    pub async fn transition_agent(
        &self,
        caller: Caller,
        input: AgentTransition,
    ) -> Result<Agent, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let person = caller.person(&governance)?;
                // Stopping an agent is safe, and may be urgent.
                if !(input.action == Transition::Suspend && person.user.has(Role::Operator)) {
                    caller.manager_of(input.agent_id, &governance)?;
                }
                let agent = at_version(person.agent(input.agent_id)?, input.expected_version)?;
                if agent.personal {
                    return transition_personal(tx, person, agent, input).await;
                }
                transition(tx, person, agent, input.action, &input.reason).await
            })
        })
        .await
    }

    pub async fn transfer_agent(
        &self,
        caller: Caller,
        input: AgentTransfer,
    ) -> Result<Agent, Error> {
        let change = ProposedChange::TransferAgent(input.clone());
        self.write_or_propose(caller.clone(), change, move |tx| {
            Box::pin(transfer_as(tx, caller, input))
        })
        .await
    }
}

pub(crate) async fn transfer_as(
    tx: &mut Transaction,
    caller: Caller,
    input: AgentTransfer,
) -> Result<Agent, Error> {
    let governance = tx.governance();
    let admin = caller.with_role(Role::Admin, &governance)?;
    let agent = at_version(governance.agent(input.agent_id)?, input.expected_version)?;
    transfer(tx, admin, agent, &input.owner, &input.reason).await
}

async fn transition_personal(
    tx: &mut Transaction,
    person: Person<'_>,
    agent: Agent,
    AgentTransition { action, reason, .. }: AgentTransition,
) -> Result<Agent, Error> {
    require_not_retired(&agent)?;
    require_not_held(tx, person, &agent).await?;
    match action {
        // A new one would be free of the rules and grants that an admin has given this one.
        Transition::Retire if !person.user.has(Role::Admin) => {
            Err(forbidden("Only an admin can retire a personal agent. You can suspend it.").into())
        }
        // Also if its owner has stopped it first, since they could start it again.
        Transition::Suspend if person.user.id != agent.owner_id => {
            enter(tx, person, agent, AgentStatus::Suspended, &reason).await
        }
        _ => transition(tx, person, agent, action, &reason).await,
    }
}

/// The owner of a personal agent cannot undo a suspension by someone else.
async fn require_not_held(
    tx: &mut Transaction,
    person: Person<'_>,
    agent: &Agent,
) -> Result<(), Error> {
    if !agent.personal || agent.status != AgentStatus::Suspended || person.user.has(Role::Admin) {
        return Ok(());
    }
    let newest = tx.read().agent_versions(agent.id, u32::MAX, 1).await?.pop();
    match newest {
        Some(version) if version.changed_by != agent.owner => Err(forbidden(&format!(
            "{} has suspended this agent, so only an admin can change it.",
            version.changed_by
        ))
        .into()),
        _ => Ok(()),
    }
}

fn at_version(agent: &Agent, expected: u32) -> Result<Agent, Problem> {
    if expected != agent.version {
        let message =
            format!("{} has changed, and is now at version {}.", agent.code, agent.version);
        return Err(ErrorCode::Stale.because(message).at("expected_version"));
    }
    Ok(agent.clone())
}

pub async fn revise(
    tx: &mut Transaction,
    caller: Caller,
    input: AgentRevision,
) -> Result<(Agent, RevisionEffects), Error> {
    let governance = tx.governance();
    let (manager, before) = caller.manager_of(input.agent_id, &governance)?;
    require_not_retired(before)?;
    let before = at_version(before, input.expected_version)?;
    require_not_held(tx, manager, &before).await?;
    let activate = input.activate.unwrap_or(false);
    let template = match (input.template, input.leave_template) {
        (Some(_), Some(true)) => {
            return Err(Problem::invalid("leave_template", "cannot go with template").into());
        }
        (None, Some(true)) => None,
        (named, _) => named.or(before.template.clone()),
    };
    let needs_tools = template
        .as_ref()
        .and_then(|name| governance.template(name))
        .is_some_and(|template| template.needs_tools());
    let tools = match input.tools {
        Some(tools) => {
            require_not_prohibited(&tools, &governance)?;
            tools.distinct().into()
        }
        None if needs_tools => before.tools,
        None => Vec::new(),
    };
    let wanted = Agent {
        status: match before.status {
            _ if activate => AgentStatus::Active,
            AgentStatus::Suspended => AgentStatus::Suspended,
            _ => AgentStatus::Draft,
        },
        name: input.name.unwrap_or(before.name),
        purpose: input.purpose.unwrap_or(before.purpose),
        autonomy: input.autonomy.unwrap_or(before.autonomy),
        environments: input
            .environments
            .map_or(before.environments, |items| items.distinct().into()),
        domains: input.domains.map_or(before.domains, |items| items.distinct().into()),
        machine_subject: input.machine_subject.unwrap_or(before.machine_subject),
        prompt_policy: match input.prompt_policy {
            Some(policy) => tidied(policy, Some(&before.prompt_policy)),
            None => before.prompt_policy,
        },
        template,
        tools,
        ..before
    };
    let (agent, grants) = redefine(tx, manager, wanted, &input.change_reason).await?;
    if activate && !has_live_grant(tx, &agent) {
        let message = "No grant would be left, so the agent cannot be activated. Revise it as a draft, then add one.";
        return Err(conflict(message).at("activate").into());
    }
    let requests = cancel_if_inactive(tx, manager, &agent).await?;
    let warnings = obstacles::of_revision(governance.agent(agent.id)?, &agent);
    Ok((agent, RevisionEffects { grants, request_tools: requests, warnings }))
}

/// Saves a new definition. Returns it with the grants that it does not permit, which are revoked.
pub async fn redefine(
    tx: &mut Transaction,
    person: Person<'_>,
    wanted: Agent,
    reason: &str,
) -> Result<(Agent, Vec<Grant>), Error> {
    let agent = save_version(tx, person, wanted, reason, EventKind::AgentRevised).await?;
    credential::revoke_all(tx, agent.id).await?;
    let mut ended = follow(tx, &person.actor(), &agent).await?;
    let governance = tx.governance();
    for grant in governance.live_grants_of(agent.id, tx.now()) {
        if check_grant(&agent, grant).is_err() {
            ended.push(grant::revoke(tx, person.actor(), grant.clone()).await?);
        }
    }
    Ok((agent, ended))
}

/// Returns the tools of the open requests that ended.
pub async fn cancel_if_inactive(
    tx: &mut Transaction,
    person: Person<'_>,
    agent: &Agent,
) -> Result<Vec<ToolName>, Error> {
    let mut ended = Vec::new();
    if agent.status != AgentStatus::Active {
        for mut record in tx.read().open_requests_of(agent.id).await? {
            cancel_if_open(tx, &mut record, person.actor(), ReasonCode::AgentNotActive).await?;
            ended.push(record.scope.tool);
        }
    }
    Ok(ended)
}

pub async fn transition(
    tx: &mut Transaction,
    person: Person<'_>,
    agent: Agent,
    action: Transition,
    reason: &str,
) -> Result<Agent, Error> {
    let status = twokey_policy::transition(agent.status, action, has_live_grant(tx, &agent))
        .map_err(|refusal| {
            conflict(match refusal {
                TransitionRefusal::NoLiveGrant => {
                    format!("{} needs a grant before it can be activated.", agent.code)
                }
                TransitionRefusal::NotFromThisStatus => {
                    format!("Cannot {action} {}: its status is {}.", agent.code, agent.status)
                }
            })
        })?;
    enter(tx, person, agent, status, reason).await
}

/// Gives the agent this status, from whichever it has, and ends what that ends.
pub async fn enter(
    tx: &mut Transaction,
    person: Person<'_>,
    agent: Agent,
    status: AgentStatus,
    reason: &str,
) -> Result<Agent, Error> {
    let agent =
        save_version(tx, person, Agent { status, ..agent }, reason, EventKind::AgentTransitioned)
            .await?;
    if status != AgentStatus::Active {
        credential::revoke_all(tx, agent.id).await?;
        cancel_if_inactive(tx, person, &agent).await?;
    }
    if status == AgentStatus::Retired {
        let governance = tx.governance();
        for stored in governance.keys_of(agent.id) {
            tx.revoke_key(person.actor(), stored.clone()).await?;
        }
        for own in governance.live_rules().filter(|rule| rule.agent_id == Some(agent.id)) {
            rule::revoke(tx, person, own.clone()).await?;
        }
    }
    Ok(agent)
}

pub async fn transfer(
    tx: &mut Transaction,
    admin: Person<'_>,
    agent: Agent,
    owner: &Username,
    reason: &str,
) -> Result<Agent, Error> {
    require_not_retired(&agent)?;
    if agent.personal {
        let message = "A personal agent's history is its owner's, so it cannot be handed over. Retire it, and make another.";
        return Err(conflict(message).at("owner").into());
    }
    let owner_id = owner_named(owner, false, &tx.governance())?.id;
    save_version(
        tx,
        admin,
        Agent { owner_id, owner: owner.clone(), ..agent },
        reason,
        EventKind::AgentTransferred,
    )
    .await
}

fn has_live_grant(tx: &Transaction, agent: &Agent) -> bool {
    tx.governance().live_grants_of(agent.id, tx.now()).next().is_some()
}
