//! What a form says of a change that waits for another admin.

use leptos::prelude::*;
use twokey_core::{ProposalId, Role};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlDialogElement};

use super::FocusedPanel;
use crate::console::console;

/// Takes the place of a form's controls until it is dismissed, which also closes the form's dialog.
#[component]
pub fn Proposed(id: ProposalId, proposed: RwSignal<Option<ProposalId>>) -> impl IntoView {
    let is_admin = untrack(|| console().has(Role::Admin));
    let dismiss = move |event: leptos::ev::MouseEvent| {
        if let Ok(Some(dialog)) = event_target::<Element>(&event).closest("dialog") {
            dialog.unchecked_into::<HtmlDialogElement>().close();
        } else {
            proposed.set(None);
        }
    };
    view! {
        <div class="proposed stack">
            <FocusedPanel>
                <p><b>{if is_admin { "Sent to another admin." } else { "Sent to an admin." }}</b> " This change could weaken a safeguard, so nothing changes until they approve it."</p>
            </FocusedPanel>
            <div class="actions">
                <a class="button" href=format!("/proposals/{id}")>"See the proposal"</a>
                <button type="button" class="primary" on:click=dismiss>"Done"</button>
            </div>
        </div>
    }
}
