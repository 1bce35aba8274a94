//! The people who can vote, and since when.

use std::collections::BTreeMap;

use twokey_core::{GroupName, UserId, Username};

/// A place in the log. Unlike clocks, it orders any two things that happened.
pub type Seq = i64;

/// Everyone who has access today.
pub type Voters = BTreeMap<UserId, Voter>;

#[derive(Clone, Debug)]
pub struct Voter {
    pub name: Username,
    /// Anyone else decides only for their personal agents.
    pub is_operator: bool,
    /// Whether the account is known to be a separate person.
    pub is_confirmed: bool,
    /// The places in the log at which they got today's right to vote, and joined each group.
    pub since: Seq,
    pub groups: BTreeMap<GroupName, Seq>,
}

impl Voter {
    /// Whether they give an agent's single approvals. `personal_owner` is set if it is a personal one.
    pub fn decides_alone(&self, personal_owner: Option<&Username>) -> bool {
        personal_owner.map_or(self.is_operator, |owner| *owner == self.name)
    }

    /// Whether what they alone decided at `seq` still counts. Losing the right to vote voids it for
    /// good: getting that back gives a later place in the log.
    pub fn still_vouches(&self, seq: Seq, personal_owner: Option<&Username>) -> bool {
        self.since < seq && self.decides_alone(personal_owner)
    }
}
