//! A request's way through its states. The fields are private, so these methods are the only moves.

mod ballot;
mod consume;
mod escalation;
mod groups;
mod review;
mod vote;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use twokey_core::{
    AfterDualControl, CompletionStatus, ReasonCode, ReviewMode, Seconds, State, Time, UserId,
    Username,
};

pub use self::{
    ballot::Ballot,
    consume::{Attempt, Spender, Spent},
    vote::{Shortfall, VoteRefusal},
};
use self::{escalation::Escalation, review::StandIn, vote::FinalCount};
use crate::{GroupRequirement, Quorum, Seq, Terms, Verdict, Voters};

/// The part of a request that changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    state: State,
    reason_code: ReasonCode,
    expires_at: Time,
    /// The strictest that policy has asked so far. `None` if it denied the call at once.
    terms: Option<Terms>,
    opened: Seq,
    on_behalf_of: Option<UserId>,
    ballots: Vec<Ballot>,
    /// The event that last changed its call. Earlier ballots were cast on a different call.
    call_since: Seq,
    spent: Option<Spent>,
    escalation: Escalation,
    #[serde(rename = "escalated_panels")]
    escalated_requirements: BTreeSet<GroupRequirement>,
    demands_touch: bool,
    stand_in: StandIn,
    /// Allowances stand in for its approval. Once false, it stays so.
    covered: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    remembered: bool,
    /// When the time to decide, consume or claim began.
    window_from: Time,
    ttl: Seconds,
    /// Set once it is no longer open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    final_count: Option<FinalCount>,
    /// Its agent waits no longer than this.
    waits_until: Option<Time>,
}

/// What a request opens with, beside its verdict.
pub struct Opening {
    pub ttl: Option<Seconds>,
    pub max_ttl: Option<Seconds>,
    pub on_behalf_of: Option<UserId>,
    pub in_batch: bool,
    pub seq: Seq,
    pub now: Time,
}

impl Opening {
    pub fn at(seq: Seq, now: Time) -> Self {
        Self { ttl: None, max_ttl: None, on_behalf_of: None, in_batch: false, seq, now }
    }
}

/// What a recheck did to an open request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Recheck {
    Unchanged,
    /// Policy now denies it, or asks more of it.
    PolicyTightened,
    /// Policy asks the same, but an approval no longer counts.
    VoteVoided,
}

/// The move does not start from the request's state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WrongState;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExtendRefusal {
    WrongState,
    AtMaximum,
}

impl Approval {
    pub fn open(verdict: &Verdict, opening: Opening) -> Self {
        let Opening { ttl, max_ttl, on_behalf_of, in_batch, seq: opened, now } = opening;
        let mut approval = Self {
            state: State::Denied,
            reason_code: ReasonCode::ToolNotGranted,
            expires_at: now,
            terms: None,
            opened,
            on_behalf_of,
            ballots: Vec::new(),
            call_since: opened,
            spent: None,
            escalation: Escalation::None,
            escalated_requirements: BTreeSet::new(),
            demands_touch: false,
            stand_in: StandIn::No,
            covered: false,
            remembered: false,
            final_count: None,
            window_from: now,
            ttl: Seconds::FIVE_MINUTES,
            waits_until: max_ttl.map(|most| most.after(now)),
        };
        match verdict {
            Verdict::Denied(code) => approval.reason_code = *code,
            Verdict::Permitted(permit) => {
                approval.terms = Some(permit.terms.clone());
                approval.ttl = ttl.unwrap_or(permit.default_ttl);
                approval.covered = permit.covered;
                approval.remembered = permit.remembered;
                approval.escalation = match (permit.escalated, in_batch) {
                    (false, _) => Escalation::None,
                    (true, false) => Escalation::Lone,
                    (true, true) => Escalation::AwaitsBatch,
                };
                if approval.has_all_it_needs(&Voters::new()) {
                    approval.approve(now);
                } else {
                    approval.queue(now);
                }
                if permit.review == ReviewMode::Decide {
                    approval.enter(State::Reviewing, ReasonCode::UnderReview);
                }
                if permit.reviewer_may_stand_in() {
                    approval.stand_in = StandIn::Possible;
                }
            }
        }
        approval
    }

    pub fn state(&self) -> State {
        self.state
    }

    pub fn reason_code(&self) -> ReasonCode {
        self.reason_code
    }

    pub fn expires_at(&self) -> Time {
        self.expires_at
    }

    pub fn window_from(&self) -> Time {
        self.window_from
    }

    pub fn terms(&self) -> Option<&Terms> {
        self.terms.as_ref()
    }

    pub fn quorum(&self) -> Quorum {
        let least = if self.escalation == Escalation::Lone { Quorum::One } else { Quorum::Nobody };
        self.terms().map_or(Quorum::Nobody, |terms| terms.quorum.max(least))
    }

    /// The one person who may vote on it, if it is only for the owner of a personal agent.
    pub fn sole_decider(&self) -> Option<&Username> {
        self.terms()?.sole_decider()
    }

    fn personal_owner(&self) -> Option<&Username> {
        self.terms()?.personal_owner.as_ref()
    }

    pub fn is_covered(&self) -> bool {
        self.covered
    }

    pub fn is_remembered(&self) -> bool {
        self.covered && self.remembered
    }

    pub fn opened(&self) -> Seq {
        self.opened
    }

    pub fn on_behalf_of(&self) -> Option<UserId> {
        self.on_behalf_of
    }

    pub fn is_overdue(&self, now: Time) -> bool {
        self.state.is_open() && now >= self.expires_at
    }

    /// Returns whether the request has just expired.
    pub fn expire(&mut self, now: Time) -> bool {
        let overdue = self.is_overdue(now);
        if overdue {
            self.enter(State::Expired, ReasonCode::RequestExpired);
        }
        overdue
    }

