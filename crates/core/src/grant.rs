use serde::{Deserialize, Serialize};

use crate::{
    Action, AgentId, Domain, Environment, GrantId, Interface, PageSize, Risk, Seconds, Time,
    ToolPattern,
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

/// Leave for one agent to ask for a tool.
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
    pub after_dual_control: AfterDualControl,
    pub ttl_seconds: Seconds,
    pub max_ttl_seconds: Seconds,
    pub consume_window_seconds: Seconds,
    pub claim_window_seconds: Seconds,
    pub created_at: Time,
    pub revoked_at: Option<Time>,
}

impl Grant {
    pub fn is_live(&self) -> bool {
        self.revoked_at.is_none()
    }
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
    /// By default `manual`. Only an admin may choose `agent`, and never at critical risk.
    pub after_dual_control: Option<AfterDualControl>,
    /// Time to decide a request that names none. By default 300.
    pub ttl_seconds: Option<Seconds>,
    /// The most time to decide, extensions included. By default seven days.
    pub max_ttl_seconds: Option<Seconds>,
    /// Time for the agent to consume an approval. By default 600.
    pub consume_window_seconds: Option<Seconds>,
    /// Time for a person to claim a manual call. By default one day.
    pub claim_window_seconds: Option<Seconds>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct GrantRef {
    pub grant_id: GrantId,
}

/// A page of one agent's grants or keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AgentPaging {
    pub agent_id: AgentId,
    pub limit: Option<PageSize>,
    pub cursor: Option<String>,
}
