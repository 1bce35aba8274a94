//! A short-lived credential as it is stored.

use serde::{Deserialize, Serialize};
use twokey_core::Credential;
use twokey_policy::Seq;

#[derive(Serialize, Deserialize)]
pub struct StoredCredential {
    pub credential: Credential,
    pub digest: String,
    pub issued: Seq,
}
