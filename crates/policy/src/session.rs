//! The last part of a decision: what the session adds to policy's verdict. It is cheap, so the
//! writer works it out anew at each use.

use serde::{Deserialize, Serialize};
use twokey_core::{
    AllowanceId, Band, Finding, ReasonCode, Risk, SessionRisk, Signal, SignalKind, Step, UserId,
};

use crate::{Decision, Quorum, Scope, Verdict};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionFacts {
    pub risk: SessionRisk,
    /// Allowances that together reach the call and all its sources. Otherwise empty.
    pub cover: Vec<AllowanceUse>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AllowanceUse {
    pub allowance_id: AllowanceId,
    pub user_id: UserId,
    pub risk: Risk,
    /// Whether it is a remembered approval, and not an allowance for one session.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub remembered: bool,
}

impl Verdict {
    pub fn in_session(self, scope: &Scope, session: Option<&SessionFacts>) -> Self {
        Decision { verdict: self, steps: Vec::new(), charges: Vec::new() }
            .in_session(scope, session)
            .verdict
    }
}

impl Decision {
    /// Completes what [`assess`](crate::assess) began.
    pub fn in_session(mut self, scope: &Scope, session: Option<&SessionFacts>) -> Self {
        let band = session.map_or(Band::Allow, |session| session.risk.band);
        let causes = causes(session.map_or(&[], |session| &session.risk.top_signals));
        let mut permit = match self.verdict.clone() {
            Verdict::Permitted(_)
            | Verdict::Denied(ReasonCode::OnBehalfOfRequired | ReasonCode::CitationRequired)
                if band == Band::Block =>
            {
                let detail = format!("This session is blocked, after signs of {causes}.");
                return self.deny(ReasonCode::TrajectoryBlocked, detail);
            }
            Verdict::Denied(_) => return self,
            Verdict::Permitted(permit) => permit,
        };
        permit.escalated = band == Band::Escalate;
        if permit.escalated {
            let detail =
                format!("Every call of this session needs a person, after signs of {causes}.");
            self.note(Finding::NeedsPeople, detail);
        }
        let cover = session.map_or(&[][..], |session| &session.cover);
        permit.covered = permit.is_allowable()
            && !cover.is_empty()
            && cover.iter().all(|cover| cover.risk >= permit.terms.risk);
        permit.remembered = permit.covered && cover.iter().any(|cover| cover.remembered);
        if permit.remembered {
            self.note(
                Finding::Passed,
                "A person has approved all that it does, to be remembered.".into(),
            );
        } else if permit.covered {
            self.note(Finding::Passed, "A person has allowed such calls for this session.".into());
        }
        let needs_a_person =
            permit.escalated || permit.terms.quorum != Quorum::Nobody && !permit.covered;
        if needs_a_person && scope.unattended && !permit.reviewer_may_stand_in() {
            let detail = "The call needs a person, but the agent runs unattended and cannot wait.";
            return self.deny(ReasonCode::ApprovalUnavailable, detail.into());
        }
        Self { verdict: Verdict::Permitted(permit), ..self }
    }

    /// Takes back what [`Self::in_session`] added to a permit.
    pub fn without_session(mut self) -> Self {
        if let Verdict::Permitted(permit) = &mut self.verdict {
            // `in_session` added one step for each of these.
            let notes = usize::from(permit.escalated) + usize::from(permit.covered);
            permit.escalated = false;
            permit.covered = false;
            permit.remembered = false;
            self.steps.truncate(self.steps.len().saturating_sub(notes));
        }
        self
    }

    fn note(&mut self, finding: Finding, detail: String) {
        self.steps.push(Step { finding, detail, condition: None });
    }

    fn deny(mut self, code: ReasonCode, detail: String) -> Self {
        self.note(Finding::Denied, detail);
        Self { verdict: Verdict::Denied(code), ..self }
    }
}

/// Without numbers: a model reads this, and could learn to stay just under a threshold.
fn causes(signals: &[Signal]) -> String {
    let mut causes = Vec::new();
    for signal in signals {
        let cause = match signal.kind {
            SignalKind::PolicyViolation => "policy violation",
            SignalKind::PromptInjection => "prompt injection",
            SignalKind::ToolChainAnomaly => "an anomaly in its tool calls",
            SignalKind::ConfidenceDrop => "a drop in confidence",
        };
        if !causes.contains(&cause) {
            causes.push(cause);
        }
    }
    causes.join(" and ")
}

#[cfg(test)]
mod tests;
