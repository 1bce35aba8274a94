//! Agents, grants and rules as one document: read out, and brought about.

mod apply;

use twokey_core::{
    AfterDualControl, Agent, AgentId, AgentStatus, Empty, Grant, Interface, Items, Manifest,
    ManifestAgent, ManifestGrant, ManifestRule, NewGrant, Problem, PromptPolicy, Seconds, Time,
};

use super::agent::usual_subject;
use crate::{Caller, Engine, Error, model::governance::Governance};

impl Engine {
    /// Leaves out defaults, and sorts by name so that two exports differ only where the policy does.
    pub async fn export_policy(&self, caller: Caller, _: Empty) -> Result<Manifest, Error> {
        let governance = self.governance().await?;
        let now = self.now();
        caller.person(&governance)?;
        let mut agents = Vec::new();
        for agent in governance.agents().filter(|agent| agent.status != AgentStatus::Retired) {
            agents.push(describe_agent(agent, &governance, now)?);
        }
        let mut rules = Vec::new();
        for rule in governance.live_rules() {
            rules.push(ManifestRule {
                name: rule.name.clone(),
                agent: rule
                    .agent_id
                    .map(|id| governance.agent(id))
                    .transpose()?
                    .map(|agent| agent.code.clone()),
                tools: (!rule.tools.is_empty()).then(|| bounded(&rule.tools)).transpose()?,
                when: rule.when.clone(),
                effect: rule.effect,
                approvers: rule.approvers.clone(),
                after_dual_control: unless(rule.after_dual_control, AfterDualControl::Manual),
            });
        }
        let mut prohibited: Vec<_> =
            governance.live_prohibitions().map(|prohibition| prohibition.tool.clone()).collect();
        agents.sort_by(|a, b| a.code.cmp(&b.code));
        rules.sort_by(|a, b| a.name.cmp(&b.name));
        prohibited.sort();
        Ok(Manifest { prohibited_tools: Some(prohibited), agents, rules: Some(rules) })
    }
}

fn unless<T: PartialEq>(value: T, default: T) -> Option<T> {
    (value != default).then_some(value)
}

fn bounded<T: Clone, const MIN: usize, const MAX: usize>(
    items: &[T],
) -> Result<Items<T, MIN, MAX>, Problem> {
    items.to_vec().try_into().map_err(|rule| Problem::invalid("manifest", rule))
}

fn describe_agent(
    agent: &Agent,
    governance: &Governance,
    now: Time,
) -> Result<ManifestAgent, Problem> {
    let mut grants: Vec<_> = governance.live_grants_of(agent.id, now).map(describe_grant).collect();
    grants.sort_by(|a, b| a.tool.cmp(&b.tool));
    Ok(ManifestAgent {
        code: agent.code.clone(),
        name: agent.name.clone(),
        purpose: agent.purpose.clone(),
        // Else applying the file would undo a suspension made since.
        status: unless(agent.status, AgentStatus::Active),
        owner: Some(agent.owner.clone()),
        autonomy: agent.autonomy,
        environments: bounded(&agent.environments)?,
        domains: bounded(&agent.domains)?,
        machine_subject: unless(agent.machine_subject.clone(), usual_subject(&agent.code)?),
        prompt_policy: unless(agent.prompt_policy.clone(), PromptPolicy::default()),
        grants,
    })
}

/// Two grants with the same description do the same.
fn describe_grant(grant: &Grant) -> ManifestGrant {
    ManifestGrant {
        tool: grant.tool.clone(),
        interface: unless(grant.interface, Interface::Api),
        action: grant.action,
        domain: grant.domain.clone(),
        environment: grant.environment,
        risk: grant.risk,
        requires_approval: grant.requires_approval,
        when: grant.when.clone(),
        requires_on_behalf_of: unless(grant.requires_on_behalf_of, false),
        after_dual_control: unless(grant.after_dual_control, AfterDualControl::Manual),
        approvers: grant.approvers.clone(),
        review: unless(grant.review, Default::default()),
        expires_at: grant.expires_at,
        ttl_seconds: unless(grant.ttl_seconds, Seconds::FIVE_MINUTES),
        max_ttl_seconds: unless(grant.max_ttl_seconds, Seconds::WEEK),
        consume_window_seconds: unless(grant.consume_window_seconds, Seconds::TEN_MINUTES),
        claim_window_seconds: unless(grant.claim_window_seconds, Seconds::DAY),
    }
}

fn grant_input(agent_id: AgentId, grant: ManifestGrant) -> NewGrant {
    NewGrant {
        agent_id,
        interface: grant.interface.unwrap_or_default(),
        tool: grant.tool,
        action: grant.action,
        domain: grant.domain,
        environment: grant.environment,
        risk: grant.risk,
        requires_approval: grant.requires_approval,
        when: grant.when,
        requires_on_behalf_of: grant.requires_on_behalf_of,
        expires_at: grant.expires_at,
        after_dual_control: grant.after_dual_control,
        approvers: grant.approvers,
        review: grant.review,
        ttl_seconds: grant.ttl_seconds,
        max_ttl_seconds: grant.max_ttl_seconds,
        consume_window_seconds: grant.consume_window_seconds,
        claim_window_seconds: grant.claim_window_seconds,
    }
}
