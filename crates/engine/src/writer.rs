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
    store::{Keep, Store, Write},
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

pub struct Writer(mpsc::Sender<Command>);

impl Writer {
    pub fn start(
        store: Store,
        settings: Arc<Settings>,
        clock: Clock,
        governance: Arc<GovernanceCache>,
        feed: Arc<Feed>,
    ) -> Self {
        let (sender, mut queue) = mpsc::channel(QUEUE_LENGTH);
        tokio::spawn(async move {
            loop {
                let mut commands = Vec::new();
                if queue.recv_many(&mut commands, MOST_PER_COMMIT).await == 0 {
                    return;
                }
                // A command that is dropped unanswered tells its caller that it failed.
                let work = AssertUnwindSafe(commit(
                    commands,
                    &store,
                    settings.clone(),
                    &clock,
                    &governance,
                    &feed,
                ));
                match tokio::time::timeout(LONGEST_COMMIT, work.catch_unwind()).await {
                    Ok(Ok(Ok(()))) => {}
                    Ok(Ok(Err(cause))) => tracing::error!(%cause, "a commit failed"),
                    Ok(Err(_)) => tracing::error!("a commit panicked"),
                    Err(_) => tracing::error!("a commit timed out"),
                }
            }
        });
        Self(sender)
    }
}

async fn commit(
    commands: Vec<Command>,
    store: &Store,
    settings: Arc<Settings>,
    clock: &Clock,
    governance: &GovernanceCache,
    feed: &Feed,
) -> Result<(), StoreError> {
    let mut tx = store.begin(settings, clock, governance).await?;
    let mut answers = Vec::new();
    for command in commands {
        let savepoint = tx.savepoint().await?;
        match AssertUnwindSafe(command(&mut tx)).catch_unwind().await {
            Ok(Ran::Done(answer)) => answers.push(answer),
            Ok(Ran::Failed) | Err(_) => tx.roll_back_to(savepoint).await?,
        }
    }
    let committed = tx.commit().await?;
    governance.offer(committed.governance);
    feed.publish(&committed.events);
    for answer in answers {
        answer();
    }
    Ok(())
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
                let savepoint = tx.at_start_of_command();
                let result = command(tx).await;
                if keep == Keep::Nothing || result.is_err() {
                    tx.roll_back_to(savepoint).await?;
                }
                result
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
        self.0.writer.0.try_send(command).map_err(|_| {
            ErrorCode::Unavailable
                .because("Twokey is overloaded. Try again shortly.")
                .retry_after(1)
        })?;
        answer.await.map_err(|_| StoreError::NotCommitted)?
    }
}

#[cfg(test)]
mod tests;
