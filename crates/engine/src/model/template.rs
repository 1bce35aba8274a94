//! A template as it is stored, the built-in ones, and the grants that one gives an agent.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use twokey_core::{
    Agent, AgentId, Domain, Environment, Grant, NewGrant, TemplateDefinition, TemplateGrant,
    TemplateName, Time, ToolPattern,
};

use super::grant::draft_grant;

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredTemplate {
    /// Of a built-in template, only its name and whether it is open are stored.
    pub definition: TemplateDefinition,
    pub version: u32,
    #[serde(default)]
    pub deleted: bool,
}

/// A release that changes one raises its version, and brings a migration so that no older release changes it back.
pub static BUILT_IN: LazyLock<Vec<StoredTemplate>> =
    LazyLock::new(|| serde_json::from_str(include_str!("templates.json")).unwrap_or_default());

pub fn built_in(name: &TemplateName) -> Option<&'static StoredTemplate> {
    BUILT_IN.iter().find(|template| template.definition.name == *name)
}

impl StoredTemplate {
    pub fn is_built_in(&self) -> bool {
        built_in(&self.definition.name).is_some()
    }

    fn base(&self) -> Option<&'static TemplateDefinition> {
        Some(&built_in(self.definition.extends.as_ref()?)?.definition)
    }

    /// A field of its own, or else that of the template which it extends.
    pub fn value<T: Clone>(&self, field: impl Fn(&TemplateDefinition) -> &Option<T>) -> Option<T> {
        field(&self.definition).clone().or_else(|| field(self.base()?).clone())
    }

    /// With those of the template that it extends.
    pub fn grants(&self) -> impl Iterator<Item = &TemplateGrant> {
        let inherited = self.base().map(TemplateDefinition::own_grants).unwrap_or_default();
        inherited.iter().chain(self.definition.own_grants())
    }

    pub fn needs_tools(&self) -> bool {
        self.grants().any(|grant| grant.tool.is_none())
    }

    /// What an agent would have to give itself to be made from it, which `twokey login` cannot.
    pub fn missing_for_login(&self) -> Option<&'static str> {
        if self.grants().next().is_none() {
            Some("a grant")
        } else if self.needs_tools() {
            Some("a tool in each grant")
        } else if self.value(|template| &template.autonomy).is_none() {
            Some("an autonomy")
        } else if self.value(|template| &template.environments).is_none() {
            Some("environments")
        } else if self.value(|template| &template.domains).is_none() {
            Some("domains")
        } else {
            None
        }
    }
}

/// The grants that one entry of the agent's template stands for, whether or not they fit the agent.
pub fn expand<'a>(
    entry: &'a TemplateGrant,
    agent: &'a Agent,
    now: Time,
) -> impl Iterator<Item = Grant> + 'a {
    fn named_or_all<'a, T>(named: &'a Option<T>, all: &'a [T]) -> &'a [T] {
        if named.is_some() { named.as_slice() } else { all }
    }
    let grant = move |tool: &ToolPattern, domain: &Domain, environment: &Environment| {
        let input = grant_input(entry, agent.id, tool.clone(), domain.clone(), *environment);
        Grant { template: agent.template.clone(), ..draft_grant(input, now) }
    };
    named_or_all(&entry.tool, &agent.tools).iter().flat_map(move |tool| {
        named_or_all(&entry.domain, &agent.domains).iter().flat_map(move |domain| {
            let environments = named_or_all(&entry.environment, &agent.environments);
            environments.iter().map(move |environment| grant(tool, domain, environment))
        })
    })
}

pub fn grant_input(
    entry: &TemplateGrant,
    agent_id: AgentId,
    tool: ToolPattern,
    domain: Domain,
    environment: Environment,
) -> NewGrant {
    NewGrant {
        agent_id,
        interface: entry.interface.unwrap_or_default(),
        tool,
        action: entry.action,
        domain,
        environment,
        risk: entry.risk,
        requires_approval: entry.requires_approval,
        when: entry.when.clone(),
        requires_on_behalf_of: entry.requires_on_behalf_of,
        expires_at: None,
        after_dual_control: entry.after_dual_control,
        approvers: entry.approvers.clone(),
        review: entry.review,
        ttl_seconds: entry.ttl_seconds,
        max_ttl_seconds: entry.max_ttl_seconds,
        consume_window_seconds: entry.consume_window_seconds,
        claim_window_seconds: entry.claim_window_seconds,
        budget: entry.budget.clone(),
    }
}
