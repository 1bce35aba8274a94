//! A tool that an MCP gateway has reported, as it is stored.

use serde::{Deserialize, Serialize};
use twokey_core::{AgentId, Time, ToolName};

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredTool {
    pub id: String,
    pub agent_id: AgentId,
    pub name: ToolName,
    pub pinned: ToolVersion,
    /// The digests that were pinned before, newest first. Two gateways of one agent may run two
    /// releases of a server, and neither is then news.
    pub accepted_earlier: Vec<String>,
    /// Set while it waits to be accepted.
    pub change: Option<ToolVersion>,
    pub forgotten: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ToolVersion {
    pub digest: String,
    pub at: Time,
}

impl StoredTool {
    pub fn new(agent_id: AgentId, name: ToolName, pinned: ToolVersion) -> Self {
        Self {
            id: format!("{agent_id}/{name}"),
            agent_id,
            name,
            pinned,
            accepted_earlier: Vec::new(),
            change: None,
            forgotten: false,
        }
    }

    pub fn is_accepted(&self, digest: &str) -> bool {
        self.pinned.digest == digest
            || self.accepted_earlier.iter().any(|earlier| earlier == digest)
    }

    pub fn latest(&self) -> &ToolVersion {
        self.change.as_ref().unwrap_or(&self.pinned)
    }
}
