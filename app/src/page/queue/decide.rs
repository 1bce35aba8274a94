//! The bar under a card, where a person acts on it.

use leptos::prelude::*;
use twokey_core::{Card, ReasonCode, Role, State};

use super::{
    QueuePageState,
    action::ActionRunner,
    manual::{CancelButton, ClaimControls, ReportControls},
    read_tracker::ReadStatus,
    vote::VoteControls,
};
use crate::{
    component::{Loaded, Visible, scoped},
    console::console,
};

#[component]
pub fn Controls(
    page_state: QueuePageState,
    card: Loaded<Card>,
    read_status: Signal<ReadStatus>,
) -> impl IntoView {
    let console = console();
    let state = Memo::new(move |_| card.value.read().request.state);
    let runner = ActionRunner::new(card, read_status, page_state.selected);

    let may_report = Memo::new(move |_| card.value.read().may_report);
    let may_operate = Memo::new(move |_| card.value.read().may_operate);
    let controls = move |state| {
        match state {
            State::PendingApproval if may_operate.get() => view! { <VoteControls page_state runner /> }.into_any(),
            State::ApprovedForManualExecution if console.has(Role::Operator) => view! { <ClaimControls runner /> }.into_any(),
            State::Consumed if may_report.get() => view! { <ReportControls runner /> }.into_any(),
            state => view! {
                <div class="bar">
                    <p class="grow">{move || view! { <Visible text=card.value.with(state_in_words) /> }}</p>
                    {(matches!(state, State::Authorized | State::Reviewing | State::ApprovedForManualExecution) && may_operate.get()).then(|| view! { <CancelButton runner /> })}
                </div>
            }
            .into_any(),
        }
    };
    view! {
        <div class="decide" class:settling=move || !runner.is_settled.get() on:input=move |_| runner.failure.set(None)>
            {move || runner.failure.get().map(|message| view! { <p class="callout bad" role="alert">{message}</p> })}
            {move || scoped(|| controls(state.get()))}
        </div>
    }
}

fn state_in_words(card: &Card) -> String {
    let request = &card.request;
    match (request.state, &request.claimed_by) {
        (State::Authorized, _) if card.is_now_denied => {
            "Approved, but as things stand the agent will be refused.".into()
        }
        (State::ApprovedForManualExecution, _) if card.may_operate => {
            "Approved. An operator will carry it out by hand.".into()
        }
        (State::PendingApproval, _) if card.is_personal => "Waiting for someone else.".into(),
        (State::PendingApproval | State::ApprovedForManualExecution, _) => {
            "Acting on a request needs the operator role.".into()
        }
        (State::Reviewing, _) => "The safety reviewer is looking at this call.".into(),
        (State::Authorized, _) => "Approved. The agent may now run this call, once.".into(),
        (State::Consumed, Some(person)) => {
            format!("Outcome unknown: {person} has claimed this call, and has not reported yet.")
        }
        (State::Consumed, None) => {
            "Outcome unknown: the agent has consumed the approval, and has not reported yet.".into()
        }
        (State::Executed, _) => "The call was carried out.".into(),
        (State::Failed, _) => "The call was tried, and failed.".into(),
        (State::Denied, _) => "Denied. The agent has been told not to run it.".into(),
        (State::Expired, _) => "Expired. The agent would have to ask again.".into(),
        (State::Cancelled, _) => match request.reason_code {
            ReasonCode::AgentNotActive => "Cancelled, because the agent was no longer active.",
            ReasonCode::SessionEnded => "Cancelled, because its session ended.",
            ReasonCode::BatchDeclined => "Cancelled, because a person declined its batch.",
            ReasonCode::ContentErased => "Cancelled, because its content was erased.",
            ReasonCode::DatabaseRestored => "Cancelled, because Twokey was restored from a backup.",
            _ => "Cancelled. The agent would have to ask again.",
        }
        .into(),
    }
}
