//! What a risky session adds to a request's terms, and how confirming a batch lifts that.

use serde::{Deserialize, Serialize};
use twokey_core::UserId;

use super::{Approval, ballot::Ballot, vote::VoteRefusal};
use crate::Voters;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Escalation {
    None,
    /// It needs at least one approval, which also counts towards its own terms.
    Lone,
    AwaitsBatch,
    /// The confirmation counts towards nothing else.
    Confirmed(Ballot),
}

impl Approval {
    pub fn is_escalated(&self) -> bool {
        self.escalation != Escalation::None
    }

    pub fn awaits_batch(&self) -> bool {
        self.state.is_undecided() && self.escalation == Escalation::AwaitsBatch
    }

    pub fn confirmation(&self) -> Option<&Ballot> {
        match &self.escalation {
            Escalation::Confirmed(ballot) => Some(ballot),
            _ => None,
        }
    }

    /// A batch is confirmed by whoever gives its agent's single approvals.
    pub fn may_confirm(&self, user: UserId, voters: &Voters) -> bool {
        voters.get(&user).is_some_and(|voter| voter.decides_alone(self.personal_owner()))
    }

    pub fn confirm(&mut self, ballot: Ballot, voters: &Voters) -> Result<(), VoteRefusal> {
        let now = ballot.at;
        if !self.awaits_batch() || self.is_overdue(now) {
            return Err(VoteRefusal::WrongState);
        }
        if !self.may_confirm(ballot.user_id, voters) {
            return Err(VoteRefusal::NotAnOperator);
        }
        self.escalation = Escalation::Confirmed(ballot);
        if self.has_all_it_needs(voters) {
            self.approve(now);
        }
        Ok(())
    }

    /// An escalation stays even if the session's score falls. If a batch's confirmation no longer
    /// counts, the request needs an approval of its own.
    pub(super) fn recheck_escalation(&mut self, is_escalated: bool, voters: &Voters) {
        let needs_a_vote = match &self.escalation {
            Escalation::None => is_escalated,
            Escalation::Confirmed(ballot) => !voters
                .get(&ballot.user_id)
                .is_some_and(|voter| voter.still_vouches(ballot.seq, self.personal_owner())),
            Escalation::Lone | Escalation::AwaitsBatch => false,
        };
        if needs_a_vote {
            self.escalation = Escalation::Lone;
        }
    }
}
