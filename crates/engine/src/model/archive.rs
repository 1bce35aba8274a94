//! A file that old history has moved to.

use serde::{Deserialize, Serialize};
use twokey_core::Time;
use twokey_policy::Seq;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArchiveFile {
    pub file: String,
    pub first: Seq,
    pub last: Seq,
    pub last_event_at: Time,
    pub has_content: bool,
}
