//! The grant that a card offers an admin. Its form is large and seldom opened, so its code is in the
//! module of the other pages, and its button waits for that.

use leptos::prelude::*;
use twokey_core::{Agent, NewGrant};

/// The button's label, and what the dialog says first.
fn words(grant: &NewGrant) -> (&'static str, &'static str) {
    if grant.requires_approval {
        ("Grant this", "It covers the agent's next such call. This one stays denied.")
    } else {
        (
            "Always allow calls like this",
            "Later calls that meet the condition run without asking. This one still needs its approval.",
        )
    }
}

pub fn suggested_grant(agent: Agent, grant: NewGrant) -> impl IntoView {
    let (label, _) = words(&grant);
    let dialog = dialog_once_loaded(agent, grant);
    let button =
        move || view! { <button type="button" class="small" disabled>{label}</button> }.into_any();
    view! { <div>{move || dialog().unwrap_or_else(button)}</div> }
}

#[cfg(not(feature = "hydrate"))]
fn dialog_once_loaded(_: Agent, _: NewGrant) -> impl Fn() -> Option<AnyView> {
    || None
}

#[cfg(feature = "hydrate")]
fn dialog_once_loaded(agent: Agent, grant: NewGrant) -> impl Fn() -> Option<AnyView> {
    use leptos::wasm_split::{SplitLoaderError, wasm_split};

    use crate::component::{GrantDialog, scoped};

    type Build = fn(Agent, NewGrant) -> AnyView;

    #[wasm_split(pages, wasm_split_path = ::leptos::wasm_split, fallible)]
    fn load() -> Result<Build, SplitLoaderError> {
        Ok(|agent, initial| {
            let (label, note) = words(&initial);
            view! { <GrantDialog agent label title=label class="small" initial note /> }.into_any()
        })
    }

    let build = RwSignal::new(None::<Build>);
    leptos::task::spawn_local(async move {
        build.try_set(load().await.ok());
    });
    move || {
        let build = build.get()?;
        Some(untrack(|| scoped(|| build(agent.clone(), grant.clone()))))
    }
}
