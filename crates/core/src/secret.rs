//! Secrets in calls. People get a mask in place of each.

use serde::{Deserialize, Serialize};

use crate::{RawCall, Reason, RequestId, Secret, Text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct MaskedSecret {
    /// Where it is, such as `arguments.headers.Authorization`.
    pub path: String,
    /// Such as `GitHub token` or `password`.
    pub kind: String,
    /// The text that stands in its place.
    pub mask: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RevealedSecret {
    #[serde(flatten)]
    pub masked: MaskedSecret,
    pub value: Secret,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Revealed {
    /// The exact call.
    pub call: RawCall,
    /// Those of the call and of its evidence.
    pub secrets: Vec<RevealedSecret>,
}

/// Give either `secret` or `id`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SecretErasure {
    pub secret: Option<SecretText>,
    /// A request. Each secret of eight characters or more that is masked in its call is looked for.
    pub id: Option<RequestId>,
    /// Kept in the log for good, so do not quote the secret.
    pub reason: Reason,
    /// Find the requests, and erase nothing.
    pub dry_run: Option<bool>,
}

/// From 8 to 20,000 characters.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct SecretText(pub Text<8, 20_000>);

impl std::fmt::Debug for SecretText {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("SecretText(..)")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ErasedRequests {
    pub count: u64,
    /// The oldest 1,000.
    pub request_ids: Vec<RequestId>,
    /// The archive's files that hold content. Erasure neither searches nor changes them.
    #[serde(default)]
    pub unreached_archives: Vec<String>,
}
