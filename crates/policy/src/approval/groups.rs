//! Groups that must approve, and their escalation to a second group.

use twokey_core::{GroupDemand, GroupName, State, Time};

use super::{Approval, ballot::people};
use crate::{GroupRequirement, Operator, Operators, Seq};

impl Approval {
    pub fn panels(&self) -> impl Iterator<Item = &GroupRequirement> {
        self.terms.iter().flat_map(|terms| &terms.panels)
    }

    /// The groups that may vote for `panel` by now.
    fn groups_of<'a>(
        &self,
        panel: &'a GroupRequirement,
    ) -> impl Iterator<Item = &'a GroupName> + use<'a> {
        let fallback = panel.fallback.as_ref().filter(|_| self.escalated_panels.contains(panel));
        [&panel.group].into_iter().chain(fallback.map(|fallback| &fallback.group))
    }

    pub fn voting_groups(&self) -> impl Iterator<Item = &GroupName> {
        self.panels().flat_map(|panel| self.groups_of(panel))
    }

    /// Leaving a group voids what a person did in it for good: joining again gives a later place in the log.
    pub(super) fn sits_on(&self, panel: &GroupRequirement, operator: &Operator, at: Seq) -> bool {
        self.groups_of(panel)
            .any(|group| operator.groups.get(group).is_some_and(|since| *since < at))
    }

    pub(super) fn approvals_on(&self, panel: &GroupRequirement, operators: &Operators) -> u8 {
        if let Some(count) = self.final_count() {
            let found = self.panels().zip(&count.by_panel).find(|(own, _)| *own == panel);
            return found.map_or(0, |(_, approvals)| *approvals);
        }
        let valid = self.ballots.iter().filter(|ballot| self.counts(ballot, operators));
        let seated = valid.filter(|ballot| {
            operators
                .get(&ballot.user_id)
                .is_some_and(|voter| self.sits_on(panel, voter, ballot.seq))
        });
        people(seated)
    }

    pub(super) fn unmet_panels<'a>(
        &'a self,
        operators: &'a Operators,
    ) -> impl Iterator<Item = &'a GroupRequirement> {
        self.panels().filter(|panel| self.approvals_on(panel, operators) < panel.approvals)
    }

    fn escalates_at(&self, panel: &GroupRequirement, operators: &Operators) -> Option<Time> {
        let waits = self.state == State::PendingApproval && !self.escalated_panels.contains(panel);
        // A panel that has all it owes still escalates if the request as a whole lacks approvals.
        let is_lacking = self.approvals_on(panel, operators) < panel.approvals
            || self.approvals(operators) < self.quorum().approvals();
        panel
            .fallback
            .as_ref()
            .filter(|_| waits && is_lacking)
            .map(|fallback| fallback.after_seconds.after(self.window_from))
    }

    pub fn next_escalation(&self, operators: &Operators) -> Option<Time> {
        self.panels().filter_map(|panel| self.escalates_at(panel, operators)).min()
    }

    /// Returns the groups that may vote from now on.
    pub fn escalate_overdue_panels(&mut self, operators: &Operators, now: Time) -> Vec<GroupName> {
        let is_due = |panel: &&GroupRequirement| {
            self.escalates_at(panel, operators).is_some_and(|at| at <= now)
        };
        let due: Vec<_> = self.panels().filter(is_due).cloned().collect();
        self.escalated_panels.extend(due.iter().cloned());
        due.into_iter().filter_map(|panel| Some(panel.fallback?.group)).collect()
    }

    pub fn group_demands(&self, operators: &Operators) -> Vec<GroupDemand> {
        let demand = |panel: &GroupRequirement| GroupDemand {
            group: panel.group.clone(),
            approvals: self.approvals_on(panel, operators),
            approvals_required: panel.approvals,
            escalate_to: panel.fallback.clone().map(|fallback| fallback.group),
            escalates_at: self.escalates_at(panel, operators),
            has_escalated: self.escalated_panels.contains(panel),
        };
        self.panels().map(demand).collect()
    }
}
