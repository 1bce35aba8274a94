//! Wakes those who follow the log. A wake-up carries no data: whoever is woken reads the store.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicI64, Ordering::SeqCst},
};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use twokey_core::RequestId;
use twokey_policy::Seq;

use crate::model::event::{Event, EventKind};

pub struct Feed {
    head: watch::Sender<Seq>,
    /// Waiters have been told of every event up to this one.
    announced: AtomicI64,
    /// The last event that was announced by reading the log, and so may be another process's.
    caught_up: AtomicI64,
    behind: Notify,
    stopping: watch::Sender<bool>,
    reviews: Notify,
    waiters: Mutex<HashMap<RequestId, watch::Sender<()>>>,
}

impl Feed {
    pub fn new(head: Seq) -> Self {
        Self {
            head: watch::Sender::new(head),
            announced: head.into(),
            caught_up: head.into(),
            behind: Notify::new(),
            stopping: watch::Sender::new(false),
            reviews: Notify::new(),
            waiters: Mutex::default(),
        }
    }

    /// Announces one commit of this process.
    pub fn publish(&self, events: &[Event]) {
        let Some(first) = events.first() else { return };
        let last = events.last().unwrap_or(first);
        if events.iter().any(|event| {
            matches!(event.event_kind, EventKind::RequestCreated { review: Some(_), .. })
        }) {
            self.reviews.notify_one();
        }
        self.wake(events.iter().filter_map(Event::request_id), last.seq);
        if self.announced() >= first.seq - 1 {
            self.announced.fetch_max(last.seq, SeqCst);
        } else {
            self.fall_behind();
        }
    }

    pub fn announced(&self) -> Seq {
        self.announced.load(SeqCst)
    }

    pub fn caught_up(&self) -> Seq {
        self.caught_up.load(SeqCst)
    }

    /// Announces what other processes did to `requests`, up to the event `head`.
    pub fn catch_up(&self, requests: Vec<RequestId>, head: Seq) {
        self.caught_up.fetch_max(head, SeqCst);
        self.wake(requests.into_iter(), head);
        self.announced.fetch_max(head, SeqCst);
    }

    /// The log may hold events that have not been announced here.
    pub fn fall_behind(&self) {
        self.behind.notify_one();
    }

    pub async fn fallen_behind(&self) {
        self.behind.notified().await;
    }

    fn wake(&self, requests: impl Iterator<Item = RequestId>, head: Seq) {
        let waiters = self.waiters.lock();
        for waiter in requests.filter_map(|id| waiters.get(&id)) {
            waiter.send_replace(());
        }
        self.head.send_if_modified(|known| {
            let is_ahead = head > *known;
            *known = head.max(*known);
            is_ahead
        });
    }

    pub fn follow_log(&self) -> watch::Receiver<Seq> {
        self.head.subscribe()
    }

    pub fn follow_request(&self, id: RequestId) -> Waiter<'_> {
        let changes = self.waiters.lock().entry(id).or_default().subscribe();
        Waiter { feed: self, id, changes: Some(changes) }
    }

    pub async fn review_due(&self) {
        self.reviews.notified().await;
    }

    pub fn stop(&self) {
        self.stopping.send_replace(true);
    }

    pub async fn stopped(&self) {
        // The sender lives as long as `self`, so this cannot fail.
        let _ = self.stopping.subscribe().wait_for(|stopping| *stopping).await;
    }
}

pub struct Waiter<'a> {
    feed: &'a Feed,
    id: RequestId,
    changes: Option<watch::Receiver<()>>,
}

impl Waiter<'_> {
    pub async fn changed(&mut self) {
        if let Some(changes) = &mut self.changes {
            // The feed keeps the sender while any waiter is left, so this cannot fail.
            let _ = changes.changed().await;
        }
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut waiters = self.feed.waiters.lock();
        self.changes = None;
        if waiters.get(&self.id).is_some_and(watch::Sender::is_closed) {
            waiters.remove(&self.id);
        }
    }
}
