//! What the safety reviewer's ruling does to a request.

use serde::{Deserialize, Serialize};
use twokey_core::{Ruling, State, Time};

use super::Approval;

/// Whether the reviewer's allow can take a person's place. Once it cannot, it never can again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StandIn {
    No,
    Possible,
    Given,
}

impl Approval {
    pub fn is_allowed_by_reviewer(&self) -> bool {
        self.stand_in == StandIn::Given
    }

    /// Does nothing unless the request still waits for its review.
    pub fn conclude_review(&mut self, ruling: Ruling, now: Time) {
        if self.state != State::Reviewing || self.is_overdue(now) {
            return;
        }
        self.stand_in = match (ruling, self.stand_in) {
            (Ruling::Allow, StandIn::Possible) => StandIn::Given,
            _ => StandIn::No,
        };
        match ruling {
            Ruling::Deny(code) => self.enter(State::Denied, code),
            _ if self.stand_in == StandIn::Given => self.approve(now),
            _ => self.queue(now),
        }
    }
}
