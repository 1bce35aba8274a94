//! Groups, templates, agents, grants and rules as one document: exported here, and applied in `apply`.

mod apply;

use twokey_core::{
    AfterDualControl, Agent, AgentId, AgentStatus, Empty, Export, ExportedAgent, Grant, Interface,
    Items, ManifestGrant, ManifestGroup, ManifestRule, NewGrant, Problem, PromptPolicy, Seconds,
    TemplateDefinition, Time, UntrustedArguments,
};

pub(crate) use self::apply::apply;
use super::agent::usual_subject;
use crate::{
    Caller, Engine, Error,
    model::{governance::Governance, grant::draft_grant},
};

impl Engine {
    /// Leaves out defaults, and sorts by name so that two exports differ only where the policy does.
    pub async fn export_policy(&self, caller: Caller, _: Empty) -> Result<Export, Error> {
        let governance = self.governance().await?;
        let now = self.now();
        let viewer = caller.staff(&governance)?;
        let mut agents = Vec::new();
        for agent in viewer.agents().filter(|agent| agent.status != AgentStatus::Retired) {
            agents.push(describe_agent(agent, &governance, now)?);
        }
        let mut rules = Vec::new();
        for rule in governance.live_rules().filter(|rule| viewer.sees_policy(rule.agent_id)) {
            let agent = match rule.agent_id {
                Some(id) => Some(governance.agent(id)?.code.clone()),
                None => None,
            };
            let tools = if rule.tools.is_empty() { None } else { Some(bounded(&rule.tools)?) };
            rules.push(ManifestRule {
                name: rule.name.clone(),
                agent,
                tools,
                when: rule.when.clone(),
                effect: rule.effect,
                approvers: rule.approvers.clone(),
                after_dual_control: unless_default(
                    rule.after_dual_control,
                    AfterDualControl::Manual,
                ),
            });
        }
        let mut prohibited: Vec<_> =
            governance.live_prohibitions().map(|prohibition| prohibition.tool.clone()).collect();
        agents.sort_by(|a, b| a.code.cmp(&b.code));
        rules.sort_by(|a, b| a.name.cmp(&b.name));
        prohibited.sort();
        Ok(Export {
            prohibited_tools: prohibited,
            groups: describe_groups(&governance)?,
            templates: describe_templates(&governance),
            agents,
            rules,
        })
    }
}

fn describe_groups(governance: &Governance) -> Result<Vec<ManifestGroup>, Problem> {
    let mut groups = Vec::new();
    for stored in governance.groups() {
        let members = bounded(&stored.with_members(governance).members)?;
        groups.push(ManifestGroup { name: stored.name.clone(), members: Some(members) });
    }
    groups.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(groups)
}

/// A built-in one is listed only to say that it is open.
fn describe_templates(governance: &Governance) -> Vec<TemplateDefinition> {
    let mut templates = Vec::new();
    for stored in governance.templates() {
        if !stored.is_built_in() {
            templates.push(stored.definition);
        } else if stored.definition.is_open() {
            let bare = TemplateDefinition::named(stored.definition.name);
            templates.push(TemplateDefinition { open: Some(true), ..bare });
        }
    }
    templates
}

fn unless_default<T: PartialEq>(value: T, default: T) -> Option<T> {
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
) -> Result<ExportedAgent, Problem> {
    let own = governance.live_grants_of(agent.id, now).filter(|grant| grant.template.is_none());
    let mut grants: Vec<_> = own.map(describe_grant).collect();
    let template = agent.template.as_ref().and_then(|name| governance.template(name));
    let usual_prompt_policy =
        template.and_then(|template| template.value(|given| &given.prompt_policy));
    grants.sort_by(|a, b| a.tool.cmp(&b.tool));
    Ok(ExportedAgent {
        code: agent.code.clone(),
        name: agent.name.clone(),
        purpose: agent.purpose.clone(),
        // Else applying the file would undo a suspension made since.
        status: unless_default(agent.status, AgentStatus::Active),
        owner: agent.owner.clone(),
        personal: unless_default(agent.personal, false),
        template: agent.template.clone(),
        tools: bounded(&agent.tools).ok(),
        autonomy: agent.autonomy,
        environments: bounded(&agent.environments)?,
        domains: bounded(&agent.domains)?,
        machine_subject: unless_default(agent.machine_subject.clone(), usual_subject(&agent.code)?),
        prompt_policy: unless_default(
            describe_prompt_policy(&agent.prompt_policy),
            usual_prompt_policy.unwrap_or_default(),
        ),
        grants,
    })
}

fn describe_prompt_policy(policy: &PromptPolicy) -> PromptPolicy {
    let untrusted_arguments =
        policy.untrusted_arguments.filter(|chosen| *chosen != UntrustedArguments::Ask);
    PromptPolicy { untrusted_arguments, ..policy.clone() }
}

/// Two grants with the same description do the same.
fn describe_grant(grant: &Grant) -> ManifestGrant {
    ManifestGrant {
        tool: grant.tool.clone(),
        interface: unless_default(grant.interface, Interface::Api),
        action: grant.action,
        domain: grant.domain.clone(),
        environment: grant.environment,
        risk: grant.risk,
        requires_approval: grant.requires_approval,
        when: grant.when.clone(),
        requires_on_behalf_of: unless_default(grant.requires_on_behalf_of, false),
        after_dual_control: unless_default(grant.after_dual_control, AfterDualControl::Manual),
        approvers: grant.approvers.clone(),
        review: unless_default(grant.review, Default::default()),
        expires_at: grant.expires_at,
        ttl_seconds: unless_default(grant.ttl_seconds, Seconds::FIVE_MINUTES),
        max_ttl_seconds: unless_default(grant.max_ttl_seconds, Seconds::WEEK),
        consume_window_seconds: unless_default(grant.consume_window_seconds, Seconds::TEN_MINUTES),
        claim_window_seconds: unless_default(grant.claim_window_seconds, Seconds::DAY),
        budget: grant.budget.clone(),
        only_tightens: unless_default(grant.only_tightens, false),
    }
}

fn listed_grant(agent_id: AgentId, grant: ManifestGrant, now: Time) -> Grant {
    let input = NewGrant {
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
        budget: grant.budget,
    };
    Grant { only_tightens: grant.only_tightens == Some(true), ..draft_grant(input, now) }
}
