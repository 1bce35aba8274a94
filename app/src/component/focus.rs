//! Keeping the focus on a page when the button that opened a dialog is taken off it.

use std::{cell::Cell, time::Duration};

use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement};

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// For the page to catch up with the change.
const MOST_LOOKS: u32 = 40;

/// Where on its page a button stands.
#[derive(Clone)]
pub struct FocusPlace {
    page: Element,
    /// Its table's body if it has one, its section and the page, each with its index among their buttons.
    surroundings: Vec<(Element, usize)>,
    number: u32,
}

thread_local! {
    /// Only the latest dialog's place counts.
    static LATEST: Cell<u32> = const { Cell::new(0) };
}

fn buttons_in(section: &Element) -> Vec<HtmlElement> {
    let Ok(found) = section.query_selector_all("button:not(dialog button)") else {
        return Vec::new();
    };
    (0..found.length()).filter_map(|index| found.item(index)?.dyn_into().ok()).collect()
}

impl FocusPlace {
    /// `None` on the queue, where the button that took its place could be Approve.
    pub fn of(button: &Element) -> Option<Self> {
        let around = ["tbody", "section", "main"].into_iter().filter_map(|selector| {
            let around = button.closest(selector).ok()??;
            let index = buttons_in(&around).iter().position(|other| **other == *button)?;
            Some((around, index))
        });
        LATEST.set(LATEST.get() + 1);
        Some(Self {
            page: button.closest(".page").ok()??,
            surroundings: around.collect(),
            number: LATEST.get(),
        })
    }

    /// Should the focus be lost in the next moments, gives it to what now stands there.
    pub fn restore_if_lost(self) {
        self.look(MOST_LOOKS);
    }

    fn look(self, looks_left: u32) {
        if !self.page.is_connected() || looks_left == 0 || LATEST.get() != self.number {
            return;
        }
        if document().active_element().is_some_and(|focused| focused.tag_name() != "BODY") {
            return set_timeout(move || self.look(looks_left - 1), LOOK_EVERY);
        }
        let successor =
            self.surroundings.iter().filter(|(around, _)| around.is_connected()).find_map(
                |(around, index)| buttons_in(around).into_iter().take(index + 1).next_back(),
            );
        match successor {
            // One that is not enabled yet takes no focus, so this is looked at again.
            Some(button) => drop(button.focus()),
            None => {
                let _ = self.page.set_attribute("tabindex", "-1");
                let _ = self.page.unchecked_ref::<HtmlElement>().focus();
            }
        }
        if document().active_element().is_none_or(|focused| focused.tag_name() == "BODY") {
            set_timeout(move || self.look(looks_left - 1), LOOK_EVERY);
        }
    }
}
