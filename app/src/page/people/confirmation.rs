//! Accounts that do not count as a separate person until another admin confirms them.

use leptos::prelude::*;
use twokey_core::{Confirmation, Role, Unconfirmed, User, UserId};

use crate::{
    api,
    component::{Confirm, Tag, Tone, values},
    console::console,
};

pub fn unconfirmed_tag(unconfirmed: Unconfirmed) -> impl IntoView {
    let by = format!("Could be in the hands of {}", values(&unconfirmed.by).join(" or "));
    view! { " " <Tag tone=Tone::Warn>"Unconfirmed"</Tag> <small>{by}</small> }
}

#[component]
pub fn UnconfirmedMeaning() -> impl IntoView {
    view! {
        <p class="soft">
            "An unconfirmed account was made, reset or promoted by one admin, who could be using it. It gives single approvals, \
             but counts for two-person calls and proposals only once its person has joined and another admin has confirmed it, \
             or it has come in through single sign-on."
        </p>
    }
}

/// For a dialog that leaves an account unconfirmed. What admins do to their own account does not.
#[component]
pub fn ConfirmationNote(
    /// The first words of its sentence.
    lead: &'static str,
    #[prop(optional)] user_id: Option<UserId>,
) -> impl IntoView {
    let viewer = console().viewer.get_untracked();
    let applies = viewer.trusted_admin.is_none() && user_id != Some(viewer.user.id);
    let text = format!(
        "{lead}, another admin must confirm the account before it counts for two-person calls and proposals. Single approvals work at once."
    );
    applies.then(|| view! { <p class="callout">{text}</p> })
}

fn may_confirm(admin: &User, user: &User) -> bool {
    let has_joined = !user.sign_in_methods.is_empty();
    let had_no_hand = !user.possible_holders().contains(&admin.username);
    let counts = admin.has(Role::Admin) && admin.unconfirmed.is_none();
    user.unconfirmed.is_some() && has_joined && had_no_hand && counts
}

/// Nothing, unless the account is unconfirmed and this admin may confirm it.
#[component]
pub fn ConfirmAccount(user: User) -> impl IntoView {
    let console = console();
    let user_id = user.id;
    let event = user.unconfirmed.as_ref().map(|unconfirmed| unconfirmed.event);
    let by = user.unconfirmed.as_ref().map(|unconfirmed| values(&unconfirmed.by).join(" or "));
    let title = StoredValue::new(format!("Confirm {}?", user.username));
    let advice = StoredValue::new(format!(
        "This account could be in the hands of {}. Ask {} directly whether they alone can sign in to it, and have changed any password that they were given.",
        by.unwrap_or_default(),
        user.username
    ));
    let is_offered = Memo::new(move |_| console.user.with(|admin| may_confirm(admin, &user)));
    let submit = move |_| async move {
        let confirmed = api::confirm_user(Confirmation { user_id, event }).await?;
        console.done(format!("Confirmed {}.", confirmed.username));
        Ok(())
    };
    view! {
        <Show when=move || is_offered.get()>
            <Confirm label="Confirm" title=title.get_value() action="Confirm the account" class="small primary" submit>
                <p>{advice.get_value()}</p>
                <p class="soft">"It then counts as a separate person, for two-person calls and proposals. The log keeps that you vouched for it."</p>
            </Confirm>
        </Show>
    }
}
