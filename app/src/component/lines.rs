use leptos::prelude::*;
use twokey_core::LineKind;

use super::{Reading, Visible};

/// A command, or a difference between two texts.
pub fn marked_lines(label: String, lines: Vec<(LineKind, String)>) -> impl IntoView {
    let line = |(kind, text): (LineKind, String)| {
        let (class, sign, said) = match kind {
            LineKind::Command => ("", "$", ""),
            LineKind::Continued => ("", ">", ""),
            LineKind::Heading => ("heading", "", ""),
            LineKind::Same => ("", "", ""),
            LineKind::Added => ("ok", "+", "added: "),
            LineKind::Removed => ("bad", "−", "removed: "),
        };
        view! {
            <div class=class>
                <span class="sign" aria-hidden="true">{sign}</span>
                <span><span class="unseen">{said}</span><Visible text reading=Reading::Code /></span>
            </div>
        }
    };
    view! { <div class="preview" role="group" aria-label=label>{lines.into_iter().map(line).collect_view()}</div> }
}
