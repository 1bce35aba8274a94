//! The check boxes beside the list's rows.

use std::collections::BTreeSet;

use leptos::prelude::*;
use twokey_core::RequestId;

/// The requests ticked for bulk deny. `None` while the check boxes are hidden.
pub type Ticks = RwSignal<Option<BTreeSet<RequestId>>>;

pub fn toggle(ticks: Ticks, id: RequestId) {
    ticks.update(|ticks| {
        let ticks = ticks.get_or_insert_default();
        if !ticks.remove(&id) {
            ticks.insert(id);
        }
    });
}
