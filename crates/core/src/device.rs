//! `twokey login`: a device shows a code, a person confirms it, and the device gets a key.

use serde::{Deserialize, Serialize};

use crate::{
    AgentCode, Choice, Domain, Environment, KeyId, Label, Secret, TemplateName, Text, Time,
    Username,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewDeviceLogin {
    /// The device's own name for itself. It becomes the name of its key.
    pub name: Text<1, 100>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DeviceLoginStarted {
    /// For the device to keep, and to poll with.
    pub device_code: Secret,
    /// For the person to type in.
    pub user_code: String,
    /// The page to type it into. It never holds the code, so that no link can confirm one.
    pub verification_url: String,
    pub expires_at: Time,
    pub interval_seconds: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct DevicePoll {
    pub device_code: Secret,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum DeviceLoginState {
    Pending,
    Denied,
    /// Also for a login that is unknown, or whose key has been handed over.
    Expired,
    Confirmed(DeviceKey),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DeviceKey {
    /// Shown this once.
    pub key: Secret,
    pub key_id: KeyId,
    pub agent_code: AgentCode,
    pub owner: Username,
    pub domains: Vec<Domain>,
    pub environments: Vec<Environment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct DeviceCode {
    /// Case, spaces and dashes do not matter.
    pub user_code: Label,
}

/// A login that waits, as the person who typed its code sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DeviceLogin {
    pub name: String,
    pub address: String,
    /// Whether the caller has the same address.
    pub same_address: bool,
    pub started_at: Time,
    /// What the device could get a key for. It may be empty.
    pub choices: Vec<AgentChoice>,
}

/// One of the person's personal agents, or one that would be made for them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AgentChoice {
    pub agent_code: AgentCode,
    pub template: Option<TemplateName>,
    pub is_new: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct DeviceVote {
    pub user_code: Label,
    pub decision: Choice,
    /// That of one of the login's `choices`. It may be left out if there is only one.
    pub agent_code: Option<AgentCode>,
}
