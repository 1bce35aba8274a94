//! Groups that must approve, and their escalation to a second group.

use twokey_core::{GroupDemand, GroupName, State, Time};

use super::{Approval, ballot::count_voters};
use crate::{GroupRequirement, Seq, Voter, Voters};

impl Approval {
    pub fn group_requirements(&self) -> impl Iterator<Item = &GroupRequirement> {
        self.terms.iter().flat_map(|terms| &terms.panels)
    }

    pub(super) fn requires_groups(&self) -> bool {
        self.group_requirements().next().is_some()
    }

    /// The groups that may vote for `requirement` by now.
    fn groups_of<'a>(
        &self,
        requirement: &'a GroupRequirement,
    ) -> impl Iterator<Item = &'a GroupName> + use<'a> {
        let fallback = requirement
            .fallback
            .as_ref()
            .filter(|_| self.escalated_requirements.contains(requirement));
        std::iter::once(&requirement.group).chain(fallback.map(|fallback| &fallback.group))
    }

    pub fn voting_groups(&self) -> impl Iterator<Item = &GroupName> {
        self.group_requirements().flat_map(|requirement| self.groups_of(requirement))
    }

    /// Leaving a group voids what a person did in it for good: joining again gives a later place in the log.
    pub(super) fn may_vote_for(
        &self,
        requirement: &GroupRequirement,
        voter: &Voter,
        at: Seq,
    ) -> bool {
        self.groups_of(requirement)
            .any(|group| voter.groups.get(group).is_some_and(|since| *since < at))
    }

    pub(super) fn approvals_on(&self, requirement: &GroupRequirement, voters: &Voters) -> u8 {
        if let Some(count) = self.final_count() {
            let found = self
                .group_requirements()
                .zip(&count.by_requirement)
                .find(|(own, _)| *own == requirement);
            return found.map_or(0, |(_, approvals)| *approvals);
        }
        let valid = self.ballots.iter().filter(|ballot| self.counts(ballot, voters));
        let by_members = valid.filter(|ballot| {
            voters
                .get(&ballot.user_id)
                .is_some_and(|voter| self.may_vote_for(requirement, voter, ballot.seq))
        });
        count_voters(by_members)
    }

    pub(super) fn unmet_requirements<'a>(
        &'a self,
        voters: &'a Voters,
    ) -> impl Iterator<Item = &'a GroupRequirement> {
        self.group_requirements()
            .filter(|requirement| self.approvals_on(requirement, voters) < requirement.approvals)
    }

    fn escalates_at(&self, requirement: &GroupRequirement, voters: &Voters) -> Option<Time> {
        let fallback = requirement.fallback.as_ref()?;
        if self.state != State::PendingApproval || self.escalated_requirements.contains(requirement)
        {
            return None;
        }
        // A group that has given all its approvals still escalates if the request as a whole lacks some.
        let is_lacking = self.approvals_on(requirement, voters) < requirement.approvals
            || self.approvals(voters) < self.quorum().approvals();
        is_lacking.then(|| fallback.after_seconds.after(self.window_from))
    }

    pub fn next_escalation(&self, voters: &Voters) -> Option<Time> {
        self.group_requirements()
            .filter_map(|requirement| self.escalates_at(requirement, voters))
            .min()
    }

    /// Returns the groups that may vote from now on.
    pub fn escalate_overdue_groups(&mut self, voters: &Voters, now: Time) -> Vec<GroupName> {
        let is_due = |requirement: &&GroupRequirement| {
            self.escalates_at(requirement, voters).is_some_and(|at| at <= now)
        };
        let due: Vec<_> = self.group_requirements().filter(is_due).cloned().collect();
        self.escalated_requirements.extend(due.iter().cloned());
        due.into_iter().filter_map(|requirement| Some(requirement.fallback?.group)).collect()
    }

    pub fn group_demands(&self, voters: &Voters) -> Vec<GroupDemand> {
        let demand = |requirement: &GroupRequirement| GroupDemand {
            group: requirement.group.clone(),
            approvals: self.approvals_on(requirement, voters),
            approvals_required: requirement.approvals,
            escalate_to: requirement.fallback.clone().map(|fallback| fallback.group),
            escalates_at: self.escalates_at(requirement, voters),
            has_escalated: self.escalated_requirements.contains(requirement),
        };
        self.group_requirements().map(demand).collect()
    }
}
