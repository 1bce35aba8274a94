use leptos::prelude::*;

use super::Copyable;
use crate::console::console;

/// The command with which a person joins their computer to this instance.
#[component]
pub fn LoginCommand() -> impl IntoView {
    let origin = console().viewer.get_untracked().origin;
    view! { <Copyable text=format!("twokey login {origin}") what="login command" /> }
}
