//! What `exec`, the hooks and the MCP gateway share.

mod connection;
mod describe;
mod evidence;
mod gate;
pub mod lenient;
mod question;
mod report;
mod scripts;

pub use connection::{Connection, SavedLogin, config_folder, hide_environment, variable};
pub use describe::{Description, tool_name};
pub use evidence::{Workspace, WorkspaceOption};
pub use gate::{Gate, is_transient};
pub use question::{Permit, Question, Refusal, Waiting, mistaken};
pub use scripts::scripts;
use sha2::{Digest, Sha256};

/// Short, since it tells things apart and guards nothing.
pub fn fingerprint(value: &serde_json::Value) -> String {
    hex::encode(Sha256::digest(twokey_core::json::canonical(value))).chars().take(24).collect()
}

pub fn random_id() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}
