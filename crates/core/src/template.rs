//! Templates: named sets of grants that many agents follow.

use serde::{Deserialize, Serialize};

use crate::{
    Action, AfterDualControl, Approvers, Autonomy, Condition, Domain, Environment, Interface,
    Items, PromptPolicy, Prose, ReviewMode, Risk, Seconds, TemplateName, ToolPattern,
};

/// A template as an admin writes it. Of a built-in one, only `open` can be set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct TemplateDefinition {
    pub name: TemplateName,
    pub description: Option<Prose>,
    /// A built-in template whose grants and starting values this one has too.
    pub extends: Option<TemplateName>,
    /// Whether people can make a personal agent from it with `twokey login`. By default not.
    pub open: Option<bool>,
    /// This and the next three are the starting values of an agent that gives none.
    pub autonomy: Option<Autonomy>,
    pub environments: Option<Items<Environment, 1, 3>>,
    pub domains: Option<Items<Domain, 1, 200>>,
    pub prompt_policy: Option<PromptPolicy>,
    pub grants: Option<Items<TemplateGrant, 0, 200>>,
}

impl TemplateDefinition {
    /// With nothing else set.
    pub fn named(name: TemplateName) -> Self {
        Self {
            name,
            description: None,
            extends: None,
            open: None,
            autonomy: None,
            environments: None,
            domains: None,
            prompt_policy: None,
            grants: None,
        }
    }

    pub fn is_open(&self) -> bool {
        self.open == Some(true)
    }

    /// Without those of the template that it extends.
    pub fn own_grants(&self) -> &[TemplateGrant] {
        self.grants.as_deref().unwrap_or_default()
    }
}

/// The fields of `grants/create`, without an agent or an expiry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct TemplateGrant {
    /// Left out, there is a grant for each of the agent's `tools`.
    pub tool: Option<ToolPattern>,
    pub interface: Option<Interface>,
    pub action: Action,
    /// Left out, there is a grant for each of the agent's domains.
    pub domain: Option<Domain>,
    /// Left out, there is a grant for each of the agent's environments.
    pub environment: Option<Environment>,
    pub risk: Risk,
    pub requires_approval: bool,
    pub when: Option<Condition>,
    pub requires_on_behalf_of: Option<bool>,
    pub after_dual_control: Option<AfterDualControl>,
    pub approvers: Option<Approvers>,
    pub review: Option<ReviewMode>,
    pub ttl_seconds: Option<Seconds>,
    pub max_ttl_seconds: Option<Seconds>,
    pub consume_window_seconds: Option<Seconds>,
    pub claim_window_seconds: Option<Seconds>,
    pub budget: Option<crate::Budget>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Template {
    pub name: TemplateName,
    /// Starts at 1, and rises with each change. That of a built-in template rises with releases.
    pub version: u32,
    pub built_in: bool,
    /// What `templates/save` takes.
    pub definition: TemplateDefinition,
    /// Whether an agent must name its `tools` to follow it.
    pub needs_tools: bool,
    /// How many agents follow it, of those that the caller can see.
    pub followers: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct TemplateChange {
    /// All of it. What is left out returns to its default.
    pub template: TemplateDefinition,
    /// The version that the caller saw, or 0 for a new template. If given, any other is refused as stale.
    pub expected_version: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct TemplateRef {
    pub name: TemplateName,
}
