//! The tools of an agent's MCP servers, as its gateways report them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Action, AgentId, Domain, Environment, GrantReport, Items, LineKind, Prospect, Text, Time,
    ToolName,
};

pub const MOST_TOOLS_IN_A_REPORT: usize = 200;
pub const LONGEST_TOOL_DEFINITION: usize = 200_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ToolReport {
    pub tools: Items<ReportedTool, 0, MOST_TOOLS_IN_A_REPORT>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ReportedTool {
    /// As its calls name it.
    pub tool: ToolName,
    /// The object from `tools/list`, as JSON text, since a schema may hold any number.
    pub definition: Text<2, LONGEST_TOOL_DEFINITION>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ReportedTools {
    /// Those whose change nobody has accepted. The model must get these definitions in their place.
    pub pinned: Vec<ReportedTool>,
    /// How many tools the agent has reported so far.
    pub known: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct KnownTool {
    pub tool: ToolName,
    /// That of `definition`.
    pub digest: String,
    /// The pinned one. All of it is the server's own, unverified text.
    pub definition: Value,
    pub pinned_at: Time,
    /// Set while a change waits to be accepted.
    pub change: Option<ToolChange>,
    /// How a call without arguments would be decided, in the agent's first ten places.
    pub decisions: Vec<ToolDecision>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ToolChange {
    pub digest: String,
    pub definition: Value,
    pub at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ToolDecision {
    pub domain: Domain,
    pub environment: Environment,
    /// Whether a grant over MCP names the tool there.
    pub is_granted: bool,
    pub prospect: Prospect,
    pub approvals: u8,
    /// Whether a grant or a rule for the tool has a condition.
    pub depends_on_arguments: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ToolRef {
    pub agent_id: AgentId,
    pub tool: ToolName,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ToolAcceptance {
    pub agent_id: AgentId,
    pub tool: ToolName,
    /// That of the change which the caller saw. Any other is refused as stale.
    pub digest: Text<1, 200>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ToolGrants {
    pub agent_id: AgentId,
    pub domain: Domain,
    pub environment: Environment,
    pub tools: Items<ToolGrant, 1, MOST_TOOLS_IN_A_REPORT>,
}

/// A grant over MCP for one tool: of low risk without approval, and of medium risk with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ToolGrant {
    pub tool: ToolName,
    /// That of the definition which the caller saw. Any other is refused as stale.
    pub digest: Text<1, 200>,
    pub action: Action,
    pub requires_approval: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct GrantedTools {
    pub grants: Vec<GrantReport>,
}

/// A known tool as the agent's page shows it. It is not part of the public API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolRow {
    pub tool: ToolName,
    pub digest: String,
    pub description: String,
    /// The rest of its definition, which reaches the model too.
    pub schema: String,
    /// What its annotations claim.
    pub claims_to_only_read: bool,
    pub is_granted: bool,
    pub decisions: Vec<ToolDecision>,
    /// The digest of a change that waits, and its lines against the pinned definition.
    pub change: Option<(String, Vec<(LineKind, String)>)>,
}

/// What a card shows of its tool's pinned definition. It is not part of the public API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolGuide {
    pub description: String,
    /// For each of the call's arguments, what the schema says of it, or `None` if it names no such one.
    pub arguments: Vec<(String, Option<String>)>,
    pub has_changed: bool,
}
