//! The bar under a card, where a person acts on it.

use std::time::Duration;

use leptos::{html, prelude::*, task::spawn_local};
use serde_json::json;
use twokey_core::{Card, Choice, Request, Role, State};

use super::{
    Desk,
    board::Board,
    manual::{CancelButton, ClaimControls, ReportControls},
};
use crate::{
    api::{self, ApiError},
    component::{Fields, Loaded, Visible, on_key, on_shortcut, scoped},
    console::console,
};

/// A click or a key that comes this soon after the card changed was meant for what was there before.
const SETTLE: Duration = Duration::from_millis(500);

/// Runs one action at a time on a card, and only on the card that the person has had time to see.
#[derive(Clone, Copy)]
pub struct Actor {
    pub card: Loaded<Card>,
    pub is_ready: Signal<bool>,
    pub is_all_shown: Signal<bool>,
    is_busy: RwSignal<bool>,
    failure: RwSignal<Option<String>>,
}

impl Actor {
    /// `done` runs only once the server has committed the action.
    pub fn run(
        self,
        action: impl Future<Output = Result<Request, ApiError>> + 'static,
        done: impl FnOnce(Request) + 'static,
    ) {
        if !self.is_ready.get_untracked() {
            return;
        }
        self.is_busy.set(true);
        self.failure.set(None);
        spawn_local(async move {
            match action.await {
                Ok(request) => done(request),
                Err(failure) => drop(self.failure.try_set(Some(failure.error.message))),
            }
            self.is_busy.try_set(false);
            self.card.reload();
        });
    }
}

#[component]
pub fn Controls(desk: Desk, card: Loaded<Card>, is_all_shown: Signal<bool>) -> impl IntoView {
    let console = console();
    let id = card.value.read_untracked().request.id;
    let state = Memo::new(move |_| card.value.read().request.state);
    let stakes = Memo::new(move |_| {
        card.value.with(|card| {
            (card.request.state, card.request.approvals, card.request.after_dual_control)
        })
    });
    let (is_settled, is_busy, failure) =
        (RwSignal::new(false), RwSignal::new(false), RwSignal::new(None));
    Effect::new(move || {
        stakes.track();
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
        is_settled.get() && !is_busy.get() && desk.selected.get() == Some(id)
    });
    let actor = Actor { card, is_ready, is_all_shown, is_busy, failure };

    let may_report = Memo::new(move |_| card.value.read().may_report);
    let controls = move |state| {
        match state {
        State::PendingApproval if console.has(Role::Operator) => view! { <VoteControls desk actor /> }.into_any(),
        State::ApprovedForManualExecution if console.has(Role::Operator) => view! { <ClaimControls actor /> }.into_any(),
        State::Consumed if may_report.get() => view! { <ReportControls actor /> }.into_any(),
        state => view! {
            <div class="bar">
                <p class="grow"><Visible text=card.value.with_untracked(|card| ending(&card.request)) /></p>
                {(state == State::Authorized && console.has(Role::Operator)).then(|| view! { <CancelButton actor /> })}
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

fn ending(request: &Request) -> String {
    match (request.state, &request.claimed_by) {
        (State::PendingApproval | State::ApprovedForManualExecution, _) => {
            "Acting on a request needs the operator role.".into()
        }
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
        (State::Cancelled, _) => "Cancelled. The agent would have to ask again.".into(),
    }
}

#[component]
fn VoteControls(desk: Desk, actor: Actor) -> impl IntoView {
    let console = console();
    let card = actor.card.value;
    let (id, hash) = card.with_untracked(|card| {
        (card.request.id, StoredValue::new(card.request.request_hash.clone()))
    });
    let comment = NodeRef::<html::Input>::new();
    // What Ctrl+Enter would do. Nothing, until the person has said which.
    let armed = RwSignal::new(None);
    let obstacle = Memo::new(move |_| {
        let unread = (!actor.is_all_shown.get())
            .then(|| "Show the rest of the arguments before you approve.".to_owned());
        card.read().cannot_approve.clone().or(unread)
    });
    let is_possible = move |choice| choice == Choice::Deny || obstacle.read_untracked().is_none();

    let vote = move |decision: Choice, then_next: bool| {
        let text = comment.get_untracked().map(|input| input.value());
        let input = json!({"id": id, "request_hash": hash.get_value(), "decision": decision, "comment": text});
        let done = move |request: Request| {
            let what = format!("{} for {}", request.call.tool, request.agent_code);
            console.announce(match (request.state, decision) {
                (State::Denied, Choice::Approve) => {
                    format!("Policy has changed, and now denies {what}.")
                }
                (State::Denied, Choice::Deny) => format!("Denied {what}."),
                (State::PendingApproval, _) => {
                    format!("Approved {what}. It needs a second person.")
                }
                _ => format!("Approved {what}."),
            });
            if let Some(input) = comment.try_get_untracked().flatten() {
                input.set_value("");
                let _ = input.blur();
            }
            armed.try_set(None);
            console.live.changes.notify();
            if then_next && desk.selected.try_get_untracked() == Some(Some(id)) {
                desk.step(Board::next_undecided);
            }
        };
        if is_possible(decision) {
            actor.run(async move { api::cast_vote(Fields::input(input)?).await }, done);
        }
    };
    let arm = move |choice| {
        if is_possible(choice) && desk.selected.get_untracked() == Some(id) {
            armed.set(Some(choice));
            let _ = comment.get_untracked().map(|input| input.focus());
        }
    };
    on_shortcut("a", move || arm(Choice::Approve));
    on_shortcut("d", move || arm(Choice::Deny));
    on_key(move |event| match (event.key().as_str(), armed.get_untracked()) {
        ("Enter", Some(choice)) if (event.ctrl_key() || event.meta_key()) && !event.repeat() => {
            event.prevent_default();
            vote(choice, true);
        }
        ("Escape", _) => {
            armed.set(None);
            let _ = comment.get_untracked().map(|input| input.blur());
        }
        _ => {}
    });

    let approve_label = move || match card.with(|card| {
        (card.request.approvals_required, card.request.approvals, card.cannot_approve.is_some())
    }) {
        (1, ..) | (.., true) => "Approve",
        (_, 0, _) => "Give first approval",
        _ => "Give second approval",
    };
    let hint = move || {
        let confirm = armed
            .get()
            .map(|choice| format!("Press Ctrl/⌘ Enter to {choice}, or Esc to back out."));
        confirm.or(obstacle.get()).map(|text| view! { <p class="soft">{text}</p> })
    };
    let is_armed = move |choice| armed.get() == Some(choice);
    view! {
        {hint}
        <div class="bar">
            <input class="grow" node_ref=comment maxlength="10000" placeholder="Comment, sent to the agent" aria-label="Comment, sent to the agent" />
            <button type="button" class:armed=move || is_armed(Choice::Deny) disabled=move || !actor.is_ready.get() on:click=move |_| vote(Choice::Deny, false)>
                "Deny" <kbd aria-hidden="true">"D"</kbd>
            </button>
            <button
                type="button"
                class="primary"
                class:armed=move || is_armed(Choice::Approve)
                class:barred=move || obstacle.read().is_some()
                disabled=move || !actor.is_ready.get() || obstacle.read().is_some()
                on:click=move |_| vote(Choice::Approve, false)
            >
                {approve_label} <kbd aria-hidden="true">"A"</kbd>
            </button>
        </div>
    }
}
