//! Whether what will run has been on the person's screen.

use leptos::{html, prelude::*};
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{IntersectionObserver, IntersectionObserverEntry};

use super::outline::Outline;

/// Of a card's height, so that the last lines stay in sight.
const LONGEST_SCROLL: f64 = 0.8;

/// In the order in which a person gets through them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReadStatus {
    /// Some of it waits behind "Show more".
    Folded,
    OffScreen,
    Seen,
}

/// Follows one call's arguments.
#[derive(Clone, Copy)]
pub struct ReadTracker {
    outline: Memo<Outline>,
    start: RwSignal<bool>,
    end: RwSignal<bool>,
}

impl ReadTracker {
    pub fn of(outline: Memo<Outline>) -> Self {
        Self { outline, start: RwSignal::new(false), end: RwSignal::new(false) }
    }

    fn is_unfolded(self) -> bool {
        self.outline.read().unread == 0
    }

    pub fn read_status(self) -> ReadStatus {
        if !self.is_unfolded() {
            ReadStatus::Folded
        } else if self.start.get() && self.end.get() {
            ReadStatus::Seen
        } else {
            ReadStatus::OffScreen
        }
    }
}

#[component]
pub fn TrackReading(tracker: ReadTracker, children: Children) -> impl IntoView {
    view! {
        <div class="stack tight watched">
            <Edge is_seen=tracker.start place="start" />
            {children()}
            <Show when=move || tracker.is_unfolded()><Edge is_seen=tracker.end place="end" /></Show>
        </div>
    }
}

#[component]
fn Edge(is_seen: RwSignal<bool>, place: &'static str) -> impl IntoView {
    let element = NodeRef::<html::Div>::new();
    Effect::new(move || {
        let Some(element) = element.get() else { return };
        let notice = Closure::<dyn Fn(Vec<IntersectionObserverEntry>)>::new(
            move |entries: Vec<IntersectionObserverEntry>| {
                if entries.iter().any(IntersectionObserverEntry::is_intersecting) {
                    is_seen.try_set(true);
                }
            },
        );
        let Ok(observer) = IntersectionObserver::new(notice.as_ref().unchecked_ref()) else {
            return;
        };
        observer.observe(&element);
        let observing = StoredValue::new_local((observer, notice));
        on_cleanup(move || observing.with_value(|(observer, _)| observer.disconnect()));
    });
    view! { <div class="edge" data-place=place class:seen=is_seen node_ref=element></div> }
}

/// Scrolls the card towards the first part that has not been seen, by a screen at most.
#[component]
pub fn ScrollOn() -> impl IntoView {
    let scroll = |_| {
        let find = |selector| document().query_selector(selector).ok().flatten();
        let Some(card) = find(".card") else { return };
        let Some(edge) = find(".card .edge:not(.seen)") else { return };
        let frame = card.get_bounding_client_rect();
        let edge = edge.get_bounding_client_rect();
        let most = frame.height() * LONGEST_SCROLL;
        let distance = edge.top() - frame.top() - frame.height() / 2.0;
        card.scroll_by_with_x_and_y(0.0, distance.clamp(-most, most));
    };
    view! { <button type="button" class="link" on:click=scroll>"Scroll on"</button> }
}
