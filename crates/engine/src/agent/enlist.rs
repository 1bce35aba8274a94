//! From nothing to an agent that can ask, in one step.

use twokey_core::{
    Action, AfterDualControl, Enlisted, Enlistment, Interface, NewGrant, NewKey, Preset, Problem,
    Risk, Role, Transition,
};

use super::{create, transition};
use crate::{
    Caller, Engine, Error, grant, key,
    store::{Keep, Write},
};

const MOST_GRANTS: usize = 200;

impl Engine {
    pub async fn enlist_agent(&self, caller: Caller, input: Enlistment) -> Result<Enlisted, Error> {
        self.write_whole(Keep::Changes, move |tx| Box::pin(enlist(tx, caller, input))).await
    }
}

async fn enlist(tx: &mut Write, caller: Caller, input: Enlistment) -> Result<Enlisted, Error> {
    let governance = tx.governance();
    let admin = caller.with_role(Role::Admin, &governance)?;
    let agent = create(tx, admin, input.agent).await?;
    if input.tools.len() * agent.domains.len() * agent.environments.len() > MOST_GRANTS {
        return Err(Problem::invalid(
            "tools",
            format!("would make more than {MOST_GRANTS} grants"),
        )
        .into());
    }
    let (action, risk) = match input.preset {
        Preset::AskOne => (Action::Execute, Risk::Medium),
        Preset::AskTwo => (Action::Execute, Risk::High),
        Preset::ReadFreely => (Action::Read, Risk::Low),
    };

    let mut grants = Vec::new();
    for tool in input.tools.distinct().iter() {
        for domain in &agent.domains {
            for environment in &agent.environments {
                let wanted = NewGrant {
                    requires_approval: input.preset != Preset::ReadFreely,
                    after_dual_control: (input.preset == Preset::AskTwo)
                        .then_some(AfterDualControl::Agent),
                    ..NewGrant::plain(
                        agent.id,
                        Interface::Api,
                        tool.clone(),
                        action,
                        domain.clone(),
                        *environment,
                        risk,
                    )
                };
                let added = grant::add(tx, admin, grant::draft(wanted, tx.now())).await;
                grants.push(
                    added.map_err(|failure| {
                        failure.map_problem(|problem| problem.renamed("tools"))
                    })?,
                );
            }
        }
    }
    let agent = transition(tx, admin, agent, Transition::Activate, "Ready for use").await?;
    let name = "default".to_owned().try_into().map_err(|rule| Problem::invalid("name", rule))?;
    let key = key::create(
        tx,
        admin,
        NewKey { agent_id: agent.id, name, on_behalf_of: None, expires_at: None },
    )
    .await?
    .key;
    Ok(Enlisted { agent, grants, key })
}
