//! Of a long list, only the rows around those in sight are drawn. All rows have one height.

use std::ops::Range;

use leptos::{html, prelude::*};
use twokey_core::RequestId;
use web_sys::HtmlElement;

use super::{QueuePageState, list_state::ListState};

const MOST_DRAWN: usize = 200;
/// The drawn rows move on by this many at a time.
const STEP: usize = 5;

#[derive(Clone, PartialEq)]
struct RowWindow {
    /// The indices of the drawn rows.
    range: Range<usize>,
    list_length: usize,
}

#[derive(Clone, Copy)]
pub struct VirtualList {
    pub scroller: NodeRef<html::Div>,
    pub rows: NodeRef<html::Ul>,
    list_state: RwSignal<ListState>,
    first_visible: RwSignal<usize>,
    window: Memo<RowWindow>,
}

impl VirtualList {
    pub fn of(list_state: RwSignal<ListState>, page_state: QueuePageState) -> Self {
        let first_visible = RwSignal::new(0);
        let window = Memo::new(move |_| {
            let list_length = list_state.read().shown().len();
            RowWindow { range: around(first_visible.get(), list_length), list_length }
        });
        let virtual_list = Self {
            scroller: NodeRef::new(),
            rows: NodeRef::new(),
            list_state,
            first_visible,
            window,
        };
        Effect::new(move || {
            let RowWindow { range: Range { start, end }, list_length } = window.get();
            if let Some(rows) = virtual_list.rows.get() {
                let padding =
                    format!("calc({start} * var(--row)) calc({} * var(--row))", list_length - end);
                let _ = HtmlElement::style(&rows).set_property("padding-block", &padding);
            }
        });
        Effect::watch(
            move || page_state.selected.get(),
            move |selected, _, _| virtual_list.scroll_to(*selected),
            false,
        );
        virtual_list
    }

    pub fn ids(self) -> Vec<RequestId> {
        let range = self.window.get().range;
        self.list_state.read().shown().get(range).unwrap_or_default().to_vec()
    }

    pub fn follow_scroll(self) {
        if let Some(scroller) = self.scroller.get_untracked()
            && let Some(height) = self.row_height()
        {
            self.first_visible.set((f64::from(scroller.scroll_top()) / height) as usize);
        }
    }

    /// A row that is drawn scrolls itself into sight.
    fn scroll_to(self, selected: Option<RequestId>) {
        let index = self.list_state.read_untracked().index_of(selected);
        if let Some(index) = index
            && !self.window.get_untracked().range.contains(&index)
            && let Some(scroller) = self.scroller.get_untracked()
            && let Some(height) = self.row_height()
        {
            scroller.set_scroll_top((index as f64 * height) as i32);
        }
    }

    fn row_height(self) -> Option<f64> {
        let length = self.list_state.read_untracked().shown().len().max(1);
        let height = f64::from(self.rows.get_untracked()?.offset_height()) / length as f64;
        (height > 0.0).then_some(height)
    }
}

fn around(first_visible: usize, length: usize) -> Range<usize> {
    let start = (first_visible / STEP * STEP).saturating_sub(MOST_DRAWN / 2);
    let start = start.min(length.saturating_sub(MOST_DRAWN));
    start..length.min(start + MOST_DRAWN)
}
