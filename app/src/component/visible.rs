//! Shows an agent's text so that nothing in it can hide or pass for something else.

mod scan;

use leptos::prelude::*;
pub use scan::{Oddities, Reading};
use scan::{Piece, pieces};

/// `text`, with invisible characters spelled out and look-alike letters marked. It is isolated,
/// so right-to-left text cannot reorder what stands around it.
#[component]
pub fn Visible(#[prop(into)] text: String, #[prop(optional)] reading: Reading) -> impl IntoView {
    let piece = |piece| match piece {
        Piece::Plain(text) => text.into_any(),
        Piece::Invisible(character, times) => {
            let times = if times > 1 { format!("×{times}") } else { String::new() };
            view! { <mark class="invisible" dir="ltr">{format!("{}{times}", code_point(character))}</mark> }.into_any()
        }
        Piece::LookAlike(character) => {
            let title = format!("{}, not a plain Latin letter", code_point(character));
            view! { <mark class="look-alike" title=title>{character}</mark> }.into_any()
        }
    };
    let direction = if reading == Reading::Prose { "auto" } else { "ltr" };
    view! { <bdi dir=direction>{pieces(&text, reading).into_iter().map(piece).collect_view()}</bdi> }
}

fn code_point(character: char) -> String {
    format!("U+{:04X}", u32::from(character))
}
