use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};

use crate::{Domain, Text, ToolName};

words! {
    /// How the agent reaches the tool.
    #[derive(Default)]
    Interface {
        #[default]
        Api = "api",
        Mcp = "mcp",
    }
}

words! {
    /// What a call does, from least to most consequential.
    Action {
        Read = "read",
        Suggest = "suggest",
        Execute = "execute",
    }
}

words! {
    Environment {
        Development = "development",
        Test = "test",
        Production = "production",
    }
}

words! {
    Risk {
        Low = "low",
        Medium = "medium",
        High = "high",
        Critical = "critical",
    }
}

impl Risk {
    pub fn needs_dual_control(self) -> bool {
        self >= Self::High
    }
}

/// The argument under which an adapter adds what it has worked out itself.
pub const ADDED_ARGUMENT: &str = "twokey";

/// One tool call. An approval is bound to all of it, as sent: no default is filled in before hashing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub tool: ToolName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Map<String, Value>>,
    /// What kind of change the call makes, such as `POST` or `DELETE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mutation_verb: Option<Text<0, 200>>,
    /// Where the call sends data, such as `payments.example.com:443`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub egress_target: Option<Text<0, 2000>>,
    /// Which secrets the call uses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_scope: Option<Text<0, 2000>>,
    /// By default `api`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interface: Option<Interface>,
    /// By default that of the matching grant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// May be left out if the agent has only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain: Option<Domain>,
    /// May be left out if the agent has only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<Environment>,
}

/// A [`Call`] as the JSON that it is stored as. Parsed, it could take fifty times the memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RawCall(#[cfg_attr(feature = "schema", schemars(with = "Call"))] Box<RawValue>);

impl RawCall {
    pub fn as_json(&self) -> &str {
        self.0.get()
    }
}

impl From<ToolName> for RawCall {
    fn from(tool: ToolName) -> Self {
        Self(serde_json::value::to_raw_value(&Call::from(tool)).unwrap_or_default())
    }
}

/// Splits an egress target where its host ends. That end says whose it is, so it must never be cut.
pub fn split_after_host(target: &str) -> (&str, &str) {
    let is_scheme =
        |scheme: &&str| scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-".contains(c));
    let after_scheme = target
        .split_once(':')
        .filter(|(scheme, _)| is_scheme(scheme))
        .map_or(target, |(_, rest)| rest);
    let authority = after_scheme.trim_start_matches(['/', '\\']);
    let length = authority.find(['/', '\\', '?', '#']).unwrap_or(authority.len());
    target.split_at_checked(target.len() - authority.len() + length).unwrap_or((target, ""))
}

impl From<ToolName> for Call {
    fn from(tool: ToolName) -> Self {
        Self {
            tool,
            arguments: None,
            mutation_verb: None,
            egress_target: None,
            secret_scope: None,
            interface: None,
            action: None,
            domain: None,
            environment: None,
        }
    }
}
