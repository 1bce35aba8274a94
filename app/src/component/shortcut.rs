use leptos::{ev, prelude::*};
use wasm_bindgen::JsCast;
use web_sys::{Element, EventTarget, KeyboardEvent};

use super::Dialog;
use crate::console::console;

const SWITCHED_OFF: &str = "twokey.shortcuts-off";
const TYPING: &str = "input:not([type=checkbox], [type=radio]), textarea, select";

pub fn is_text_field(target: Option<EventTarget>) -> bool {
    target
        .and_then(|target| target.dyn_into::<Element>().ok())
        .is_some_and(|target| target.matches(TYPING).unwrap_or(false))
}

/// Calls `handle` for each key pressed outside a dialog, for as long as the component lives.
pub fn on_key(handle: impl Fn(&KeyboardEvent) + Copy + 'static) {
    Effect::new(move || {
        let listener = window_event_listener(ev::keydown, move |event| {
            if !matches!(document().query_selector("dialog[open]"), Ok(Some(_))) {
                handle(&event);
            }
        });
        on_cleanup(move || listener.remove());
    });
}

/// Calls `handle` when `key` is pressed by itself, unless the person is typing or has switched
/// such shortcuts off. A key that is held down counts once.
pub fn on_shortcut(key: &'static str, handle: impl Fn() + Copy + 'static) {
    let enabled = console().shortcuts_on;
    on_key(move |event| {
        let is_typing = is_text_field(event.target());
        let is_bare = !(event.ctrl_key() || event.meta_key() || event.alt_key() || event.repeat());
        if is_bare && !is_typing && enabled.get_untracked() && event.key().eq_ignore_ascii_case(key)
        {
            event.prevent_default();
            handle();
        }
    });
}

#[component]
pub fn ShortcutHelp() -> impl IntoView {
    let enabled = console().shortcuts_on;
    let open = RwSignal::new(false);
    let storage = || window().local_storage().ok().flatten();
    Effect::new(move || {
        enabled.set(storage().and_then(|storage| storage.get_item(SWITCHED_OFF).ok()?).is_none())
    });
    let switch = move |event| {
        let on = event_target_checked(&event);
        enabled.set(on);
        let Some(storage) = storage() else { return };
        let _ = if on {
            storage.remove_item(SWITCHED_OFF)
        } else {
            storage.set_item(SWITCHED_OFF, "1")
        };
    };
    on_shortcut("?", move || open.set(true));
    let keys = [
        ("J", "Next request"),
        ("K", "Previous request"),
        ("Enter", "Move into the card, to scroll it"),
        ("A", "Start approving"),
        ("R", "Start approving and remembering"),
        ("D", "Start denying"),
        ("Ctrl/⌘ Enter", "Confirm, and go to the next"),
        ("Esc", "Back out, and stop writing"),
        ("X", "Select for bulk deny"),
        ("/", "Search the queue"),
        ("?", "This help"),
    ];
    view! {
        <button type="button" class="link keyboard-only" on:click=move |_| open.set(true)>
            "Shortcuts" <kbd aria-hidden="true">"?"</kbd>
        </button>
        <Dialog open title="Keyboard shortcuts">
            <dl class="shortcuts">
                {keys.map(|(key, what)| view! { <dt><kbd>{key}</kbd></dt> <dd>{what}</dd> })}
            </dl>
            <label class="choice">
                <input type="checkbox" prop:checked=enabled on:change=switch />
                <span>"Use single-key shortcuts"</span>
            </label>
        </Dialog>
    }
}
