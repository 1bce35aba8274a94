//! Approving or denying a request, and confirming or declining a batch.

use leptos::{html, prelude::*};
use serde_json::{Value, json};
use twokey_core::{Batch, BatchState, Choice, NewVote, Purpose, ReasonCode, Request, State};

use super::{Desk, allow::AllowDialog, board::Board, decide::Actor, edit::EditDialog};
use crate::{
    api::{self, ApiError},
    component::{Fields, on_key, on_shortcut, scoped},
    console::console,
};

#[component]
pub fn VoteControls(desk: Desk, actor: Actor) -> impl IntoView {
    let console = console();
    let card = actor.card.value;
    let (id, is_batch) = card.with_untracked(|card| (card.request.id, card.batch.is_some()));
    let subject = StoredValue::new(card.with_untracked(|card| match &card.batch {
        Some(shown) => json!({"id": shown.batch.id, "batch_hash": shown.batch.batch_hash}),
        None => json!({"id": id, "request_hash": card.request.request_hash}),
    }));
    let comment = NodeRef::<html::Input>::new();
    // What Ctrl+Enter would do. Nothing, until the person has said which.
    let armed = RwSignal::new(None);
    let obstacle = Memo::new(move |_| {
        let unread = (!actor.is_all_shown.get())
            .then(|| "Show the rest of the arguments before you approve.".to_owned());
        card.read().cannot_approve.clone().filter(|_| !is_batch).or(unread)
    });
    let may_deny = move || is_batch || card.read().may_deny;
    let is_possible = move |choice| {
        untrack(|| if choice == Choice::Deny { may_deny() } else { obstacle.read().is_none() })
    };

    let vote = move |decision: Choice, then_next: bool| {
        let text = comment.get_untracked().map(|input| input.value());
        let mut input = subject.get_value();
        if let Some(fields) = input.as_object_mut() {
            fields.extend([("decision".into(), json!(decision)), ("comment".into(), json!(text))]);
        }
        let done = move |notice: String| {
            console.announce(notice);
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
            let needs_touch = decision == Choice::Approve
                && !is_batch
                && card.read_untracked().request.touch_required;
            actor.run(cast(input, decision, is_batch, needs_touch), done);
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
        _ if is_batch => "Confirm batch",
        (1, ..) | (.., true) => "Approve",
        (_, 0, _) => "Give first approval",
        (_, 1, _) => "Give second approval",
        _ => "Give another approval",
    };
    let hint = move || {
        let confirm = armed.get().map(|choice| match (choice, is_batch) {
            (_, false) => choice.as_str(),
            (Choice::Approve, true) => "confirm",
            (Choice::Deny, true) => "decline",
        });
        let confirm =
            confirm.map(|verb| format!("Press Ctrl/⌘ Enter to {verb}, or Esc to back out."));
        confirm.or(obstacle.get()).map(|text| view! { <p class="soft">{text}</p> })
    };
    let is_armed = move |choice| armed.get() == Some(choice);
    let offer =
        Memo::new(move |_| card.read().allowance.clone().filter(|_| obstacle.read().is_none()));
    let may_edit =
        Memo::new(move |_| card.read().may_edit && !is_batch && obstacle.read().is_none());
    let more = move || {
        view! {
            <div class="actions links">
                <Show when=move || may_edit.get()><EditDialog card=actor.card comment /></Show>
                {move || offer.get().map(|offer| scoped(|| view! { <AllowDialog card=actor.card offer comment /> }))}
            </div>
        }
    };
    view! {
        {hint}
        <Show when=move || may_edit.get() || offer.read().is_some()>{more}</Show>
        <div class="bar">
            <input class="grow" node_ref=comment maxlength="10000" placeholder="Comment, sent to the agent" aria-label="Comment, sent to the agent" />
            <button type="button" class:armed=move || is_armed(Choice::Deny) disabled=move || !actor.is_ready.get() || !may_deny() on:click=move |_| vote(Choice::Deny, false)>
                {if is_batch { "Decline all" } else { "Deny" }} <kbd aria-hidden="true">"D"</kbd>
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

/// Returns what to tell the voter.
async fn cast(
    input: Value,
    decision: Choice,
    is_batch: bool,
    needs_touch: bool,
) -> Result<String, ApiError> {
    if is_batch {
        return Ok(batch_notice(&api::vote_on_batch(Fields::input(input)?).await?));
    }
    let mut vote: NewVote = Fields::input(input)?;
    if needs_touch {
        vote.touch = Some(
            crate::passkey::touch_for(Purpose::Vote {
                id: vote.id,
                request_hash: vote.request_hash.clone(),
            })
            .await?,
        );
    }
    let request: Request = api::cast_vote(vote).await?;
    let what = format!("{} for {}", request.call.tool, request.agent_code);
    Ok(match (request.state, decision) {
        (State::Denied, Choice::Approve)
            if request.reason_code == ReasonCode::TrajectoryBlocked =>
        {
            format!("The session is blocked, so {what} is denied.")
        }
        (State::Denied, Choice::Approve) => format!("Policy has changed, and now denies {what}."),
        (State::Denied, Choice::Deny) => format!("Denied {what}."),
        (State::PendingApproval, _) if request.approvals_required > 2 => {
            format!("Approved {what}. It needs more people.")
        }
        (State::PendingApproval, _) => format!("Approved {what}. It needs a second person."),
        _ => format!("Approved {what}."),
    })
}

fn batch_notice(batch: &Batch) -> String {
    let count = |state| batch.requests.iter().filter(|request| request.state == state).count();
    match batch.state {
        BatchState::Declined => "Declined the batch.".to_owned(),
        _ => format!(
            "Confirmed the batch: {} may run, {} to approve, {} denied.",
            count(State::Authorized),
            count(State::PendingApproval),
            count(State::Denied)
        ),
    }
}
