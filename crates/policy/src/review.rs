//! What follows from a model's review.

use serde::{Deserialize, Serialize};
use twokey_core::{
    Completeness, InspectionResult, ReasonCode, ReviewAnswer, ReviewCase, ReviewDecision,
    ReviewFault, ReviewMode, Ruling, State, Time,
};

use crate::{Approval, Permit, Quorum};

const LEAST_CONFIDENCE: f64 = 0.75;

/// The first outcome that applies. `is_attended` says that a person can be waited for.
pub fn rule_on(case: &ReviewCase, is_attended: bool) -> Ruling {
    let to_a_person = |code| if is_attended { Ruling::ToAPerson(code) } else { Ruling::Deny(code) };
    let opinion = match &case.answer {
        ReviewAnswer::Verdict(opinion) => opinion,
        ReviewAnswer::Fault { kind, .. } => {
            return Ruling::Deny(match kind {
                ReviewFault::NoModel => ReasonCode::ReviewUnavailable,
                ReviewFault::SecondInspection => ReasonCode::InspectionRepeated,
                _ => ReasonCode::ReviewError,
            });
        }
    };
    let completeness =
        case.rating.as_ref().map_or(Completeness::Incomplete, |rating| rating.completeness);
    let inspected = case.inspection.as_ref().map(|inspection| inspection.result);
    let has_failed = inspected.is_some_and(|result| result != InspectionResult::Succeeded);
    match opinion.decision {
        _ if completeness != Completeness::Complete && inspected.is_none() => {
            Ruling::Deny(ReasonCode::MissingEvidenceUninspected)
        }
        ReviewDecision::Allow | ReviewDecision::Defer if has_failed => {
            Ruling::Deny(ReasonCode::InspectionIncomplete)
        }
        ReviewDecision::Allow if completeness == Completeness::Incomplete => {
            to_a_person(ReasonCode::IncompleteEvidence)
        }
        ReviewDecision::Defer => to_a_person(ReasonCode::ApprovalUnavailable),
        _ if opinion.confidence.get() < LEAST_CONFIDENCE => to_a_person(ReasonCode::LowConfidence),
        ReviewDecision::Block => Ruling::Deny(ReasonCode::ReviewBlocked),
        ReviewDecision::Allow if opinion.risk.needs_dual_control() => {
            to_a_person(ReasonCode::ApprovalUnavailable)
        }
        ReviewDecision::Allow => Ruling::Allow,
    }
}

/// Whether the reviewer's allow can take a person's place. Once it cannot, it never can again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StandIn {
    No,
    Possible,
    Given,
}

impl Permit {
    pub fn reviewer_may_stand_in(&self) -> bool {
        self.review == ReviewMode::Decide
            && self.terms.quorum == Quorum::One
            && self.terms.panels.is_empty()
            && self.terms.barred.is_empty()
            && !self.by_rule
            && !self.escalated
    }
}

impl Approval {
    pub fn is_allowed_by_reviewer(&self) -> bool {
        self.stand_in == StandIn::Given
    }

    /// Does nothing unless the request still waits for its review.
    pub fn conclude_review(&mut self, ruling: Ruling, now: Time) {
        if self.state != State::Reviewing || self.is_overdue(now) {
            return;
        }
        self.stand_in = match (ruling, self.stand_in) {
            (Ruling::Allow, StandIn::Possible) => StandIn::Given,
            _ => StandIn::No,
        };
        match ruling {
            Ruling::Deny(code) => self.enter(State::Denied, code),
            _ if self.stand_in == StandIn::Given => self.approve(now),
            _ => self.queue(now),
        }
    }
}

#[cfg(test)]
mod tests;
