//! The right-hand side while no request is open.

use leptos::prelude::*;
use twokey_core::{NextStep, Role};

use super::QueuePageState;
use crate::{
    component::{Copyable, LoginCommand, first_commands},
    console::console,
};

#[component]
pub fn Welcome(page_state: QueuePageState) -> impl IntoView {
    let console = console();
    let content = move || {
        match page_state.next_step.get() {
            None => view! {
                <p class="placeholder keyboard-only">"Choose a request, or press" <kbd>"J"</kbd></p>
            }
            .into_any(),
            Some(_) if page_state.has_proposals.get() => {
                view! { <p class="placeholder">"Choose a proposal."</p> }.into_any()
            }
            Some(NextStep::Wait) => view! { <p class="placeholder">"Requests appear here as they arrive."</p> }.into_any(),
            Some(NextStep::AddAgent) => view! {
                <div class="panel stack">
                    <h2>"Add your first agent"</h2>
                    <p>"An agent asks Twokey before it calls a tool. What needs a person then appears here, as it arrives."</p>
                    <p>"For your own coding agent or scripts, run this on your computer:"</p>
                    <LoginCommand />
                    <Show when=move || console.has(Role::Admin)>
                        <p>"For an agent that a team shares:"</p>
                        <p><a class="button primary" href="/agents/new">"Add agent"</a></p>
                        <p class="soft">"To look around first, start a throw-away Twokey with busy agents:"</p>
                        <Copyable text="twokey demo".into() what="command" />
                    </Show>
                </div>
            }
            .into_any(),
            Some(NextStep::FinishAgent { id, code }) => view! {
                <div class="panel stack">
                    <h2>{format!("Finish setting up {code}")}</h2>
                    <p>"Before it can ask, an agent needs a grant and a key, and must be active."</p>
                    <p><a class="button primary" href=format!("/agents/{id}")>{format!("Open {code}")}</a></p>
                </div>
            }
            .into_any(),
            Some(NextStep::RunCommand) => view! {
                <div class="panel stack">
                    <h2>"Send a request"</h2>
                    <p>"What your agent asks for appears here. To try it, run this where you have logged in:"</p>
                    <Copyable text="twokey exec -- echo hello".into() what="command" />
                </div>
            }
            .into_any(),
            Some(NextStep::SendRequest { id, code, grant }) => view! {
                <div class="panel stack">
                    <h2>"Send a request"</h2>
                    <p>
                        "Set " <code>"TWOKEY_KEY"</code> " to a key of " <a href=format!("/agents/{id}")>{code.to_string()}</a>
                        ", and paste this into a terminal. It asks, waits for the answer, and consumes the approval."
                    </p>
                    <Copyable text=first_commands(&console.viewer.get_untracked().origin, &grant, None) what="commands" />
                </div>
            }
            .into_any(),
        }
    };
    view! { <div class="welcome">{content}</div> }
}
