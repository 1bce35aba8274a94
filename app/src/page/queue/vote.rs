//! Approving or denying a request, and confirming or declining a batch.

use leptos::{html, prelude::*};
use serde_json::{Value, json};
use twokey_core::{
    Batch, BatchState, Card, Choice, NewVote, Purpose, RawCall, ReasonCode, State, ToolName,
};

use super::{
    QueuePageState,
    action::ActionRunner,
    allow::AllowDialog,
    edit::EditDialog,
    list_state::ListState,
    parts::{new_offers, remembering},
    read_tracker::{ReadStatus, ScrollOn},
};
use crate::{
    api::{self, ApiError},
    component::{Fields, on_key, on_shortcut, scoped},
    console::console,
};

const OFF_SCREEN: &str = "See all that will run before you approve.";

#[derive(Clone, Copy, PartialEq)]
enum Intent {
    Approve,
    Remember,
    Deny,
}

impl Intent {
    fn choice(self) -> Choice {
        if self == Self::Deny { Choice::Deny } else { Choice::Approve }
    }
}

#[component]
pub fn VoteControls(page_state: QueuePageState, runner: ActionRunner) -> impl IntoView {
    let console = console();
    let card = runner.card.value;
    let (id, is_batch) = card.with_untracked(|card| (card.request.id, card.batch.is_some()));
    let subject = StoredValue::new(card.with_untracked(|card| match &card.batch {
        Some(shown) => json!({"id": shown.batch.id, "batch_hash": shown.batch.batch_hash}),
        None => json!({"id": id, "request_hash": card.request.request_hash}),
    }));
    let comment = NodeRef::<html::Input>::new();
    // What Ctrl+Enter would do. Nothing, until the person has said which.
    let armed = RwSignal::new(None::<Intent>);
    let obstacle = Memo::new(move |_| {
        let unread = runner.unseen().map(|read_status| match read_status {
            ReadStatus::Folded => "Show the rest of the arguments before you approve.".to_owned(),
            _ => OFF_SCREEN.to_owned(),
        });
        card.read().cannot_approve.clone().filter(|_| !is_batch).or(unread)
    });
    let may_deny = move || is_batch || card.read().may_deny;
    let offers = Memo::new(move |_| {
        card.with(|card| {
            if is_batch || card.cannot_approve.is_some() { Vec::new() } else { new_offers(card) }
        })
    });
    // Pressing R chose the offers shown at that time, so it lapses when they change.
    Effect::new(move || {
        offers.with(|_| ());
        armed.update(|armed| *armed = armed.filter(|intent| *intent != Intent::Remember));
    });
    let is_possible = move |intent| {
        untrack(|| match intent {
            Intent::Deny => may_deny(),
            Intent::Approve => obstacle.read().is_none(),
            Intent::Remember => obstacle.read().is_none() && !offers.read().is_empty(),
        })
    };
    let vote = move |intent: Intent, then_next: bool| {
        if !is_possible(intent) {
            return;
        }
        let decision = intent.choice();
        let text = comment.get_untracked().map(|input| input.value());
        let mut input = subject.get_value();
        if let Some(fields) = input.as_object_mut() {
            fields.insert("decision".into(), json!(decision));
            fields.insert("comment".into(), json!(text));
            if intent == Intent::Remember {
                fields.insert("remember".into(), json!(true));
            }
        }
        let done = move |notice: String| {
            console.announce(notice);
            if let Some(input) = comment.try_get_untracked().flatten() {
                input.set_value("");
            }
            armed.try_set(None);
            console.live.note_change();
            if then_next && page_state.selected.try_get_untracked() == Some(Some(id)) {
                page_state.step(ListState::next_undecided);
            }
        };
        let needs_touch = decision == Choice::Approve
            && !is_batch
            && card.read_untracked().request.touch_required;
        let tool = card.read_untracked().request.call.tool.clone();
        runner.run(cast(input, tool, decision, is_batch, needs_touch), done);
    };
    let arm = move |intent: Intent| {
        if page_state.selected.get_untracked() == Some(id) && !runner.is_busy.get_untracked() {
            armed.set(is_possible(intent).then_some(intent));
            if let Some(input) = comment.get_untracked() {
                let _ = input.focus();
            }
        }
    };
    on_shortcut("a", move || arm(Intent::Approve));
    on_shortcut("r", move || arm(Intent::Remember));
    on_shortcut("d", move || arm(Intent::Deny));
    on_key(move |event| {
        let confirms =
            event.key() == "Enter" && (event.ctrl_key() || event.meta_key()) && !event.repeat();
        if !confirms && event.key() != "Escape" {
            return;
        }
        // Both keys clear the intent and leave the comment box, so that the next keys start afresh.
        let intent = armed.try_update(Option::take).flatten();
        if let Some(input) = comment.get_untracked() {
            let _ = input.blur();
        }
        if let Some(intent) = intent
            && confirms
            && runner.is_ready.get_untracked()
            && is_possible(intent)
        {
            event.prevent_default();
            vote(intent, true);
        }
    });

    let approve_label = move || card.with(|card| approve_button_label(card, is_batch));
    let hint = move || {
        let text = match (armed.get(), obstacle.get()) {
            (None, None) => return None,
            (Some(Intent::Deny), _) => confirmation_hint(Intent::Deny, is_batch),
            (_, Some(obstacle)) => obstacle,
            (Some(intent), None) => confirmation_hint(intent, is_batch),
        };
        let scroll = (text == OFF_SCREEN).then(|| view! { " " <ScrollOn /> });
        Some(view! { <p class="soft">{text} {scroll}</p> })
    };
    let is_armed = move |intent| armed.get() == Some(intent);
    let may_approve =
        move || obstacle.read().is_none() && runner.read_status.get() == ReadStatus::Seen;
    let offer = Memo::new(move |_| card.read().allowance.clone().filter(|_| may_approve()));
    let may_edit = Memo::new(move |_| card.read().may_edit && !is_batch && may_approve());
    let more = move || {
        view! {
            <div class="actions links">
                <Show when=move || may_edit.get()><EditDialog card=runner.card comment /></Show>
                {move || offer.get().map(|offer| scoped(|| view! { <AllowDialog card=runner.card offer comment /> }))}
            </div>
        }
    };
    view! {
        {hint}
        <Show when=move || !offers.read().is_empty()>
            <div class="bar remember">
                {move || offers.with(|_| card.with_untracked(remembering))}
                <button
                    type="button"
                    aria-describedby="remembering"
                    class:armed=move || is_armed(Intent::Remember)
                    disabled=move || !runner.is_ready.get() || obstacle.read().is_some()
                    on:click=move |_| vote(Intent::Remember, false)
                >
                    "Approve and remember" <kbd aria-hidden="true">"R"</kbd>
                </button>
            </div>
        </Show>
        <Show when=move || may_edit.get() || offer.read().is_some()>{more}</Show>
        <div class="bar">
            <input class="grow" node_ref=comment maxlength="10000" placeholder="Comment, sent to the agent" aria-label="Comment, sent to the agent" />
            <button type="button" class:armed=move || is_armed(Intent::Deny) disabled=move || !runner.is_ready.get() || !may_deny() on:click=move |_| vote(Intent::Deny, false)>
                {if is_batch { "Decline all" } else { "Deny" }} <kbd aria-hidden="true">"D"</kbd>
            </button>
            <button
                type="button"
                class="primary"
                class:armed=move || is_armed(Intent::Approve)
                class:barred=move || obstacle.read().is_some()
                disabled=move || !runner.is_ready.get() || obstacle.read().is_some()
                on:click=move |_| vote(Intent::Approve, false)
            >
                {approve_label} <kbd aria-hidden="true">"A"</kbd>
            </button>
        </div>
    }
}

