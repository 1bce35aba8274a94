use leptos::{html, prelude::*};
use twokey_core::{Grant, Secret, Time};

use super::{Copyable, Relative, Tag, Tone, first_commands, scoped};
use crate::console::console;

/// A panel for what is shown only once. It takes the focus, since it may be out of sight.
#[component]
pub fn FocusedPanel(children: Children) -> impl IntoView {
    let panel = NodeRef::<html::Div>::new();
    panel.on_load(|panel| {
        request_animation_frame(move || {
            let _ = panel.focus();
        })
    });
    view! { <div class="panel stack highlight" tabindex="-1" node_ref=panel>{children()}</div> }
}

/// A key or token that has just been made. With a grant, also commands that try it.
#[component]
pub fn ShownOnce(
    secret: Secret,
    what: &'static str,
    #[prop(optional_no_strip)] grant: Option<Grant>,
) -> impl IntoView {
    let origin = console().viewer.get_untracked().origin;
    let commands = grant.map(|grant| first_commands(&origin, &grant, Some(&secret.0)));
    view! {
        <FocusedPanel>
            <p><b>"Copy the " {what} " now."</b> " Twokey keeps only its digest, and cannot show it again."</p>
            <Copyable text=secret.0 what />
            {commands.map(|text| view! {
                <p>"To try it, paste this into a terminal, then " <a href="/">"open the queue"</a> "."</p>
                <Copyable text what="commands" />
            })}
        </FocusedPanel>
    }
}

/// Takes a secret off the page once it has been seen to be live, and no longer is.
pub fn forget_once_ended<T: Clone + PartialEq + Send + Sync + 'static>(
    shown: RwSignal<Option<T>>,
    is_live: impl Fn(&T) -> bool + 'static,
) {
    Effect::new(move |seen_live: Option<Option<T>>| {
        let secret = shown.get()?;
        if is_live(&secret) {
            return Some(secret);
        }
        if seen_live.flatten() == Some(secret) {
            shown.set(None);
        }
        None
    });
}

/// The cells of a key's or a token's row. `children` is the control that revokes it.
#[component]
pub fn SecretCells(
    created_at: Time,
    /// Changes in place, since rebuilding the row would close its dialog.
    last_used_at: Memo<Option<Time>>,
    expires_at: Option<Time>,
    revoked_at: Option<Time>,
    children: ChildrenFn,
) -> impl IntoView {
    let now = console().live.now;
    let has_expired =
        Memo::new(move |_| expires_at.is_some_and(|end| end.timestamp_millis() <= now.get()));
    let time_or_never = |time: Option<Time>| {
        time.map_or("Never".into_any(), |time| view! { <Relative time /> }.into_any())
    };
    let control = match revoked_at {
        Some(_) => view! { <Tag tone=Tone::Bad>"Revoked"</Tag> }.into_any(),
        None => view! { <Show when=move || !has_expired.get() fallback=|| view! { <Tag>"Expired"</Tag> }>{children()}</Show> }.into_any(),
    };
    view! {
        <td data-label="Created"><Relative time=created_at /></td>
        <td data-label="Last used">{move || scoped(|| time_or_never(last_used_at.get()))}</td>
        <td data-label="Expires">{time_or_never(expires_at)}</td>
        <td>{control}</td>
    }
}
