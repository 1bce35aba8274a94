//! A run of `twokey login` as it is stored.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use twokey_core::{AgentId, Label, Time};

use super::sign_in::SignIn;

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredDeviceLogin {
    /// Of the short code that a person types.
    pub code_digest: String,
    /// Of the secret that the device polls with.
    pub secret_digest: String,
    pub name: Label,
    pub address: IpAddr,
    pub started_at: Time,
    pub expires_at: Time,
    pub answer: Option<DeviceAnswer>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeviceAnswer {
    Denied,
    /// The key is made when the device fetches it, as the person of this sign-in.
    Confirmed {
        agent_id: AgentId,
        sign_in: SignIn,
    },
}
