//! Creating an agent with its grants and a key, and activating it, in one step.

use twokey_core::{
    AfterDualControl, AgentSetup, AgentWithKey, Condition, NewGrant, NewKey, OutputInjection,
    Preset, Problem, PromptPolicy, Role, ToolPattern, Transition,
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
    pub async fn set_up_agent(
        &self,
        caller: Caller,
        input: AgentSetup,
    ) -> Result<AgentWithKey, Error> {
        self.write(move |tx| Box::pin(set_up(tx, caller, input))).await
    }
}

async fn set_up(
    tx: &mut Transaction,
    caller: Caller,
    input: AgentSetup,
) -> Result<AgentWithKey, Error> {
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
    for template in templates {
        let tool: ToolPattern =
            template.tool.parse().map_err(|rule| Problem::invalid("tools", rule))?;
        let when = match template.when {
            Some(text) => {
                Some(Condition::try_from(text).map_err(|rule| Problem::invalid("preset", rule))?)
            }
            None => None,
        };
        for domain in &agent.domains {
            for environment in &agent.environments {
                let wanted = NewGrant {
                    requires_approval: template.requires_approval,
                    when: when.clone(),
                    after_dual_control: (preset == Preset::AskTwo)
                        .then_some(AfterDualControl::Agent),
                    ..NewGrant::plain(
                        agent.id,
                        template.interface,
                        tool.clone(),
                        template.action,
                        domain.clone(),
                        *environment,
                        template.risk,
                    )
                };
                let wanted = draft_grant(wanted, tx.now());
                // The chosen autonomy stands, and the preset gives what fits within it.
                if preset == Preset::CodingAgent && check_grant(&agent, &wanted).is_err() {
                    continue;
                }
                let added = grant::add(tx, admin, wanted)
                    .await
                    .map_err(|failure| failure.map_problem(|problem| problem.renamed("tools")))?;
                grants.push(added);
            }
        }
    }
    let agent = transition(tx, admin, agent, Transition::Activate, "Ready for use").await?;
    let name = "default".to_owned().try_into().map_err(|rule| Problem::invalid("name", rule))?;
    let new_key = NewKey { agent_id: agent.id, name, on_behalf_of: None, expires_at: None };
    let key = key::create(tx, admin, new_key).await?.key;
    Ok(AgentWithKey { agent, grants, key })
}
