use leptos::{html, prelude::*};

use crate::console::console;

/// Text for a terminal, with a button that copies it.
#[component]
pub fn Copyable(text: String, what: &'static str) -> impl IntoView {
    let console = console();
    let block = NodeRef::<html::Pre>::new();
    let copy = move |_| {
        let Some(block) = block.get_untracked() else { return };
        // Browsers offer the clipboard only over https and on loopback.
        if window().is_secure_context() {
            let _ = window()
                .navigator()
                .clipboard()
                .write_text(&block.text_content().unwrap_or_default());
            console.announce(format!("Copied the {what}."));
        } else {
            console.announce(format!("Click the {what} to select it, then copy it."));
        }
    };
    view! {
        <div class="copyable">
            <pre node_ref=block>{text}</pre>
            <button type="button" aria-label=format!("Copy the {what}") on:click=copy>"Copy"</button>
        </div>
    }
}
