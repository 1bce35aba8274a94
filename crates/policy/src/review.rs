//! What follows from a model's review.

use twokey_core::{
    Completeness, InspectionResult, ReasonCode, ReviewAnswer, ReviewCase, ReviewDecision,
    ReviewFault, Ruling,
};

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

#[cfg(test)]
mod tests;
