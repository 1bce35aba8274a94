//! Who may vote, and which votes count.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use twokey_core::{Choice, GroupName, ReasonCode, State, UserId};

use super::{
    Approval,
    ballot::{Ballot, count_voters},
};
use crate::{GroupRequirement, Quorum, Seq, Voter, Voters};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VoteRefusal {
    WrongState,
    NotAnOperator,
    /// It is for the owner of a personal agent, who is someone else.
    NotTheOwner,
    OwnRequest,
    OwnAgent,
    NotInGroup,
    NewerThanRequest,
    Unconfirmed,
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
    /// In the order of its group requirements.
    #[serde(rename = "by_panel")]
    pub(super) by_requirement: Vec<u8>,
}

impl Approval {
    pub fn ballots(&self) -> &[Ballot] {
        &self.ballots
    }

    /// What bars a person from dual control does not stop them from denying.
    pub fn vote(&mut self, ballot: Ballot, voters: &Voters) -> Result<(), VoteRefusal> {
        let now = ballot.at;
        if self.state != State::PendingApproval || self.is_overdue(now) {
            return Err(VoteRefusal::WrongState);
        }
        match ballot.choice {
            Choice::Deny => {
                self.may_deny(ballot.user_id, voters)?;
                self.ballots.push(ballot);
                self.enter(State::Denied, ReasonCode::ApprovalRejected);
            }
            Choice::Approve => {
                self.may_approve(ballot.user_id, voters)?;
                if self.needs_touch() && ballot.passkey_id.is_none() {
                    return Err(VoteRefusal::NeedsTouch);
                }
                self.ballots.push(ballot);
                if self.has_all_it_needs(voters) {
                    self.approve(now);
                }
            }
        }
        Ok(())
    }

    pub fn may_deny(&self, user: UserId, voters: &Voters) -> Result<(), VoteRefusal> {
        let voter = voters.get(&user).ok_or(VoteRefusal::NotAnOperator)?;
        self.check_eligible(voter, Seq::MAX)
    }

    pub fn may_approve(&self, user: UserId, voters: &Voters) -> Result<(), VoteRefusal> {
        let voter = voters.get(&user).ok_or(VoteRefusal::NotAnOperator)?;
        self.check_eligible(voter, Seq::MAX)?;
        self.check_independent(user, voter)?;
        let approved = |ballot: &Ballot| ballot.user_id == user && self.counts(ballot, voters);
        // Escalating to a second group can make earlier votes enough. Time passing never approves a
        // request, so in that case someone who has approved may do so again.
        if self.ballots.iter().any(approved)
            && !(self.state == State::PendingApproval && self.has_all_it_needs(voters))
        {
            return Err(VoteRefusal::AlreadyApproved);
        }
        let would_help = self.approvals(voters) < self.quorum().approvals()
            || self
                .unmet_requirements(voters)
                .any(|requirement| self.may_vote_for(requirement, voter, Seq::MAX));
        if would_help {
            return Ok(());
        }
        if self.unmet_requirements(voters).next().is_some() {
            return Err(VoteRefusal::AwaitsOtherGroup);
        }
        if self.awaits_batch() {
            return Err(VoteRefusal::AwaitsBatch);
        }
        Ok(())
    }

    pub fn close_count(&mut self, voters: &Voters) {
        if !self.state.is_open() && self.final_count.is_none() && !self.ballots.is_empty() {
            let counting = self.ballots.iter().filter(|ballot| self.counts(ballot, voters));
            self.final_count = Some(FinalCount {
                ballots: counting.map(|ballot| ballot.seq).collect(),
                by_requirement: self
                    .group_requirements()
                    .map(|requirement| self.approvals_on(requirement, voters))
                    .collect(),
            });
        }
    }

    pub(super) fn final_count(&self) -> Option<&FinalCount> {
        self.final_count.as_ref().filter(|_| !self.state.is_open())
    }

    /// Whether this is an approval that counts today, or that did when the request closed.
    pub fn counts(&self, ballot: &Ballot, voters: &Voters) -> bool {
        if let Some(count) = self.final_count() {
            return count.ballots.contains(&ballot.seq);
        }
        if self.is_accepted(ballot, voters) {
            return true;
        }
        // Release 0.1.0 stored no final count. A request that it let run had its quorum, most likely
        // from the last votes, so those make up what is missing.
        let stood_in = self.is_covered() || self.is_allowed_by_reviewer();
        let counted_first = self
            .ballots
            .iter()
            .filter(|other| other.seq > ballot.seq || self.is_accepted(other, voters));
        self.spent.is_some()
            && !self.state.is_open()
            && !stood_in
            && count_voters(counted_first) < self.quorum().approvals()
    }

