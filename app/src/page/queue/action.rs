//! When a card takes input, and how what the person chose is sent.

use std::time::Duration;

use leptos::{prelude::*, task::spawn_local};
use twokey_core::{Card, RequestId};

use super::{parts::new_offers, read_tracker::ReadStatus};
use crate::{
    api::ApiError,
    component::Loaded,
    console::console,
    live::{Connection, monotonic},
};

/// A click or a key that comes this soon after the card changed was meant for what was there before.
const SETTLE: Duration = Duration::from_millis(500);
const EXPLAINS_FOR_MS: f64 = 3000.0;

/// Runs one action at a time on a card, and only on the card that the person has had time to see.
#[derive(Clone, Copy)]
pub struct ActionRunner {
    pub card: Loaded<Card>,
    pub is_ready: Signal<bool>,
    pub read_status: Signal<ReadStatus>,
    pub is_settled: RwSignal<bool>,
    pub is_busy: RwSignal<bool>,
    pub failure: RwSignal<Option<String>>,
}

impl ActionRunner {
    pub fn new(
        card: Loaded<Card>,
        read_status: Signal<ReadStatus>,
        selected: Memo<Option<RequestId>>,
    ) -> Self {
        let id = card.value.read_untracked().request.id;
        // When any of these changes, a button may do something else than it did.
        let button_inputs = Memo::new(move |_| {
            card.value.with(|card| {
                let request = &card.request;
                (request.state, request.approvals, request.after_dual_control, new_offers(card))
            })
        });
        let is_settled = RwSignal::new(false);
        let is_busy = RwSignal::new(false);
        let failure = RwSignal::new(None);
        let failed_at = StoredValue::new(0.0);
        Effect::watch(
            move || failure.track(),
            move |(), _, _| failed_at.set_value(monotonic()),
            false,
        );
        let connection = console().live.connection;
        let forget_outage = move |now: &Connection, before: Option<&Connection>, _| {
            if *now == Connection::Live && before == Some(&Connection::Reconnecting) {
                failure.set(None);
            }
        };
        Effect::watch(move || connection.get(), forget_outage, false);
        Effect::new(move || {
            button_inputs.with(|_| ());
            // A refusal explains the change that it comes with, and no later one.
            if monotonic() > failed_at.get_value() + EXPLAINS_FOR_MS {
                failure.set(None);
            }
            is_settled.set(false);
            let settle = move || {
                is_settled.try_set(true);
            };
            if let Ok(timer) = set_timeout_with_handle(settle, SETTLE) {
                on_cleanup(move || timer.clear());
            }
        });
        // The last card stays on screen while the next one loads, and must take no input meanwhile.
        let is_ready = Signal::derive(move || {
            is_settled.get() && !is_busy.get() && selected.get() == Some(id)
        });
        Self { card, is_ready, read_status, is_settled, is_busy, failure }
    }

    /// What keeps the person from approving or claiming. A new card does not count as off screen
    /// until it has settled: it needs that long to find out, and takes no input meanwhile.
    pub fn unseen(self) -> Option<ReadStatus> {
        match self.read_status.get() {
            ReadStatus::Folded => Some(ReadStatus::Folded),
            ReadStatus::OffScreen if self.is_settled.get() => Some(ReadStatus::OffScreen),
            ReadStatus::OffScreen | ReadStatus::Seen => None,
        }
    }

    /// `done` runs only once the server has committed the action.
    pub fn run<T>(
        self,
        action: impl Future<Output = Result<T, ApiError>> + 'static,
        done: impl FnOnce(T) + 'static,
    ) {
        if !self.is_ready.get_untracked() {
            return;
        }
        self.is_busy.set(true);
        self.failure.set(None);
        spawn_local(async move {
            match action.await {
                Ok(answer) => done(answer),
                Err(failure) => {
                    self.failure.try_set(Some(failure.error.message));
                }
            }
            self.is_busy.try_set(false);
            self.card.reload();
        });
    }
}
