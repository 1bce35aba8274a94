//! Web push to a person's own devices. None of it is part of the public API.

use serde::{Deserialize, Serialize};

use crate::{PushDeviceId, Secret, Time};

/// As a browser's `PushSubscription.toJSON()` gives it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PushSubscription {
    pub endpoint: Secret,
    pub keys: PushKeys,
}

/// Both in base64url.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PushKeys {
    pub p256dh: Secret,
    pub auth: Secret,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PushDevice {
    pub id: PushDeviceId,
    pub user_agent: String,
    pub created_at: Time,
    pub last_sent_at: Option<Time>,
    /// Why the last try failed.
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PushDeviceRef {
    pub id: PushDeviceId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PushDevices {
    /// The public key that a browser subscribes with.
    pub server_key: Vec<u8>,
    pub devices: Vec<PushDevice>,
    /// The one that the asking browser is.
    pub current: Option<PushDeviceId>,
}