    fn is_accepted(&self, ballot: &Ballot, voters: &Voters) -> bool {
        let is_sound = |voter: &Voter| {
            voter.since < ballot.seq
                && self.check_eligible(voter, ballot.seq).is_ok()
                && self.check_independent(ballot.user_id, voter).is_ok()
        };
        ballot.choice == Choice::Approve
            && ballot.seq >= self.call_since
            && (ballot.passkey_id.is_some() || !self.needs_touch())
            && voters.get(&ballot.user_id).is_some_and(is_sound)
    }

    pub fn approvals(&self, voters: &Voters) -> u8 {
        count_voters(self.ballots.iter().filter(|ballot| self.counts(ballot, voters)))
    }

    /// The fewest that could do. With several groups it can grow, if votes come from only one.
    pub fn approvals_required(&self, voters: &Voters) -> u8 {
        let by_quorum = self.quorum().approvals();
        if !self.state.is_undecided() {
            return by_quorum;
        }
        let owed = |requirement: &GroupRequirement| {
            requirement.approvals - self.approvals_on(requirement, voters)
        };
        match self.unmet_requirements(voters).map(owed).max() {
            Some(most_owed) => by_quorum.max(most_owed.saturating_add(self.approvals(voters))),
            None => by_quorum,
        }
    }

    /// From now on, each approval under dual control counts only with a passkey's touch.
    pub fn demand_touch(&mut self) {
        self.demands_touch = true;
    }

    pub fn needs_touch(&self) -> bool {
        self.demands_touch && matches!(self.quorum(), Quorum::Several(..))
    }

    /// A second group's members count, also before the request has escalated to them.
    pub fn shortfall(&self, voters: &Voters) -> Option<Shortfall<'_>> {
        if self.state != State::PendingApproval {
            return None;
        }
        let candidates: Vec<&Voter> = voters
            .iter()
            .filter(|(user, voter)| {
                voter.decides_alone(self.sole_decider())
                    && !self.is_barred(voter)
                    && self.check_independent(**user, voter).is_ok()
            })
            .map(|(_, voter)| voter)
            .collect();
        for requirement in self.group_requirements() {
            let needed = requirement.approvals;
            let eligible =
                candidates.iter().filter(|voter| is_in_either_group(voter, requirement)).count();
            if eligible < usize::from(needed) {
                return Some(Shortfall { group: Some(&requirement.group), needed, eligible });
            }
        }
        let may_vote = |voter: &&Voter| {
            !self.requires_groups()
                || self
                    .group_requirements()
                    .any(|requirement| is_in_either_group(voter, requirement))
        };
        let needed = self.quorum().approvals();
        let eligible = candidates.into_iter().filter(may_vote).count();
        (eligible < usize::from(needed)).then_some(Shortfall { group: None, needed, eligible })
    }

    fn is_barred(&self, voter: &Voter) -> bool {
        self.terms.as_ref().is_some_and(|terms| terms.barred.contains(&voter.name))
    }

    fn check_eligible(&self, voter: &Voter, at: Seq) -> Result<(), VoteRefusal> {
        if !voter.decides_alone(self.sole_decider()) {
            return Err(match self.sole_decider() {
                Some(_) => VoteRefusal::NotTheOwner,
                None if self.personal_owner() == Some(&voter.name) => VoteRefusal::OwnAgent,
                None => VoteRefusal::NotAnOperator,
            });
        }
        if self.is_barred(voter) {
            return Err(VoteRefusal::OwnAgent);
        }
        if self.requires_groups()
            && !self
                .group_requirements()
                .any(|requirement| self.may_vote_for(requirement, voter, at))
        {
            return Err(VoteRefusal::NotInGroup);
        }
        Ok(())
    }

    /// An approval from each of two groups takes two people too, unless someone is in both. One
    /// that the owner may not give is meant to come from a second person.
    fn may_need_several(&self) -> bool {
        let has_barred = self.terms().is_some_and(|terms| !terms.barred.is_empty());
        self.quorum().approvals() > 1 || self.group_requirements().count() > 1 || has_barred
    }

    fn check_independent(&self, user: UserId, voter: &Voter) -> Result<(), VoteRefusal> {
        match self.quorum() {
            Quorum::Several(..) if self.on_behalf_of == Some(user) => Err(VoteRefusal::OwnRequest),
            // Otherwise one admin could make up the second person on the spot.
            Quorum::Several(..) if voter.since > self.opened => Err(VoteRefusal::NewerThanRequest),
            _ if !voter.is_confirmed && self.may_need_several() => Err(VoteRefusal::Unconfirmed),
            _ => Ok(()),
        }
    }
}

fn is_in_either_group(voter: &Voter, requirement: &GroupRequirement) -> bool {
    let is_in = |group: &GroupName| voter.groups.contains_key(group);
    is_in(&requirement.group)
        || requirement.fallback.as_ref().is_some_and(|fallback| is_in(&fallback.group))
}
