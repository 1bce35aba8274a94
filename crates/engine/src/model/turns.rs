//! Turns at work that takes much memory, shared out so that no agent or person can take them all.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use twokey_core::{ErrorCode, Problem};

const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub struct Turns {
    most_for_each: usize,
    all: Arc<Semaphore>,
    by_owner: Mutex<HashMap<String, Arc<Semaphore>>>,
}

/// It ends when it is dropped.
pub struct Turn {
    _own: OwnedSemaphorePermit,
    _shared: OwnedSemaphorePermit,
}

impl Turns {
    pub fn new(most_for_each: usize, most_in_all: usize) -> Self {
        Self {
            most_for_each,
            all: Arc::new(Semaphore::new(most_in_all)),
            by_owner: Mutex::default(),
        }
    }

    /// `owner` is the id of an agent or a person.
    pub async fn take(&self, owner: String) -> Result<Turn, Problem> {
        let fresh = || Arc::new(Semaphore::new(self.most_for_each));
        let own = self.by_owner.lock().entry(owner).or_insert_with(fresh).clone();
        let turn = async {
            Some(Turn {
                _own: own.acquire_owned().await.ok()?,
                _shared: self.all.clone().acquire_owned().await.ok()?,
            })
        };
        tokio::time::timeout(LONGEST_WAIT, turn).await.ok().flatten().ok_or_else(|| {
            ErrorCode::Unavailable
                .because("Too many large calls are being worked on. Try again shortly.")
                .retry_after(2)
        })
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::poll_immediate;

    use super::*;

    #[tokio::test]
    async fn one_owner_waits_for_its_own_turns_and_leaves_the_rest_to_others() {
        let turns = Turns::new(2, 3);
        let take = async |owner: &str| poll_immediate(turns.take(owner.into())).await;
        let busy = [take("busy").await.unwrap(), take("busy").await.unwrap()];
        assert!(take("busy").await.is_none());
        let _other = take("other").await.unwrap();
        assert!(take("third").await.is_none());
        drop(busy);
        assert!(take("third").await.is_some());
    }
}