    /// Holds an open request to the stricter of its terms and today's. It never loosens anything.
    pub fn recheck(&mut self, today: &Verdict, voters: &Voters, now: Time) -> Recheck {
        let Some(before) = self.terms.clone().filter(|_| self.state.is_open()) else {
            return Recheck::Unchanged;
        };
        let permit = match today {
            Verdict::Permitted(permit) => permit,
            Verdict::Denied(code) => {
                self.enter(State::Denied, *code);
                return Recheck::PolicyTightened;
            }
        };
        let state_before = self.state;
        let quorum_before = self.quorum();
        let was_escalated = self.is_escalated();
        let was_covered = self.covered;
        let was_confirmed = self.confirmation().is_some();
        let terms = before.clone().stricter(permit.terms.clone());
        self.terms = Some(terms.clone());
        self.covered &= permit.covered;
        let stand_in_before = self.stand_in;
        if !permit.reviewer_may_stand_in() {
            self.stand_in = StandIn::No;
        }
        self.recheck_escalation(permit.escalated, voters);
        if !self.state.is_undecided() {
            if !self.has_all_it_needs(voters) {
                self.queue(now);
            } else if self.quorum() != quorum_before {
                self.approve(now);
            }
        }
        let window = match self.state {
            State::Reviewing | State::PendingApproval => terms.max_ttl,
            State::Authorized => terms.consume_window,
            _ => terms.claim_window,
        };
        self.expires_at = self.expires_at.min(window.after(self.window_from));
        let asks_the_same = terms == before
            && self.is_escalated() == was_escalated
            && self.covered == was_covered
            && self.stand_in == stand_in_before;
        if !asks_the_same {
            Recheck::PolicyTightened
        } else if self.state != state_before || self.confirmation().is_some() != was_confirmed {
            Recheck::VoteVoided
        } else {
            Recheck::Unchanged
        }
    }

    /// The event numbered `at` gives it another call.
    pub fn edit(&mut self, at: Seq) {
        self.call_since = at;
    }

    pub fn cancel(&mut self, why: ReasonCode) -> Result<(), WrongState> {
        if !self.state.is_open() {
            return Err(WrongState);
        }
        self.enter(State::Cancelled, why);
        Ok(())
    }

    /// The latest that a pending request's deadline can be moved to.
    pub fn latest_deadline(&self) -> Option<Time> {
        let terms = self.terms().filter(|_| self.state == State::PendingApproval)?;
        Some(self.cap_at_agent_deadline(terms.max_ttl.after(self.window_from)))
    }

    fn cap_at_agent_deadline(&self, deadline: Time) -> Time {
        self.waits_until.map_or(deadline, |latest| latest.min(deadline))
    }

    pub fn extend(&mut self, by: Seconds, now: Time) -> Result<(), ExtendRefusal> {
        let latest = self.latest_deadline().filter(|_| !self.is_overdue(now));
        let latest = latest.ok_or(ExtendRefusal::WrongState)?;
        if self.expires_at >= latest {
            return Err(ExtendRefusal::AtMaximum);
        }
        self.expires_at = by.after(self.expires_at).min(latest);
        Ok(())
    }

    pub fn complete(&mut self, status: CompletionStatus) -> Result<(), WrongState> {
        if self.state != State::Consumed {
            return Err(WrongState);
        }
        let state = match status {
            CompletionStatus::Executed => State::Executed,
            CompletionStatus::Failed => State::Failed,
        };
        self.enter(state, ReasonCode::ExecutionEvidenceRecorded);
        Ok(())
    }

    fn has_all_it_needs(&self, voters: &Voters) -> bool {
        self.state != State::Reviewing
            && self.escalation != Escalation::AwaitsBatch
            && (self.covered
                || self.stand_in == StandIn::Given
                || self.approvals(voters) >= self.quorum().approvals()
                    && self.unmet_requirements(voters).next().is_none())
    }

    fn queue(&mut self, now: Time) {
        let Some(max_ttl) = self.terms().map(|terms| terms.max_ttl) else { return };
        self.enter(State::PendingApproval, ReasonCode::ApprovalRequired);
        self.window_from = now;
        self.expires_at = self.cap_at_agent_deadline(self.ttl.min(max_ttl).after(now));
    }

    fn approve(&mut self, now: Time) {
        let Some(terms) = self.terms() else { return };
        let (state, code, window) = match terms.quorum {
            _ if self.is_remembered() => {
                (State::Authorized, ReasonCode::Remembered, terms.consume_window)
            }
            _ if self.covered => {
                (State::Authorized, ReasonCode::SessionAllowance, terms.consume_window)
            }
            _ if self.stand_in == StandIn::Given => {
                (State::Authorized, ReasonCode::ReviewAllowed, terms.consume_window)
            }
            Quorum::Nobody if !self.is_escalated() => {
                (State::Authorized, ReasonCode::PolicyAllowed, terms.consume_window)
            }
            Quorum::Nobody | Quorum::One | Quorum::Several(AfterDualControl::Agent, _) => {
                (State::Authorized, ReasonCode::ApprovalGranted, terms.consume_window)
            }
            Quorum::Several(AfterDualControl::Manual, _) => (
                State::ApprovedForManualExecution,
                ReasonCode::DualControlApprovedManualOnly,
                terms.claim_window,
            ),
        };
        self.enter(state, code);
        self.window_from = now;
        self.expires_at = window.after(now);
    }

    fn enter(&mut self, state: State, reason_code: ReasonCode) {
        self.state = state;
        self.reason_code = reason_code;
    }
}

#[cfg(test)]
mod tests;
