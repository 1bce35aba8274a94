use serde::{Deserialize, Serialize};

use crate::{
    Action, AgentCode, AgentId, Domain, Environment, Grant, Items, Key, Label, Prose, Role, Text,
    Time, User, UserId, Username,
};

words! {
    /// The most that an agent may ever do, whatever it is granted.
    Autonomy {
        /// May read.
        ReadOnly = "read_only",
        /// May read and suggest.
        Suggestion = "suggestion",
        /// May also execute, always with approval.
        ApprovalExecution = "approval_execution",
        /// May execute without approval, at low risk only.
        LowRiskAutomatic = "low_risk_automatic",
    }
}

impl Autonomy {
    pub fn permits(self, action: Action) -> bool {
        match self {
            Self::ReadOnly => action == Action::Read,
            Self::Suggestion => action != Action::Execute,
            Self::ApprovalExecution | Self::LowRiskAutomatic => true,
        }
    }
}

words! {
    AgentStatus {
        Draft = "draft",
        Active = "active",
        Suspended = "suspended",
        Retired = "retired",
    }
}

words! {
    Transition {
        Activate = "activate",
        Suspend = "suspend",
        Retire = "retire",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Agent {
    pub id: AgentId,
    pub code: AgentCode,
    pub name: Label,
    pub purpose: Prose,
    pub autonomy: Autonomy,
    pub environments: Vec<Environment>,
    pub domains: Vec<Domain>,
    pub owner_id: UserId,
    pub owner: Username,
    pub status: AgentStatus,
    /// Starts at 1, and rises with each change.
    pub version: u32,
    pub created_at: Time,
}

impl Agent {
    pub fn is_managed_by(&self, user: &User) -> bool {
        user.has(Role::Admin) || user.id == self.owner_id
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewAgent {
    pub code: AgentCode,
    pub name: Label,
    pub purpose: Prose,
    pub autonomy: Autonomy,
    pub environments: Items<Environment, 1, 3>,
    pub domains: Items<Domain, 1, 200>,
    /// By default whoever creates the agent.
    pub owner: Option<Username>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AgentRef {
    pub agent_id: AgentId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AgentTransition {
    pub agent_id: AgentId,
    /// The version that the caller saw. Any other is refused as stale.
    pub expected_version: u32,
    pub action: Transition,
    pub reason: Text<1, 10_000>,
}

/// An agent with all that its page shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentDetail {
    pub agent: Agent,
    pub grants: Vec<Grant>,
    pub keys: Vec<Key>,
}