fn approve_button_label(card: &Card, is_batch: bool) -> &'static str {
    if is_batch {
        return "Confirm batch";
    }
    if card.request.approvals_required == 1 || card.cannot_approve.is_some() {
        return "Approve";
    }
    match card.request.approvals {
        0 => "Give first approval",
        1 => "Give second approval",
        _ => "Give another approval",
    }
}

fn confirmation_hint(intent: Intent, is_batch: bool) -> String {
    let verb = match (intent, is_batch) {
        (Intent::Remember, _) => "approve and remember",
        (_, false) => intent.choice().as_str(),
        (Intent::Approve, true) => "confirm",
        (Intent::Deny, true) => "decline",
    };
    format!("Press Ctrl/⌘ Enter to {verb}, or Esc to back out.")
}

/// Returns what to tell the voter.
async fn cast(
    input: Value,
    tool: ToolName,
    decision: Choice,
    is_batch: bool,
    needs_touch: bool,
) -> Result<String, ApiError> {
    if is_batch {
        return Ok(batch_notice(&api::vote_on_batch(Fields::input(input)?).await?));
    }
    let mut vote: NewVote = Fields::input(input)?;
    if needs_touch {
        let purpose = Purpose::Vote { id: vote.id, request_hash: vote.request_hash.clone() };
        vote.touch = Some(crate::passkey::touch_for(purpose).await?);
    }
    let remembers = vote.remember == Some(true);
    let request = api::cast_vote(vote).await?;
    let what = format!("{tool} for {}", request.agent_code);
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
        _ if remembers => format!("Approved {what}, and remembered it."),
        _ => format!("Approved {what}."),
    })
}

fn batch_notice(batch: &Batch<RawCall>) -> String {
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
