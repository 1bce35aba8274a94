//! The bar under a card, where a person acts on it.

use std::time::Duration;

use leptos::{prelude::*, task::spawn_local};
use twokey_core::{Card, ReasonCode, Role, State};

use super::{
    QueuePageState,
    manual::{CancelButton, ClaimControls, ReportControls},
    parts::new_offers,
    sight::Sight,
    vote::VoteControls,
};
use crate::{
    api::ApiError,
    component::{Loaded, Visible, scoped},
    console::console,
};

/// A click or a key that comes this soon after the card changed was meant for what was there before.
const SETTLE: Duration = Duration::from_millis(500);

/// Runs one action at a time on a card, and only on the card that the person has had time to see.
#[derive(Clone, Copy)]
pub struct Actor {
    pub card: Loaded<Card>,
    pub is_ready: Signal<bool>,
    pub sight: Signal<Sight>,
    is_settled: RwSignal<bool>,
    pub is_busy: RwSignal<bool>,
    failure: RwSignal<Option<String>>,
}

impl Actor {
    /// What keeps the person from approving or claiming. A card that is new on screen gets a moment
    /// to find out, in which it takes no input anyway.
    pub fn unseen(self) -> Option<Sight> {
        Some(self.sight.get()).filter(|sight| {
            *sight == Sight::Folded || *sight == Sight::OffScreen && self.is_settled.get()
        })
    }

    /// `done` runs only once the server has committed the action.
    pub fn run<T>(
        self,
        action: impl Future<Output = Result<T, ApiError>> + 'static,
        done: impl FnOnce(T) + 'static,
    ) {
        if !self.is_ready.get_untracked() {
            return;
        }
        self.is_busy.set(true);
        self.failure.set(None);
        spawn_local(async move {
            match action.await {
                Ok(answer) => done(answer),
                Err(failure) => drop(self.failure.try_set(Some(failure.error.message))),
            }
            self.is_busy.try_set(false);
            self.card.reload();
        });
    }
}

#[component]
pub fn Controls(
    page_state: QueuePageState,
    card: Loaded<Card>,
    sight: Signal<Sight>,
) -> impl IntoView {
    let console = console();
    let id = card.value.read_untracked().request.id;
    let state = Memo::new(move |_| card.value.read().request.state);
    let stakes = Memo::new(move |_| {
        card.value.with(|card| {
            (
                card.request.state,
                card.request.approvals,
                card.request.after_dual_control,
                new_offers(card),
            )
        })
    });
    let is_settled = RwSignal::new(false);
    let is_busy = RwSignal::new(false);
    let failure = RwSignal::new(None);
    Effect::new(move || {
        stakes.with(|_| ());
        is_settled.set(false);
        let timer = set_timeout_with_handle(
            move || {
                is_settled.try_set(true);
            },
            SETTLE,
        );
        on_cleanup(move || timer.iter().for_each(TimeoutHandle::clear));
    });
    // The last card stays on screen while the next one loads, and must take no input meanwhile.
    let is_ready = Signal::derive(move || {
        is_settled.get() && !is_busy.get() && page_state.selected.get() == Some(id)
    });
    let actor = Actor { card, is_ready, sight, is_settled, is_busy, failure };

    let may_report = Memo::new(move |_| card.value.read().may_report);
    let controls = move |state| {
        match state {
        State::PendingApproval if console.has(Role::Operator) => view! { <VoteControls page_state actor /> }.into_any(),
        State::ApprovedForManualExecution if console.has(Role::Operator) => view! { <ClaimControls actor /> }.into_any(),
        State::Consumed if may_report.get() => view! { <ReportControls actor /> }.into_any(),
        state => view! {
            <div class="bar">
                <p class="grow">{move || view! { <Visible text=card.value.with(ending) /> }}</p>
                {(matches!(state, State::Authorized | State::Reviewing) && console.has(Role::Operator)).then(|| view! { <CancelButton actor /> })}
            </div>
        }
        .into_any(),
    }
    };
    view! {
        <div class="decide" class:settling=move || !is_settled.get()>
            {move || failure.get().map(|message| view! { <p class="callout bad" role="alert">{message}</p> })}
            {move || scoped(|| controls(state.get()))}
        </div>
    }
}

fn ending(card: &Card) -> String {
    let request = &card.request;
    match (request.state, &request.claimed_by) {
        (State::Authorized, _) if card.is_now_denied => {
            "Approved, but as things stand the agent will be refused.".into()
        }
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
