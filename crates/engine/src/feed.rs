//! Wakes those who follow the log. A wake-up carries no data: whoever is woken reads the store.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use twokey_core::RequestId;
use twokey_policy::Seq;

use crate::event::{Event, Happened};

pub struct Feed {
    head: watch::Sender<Seq>,
    stopping: watch::Sender<bool>,
    reviews: Notify,
    waiters: Mutex<HashMap<RequestId, watch::Sender<()>>>,
}

impl Feed {
    pub fn new(head: Seq) -> Self {
        Self {
            head: watch::Sender::new(head),
            stopping: watch::Sender::new(false),
            reviews: Notify::new(),
            waiters: Mutex::default(),
        }
    }

    /// Announces one commit's events.
    pub fn publish(&self, events: &[Event]) {
        let (Some(first), Some(last)) = (events.first(), events.last()) else {
            return;
        };
        self.catch_up(first.seq - 1);
        if events
            .iter()
            .any(|event| matches!(event.happened, Happened::RequestCreated { review: Some(_), .. }))
        {
            self.reviews.notify_one();
        }
        let waiters = self.waiters.lock();
        for request in events.iter().filter_map(|event| event.request.as_ref()) {
            if let Some(waiter) = waiters.get(&request.id) {
                waiter.send_replace(());
            }
        }
        self.advance(last.seq);
    }

    /// If the log holds events that were not announced here, anything may have changed.
    pub fn catch_up(&self, head: Seq) {
        if self.advance(head) {
            for waiter in self.waiters.lock().values() {
                waiter.send_replace(());
            }
        }
    }

    fn advance(&self, to: Seq) -> bool {
        self.head.send_if_modified(|head| {
            let is_ahead = to > *head;
            *head = to.max(*head);
            is_ahead
        })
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
