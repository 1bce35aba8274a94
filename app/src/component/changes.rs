use leptos::prelude::*;
use twokey_core::Change;

use super::{Reading, Visible, Worded};

/// What a proposal does to policy, a line for each change.
pub fn change_list(changes: Vec<Change>) -> AnyView {
    let line = |change: Change| {
        let Change { kind, what } = change;
        view! { <li>{kind.tag()} <div><Visible text=what reading=Reading::Code /></div></li> }
    };
    view! { <ul class="parts changes">{changes.into_iter().map(line).collect_view()}</ul> }
        .into_any()
}
