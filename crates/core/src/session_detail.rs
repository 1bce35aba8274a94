//! What the console is sent of a session. None of it is part of the public API.

use serde::{Deserialize, Serialize};

use crate::{QueueRow, Session, Signal, Time};

/// A session with what the console shows of its past.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionDetail {
    pub session: Session,
    pub plot: Plot,
    /// The latest, newest first. On a card, those before its request.
    pub calls: Vec<QueueRow>,
    pub call_count: u64,
    pub denied_count: u64,
    /// Whether this person may end it and revoke its allowances.
    pub may_restrain: bool,
    pub may_reset: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plot {
    /// Oldest first.
    pub points: Vec<Point>,
    pub escalate_at: f64,
    pub block_at: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub at: Time,
    pub score: f64,
    pub landmark: Option<PlotMarker>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PlotMarker {
    Signal(Signal),
    Reset { by: String, reason: String },
}
