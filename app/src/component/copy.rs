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
            <pre>{with_whole_options(&text)}</pre>
            <button type="button" aria-label=format!("Copy the {what}") on:click=copy>"Copy"</button>
        </div>
    }
}

/// A browser would break a line after any hyphen, also between the two of `--`.
fn with_whole_options(text: &str) -> Vec<AnyView> {
    let code = |text: &str| view! { <Visible text=text.to_owned() reading=Reading::Code /> };
    let mut pieces = Vec::new();
    let mut plain = String::new();
    for word in text.split_inclusive([' ', '\n']) {
        let option = word.trim_end_matches([' ', '\n']);
        if option.starts_with('-') && option.len() <= 24 {
            pieces.push(
                view! { {code(&plain)} <span class="option">{code(option)}</span> }.into_any(),
            );
            plain = word.strip_prefix(option).unwrap_or_default().to_owned();
        } else {
            plain.push_str(word);
        }
    }
    pieces.push(code(&plain).into_any());
    pieces
}
