//! Keeps what a person writes from working as shortcuts or pressing buttons.
//!
//! Where the focus is cannot tell writing from commands, since a request can end and take its comment
//! box with it. So writing is a mode, which only the person's own keys and clicks start and end.

use std::time::Duration;

use leptos::prelude::*;
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{Event, HtmlElement, HtmlInputElement, KeyboardEvent};

use crate::{
    component::is_text_field,
    console::{Console, console},
};

/// Keys that only move or select, and so do not start writing.
const MOVING_KEYS: [&str; 6] = ["j", "k", "x", "?", " ", "enter"];
const EVENTS: [&str; 4] = ["keydown", "keyup", "pointerdown", "focusin"];

pub fn block_shortcuts_while_writing() {
    let console = console();
    let is_writing = StoredValue::new(false);
    Effect::new(move || {
        let listener = Closure::<dyn Fn(Event)>::new(move |event: Event| {
            let is_in_field = is_text_field(event.target());
            is_writing.update_value(|is_writing| match event.dyn_ref::<KeyboardEvent>() {
                Some(key) if event.type_() == "keydown" => {
                    *is_writing = after_key(key, *is_writing, console)
                }
                // Some browsers press a button when the space bar comes up.
                Some(key) if *is_writing && !is_in_field && key.key() == " " => {
                    event.prevent_default()
                }
                Some(_) => {}
                None if event.type_() == "pointerdown" => *is_writing = is_in_field,
                None => *is_writing |= is_in_field,
            });
        });
        // While capturing, so that it comes before every other listener.
        for name in EVENTS {
            let _ = window().add_event_listener_with_callback_and_bool(
                name,
                listener.as_ref().unchecked_ref(),
                true,
            );
        }
        let listener = StoredValue::new_local(listener);
        on_cleanup(move || {
            for name in EVENTS {
                listener.with_value(|listener| {
                    let _ = window().remove_event_listener_with_callback_and_bool(
                        name,
                        listener.as_ref().unchecked_ref(),
                        true,
                    );
                });
            }
        });
    });
}

/// Returns whether the person is writing from now on.
fn after_key(event: &KeyboardEvent, is_writing: bool, console: Console) -> bool {
    let key = event.key().to_lowercase();
    let is_chord = event.ctrl_key() || event.meta_key();
    let is_text = key.chars().count() == 1 || ["enter", "dead", "process"].contains(&key.as_str());
    match key.as_str() {
        "escape" | "tab" => false,
        "enter" if is_chord => {
            if is_writing && !matches!(document().query_selector("dialog[open]"), Ok(Some(_))) {
                leave_link(event);
                say_if_unused(event.clone(), console);
            }
            false
        }
        "enter" if submits_a_form(event) => false,
        _ if is_text_field(event.target()) => true,
        _ if is_chord || !is_text => is_writing,
        _ if is_writing => {
            event.prevent_default();
            event.stop_propagation();
            console
                .announce("There is no comment box to write in. Press Esc to use shortcuts again.");
            true
        }
        key => !MOVING_KEYS.contains(&key),
    }
}

/// On a row's link, the keys that end a comment would open a new tab.
fn leave_link(event: &KeyboardEvent) {
    let target = event.target().and_then(|target| target.dyn_into::<HtmlElement>().ok());
    if let Some(link) = target.filter(|target| target.tag_name() == "A") {
        let _ = link.blur();
    }
}

fn submits_a_form(event: &KeyboardEvent) -> bool {
    let input = event.target().and_then(|target| target.dyn_into::<HtmlInputElement>().ok());
    input.is_some_and(|input| input.form().is_some()) && is_text_field(event.target())
}

fn say_if_unused(event: KeyboardEvent, console: Console) {
    let check = move || {
        if !event.default_prevented() {
            console.announce("No vote was cast.");
        }
    };
    set_timeout(check, Duration::ZERO);
}
