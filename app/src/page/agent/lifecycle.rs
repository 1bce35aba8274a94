use leptos::prelude::*;
use serde_json::json;
use twokey_core::{AgentStatus, Role, Transition};

use super::AgentPageState;
use crate::{
    api,
    component::{Confirm, Fields, Input, scoped, steady},
    console::console,
};

#[component]
pub fn Lifecycle(page_state: AgentPageState) -> impl IntoView {
    let console = console();
    let offered = steady(move || {
        let status = page_state.agent.get().status;
        let manages = page_state.manageable.get();
        let is_active = status == AgentStatus::Active;
        let is_admin = console.has(Role::Admin);
        let is_personal = page_state.agent.read().personal;
        // An admin's suspension of a personal agent is one that its owner cannot undo.
        let is_stopped_by_owner = page_state.detail.with(|detail| {
            let newest = detail.versions.first();
            is_personal && newest.is_some_and(|version| version.changed_by == detail.agent.owner)
        });
        let is_own = page_state.agent.read().is_personal_to(console.user.read().id);
        let can_hold = manages && is_admin && is_stopped_by_owner && !is_own;
        [
            (Transition::Activate, manages && !is_active),
            (
                Transition::Suspend,
                can_hold || is_active && (manages || console.has(Role::Operator)),
            ),
            (Transition::Retire, manages && (is_admin || !is_personal)),
        ]
    });
    let buttons = move || {
        offered.get().map(|(action, offered)| {
            offered.then(|| scoped(|| view! { <TransitionButton page_state action /> }))
        })
    };
    view! { <div class="actions">{buttons}</div> }
}

#[component]
fn TransitionButton(page_state: AgentPageState, action: Transition) -> impl IntoView {
    let console = console();
    let (label, effect, reason) = match action {
        Transition::Activate => {
            ("Activate", "Its calls are then decided by its grants.", "Ready for use")
        }
        Transition::Suspend => (
            "Suspend",
            "Its open requests are cancelled and new ones denied, until it is activated again. Its credentials are revoked, and its keys kept.",
            "",
        ),
        Transition::Retire => (
            "Retire",
            "Its open requests are cancelled and its keys revoked. This cannot be undone.",
            "",
        ),
    };
    let submit = move |fields: Fields| async move {
        let expected_version = page_state.expected_version().await?;
        let agent = api::transition_agent(Fields::input(json!({
            "agent_id": page_state.agent.get_untracked().id,
            "expected_version": expected_version,
            "action": action,
            "reason": fields.text("reason"),
        }))?)
        .await?;
        console.done(format!("{} is now {}.", agent.code, agent.status));
        Ok(())
    };
    let title = format!("{label} {}?", page_state.agent.get_untracked().code);
    let starts = action == Transition::Activate;
    view! {
        <Confirm label title class=if starts { "primary" } else { "" } danger=!starts submit>
            <p>{effect}</p>
            {page_state.note_version()}
            <Input name="reason" label="Reason" value=reason hint="Kept in the log." />
        </Confirm>
    }
}

/// What a new agent still lacks before it can ask.
#[component]
pub fn NextSteps(page_state: AgentPageState) -> impl IntoView {
    let now = console().live.now;
    let steps = Memo::new(move |_| {
        let now = twokey_core::Time::from_timestamp_millis(now.get()).unwrap_or_default();
        page_state.detail.with(|detail| {
            [
                ("Add a grant", !detail.grants.is_empty()),
                ("Activate the agent", detail.agent.status != AgentStatus::Draft),
                ("Create a key", detail.keys.iter().any(|key| key.is_live(now))),
            ]
        })
    });
    let step = |(step, done): (&'static str, bool)| {
        view! { <li class:done=done>{step} {done.then(|| view! { <span class="unseen">" (done)"</span> })}</li> }
    };
    view! {
        <Show when=move || page_state.manageable.get() && steps.get().iter().any(|(_, done)| !done)>
            <ol class="next-steps" aria-label="Before it can ask">{move || steps.get().map(step)}</ol>
        </Show>
    }
}
