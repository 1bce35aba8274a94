use leptos::prelude::*;

use super::{Reading, Visible};
use crate::console::console;

/// Text for a terminal, with a button that copies it.
#[component]
pub fn Copyable(text: String, what: &'static str) -> impl IntoView {
    let console = console();
    let exact = text.clone();
    let copy = move |_| {
        // Browsers offer the clipboard only over https and on loopback.
        if window().is_secure_context() {
            let _ = window().navigator().clipboard().write_text(&exact);
            console.announce(format!("Copied the {what}."));
        } else {
            console.announce(format!("Click the {what} to select it, then copy it."));
        }
    };
    view! {
        <div class="copyable">
            <pre><Visible text reading=Reading::Code /></pre>
            <button type="button" aria-label=format!("Copy the {what}") on:click=copy>"Copy"</button>
        </div>
    }
}
