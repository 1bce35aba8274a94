//! Data that a page is first rendered with on the server, and that it can then keep fresh.

use std::{pin::Pin, sync::Arc, time::Duration};

use leptos::{prelude::*, task::spawn_local};
use serde::{Serialize, de::DeserializeOwned};
use twokey_core::ErrorCode;

use super::scoped;
use crate::{
    api::ApiError,
    console::Console,
    live::{Live, monotonic},
};

const RETRY_AFTER: Duration = Duration::from_secs(2);

type Answer<T> = Pin<Box<dyn Future<Output = Result<T, ApiError>>>>;
type Fetch<T> = Arc<dyn Fn() -> Answer<T> + Send + Sync>;

#[derive(Clone, Copy, PartialEq)]
enum Fetching {
    No,
    Yes,
    /// Something changed after the fetch under way had started.
    AndAgain,
}

pub struct Loaded<T: Send + Sync + 'static> {
    pub value: Signal<T>,
    latest: RwSignal<T>,
    fetch: StoredValue<Fetch<T>>,
    fetching: StoredValue<Fetching>,
    /// How many changes had been announced when the first value was asked for.
    asked_after: u64,
}

impl<T: Send + Sync> Clone for Loaded<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Send + Sync> Copy for Loaded<T> {}

impl<T: PartialEq + Send + Sync> Loaded<T> {
    /// Fetches again, with at most one call under way. The view is updated, not rebuilt, so what a
    /// person has typed stays.
    pub fn reload(self) {
        match self.fetching.try_get_value() {
            Some(Fetching::No) => self.fetching.set_value(Fetching::Yes),
            Some(_) => {
                self.fetching.set_value(Fetching::AndAgain);
                return;
            }
            None => return,
        }
        let answer = untrack(|| self.fetch.get_value()());
        spawn_local(async move {
            let started = monotonic();
            let answer = answer.await;
            // Pause as long as the fetch took, so that a large card cannot monopolize a busy server.
            let mut pause =
                Duration::from_secs_f64((monotonic() - started).max(0.0) / 1000.0).min(RETRY_AFTER);
            match answer {
                Ok(value) => {
                    let has_changed = self.latest.try_with_untracked(|latest| *latest != value);
                    if has_changed == Some(true) {
                        self.latest.set(value);
                    }
                }
                Err(failure) if failure.error.code == ErrorCode::Unavailable => {
                    self.fetching.try_set_value(Fetching::AndAgain);
                    pause = RETRY_AFTER;
                }
                Err(_) => {}
            }
            let finish = move || {
                let previous =
                    self.fetching.try_update_value(|state| std::mem::replace(state, Fetching::No));
                if previous == Some(Fetching::AndAgain) {
                    self.reload();
                }
            };
            set_timeout(finish, pause);
        });
    }

    /// Reloads whenever the server's log grows.
    pub fn follow(self, live: Live) {
        // Also for a change that came while the first value was on its way.
        let reload_if_changed = move |count: &u64, _: Option<&u64>, _| {
            if *count != self.asked_after {
                self.reload();
            }
        };
        Effect::watch(move || live.changes.get(), reload_if_changed, true);
    }

    /// Also reloads now and then, for scores that fade and allowances that run out.
    pub fn follow_in_time(self, live: Live) {
        self.follow(live);
        let period = Memo::new(move |_| live.now.get() / 15_000);
        Effect::watch(move || period.get(), move |_, _, _| self.reload(), false);
    }
}

