//! What the overview page is sent. None of it is part of the public API.

use serde::{Deserialize, Serialize};

use crate::{AgentCode, AgentId, ReasonCode, ReviewCounts, Time};

words! {
    #[derive(Default)]
    Period {
        #[default]
        Day = "day",
        Week = "week",
        Month = "month",
    }
}

words! {
    /// How a request was first settled.
    Settlement {
        Allowed = "allowed",
        Covered = "covered",
        Reviewed = "reviewed",
        Approved = "approved",
        Rejected = "rejected",
        Denied = "denied",
        Lapsed = "lapsed",
    }
}

/// The upper ends, in seconds, of the ranges that times to decision are counted in.
pub const WAIT_LIMITS: [i64; 6] = [10, 30, 60, 300, 900, 3600];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OverviewQuery {
    pub period: Period,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    pub period: Period,
    /// An hour each for a day, and otherwise a UTC day each. Oldest first.
    pub slots: Vec<Slot>,
    /// Requests that people decided: for each of [`WAIT_LIMITS`], and for longer.
    pub waits: Vec<u64>,
    pub busiest: Vec<(AgentId, AgentCode, u64)>,
    pub denials: Vec<(ReasonCode, u64)>,
    /// How often a session rose into the band.
    pub escalations: u64,
    pub blocks: u64,
    pub reviews: ReviewCounts,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub start: Time,
    /// In the order of [`Settlement::ALL`].
    pub counts: Vec<u64>,
}
