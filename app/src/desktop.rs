//! Desktop notifications from an open console.

use std::collections::HashSet;

use leptos::{prelude::*, task::spawn_local};
use twokey_core::{Alert, RequestId, Viewer};
use wasm_bindgen::{JsCast, closure::Closure};
use wasm_bindgen_futures::JsFuture;
use web_sys::{Notification, NotificationOptions, NotificationPermission};

use crate::{api::load_page, component::Section, console::console};

const STORAGE_KEY: &str = "twokey.desktop";

fn is_supported() -> bool {
    window().is_secure_context()
        && js_sys::Reflect::has(&window(), &"Notification".into()) == Ok(true)
}

fn is_on() -> bool {
    let is_chosen = window()
        .local_storage()
        .ok()
        .flatten()
        .and_then(|storage| storage.get_item(STORAGE_KEY).ok()?)
        .is_some();
    is_chosen && is_supported() && Notification::permission() == NotificationPermission::Granted
}

/// Tells of what has come to need this person, unless they are looking at the console.
pub fn notify_of_new_requests(viewer: Signal<Viewer>) {
    let newest = Memo::new(move |_| viewer.read().newest.clone());
    Effect::new(move |known: Option<HashSet<RequestId>>| {
        let newest = newest.get();
        let waiting = viewer.read_untracked().counts.needs_me;
        // Only the first counts: one that moves up into the list, as others are decided, is no news.
        if let Some(alert) = newest.first()
            && known.is_some_and(|known| !known.contains(&alert.id))
            && is_on()
            && document().has_focus() != Ok(true)
        {
            show_notification(alert, waiting);
        }
        newest.iter().map(|alert| alert.id).collect()
    });
}

fn show_notification(alert: &Alert, waiting: u32) {
    let body = if waiting > 1 {
        format!("{}\n{waiting} requests need you.", alert.text)
    } else {
        alert.text.clone()
    };
    let options = NotificationOptions::new();
    options.set_body(&body);
    // A burst, or several tabs, then show as one.
    options.set_tag("twokey");
    options.set_renotify(true);
    let Ok(shown) = Notification::new_with_options("Twokey needs your approval", &options) else {
        return;
    };
    let path = format!("/requests/{}", alert.id);
    let open = Closure::once_into_js(move || {
        let _ = window().focus();
        load_page(&path);
    });
    shown.set_onclick(Some(open.unchecked_ref()));
}

#[component]
pub fn DesktopSwitch() -> impl IntoView {
    let console = console();
    let state = RwSignal::new(None);
    Effect::new(move || state.set(Some(is_on())));
    let toggle = move |_| {
        spawn_local(async move {
            let Ok(Some(storage)) = window().local_storage() else { return };
            if is_on() {
                let _ = storage.remove_item(STORAGE_KEY);
            } else {
                if is_supported()
                    && let Ok(asked) = Notification::request_permission()
                {
                    let _ = JsFuture::from(asked).await;
                }
                let _ = storage.set_item(STORAGE_KEY, "on");
                if !is_on() {
                    console.announce("This browser does not allow notifications here. They need https or localhost, and your permission in its settings.");
                }
            }
            state.try_set(Some(is_on()));
        });
    };
    let control = move || {
        view! {
            <button type="button" disabled=move || state.get().is_none() on:click=toggle>
                {move || if state.get() == Some(true) { "Turn off" } else { "Turn on" }}
            </button>
        }
    };
    view! {
        <Section title="Desktop notifications" control>
            <p class="soft">"While the console is open in the background, this browser can tell you when a request needs you."</p>
        </Section>
    }
}
