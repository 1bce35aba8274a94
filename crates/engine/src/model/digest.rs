//! Digests, and the random values that go into them.

use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use twokey_core::{AgentId, Call, Secret, json::canonical};
use twokey_policy::RecordedPolicy;
use uuid::Uuid;

/// SHA-256 of the parts, one after another, in hex.
pub fn sha256(parts: &[&[u8]]) -> String {
    hex::encode(parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize())
}

pub fn of_json(value: &serde_json::Value) -> String {
    sha256(&[canonical(value).as_bytes()])
}

pub fn request_hash(agent: AgentId, call: &Call) -> String {
    of_json(&json!({ "agent": agent, "call": call }))
}

/// It need not be canonical: one that differs only makes a recheck decide afresh.
pub fn of_policy(policy: &RecordedPolicy) -> String {
    sha256(&[&serde_json::to_vec(policy).unwrap_or_else(|_| random_secret("").0.into())])
}

/// Lets text that an agent chose be compared later without being kept.
pub fn of_label(agent: AgentId, label: &impl Serialize) -> String {
    of_json(&json!([agent, label]))
}

/// 256 random bits need no slow hash to be safe at rest.
pub fn of_secret(secret: &str) -> String {
    sha256(&[secret.as_bytes()])
}

pub fn random_secret(prefix: &str) -> Secret {
    Secret(format!("{prefix}{}", hex::encode(rand::random::<[u8; 32]>())))
}

/// Ids rise with time, which keeps indexes compact and lists in order of creation.
pub fn new_id<Id: From<Uuid>>() -> Id {
    Uuid::now_v7().into()
}
