use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use twokey_core::{AfterDualControl, Approvers, GroupName, Risk, Seconds, Username};

/// What must happen before a permitted call runs. Events hold it, under the names of the API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub risk: Risk,
    pub quorum: Quorum,
    /// Each must be met. With any, only their members vote.
    #[serde(rename = "groups")]
    pub panels: BTreeSet<GroupRequirement>,
    /// Owners of the agent who may not vote.
    #[serde(rename = "excluded_owners")]
    pub barred: BTreeSet<Username>,
    /// The owner of a personal agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub personal_owner: Option<Username>,
    #[serde(rename = "max_ttl_seconds")]
    pub max_ttl: Seconds,
    #[serde(rename = "consume_window_seconds")]
    pub consume_window: Seconds,
    #[serde(rename = "claim_window_seconds")]
    pub claim_window: Seconds,
}

/// One grant's or rule's demand on a group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GroupRequirement {
    pub group: GroupName,
    pub approvals: u8,
    #[serde(rename = "escalate_to")]
    pub fallback: Option<Fallback>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fallback {
    pub group: GroupName,
    pub after_seconds: Seconds,
}

/// Who must approve, from loosest to strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "WrittenQuorum", into = "WrittenQuorum")]
pub enum Quorum {
    Nobody,
    One,
    /// Dual control: two to five people.
    Several(AfterDualControl, u8),
}

#[derive(Serialize, Deserialize)]
struct WrittenQuorum {
    approvals: u8,
    after_dual_control: Option<AfterDualControl>,
}

impl From<Quorum> for WrittenQuorum {
    fn from(quorum: Quorum) -> Self {
        Self { approvals: quorum.approvals(), after_dual_control: quorum.after_dual_control() }
    }
}

impl From<WrittenQuorum> for Quorum {
    fn from(written: WrittenQuorum) -> Self {
        match (written.approvals, written.after_dual_control) {
            (0, None) => Self::Nobody,
            (1, None) => Self::One,
            (people, after) => Self::Several(after.unwrap_or_default(), people),
        }
    }
}

impl Quorum {
    pub fn two(after: AfterDualControl) -> Self {
        Self::Several(after, 2)
    }

    pub fn approvals(self) -> u8 {
        match self {
            Self::Nobody => 0,
            Self::One => 1,
            Self::Several(_, people) => people,
        }
    }

    pub fn after_dual_control(self) -> Option<AfterDualControl> {
        match self {
            Self::Several(after, _) => Some(after),
            Self::Nobody | Self::One => None,
        }
    }

    /// The larger number of people, and the stricter choice of who runs the call. The two can come
    /// from different sides, so this is not `max`.
    pub fn stricter(self, other: Self) -> Self {
        match self.max(other) {
            Self::Several(after, _) => {
                Self::Several(after, self.approvals().max(other.approvals()))
            }
            lesser => lesser,
        }
    }

    /// A larger number alone never takes the call out of the agent's hands.
    pub(crate) fn with(self, approvers: Option<&Approvers>) -> Self {
        self.stricter(match approvers.map(Approvers::least) {
            None => Self::Nobody,
            Some(1) => Self::One,
            Some(people) => Self::Several(AfterDualControl::Agent, people),
        })
    }
}

impl Terms {
    pub fn stricter(mut self, other: Self) -> Self {
        self.panels.extend(other.panels);
        self.barred.extend(other.barred);
        Self {
            personal_owner: self.personal_owner.or(other.personal_owner),
            risk: self.risk.max(other.risk),
            quorum: self.quorum.stricter(other.quorum),
            max_ttl: self.max_ttl.min(other.max_ttl),
            consume_window: self.consume_window.min(other.consume_window),
            claim_window: self.claim_window.min(other.claim_window),
            ..self
        }
    }

    /// The owner of a personal agent, unless a grant or a rule asks for other people.
    pub fn sole_decider(&self) -> Option<&Username> {
        let asks_others =
            self.quorum > Quorum::One || !self.panels.is_empty() || !self.barred.is_empty();
        if asks_others { None } else { self.personal_owner.as_ref() }
    }

    /// Adds what one grant or rule asks. `quorum` is its own, `approvers` included.
    pub(crate) fn demand(
        &mut self,
        quorum: Quorum,
        approvers: Option<&Approvers>,
        owner: &Username,
    ) {
        self.quorum = self.quorum.stricter(quorum);
        let Some(approvers) = approvers else { return };
        if let Some(group) = &approvers.group {
            let fallback = match (&approvers.escalate_to, approvers.escalate_after_seconds) {
                (Some(group), Some(after_seconds)) => {
                    Some(Fallback { group: group.clone(), after_seconds })
                }
                _ => None,
            };
            self.panels.insert(GroupRequirement {
                group: group.clone(),
                approvals: quorum.approvals(),
                fallback,
            });
        }
        if approvers.exclude_owner == Some(true) {
            self.barred.insert(owner.clone());
        }
    }
}
