//! From nothing to an agent that can ask, in one step.

use twokey_core::{
    AfterDualControl, AgentSetup, Condition, Enlisted, NewGrant, NewKey, OutputInjection, Preset,
    Problem, PromptPolicy, Role, ToolPattern, Transition,
};
use twokey_policy::check_grant;

use super::{create, preset::templates, transition};
use crate::{
    Caller, Engine, Error,
    agents::{grant, key},
    model::grant::draft_grant,
    store::Transaction,
};

const MOST_GRANTS: usize = 200;

impl Engine {
    pub async fn enlist_agent(&self, caller: Caller, input: AgentSetup) -> Result<Enlisted, Error> {
        self.write(move |tx| Box::pin(enlist(tx, caller, input))).await
    }
}

async fn enlist(
    tx: &mut Transaction,
    caller: Caller,
    input: AgentSetup,
) -> Result<Enlisted, Error> {
    let governance = tx.governance();
    let admin = caller.with_role(Role::Admin, &governance)?;
    let AgentSetup { mut agent, preset, tools } = input;
    if preset == Preset::CodingAgent {
        agent.prompt_policy.get_or_insert_with(|| PromptPolicy {
            output_injection: OutputInjection::Record,
            ..Default::default()
        });
    }
    let agent = create(tx, admin, agent).await?;
    let templates = templates(preset, &tools.distinct());
    if templates.len() * agent.domains.len() * agent.environments.len() > MOST_GRANTS {
        return Err(Problem::invalid(
            "tools",
            format!("would make more than {MOST_GRANTS} grants"),
        )
        .into());
    }
    let mut grants = Vec::new();
    for leave in templates {
        let tool: ToolPattern =
            leave.tool.parse().map_err(|rule| Problem::invalid("tools", rule))?;
        let when = leave
            .when
            .map(Condition::try_from)
            .transpose()
            .map_err(|rule| Problem::invalid("preset", rule))?;
        for domain in &agent.domains {
            for environment in &agent.environments {
                let wanted = NewGrant {
                    requires_approval: leave.requires_approval,
                    when: when.clone(),
                    after_dual_control: (preset == Preset::AskTwo)
                        .then_some(AfterDualControl::Agent),
                    ..NewGrant::plain(
                        agent.id,
                        leave.interface,
                        tool.clone(),
                        leave.action,
                        domain.clone(),
                        *environment,
                        leave.risk,
                    )
                };
                let wanted = draft_grant(wanted, tx.now());
                // The chosen autonomy stands, and the preset gives what fits within it.
                if preset == Preset::CodingAgent && check_grant(&agent, &wanted).is_err() {
                    continue;
                }
                let added = grant::add(tx, admin, wanted).await;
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
