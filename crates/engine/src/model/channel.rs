//! A notification channel as it is stored.

use serde::{Deserialize, Serialize};
use twokey_core::{Channel, Destination, Topic};

use super::seal::Sealed;

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredChannel {
    pub channel: Channel,
    /// Sealed. `None` once the channel is deleted.
    pub destination: Option<String>,
    /// Why Twokey switched it off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gave_up: Option<String>,
}

impl Sealed for Destination {
    const LABEL: &str = "channel";
}

impl StoredChannel {
    pub fn wants(&self, topic: Topic) -> bool {
        self.channel.enabled && self.channel.topics.contains(&topic)
    }
}
