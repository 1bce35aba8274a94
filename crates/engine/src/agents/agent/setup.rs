//! Creating an agent from a template, activating it and giving it a key, in one step.

use twokey_core::{AgentWithKey, NewAgent, NewKey, Problem, Role, Transition};

use super::{create, transition};
use crate::{Caller, Engine, Error, agents::key, store::Transaction};

impl Engine {
    pub async fn set_up_agent(
        &self,
        caller: Caller,
        input: NewAgent,
    ) -> Result<AgentWithKey, Error> {
        self.write(move |tx| Box::pin(set_up(tx, caller, input))).await
    }
}

async fn set_up(
    tx: &mut Transaction,
    caller: Caller,
    input: NewAgent,
) -> Result<AgentWithKey, Error> {
    let governance = tx.governance();
    let admin = caller.with_role(Role::Admin, &governance)?;
    let agent = create(tx, admin, input).await?;
    let agent = transition(tx, admin, agent, Transition::Activate, "Ready for use").await?;
    let grants = tx.governance().live_grants_of(agent.id, tx.now()).cloned().collect();
    let name = "default".parse().map_err(|rule| Problem::invalid("name", rule))?;
    let new_key = NewKey { agent_id: agent.id, name, on_behalf_of: None, expires_at: None };
    let key = key::create(tx, admin, new_key).await?;
    Ok(AgentWithKey { agent, grants, key_id: key.id, key: key.key })
}
