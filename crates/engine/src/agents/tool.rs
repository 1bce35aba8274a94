//! The tools of an agent's MCP servers: granting them, and accepting a change of one.

mod list;
mod report;

use twokey_core::{
    Empty, ErrorCode, GrantedTools, Interface, NewGrant, Problem, Risk, ToolAcceptance, ToolGrant,
    ToolGrants, ToolRef,
};

use super::grant;
use crate::{
    Caller, Engine, Error,
    model::{event::EventKind, proposal::ProposedChange, tool::StoredTool},
    store::Transaction,
};

const MOST_ACCEPTED_EARLIER: usize = 5;

impl Engine {
    pub async fn grant_tools(
        &self,
        caller: Caller,
        input: ToolGrants,
    ) -> Result<GrantedTools, Error> {
        let change = ProposedChange::GrantTools(input.clone());
        self.write_or_propose(caller.clone(), change, move |tx| {
            Box::pin(grant_as(tx, caller, input))
        })
        .await
    }

    pub async fn accept_tool(&self, caller: Caller, input: ToolAcceptance) -> Result<Empty, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let (manager, agent) = caller.manager_of(input.agent_id, &governance)?;
                let mut tool = governance
                    .tool(agent.id, &input.tool)
                    .ok_or_else(|| Problem::not_found("tool"))?
                    .clone();
                let Some(change) = tool.change.take_if(|change| change.digest == *input.digest)
                else {
                    if tool.change.is_none() && tool.pinned.digest == *input.digest {
                        return Ok(Empty {});
                    }
                    return Err(changed_again(&tool).at("digest").into());
                };
                let digest = change.digest.clone();
                tool.accepted_earlier.insert(0, std::mem::replace(&mut tool.pinned, change).digest);
                tool.accepted_earlier.truncate(MOST_ACCEPTED_EARLIER);
                tx.save_tool(tool, None).await?;
                tx.record(
                    manager.actor(),
                    Some(agent.id),
                    EventKind::ToolAccepted { tool: input.tool, digest },
                );
                Ok(Empty {})
            })
        })
        .await
    }

    pub async fn forget_tool(
        &self,
        caller: Caller,
        ToolRef { agent_id, tool }: ToolRef,
    ) -> Result<Empty, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let (manager, _) = caller.manager_of(agent_id, &governance)?;
                let stored =
                    governance.tool(agent_id, &tool).ok_or_else(|| Problem::not_found("tool"))?;
                tx.save_tool(StoredTool { forgotten: true, ..stored.clone() }, None).await?;
                let was_granted = governance.is_granted_over_mcp(agent_id, &tool, tx.now());
                tx.record(
                    manager.actor(),
                    Some(agent_id),
                    EventKind::ToolForgotten { tool, was_granted },
                );
                Ok(Empty {})
            })
        })
        .await
    }
}

fn changed_again(tool: &StoredTool) -> Problem {
    ErrorCode::Stale.because(format!(
        "The definition of {} is no longer the one that you saw. Look at it again.",
        tool.name
    ))
}

pub(crate) async fn grant_as(
    tx: &mut Transaction,
    caller: Caller,
    input: ToolGrants,
) -> Result<GrantedTools, Error> {
    let governance = tx.governance();
    caller.manager_of(input.agent_id, &governance)?;
    let mut grants = Vec::new();
    for (index, ToolGrant { tool, digest, action, requires_approval }) in
        input.tools.iter().enumerate()
    {
        let within = |problem: Problem| problem.within(&format!("tools[{index}]"));
        let known = governance.tool(input.agent_id, tool);
        let known = known.ok_or_else(|| {
            within(Problem::invalid("tool", "names no tool that this agent has reported"))
        })?;
        if known.pinned.digest != **digest {
            return Err(within(changed_again(known).at("digest")).into());
        }
        let pattern =
            tool.as_str().parse().map_err(|rule| within(Problem::invalid("tool", rule)))?;
        let risk = if *requires_approval { Risk::Medium } else { Risk::Low };
        let plain = NewGrant::plain(
            input.agent_id,
            Interface::Mcp,
            pattern,
            *action,
            input.domain.clone(),
            input.environment,
            risk,
        );
        let wanted = NewGrant { requires_approval: *requires_approval, ..plain };
        let made = grant::create_as(tx, caller.clone(), wanted).await;
        grants.push(made.map_err(|failure| failure.map_problem(within))?);
    }
    Ok(GrantedTools { grants })
}
