//! A session as it is stored.

use serde::{Deserialize, Serialize};
use twokey_core::{AgentId, Label, SessionCounts, SessionId, Time};
use twokey_policy::{Seq, Trajectory};

use super::content::Part;

/// A session without its name: nothing in it is an agent's free text.
#[derive(Clone, Serialize, Deserialize)]
pub struct SessionRecord {
    pub id: SessionId,
    /// The event that started it, under which its name is kept.
    pub seq: Seq,
    pub agent_id: AgentId,
    pub name_digest: String,
    pub started_at: Time,
    pub active_at: Time,
    pub ended: bool,
    pub counts: SessionCounts,
    pub trajectory: Trajectory,
}

#[derive(Serialize, Deserialize)]
pub struct SessionName(pub Label);

impl Part for SessionName {
    const NAME: &str = "session";
}
