//! "Allow for this session".

use serde::{Deserialize, Serialize};

use crate::{
    AllowanceId, Count, Domain, Environment, Interface, Label, RequestId, Risk, Text, Time,
    ToolName, Username, Version,
};

words! {
    #[derive(Default)]
    AllowanceScope {
        /// This exact call.
        #[default]
        Call = "call",
        /// This tool, over the same interface and in the same domain and environment.
        Tool = "tool",
        /// Everything from these sources.
        Source = "source",
    }
}

/// A hook, extension or server that asked for the confirmation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub id: Label,
    /// Changes whenever the source is loaded anew.
    pub generation: Version,
}

/// Lets later requests of the session pass without asking.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AllowSession {
    #[serde(default)]
    pub scope: AllowanceScope,
    pub minutes: Count<10_080>,
    pub max_uses: Option<Count<1_000_000>>,
    /// With scope `tool`: only plain commands that start with these words.
    pub command_prefix: Option<Text<1, 2000>>,
    /// With scope `tool`: only calls whose paths all lie under this folder.
    pub folder: Option<Text<1, 4096>>,
}

/// The calls that an allowance covers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "scope", rename_all = "snake_case")]
pub enum Reach {
    Call {
        request_hash: String,
    },
    Tool {
        interface: Interface,
        domain: Domain,
        environment: Environment,
        /// Empty for any call.
        command_prefix: Vec<String>,
        folder: Option<String>,
        /// With a prefix or a folder, the arguments that must stay as they were approved.
        other_arguments: Option<serde_json::Map<String, serde_json::Value>>,
    },
    Source {},
}

impl Reach {
    pub fn scope(&self) -> AllowanceScope {
        match self {
            Self::Call { .. } => AllowanceScope::Call,
            Self::Tool { .. } => AllowanceScope::Tool,
            Self::Source {} => AllowanceScope::Source,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Allowance {
    pub id: AllowanceId,
    /// The request that it came from.
    pub request_id: RequestId,
    /// That request's tool.
    pub tool: ToolName,
    #[serde(flatten)]
    pub reach: Reach,
    pub sources: Vec<Source>,
    /// The highest risk that it covers.
    pub risk: Risk,
    pub agent_version: u32,
    pub allowed_by: Username,
    pub created_at: Time,
    pub expires_at: Time,
    pub max_uses: Option<u32>,
    pub uses: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AllowanceRef {
    pub allowance_id: AllowanceId,
}

/// The ways in which the card can offer to narrow an allowance for its tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AllowanceOffer {
    pub command_prefix: Option<String>,
    pub folder: Option<String>,
}
