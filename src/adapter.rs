//! What `exec`, the hooks and the MCP gateway share.

mod connection;
mod describe;
mod evidence;
mod gate;
mod question;
mod scripts;

pub use connection::{Connection, variable};
pub use describe::{Description, tool_name};
pub use evidence::{Workspace, WorkspaceOption};
pub use gate::Gate;
pub use question::{Edit, Permit, Question, Refusal, Waiting, mistaken};
pub use scripts::{expand_home, scripts};
use sha2::{Digest, Sha256};

/// Short, since it tells things apart and guards nothing.
pub fn fingerprint(value: &serde_json::Value) -> String {
    hex::encode(Sha256::digest(twokey_core::json::canonical(value))).chars().take(24).collect()
}
