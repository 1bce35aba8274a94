//! Who may vote, and which votes count.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use twokey_core::{Choice, GroupName, ReasonCode, State, UserId};

use super::{
    Approval,
    ballot::{Ballot, people},
};
use crate::{GroupRequirement, Operator, Operators, Quorum, Seq};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VoteRefusal {
    WrongState,
    NotAnOperator,
    OwnRequest,
    OwnAgent,
    NotInGroup,
    NewerThanRequest,
    AlreadyApproved,
    /// What it still lacks must come from a group that this person is not in.
    AwaitsOtherGroup,
    /// It lacks nothing but the confirmation of its batch.
    AwaitsBatch,
    NeedsTouch,
}

/// Too few people are left who could approve.
pub struct Shortfall<'a> {
    pub group: Option<&'a GroupName>,
    pub needed: u8,
    pub eligible: usize,
}

/// The approvals as they stood when a request closed. What becomes of a voter later does not change them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct FinalCount {
    ballots: BTreeSet<Seq>,
    /// In the order of its panels.
    pub(super) by_panel: Vec<u8>,
}

impl Approval {
    pub fn ballots(&self) -> &[Ballot] {
        &self.ballots
    }

    /// What bars a person from dual control does not stop them from denying.
    pub fn vote(&mut self, ballot: Ballot, operators: &Operators) -> Result<(), VoteRefusal> {
        let now = ballot.at;
        if self.state != State::PendingApproval || self.is_overdue(now) {
            return Err(VoteRefusal::WrongState);
        }
        match ballot.choice {
            Choice::Deny => {
                self.may_deny(ballot.user_id, operators)?;
                self.ballots.push(ballot);
                self.enter(State::Denied, ReasonCode::ApprovalRejected);
            }
            Choice::Approve => {
                self.may_approve(ballot.user_id, operators)?;
                if self.needs_touch() && ballot.passkey_id.is_none() {
                    return Err(VoteRefusal::NeedsTouch);
                }
                self.ballots.push(ballot);
                if self.has_all_it_needs(operators) {
                    self.approve(now);
                }
            }
        }
        Ok(())
    }

    pub fn may_deny(&self, user: UserId, operators: &Operators) -> Result<(), VoteRefusal> {
        self.has_a_say(operators.get(&user).ok_or(VoteRefusal::NotAnOperator)?, Seq::MAX)
    }

    pub fn may_approve(&self, user: UserId, operators: &Operators) -> Result<(), VoteRefusal> {
        let operator = operators.get(&user).ok_or(VoteRefusal::NotAnOperator)?;
        self.has_a_say(operator, Seq::MAX)?;
        self.is_independent(user, operator)?;
        let approved = |ballot: &Ballot| ballot.user_id == user && self.counts(ballot, operators);
        // An escalation can make earlier votes enough. Time approves nothing, so one is given again.
        if self.ballots.iter().any(approved)
            && !(self.state == State::PendingApproval && self.has_all_it_needs(operators))
        {
            return Err(VoteRefusal::AlreadyApproved);
        }
        let would_help = self.approvals(operators) < self.quorum().approvals()
            || self.unmet_panels(operators).any(|panel| self.sits_on(panel, operator, Seq::MAX));
        match self.unmet_panels(operators).next() {
            _ if would_help => Ok(()),
            Some(_) => Err(VoteRefusal::AwaitsOtherGroup),
            None if self.awaits_batch() => Err(VoteRefusal::AwaitsBatch),
            None => Ok(()),
        }
    }

    pub fn close_count(&mut self, operators: &Operators) {
        if !self.state.is_open() && self.final_count.is_none() && !self.ballots.is_empty() {
            let counting = self.ballots.iter().filter(|ballot| self.counts(ballot, operators));
            self.final_count = Some(FinalCount {
                ballots: counting.map(|ballot| ballot.seq).collect(),
                by_panel: self.panels().map(|panel| self.approvals_on(panel, operators)).collect(),
            });
        }
    }

    pub(super) fn final_count(&self) -> Option<&FinalCount> {
        self.final_count.as_ref().filter(|_| !self.state.is_open())
    }

