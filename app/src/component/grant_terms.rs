//! Who approves under a grant, in a few words.

use leptos::prelude::*;
use twokey_core::{AfterDualControl, Approvers, ReviewMode, Risk};

pub struct ApprovalTerms {
    pub risk: Risk,
    /// By the grant itself, or by its agent's autonomy.
    pub asks_a_person: bool,
    pub after_dual_control: AfterDualControl,
    pub approvers: Option<Approvers>,
    pub review: ReviewMode,
}

impl ApprovalTerms {
    pub fn view(self) -> AnyView {
        let is_dual = self.risk.needs_dual_control();
        let approvers = self.approvers.as_ref();
        let is_named =
            approvers.is_some_and(|approvers| approvers.group.is_some() || approvers.least() > 1);
        let headline = match (is_dual, self.after_dual_control) {
            (true, AfterDualControl::Manual) if is_named => "Named approvers, then by hand",
            _ if is_named => "Named approvers",
            (true, AfterDualControl::Manual) => "Two people, then by hand",
            (true, AfterDualControl::Agent) => "Two people, then the agent",
            _ if self.review == ReviewMode::Decide => "The reviewer, or one person",
            _ if self.asks_a_person || approvers.is_some() || self.review == ReviewMode::Advise => {
                "One person"
            }
            _ => "None",
        };
        let named = approvers.map(|approvers| approvers.in_words(1 + u8::from(is_dual)));
        view! { <span>{headline} {named.map(|text| view! { <small>{text}</small> })}</span> }
            .into_any()
    }
}
