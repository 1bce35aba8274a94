use serde::{Deserialize, Serialize};

use crate::{
    Action, AgentId, Approvers, Budget, Condition, Domain, Environment, GrantId, Interface,
    PageSize, ReviewMode, Risk, Seconds, TemplateName, Time, ToolPattern,
};

words! {
    /// Who runs a call that two people have approved. `manual` is the stricter.
    #[derive(Default)]
    AfterDualControl {
        /// The agent consumes it.
        Agent = "agent",
        /// A person claims it and carries it out by hand.
        #[default]
        Manual = "manual",
    }
}

/// Leave for one agent to ask for a tool. It never changes once made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Grant {
    pub id: GrantId,
    pub agent_id: AgentId,
    pub interface: Interface,
    pub tool: ToolPattern,
    pub action: Action,
    pub domain: Domain,
    pub environment: Environment,
    pub risk: Risk,
    pub requires_approval: bool,
    /// The grant covers only calls of which this is true.
    pub when: Option<Condition>,
    pub requires_on_behalf_of: bool,
    pub after_dual_control: AfterDualControl,
    pub approvers: Option<Approvers>,
    pub review: ReviewMode,
    pub ttl_seconds: Seconds,
    pub max_ttl_seconds: Seconds,
    pub consume_window_seconds: Seconds,
    pub claim_window_seconds: Seconds,
    pub created_at: Time,
    pub expires_at: Option<Time>,
    pub revoked_at: Option<Time>,
    /// Left out if there is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    /// The template that it comes from. Left out for a grant of the agent's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<TemplateName>,
    /// It can only add to what the agent's other grants ask, and never takes their place. So it is with a
    /// grant that an owner has added to a template's without an admin. Left out if false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_tightens: bool,
}

impl Grant {
    pub fn is_live(&self, now: Time) -> bool {
        self.revoked_at.is_none() && self.expires_at.is_none_or(|end| now < end)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct GrantReport {
    #[serde(flatten)]
    pub grant: Grant,
    /// What keeps its calls from being decided as it says, and each looser grant that takes over
    /// calls when this one is revoked or expires.
    pub warnings: Vec<String>,
    #[serde(flatten)]
    pub used: GrantUse,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct GrantUse {
    /// How many requests it has permitted, with or without approval.
    pub uses: u64,
    /// When the latest of them was made.
    pub last_used_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct GrantFilter {
    /// By default all the agents that the caller can see.
    pub agent_id: Option<AgentId>,
    /// Only live grants that have never been used.
    pub unused: Option<bool>,
    /// Only live grants that are older than this, and have not been used since.
    pub unused_since: Option<Time>,
    pub limit: Option<PageSize>,
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewGrant {
    pub agent_id: AgentId,
    #[serde(default)]
    pub interface: Interface,
    pub tool: ToolPattern,
    pub action: Action,
    pub domain: Domain,
    pub environment: Environment,
    pub risk: Risk,
    pub requires_approval: bool,
    /// Limits the grant to calls of which this is true.
    pub when: Option<Condition>,
    /// Requests must say whom they are for.
    pub requires_on_behalf_of: Option<bool>,
    pub expires_at: Option<Time>,
    /// By default `manual`. Only an admin may choose `agent`, and never at critical risk.
    pub after_dual_control: Option<AfterDualControl>,
    pub approvers: Option<Approvers>,
    /// By default `off`.
    pub review: Option<ReviewMode>,
    /// Time to decide a request that names none. By default 300.
    pub ttl_seconds: Option<Seconds>,
    /// The most time to decide, extensions included. By default seven days.
    pub max_ttl_seconds: Option<Seconds>,
    /// Time for the agent to consume an approval. By default 600.
    pub consume_window_seconds: Option<Seconds>,
    /// Time for a person to claim a manual call. By default one day.
    pub claim_window_seconds: Option<Seconds>,
    pub budget: Option<Budget>,
}

impl NewGrant {
    /// A grant that asks for approval, with nothing else set.
    pub fn plain(
        agent_id: AgentId,
        interface: Interface,
        tool: ToolPattern,
        action: Action,
        domain: Domain,
        environment: Environment,
        risk: Risk,
    ) -> Self {
        Self {
            agent_id,
            interface,
            tool,
            action,
            domain,
            environment,
            risk,
            requires_approval: true,
            when: None,
            requires_on_behalf_of: None,
            expires_at: None,
            after_dual_control: None,
            approvers: None,
            review: None,
            ttl_seconds: None,
            max_ttl_seconds: None,
            consume_window_seconds: None,
            claim_window_seconds: None,
            budget: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct GrantRef {
    pub grant_id: GrantId,
}

/// A page of one agent's keys, credentials or versions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AgentPaging {
    pub agent_id: AgentId,
    pub limit: Option<PageSize>,
    pub cursor: Option<String>,
}
