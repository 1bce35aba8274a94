use serde::{Deserialize, Serialize};
use twokey_core::{AfterDualControl, Risk, Seconds};

/// What must happen before a permitted call runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub risk: Risk,
    pub quorum: Quorum,
    pub max_ttl: Seconds,
    pub consume_window: Seconds,
    pub claim_window: Seconds,
}

/// Who must approve, from loosest to strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quorum {
    Nobody,
    One,
    Two(AfterDualControl),
}

impl Quorum {
    pub fn approvals(self) -> u8 {
        match self {
            Self::Nobody => 0,
            Self::One => 1,
            Self::Two(_) => 2,
        }
    }

    pub fn after_dual_control(self) -> Option<AfterDualControl> {
        match self {
            Self::Two(after) => Some(after),
            Self::Nobody | Self::One => None,
        }
    }
}

impl Terms {
    pub fn stricter(self, other: Self) -> Self {
        Self {
            risk: self.risk.max(other.risk),
            quorum: self.quorum.max(other.quorum),
            max_ttl: self.max_ttl.min(other.max_ttl),
            consume_window: self.consume_window.min(other.consume_window),
            claim_window: self.claim_window.min(other.claim_window),
        }
    }
}
