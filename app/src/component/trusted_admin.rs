use leptos::prelude::*;

use crate::console::console;

/// Says that one person holds both keys, for as long as that is so.
#[component]
pub fn TrustedAdmin() -> impl IntoView {
    let viewer = console().viewer;
    let admin = Memo::new(move |_| viewer.read().trusted_admin.clone());
    move || {
        let name = admin.get()?.to_string();
        Some(view! {
            <p class="callout">
                <b>{name}</b>
                " is the only admin, and can change all policy alone. Once there is a second admin, a change that could weaken a safeguard takes two."
            </p>
        })
    }
}
