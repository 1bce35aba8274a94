//! Who may vote, and which votes count.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use twokey_core::{Choice, ReasonCode, Role, SignInMethod, State, Time, UserId};

use crate::{Approval, Quorum, Seq};

/// Today's enabled operators, each with the place in the log at which they became one.
pub type Operators = BTreeMap<UserId, Seq>;

/// Losing the role voids what a person did for good: getting it back gives a later place in the log.
pub fn holds_role_since(user: UserId, seq: Seq, operators: &Operators) -> bool {
    operators.get(&user).is_some_and(|since| *since < seq)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ballot {
    pub user_id: UserId,
    pub choice: Choice,
    pub roles: Vec<Role>,
    pub signed_in_with: SignInMethod,
    pub at: Time,
    pub seq: Seq,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VoteRefusal {
    WrongState,
    NotAnOperator,
    OwnRequest,
    NewerThanRequest,
    AlreadyApproved,
    /// It lacks nothing but the confirmation of its batch.
    AwaitsBatch,
}

impl Approval {
    pub fn ballots(&self) -> &[Ballot] {
        &self.ballots
    }

    /// Any operator may deny. Only those who pass [`Self::may_approve`] may approve.
    pub fn vote(&mut self, ballot: Ballot, operators: &Operators) -> Result<(), VoteRefusal> {
        let now = ballot.at;
        let is_pending = self.state == State::PendingApproval && !self.is_overdue(now);
        let terms = self.terms.filter(|_| is_pending).ok_or(VoteRefusal::WrongState)?;
        match ballot.choice {
            Choice::Deny => {
                operators.get(&ballot.user_id).ok_or(VoteRefusal::NotAnOperator)?;
                self.ballots.push(ballot);
                self.enter(State::Denied, ReasonCode::ApprovalRejected);
            }
            Choice::Approve => {
                self.may_approve(ballot.user_id, operators)?;
                self.ballots.push(ballot);
                if self.has_all_it_needs(operators) {
                    self.approve(terms, now);
                }
            }
        }
        Ok(())
    }

    pub fn may_approve(&self, user: UserId, operators: &Operators) -> Result<(), VoteRefusal> {
        self.is_eligible(user, operators)?;
        let approved = |ballot: &Ballot| ballot.user_id == user && self.counts(ballot, operators);
        if self.ballots.iter().any(approved) {
            return Err(VoteRefusal::AlreadyApproved);
        }
        if self.awaits_batch() && self.approvals(operators) >= self.quorum().approvals() {
            return Err(VoteRefusal::AwaitsBatch);
        }
        Ok(())
    }

    /// Whether this is an approval that would still be accepted today.
    pub fn counts(&self, ballot: &Ballot, operators: &Operators) -> bool {
        ballot.choice == Choice::Approve
            && holds_role_since(ballot.user_id, ballot.seq, operators)
            && self.is_eligible(ballot.user_id, operators).is_ok()
    }

    pub fn approvals(&self, operators: &Operators) -> u8 {
        let valid = self.ballots.iter().filter(|ballot| self.counts(ballot, operators));
        valid.count().try_into().unwrap_or(u8::MAX)
    }

    /// The number of eligible people, if a pending request needs more than that.
    pub fn too_few_eligible(&self, operators: &Operators) -> Option<usize> {
        let needed = usize::from(self.quorum().approvals());
        let eligible = operators.keys().filter(|user| self.is_eligible(**user, operators).is_ok());
        let found = eligible.take(needed).count();
        (self.state == State::PendingApproval && found < needed).then_some(found)
    }

    fn is_eligible(&self, user: UserId, operators: &Operators) -> Result<(), VoteRefusal> {
        let since = *operators.get(&user).ok_or(VoteRefusal::NotAnOperator)?;
        match self.quorum() {
            Quorum::Two(_) if self.on_behalf_of == Some(user) => Err(VoteRefusal::OwnRequest),
            // Otherwise one admin could make up the second person on the spot.
            Quorum::Two(_) if since > self.opened => Err(VoteRefusal::NewerThanRequest),
            _ => Ok(()),
        }
    }
}