/// Fetches for `key` and shows the answer. The view is built anew only when the key changes.
pub fn load<K, T, F, V>(
    key: impl Fn() -> K + Send + Sync + 'static,
    fetch: impl Fn(K) -> F + Clone + Send + Sync + 'static,
    show: impl Fn(Loaded<T>) -> V + Clone + Send + Sync + 'static,
) -> AnyView
where
    K: Clone + PartialEq + Send + Sync + 'static,
    T: Clone + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static,
    F: Future<Output = Result<T, ApiError>> + Send + 'static,
    V: IntoView + 'static,
{
    let key = Memo::new(move |_| key());
    let changes = use_context::<Console>().map(|console| console.live.changes);
    let count_changes = move || changes.and_then(|count| count.try_get_untracked()).unwrap_or(0);
    let asked_after = StoredValue::new(count_changes());
    let first = Resource::new(move || key.get(), {
        let fetch = fetch.clone();
        move |key| {
            asked_after.try_set_value(count_changes());
            fetch(key)
        }
    });
    let content = move || {
        let answer = first.get()?;
        let fetch = fetch.clone();
        let show = show.clone();
        let key = key.get_untracked();
        Some(match answer {
            // A view inside its own closure gets new elements, so no scroll position or open
            // fold carries over.
            Ok(value) => (move || {
                untrack(|| {
                    scoped(|| {
                        let latest = RwSignal::new(value.clone());
                        let fetch = fetch.clone();
                        let key = key.clone();
                        let fetch: Fetch<T> = Arc::new(move || Box::pin(fetch(key.clone())));
                        let fetch = StoredValue::new(fetch);
                        let fetching = StoredValue::new(Fetching::No);
                        let asked_after = asked_after.try_get_value().unwrap_or(0);
                        show(Loaded { value: latest.into(), latest, fetch, fetching, asked_after })
                    })
                })
            })
            .into_any(),
            Err(failure) => failed(failure, move || first.refetch()),
        })
    };
    // What was there stays while another key loads.
    let (is_loading, set_loading) = signal(false);
    // On the server, this would start an effect on another thread, and reading a signal while it
    // is being written panics.
    let set_pending = cfg!(feature = "hydrate").then_some(set_loading);
    view! {
        <Transition nostrip:set_pending=set_pending fallback=|| view! { <p class="placeholder">"Loading…"</p> }>{content}</Transition>
        <div class="loading" role="progressbar" aria-label="Loading" hidden=move || is_loading.try_get() != Some(true)></div>
    }
    .into_any()
}

fn failed(failure: ApiError, retry: impl Fn() + Copy + Send + 'static) -> AnyView {
    let is_temporary = failure.error.code == ErrorCode::Unavailable;
    if is_temporary && let Some(Console { live, .. }) = use_context::<Console>() {
        Effect::watch(move || live.changes.track(), move |(), _, _| retry(), false);
    }
    view! {
        <div class="placeholder" role="alert">
            <p>{failure.error.message}</p>
            {is_temporary.then(|| view! { <button type="button" on:click=move |_| retry()>"Try again"</button> })}
        </div>
    }
    .into_any()
}

/// For what is slow to work out and only adds to a page: fetched by the browser, once for each
/// `key`, and `None` until then or if it fails.
pub fn load_later<K, T, F>(
    key: impl Fn() -> K + Send + Sync + 'static,
    fetch: impl Fn() -> F + 'static,
) -> ReadSignal<Option<T>>
where
    K: PartialEq + Send + Sync + 'static,
    T: Send + Sync + 'static,
    F: Future<Output = Result<T, ApiError>> + 'static,
{
    let (value, set_value) = signal(None);
    let key = Memo::new(move |_| key());
    let latest = StoredValue::new(0_u32);
    let retry = Trigger::new();
    Effect::new(move || {
        key.with(|_| ());
        retry.track();
        let round = latest.get_value() + 1;
        latest.set_value(round);
        let answer = untrack(&fetch);
        spawn_local(async move {
            let answer = answer.await;
            if latest.try_get_value() != Some(round) {
                return;
            }
            if answer.as_ref().is_err_and(|failure| failure.error.code == ErrorCode::Unavailable) {
                set_timeout(move || retry.notify(), RETRY_AFTER);
            }
            set_value.set(answer.ok());
        });
    });
    value
}
