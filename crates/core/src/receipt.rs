use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Reason, RequestId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ReceiptQuery {
    pub id: RequestId,
    /// The size of a checkpoint saved earlier, to prove that the log has only grown since. By default
    /// that of the last one that a person took.
    pub since: Option<u64>,
}

/// All that is needed to check offline what happened to one request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Receipt {
    /// The version of this format.
    pub twokey_receipt: u32,
    pub request_id: RequestId,
    /// Null if it has been erased.
    pub call: Option<Value>,
    pub events: Vec<ProvedEvent>,
    pub checkpoint: String,
    pub grown_from: Option<Growth>,
    /// The same, from other checkpoints that people and channels have lately taken.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_grown_from: Vec<Growth>,
    /// A signed note that lists the events and their content's parts, so that none can be left out.
    pub statement: String,
    pub verifier_key: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Growth {
    pub size: u64,
    /// In base64, as is the RFC 9162 consistency proof.
    pub root: String,
    pub proof: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ProvedEvent {
    /// Its RFC 8785 form is the leaf numbered `seq` less one.
    pub event: Value,
    /// The RFC 9162 inclusion proof, in base64.
    pub proof: Vec<String>,
    pub content: BTreeMap<String, SaltedPart>,
}

/// The event holds SHA-256 of the salt's bytes and then the body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SaltedPart {
    /// In hex.
    pub salt: String,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Erase {
    pub id: RequestId,
    /// Kept in the log for good, so do not quote what is to be erased.
    pub reason: Reason,
}
