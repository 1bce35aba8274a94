//! The one write path. Commands wait in a bounded queue; the writer takes the database's write
//! lock, reads the clock, runs all that are waiting, commits once and then answers them.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::sync::{mpsc, oneshot};
use twokey_core::ErrorCode;

use crate::{
    Clock, Engine, Error, Settings, StoreError,
    feed::Feed,
    governance::GovernanceCache,
    metrics::Metrics,
    request::Recent,
    store::{Keep, Store, Subject, Write},
};

const QUEUE_LENGTH: usize = 4096;
const MOST_PER_COMMIT: usize = 128;
/// A database that hangs must not hold up the queue for good.
const LONGEST_COMMIT: Duration = Duration::from_secs(30);

type Command = Box<dyn for<'a> FnOnce(&'a mut Write) -> BoxFuture<'a, Ran> + Send>;

enum Ran {
    /// Call this to answer, once the commit is durable.
    Done(Box<dyn FnOnce() + Send>),
    Failed,
}

pub struct Writer(mpsc::Sender<(Option<Subject>, Command)>);

/// What the writer shares with the rest of the engine.
pub struct Desk {
    pub store: Store,
    pub settings: Arc<Settings>,
    pub clock: Clock,
    pub governance: Arc<GovernanceCache>,
    pub feed: Arc<Feed>,
    pub recent: Arc<Recent>,
    pub metrics: Arc<Metrics>,
}

impl Writer {
    pub fn start(desk: Desk) -> Self {
        let (sender, mut queue) = mpsc::channel(QUEUE_LENGTH);
        tokio::spawn(async move {
            loop {
                let mut commands = Vec::new();
                if queue.recv_many(&mut commands, MOST_PER_COMMIT).await == 0 {
                    return;
                }
                // A command that is dropped unanswered tells its caller that it failed.
                let work = AssertUnwindSafe(desk.commit(commands)).catch_unwind();
                match tokio::time::timeout(LONGEST_COMMIT, work).await {
                    Ok(Ok(Ok(()))) => continue,
                    Ok(Ok(Err(cause))) => tracing::error!(%cause, "a commit failed"),
                    Ok(Err(_)) => tracing::error!("a commit panicked"),
                    Err(_) => tracing::error!("a commit timed out"),
                }
                desk.metrics.commit_failures.inc();
                // Or each further batch would wait for a time-out of its own.
                while queue.len() > MOST_PER_COMMIT {
                    drop(queue.try_recv());
                }
            }
        });
        Self(sender)
    }
}

impl Desk {
    async fn commit(&self, commands: Vec<(Option<Subject>, Command)>) -> Result<(), StoreError> {
        let mut tx = self.store.begin(self.settings.clone(), &self.clock, &self.governance).await?;
        tx.read_ahead(commands.iter().filter_map(|(subject, _)| *subject).collect()).await?;
        let mut answers = Vec::new();
        for (_, command) in commands {
            tx.start_command();
            match AssertUnwindSafe(command(&mut tx)).catch_unwind().await {
                Ok(Ran::Done(answer)) => answers.push(answer),
                Ok(Ran::Failed) | Err(_) => tx.undo_command().await?,
            }
        }
        let committed = tx.commit().await?;
        self.metrics.count(&committed);
        self.governance.offer(committed.governance);
        self.recent.note(committed.saved);
        self.feed.publish(&committed.events);
        for answer in answers {
            answer();
        }
        Ok(())
    }
}

impl Write {
    /// Undoes all that the command did, unless it succeeded and is to be kept.
    pub async fn keep_whole<T>(
        &mut self,
        keep: Keep,
        result: Result<T, Error>,
    ) -> Result<T, Error> {
        if keep == Keep::Nothing || result.is_err() {
            self.undo_command().await?;
        }
        result
    }
}

impl Engine {
    /// Like [`Self::write`], for a command of many steps: if it refuses, none of them stays.
    pub(crate) async fn write_whole<T, F>(&self, keep: Keep, command: F) -> Result<T, Error>
    where
        T: Send + 'static,
        F: for<'a> FnOnce(&'a mut Write) -> BoxFuture<'a, Result<T, Error>> + Send + 'static,
    {
        self.write(move |tx| {
            Box::pin(async move {
                let result = command(tx).await;
                tx.keep_whole(keep, result).await
            })
        })
        .await
    }

    /// Runs `command` inside the writer, and returns once what it wrote is durable.
    pub(crate) async fn write<T, F>(&self, command: F) -> Result<T, Error>
    where
        T: Send + 'static,
        F: for<'a> FnOnce(&'a mut Write) -> BoxFuture<'a, Result<T, Error>> + Send + 'static,
    {
        self.write_about(None, command).await
    }

    /// Like [`Self::write`]. Naming the subject changes nothing but the speed.
    pub(crate) async fn write_about<T, F>(
        &self,
        subject: impl Into<Option<Subject>>,
        command: F,
    ) -> Result<T, Error>
    where
        T: Send + 'static,
        F: for<'a> FnOnce(&'a mut Write) -> BoxFuture<'a, Result<T, Error>> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        let command: Command = Box::new(move |tx| {
            Box::pin(async move {
                // Sending fails only if the caller has stopped listening.
                match command(tx).await {
                    Err(failure @ Error::Store(_)) => {
                        let _ = reply.send(Err(failure));
                        Ran::Failed
                    }
                    result => Ran::Done(Box::new(move || drop(reply.send(result)))),
                }
            })
        });
        self.0.writer.0.try_send((subject.into(), command)).map_err(|_| {
            ErrorCode::Unavailable
                .because("Twokey is overloaded. Try again shortly.")
                .retry_after(1)
        })?;
        answer.await.map_err(|_| StoreError::NotCommitted)?
    }
}

#[cfg(test)]
mod tests;
