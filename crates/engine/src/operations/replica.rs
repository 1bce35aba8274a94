//! Keeping up with what other processes commit to the same database.

use std::time::Duration;

use crate::{Engine, Error, StoreError};

const PAUSE: Duration = Duration::from_secs(1);
const EVENTS_AT_A_TIME: i64 = 10_000;

impl Engine {
    /// A notification only says to look. What happened is read from the log, so none can be missed.
    pub(crate) async fn follow_others(&self) {
        let store = &self.0.store;
        let feed = &self.0.feed;
        let listen = async {
            while store.is_shared() {
                if let Err(cause) = store.listen(|| feed.fall_behind()).await {
                    tracing::warn!(%cause, "cannot listen for other replicas' commits");
                }
                tokio::time::sleep(PAUSE).await;
            }
        };
        let follow = async {
            loop {
                feed.fallen_behind().await;
                // The sweep tries again, and reports it.
                let _ = self.catch_up().await;
            }
        };
        tokio::join!(listen, follow);
    }

    /// Returns once a newer schema or other keys mean that this process would be refused if it started now.
    pub async fn superseded(&self) -> Error {
        loop {
            tokio::time::sleep(PAUSE).await;
            // The sweep reports a database that is away.
            if let Ok(Some(version)) = self.0.store.newer_schema().await {
                return StoreError::Newer(version).into();
            }
            if let Ok(Some(problem)) = self.outdated_keys().await {
                return problem.into();
            }
        }
    }

    pub(crate) async fn catch_up(&self) -> Result<(), StoreError> {
        let feed = &self.0.feed;
        let mut reader = self.0.store.reader().await?;
        let head = reader.head().await?;
        self.0.governance.at_least(head.governance, &mut reader).await?;
        loop {
            let after = feed.announced();
            if after >= head.seq {
                return Ok(());
            }
            let last = head.seq.min(after + EVENTS_AT_A_TIME);
            feed.catch_up(reader.requests_between(after, last).await?, last);
        }
    }

    pub(crate) async fn set_clock(&self) -> Result<(), StoreError> {
        if let Some(time) = self.0.store.time().await? {
            self.0.clock.set_by(time);
        }
        Ok(())
    }
}
