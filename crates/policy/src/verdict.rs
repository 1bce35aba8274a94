//! What a decision comes to.

use serde::{Deserialize, Serialize};
use twokey_core::{
    Action, AfterDualControl, Amount, GrantId, Prospect, ReasonCode, ReviewMode, Seconds, Step,
};

use crate::{Quorum, Terms};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub verdict: Verdict,
    /// In order. A denial's cause is the last.
    pub steps: Vec<Step>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub charges: Vec<Charge>,
}

/// What a call takes from one grant's budget.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    pub grant_id: GrantId,
    pub key: Option<String>,
    pub amount: Amount,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Denied(ReasonCode),
    Permitted(Permit),
}

impl Verdict {
    pub fn grant_id(&self) -> Option<GrantId> {
        match self {
            Self::Permitted(permit) => Some(permit.grant_id),
            Self::Denied(_) => None,
        }
    }

    pub fn prospect(&self) -> Prospect {
        let Self::Permitted(permit) = self else { return Prospect::Denied };
        match permit.terms.quorum {
            Quorum::Several(AfterDualControl::Manual, _) => Prospect::ByHand,
            Quorum::Several(AfterDualControl::Agent, _) => Prospect::TwoPeople,
            _ if permit.reviewer_may_stand_in() => Prospect::Reviewed,
            Quorum::One if !permit.covered => Prospect::OnePerson,
            _ if permit.escalated => Prospect::OnePerson,
            _ => Prospect::Allowed,
        }
    }

    /// How many people must approve, where any must.
    pub fn approvals(&self) -> u8 {
        match (self, self.prospect()) {
            (Self::Permitted(permit), Prospect::TwoPeople | Prospect::ByHand) => {
                permit.terms.quorum.approvals()
            }
            (_, Prospect::OnePerson) => 1,
            _ => 0,
        }
    }

    /// How many people, of which groups, and who may not be among them.
    pub fn who_decides(self) -> Option<impl PartialEq> {
        let needs_people =
            matches!(self.prospect(), Prospect::OnePerson | Prospect::TwoPeople | Prospect::ByHand);
        let Self::Permitted(Permit { terms, .. }) = self else { return None };
        if !needs_people {
            return None;
        }
        Some((terms.quorum.approvals().max(1), terms.panels, terms.barred))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Permit {
    pub grant_id: GrantId,
    pub action: Action,
    pub default_ttl: Seconds,
    pub terms: Terms,
    pub review: ReviewMode,
    /// A rule, a budget, an untrusted argument or a changed tool asks for people, and nothing may stand in for them.
    pub by_rule: bool,
    /// The session calls for a person, whatever `terms` say.
    pub escalated: bool,
    /// Allowances stand in for the one approval that `terms` ask.
    pub covered: bool,
    /// Whether what covers it is remembered approvals.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub remembered: bool,
}

impl Permit {
    pub(crate) fn require_a_person(&mut self) {
        self.terms.quorum = self.terms.quorum.stricter(Quorum::One);
        self.by_rule = true;
    }
    /// Whether this is the kind of approval that an allowance can stand in for.
    pub fn is_allowable(&self) -> bool {
        // An allowance would let the call skip its review.
        let skips_review = self.review != ReviewMode::Off;
        self.terms.quorum == Quorum::One
            && !self.by_rule
            && !self.escalated
            && !skips_review
            && self.terms.panels.is_empty()
            && self.terms.barred.is_empty()
    }

    pub fn reviewer_may_stand_in(&self) -> bool {
        self.review == ReviewMode::Decide
            && self.terms.quorum == Quorum::One
            && self.terms.panels.is_empty()
            && self.terms.barred.is_empty()
            && !self.by_rule
            && !self.escalated
    }
}
