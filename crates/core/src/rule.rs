use serde::{Deserialize, Serialize};

use crate::{
    AfterDualControl, Agent, AgentId, Approvers, Condition, Items, Label, ProhibitionId, RuleId,
    Time, ToolPattern,
};

words! {
    Effect {
        RequireApproval = "require_approval",
        RequireDualControl = "require_dual_control",
        Deny = "deny",
    }
}

/// A condition on calls that can only tighten what grants allow. It never changes once made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Rule {
    pub id: RuleId,
    pub name: Label,
    pub when: Condition,
    pub effect: Effect,
    /// Who runs the call, where the effect is dual control.
    pub after_dual_control: AfterDualControl,
    pub approvers: Option<Approvers>,
    /// Null for all agents.
    pub agent_id: Option<AgentId>,
    /// Empty for all tools.
    pub tools: Vec<ToolPattern>,
    pub created_at: Time,
    pub revoked_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewRule {
    /// Unique among live rules.
    pub name: Label,
    pub when: Condition,
    pub effect: Effect,
    /// By default `manual`.
    pub after_dual_control: Option<AfterDualControl>,
    /// Not with the effect `deny`.
    pub approvers: Option<Approvers>,
    pub agent_id: Option<AgentId>,
    pub tools: Option<Items<ToolPattern, 0, 200>>,
    /// A live rule to revoke in the same step.
    pub replaces: Option<RuleId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RuleRef {
    pub rule_id: RuleId,
}

/// Tools that no agent may call, in upper or lower case, whatever an admin adds.
pub const ALWAYS_PROHIBITED: [&str; 6] = [
    "drop_database",
    "disable_audit",
    "export_secrets",
    "grant_permission",
    "execute_shell",
    "modify_security_policy",
];

/// A tool that an admin has prohibited for all agents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Prohibition {
    pub id: ProhibitionId,
    pub tool: ToolPattern,
    pub created_at: Time,
    pub revoked_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewProhibition {
    pub tool: ToolPattern,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ProhibitionRef {
    pub prohibition_id: ProhibitionId,
}

/// All that the rules page shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rulebook {
    pub rules: Vec<Rule>,
    /// What is wrong with a rule: a condition that was saved under looser checks, or too few approvers.
    pub mistakes: Vec<(RuleId, String)>,
    pub prohibitions: Vec<Prohibition>,
    pub agents: Vec<Agent>,
}
