use std::collections::BTreeSet;

use twokey_core::{
    Agent, AgentDetail, AgentRef, AgentStatus, AgentTransition, ErrorCode, Grant, List, NewAgent,
    Paging, Problem, ReasonCode, Role, Transition,
};
use twokey_policy::TransitionRefusal;

use crate::{
    Caller, Engine, Error, digest, error::conflict, event::Happened, governance::page, key,
    request, store::Write,
};

impl Engine {
    pub async fn create_agent(&self, caller: Caller, input: NewAgent) -> Result<Agent, Error> {
        self.write(move |tx| Box::pin(create(tx, caller, input))).await
    }

    pub async fn transition_agent(
        &self,
        caller: Caller,
        input: AgentTransition,
    ) -> Result<Agent, Error> {
        self.write(move |tx| Box::pin(transition(tx, caller, input))).await
    }

    pub async fn get_agent(
        &self,
        caller: Caller,
        AgentRef { agent_id }: AgentRef,
    ) -> Result<Agent, Error> {
        let governance = self.governance().await?;
        if !caller.known(&governance)?.sees(agent_id) {
            return Err(Problem::not_found("agent").into());
        }
        Ok(governance.agent(agent_id)?.clone())
    }

    pub async fn list_agents(&self, caller: Caller, paging: Paging) -> Result<List<Agent>, Error> {
        let governance = self.governance().await?;
        caller.person(&governance)?;
        Ok(page(governance.agents(), |agent| agent.id, paging.limit, paging.cursor)?)
    }

    pub async fn agent_detail(
        &self,
        caller: Caller,
        AgentRef { agent_id }: AgentRef,
    ) -> Result<AgentDetail, Error> {
        let governance = self.governance().await?;
        caller.person(&governance)?;
        Ok(AgentDetail {
            agent: governance.agent(agent_id)?.clone(),
            grants: governance.grants_of(agent_id).cloned().collect(),
            keys: governance.keys_of(agent_id).map(|stored| stored.key.clone()).collect(),
        })
    }
}

async fn create(tx: &mut Write, caller: Caller, input: NewAgent) -> Result<Agent, Error> {
    let governance = tx.governance();
    let admin = caller.with_role(Role::Admin, &governance)?;
    let owner = match &input.owner {
        None => admin.user,
        Some(name) => governance
            .account_named(name)
            .map(|account| &account.user)
            .filter(|user| !user.disabled)
            .ok_or_else(|| Problem::invalid("owner", "must be an enabled user"))?,
    };
    if governance.agent_coded(&input.code).is_some() {
        return Err(conflict(format!("An agent with the code {} exists.", input.code))
            .at("code")
            .into());
    }
    let agent = Agent {
        id: digest::new_id(),
        code: input.code,
        name: input.name,
        purpose: input.purpose,
        autonomy: input.autonomy,
        environments: distinct(&input.environments),
        domains: distinct(&input.domains),
        owner_id: owner.id,
        owner: owner.username.clone(),
        status: AgentStatus::Draft,
        version: 1,
        created_at: tx.now(),
    };
    tx.save(agent.clone()).await?;
    tx.record(admin.actor(), Some(agent.id), Happened::AgentCreated(agent.clone())).await?;
    Ok(agent)
}

fn distinct<T: Ord + Clone>(items: &[T]) -> Vec<T> {
    items.iter().cloned().collect::<BTreeSet<_>>().into_iter().collect()
}

async fn transition(
    tx: &mut Write,
    caller: Caller,
    input: AgentTransition,
) -> Result<Agent, Error> {
    let governance = tx.governance();
    let person = caller.person(&governance)?;
    // Stopping an agent is safe, and may be urgent.
    if !(input.action == Transition::Suspend && person.user.has(Role::Operator)) {
        caller.manager_of(input.agent_id, &governance)?;
    }
    let mut agent = governance.agent(input.agent_id)?.clone();
    if input.expected_version != agent.version {
        let message =
            format!("{} has changed, and is now at version {}.", agent.code, agent.version);
        return Err(ErrorCode::Stale.because(message).at("expected_version").into());
    }
    let has_live_grant = governance.grants_of(agent.id).any(Grant::is_live);
    agent.status = twokey_policy::transition(agent.status, input.action, has_live_grant).map_err(
        |refusal| {
            conflict(match refusal {
                TransitionRefusal::NoLiveGrant => {
                    format!("{} needs a grant before it can be activated.", agent.code)
                }
                TransitionRefusal::NotFromThisStatus => {
                    format!(
                        "Cannot {} {}: its status is {}.",
                        input.action, agent.code, agent.status
                    )
                }
            })
        },
    )?;
    agent.version += 1;
    tx.save(agent.clone()).await?;
    let (status, version, reason) = (agent.status, agent.version, input.reason.to_string());
    tx.record(
        person.actor(),
        Some(agent.id),
        Happened::AgentTransitioned { status, version, reason },
    )
    .await?;

    if status != AgentStatus::Active {
        request::cancel_all_of(tx, agent.id, person.actor(), ReasonCode::AgentNotActive).await?;
    }
    if status == AgentStatus::Retired {
        for stored in governance.keys_of(agent.id) {
            key::revoke(tx, person.actor(), stored.clone()).await?;
        }
    }
    Ok(agent)
}

pub(crate) fn require_not_retired(agent: &Agent) -> Result<(), Problem> {
    match agent.status {
        AgentStatus::Retired => {
            Err(conflict(format!("{} is retired, which is final.", agent.code)))
        }
        _ => Ok(()),
    }
}
