//! A request's safety review as it is stored.

use serde::{Deserialize, Serialize};
use twokey_core::{ReviewDecision, ReviewMode, Ruling, Time};

/// The part of a review that holds no text.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReviewRecord {
    pub mode: ReviewMode,
    pub supplies_files: bool,
    pub stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Running,
    AwaitsFiles,
    Finished { at: Time, decision: Option<ReviewDecision>, ruling: Ruling },
}