    /// Whether this is an approval that counts today, or that did when the request closed.
    pub fn counts(&self, ballot: &Ballot, operators: &Operators) -> bool {
        if let Some(count) = self.final_count() {
            return count.ballots.contains(&ballot.seq);
        }
        if self.is_accepted(ballot, operators) {
            return true;
        }
        // Release 0.1.0 stored no final count. What it spent had its quorum, most likely from the last votes.
        let stood_in = self.is_covered() || self.is_allowed_by_reviewer();
        let before_it = self
            .ballots
            .iter()
            .filter(|other| other.seq > ballot.seq || self.is_accepted(other, operators));
        self.spent.is_some()
            && !self.state.is_open()
            && !stood_in
            && people(before_it) < self.quorum().approvals()
    }

    fn is_accepted(&self, ballot: &Ballot, operators: &Operators) -> bool {
        let is_sound = |voter: &Operator| {
            voter.since < ballot.seq
                && self
                    .has_a_say(voter, ballot.seq)
                    .and(self.is_independent(ballot.user_id, voter))
                    .is_ok()
        };
        ballot.choice == Choice::Approve
            && ballot.seq >= self.call_since
            && (ballot.passkey_id.is_some() || !self.needs_touch())
            && operators.get(&ballot.user_id).is_some_and(is_sound)
    }

    pub fn approvals(&self, operators: &Operators) -> u8 {
        people(self.ballots.iter().filter(|ballot| self.counts(ballot, operators)))
    }

    /// The fewest that could do. With several groups it can grow, if votes come from only one.
    pub fn approvals_required(&self, operators: &Operators) -> u8 {
        let owed = |panel: &GroupRequirement| panel.approvals - self.approvals_on(panel, operators);
        let most_owed =
            self.unmet_panels(operators).map(owed).max().filter(|_| self.state.is_undecided());
        self.quorum()
            .approvals()
            .max(most_owed.map_or(0, |owed| owed.saturating_add(self.approvals(operators))))
    }

    /// From now on, each approval under dual control counts only with a passkey's touch.
    pub fn demand_touch(&mut self) {
        self.demands_touch = true;
    }

    pub fn needs_touch(&self) -> bool {
        self.demands_touch && matches!(self.quorum(), Quorum::Several(..))
    }

    /// A second group's members count, also before the request has escalated to them.
    pub fn shortfall(&self, operators: &Operators) -> Option<Shortfall<'_>> {
        let is_in = |panel: &GroupRequirement, operator: &Operator| {
            [&panel.group]
                .into_iter()
                .chain(panel.fallback.iter().map(|fallback| &fallback.group))
                .any(|group| operator.groups.contains_key(group))
        };
        let count = |panel: Option<&GroupRequirement>| {
            let free = operators.iter().filter(|(user, operator)| {
                !self.is_barred(operator) && self.is_independent(**user, operator).is_ok()
            });
            let is_seated = |operator| match panel {
                Some(panel) => is_in(panel, operator),
                None => {
                    self.panels().next().is_none()
                        || self.panels().any(|panel| is_in(panel, operator))
                }
            };
            free.filter(|(_, operator)| is_seated(operator)).count()
        };
        let by_panel = self.panels().map(|panel| Shortfall {
            group: Some(&panel.group),
            needed: panel.approvals,
            eligible: count(Some(panel)),
        });
        let mut all = by_panel.chain([Shortfall {
            group: None,
            needed: self.quorum().approvals(),
            eligible: count(None),
        }]);
        all.find(|found| {
            self.state == State::PendingApproval && found.eligible < found.needed.into()
        })
    }

    fn is_barred(&self, operator: &Operator) -> bool {
        self.terms.as_ref().is_some_and(|terms| terms.barred.contains(&operator.name))
    }

    fn has_a_say(&self, operator: &Operator, at: Seq) -> Result<(), VoteRefusal> {
        let mut panels = self.panels().peekable();
        match panels.peek() {
            _ if self.is_barred(operator) => Err(VoteRefusal::OwnAgent),
            None => Ok(()),
            Some(_) => panels
                .any(|panel| self.sits_on(panel, operator, at))
                .then_some(())
                .ok_or(VoteRefusal::NotInGroup),
        }
    }

    fn is_independent(&self, user: UserId, operator: &Operator) -> Result<(), VoteRefusal> {
        match self.quorum() {
            Quorum::Several(..) if self.on_behalf_of == Some(user) => Err(VoteRefusal::OwnRequest),
            // Otherwise one admin could make up the second person on the spot.
            Quorum::Several(..) if operator.since > self.opened => {
                Err(VoteRefusal::NewerThanRequest)
            }
            _ => Ok(()),
        }
    }
}
