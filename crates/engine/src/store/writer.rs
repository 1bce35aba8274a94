//! The writer. Commands wait in a bounded queue; the writer takes the database's write
//! lock, reads the clock, runs all that are waiting, commits once and then answers them.

use std::{panic::AssertUnwindSafe, sync::Arc, thread, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::{
    runtime,
    sync::{mpsc, oneshot},
};
use twokey_core::{ErrorCode, Problem};

use super::{
    Committed, GovernanceCache, Keep, Store, Subject, Transaction, assessments::Assessments,
};
use crate::model::{
    clock::Clock,
    error::{Error, StoreError},
    settings::Settings,
};

pub const QUEUE_LENGTH: usize = 4096;
const MOST_PER_COMMIT: usize = 128;
/// A database that hangs must not hold up the queue for good.
const LONGEST_COMMIT: Duration = Duration::from_secs(30);

/// Of one command, while policy keeps changing under it.
pub const MOST_TRIES: usize = 8;

/// A command is cloned for each try, so keep what is large in it behind an `Arc`.
pub trait Command<T>:
    for<'a> FnOnce(&'a mut Transaction) -> BoxFuture<'a, Result<T, Error>> + Clone + Send + 'static
{
}

impl<T, F> Command<T> for F where
    F: for<'a> FnOnce(&'a mut Transaction) -> BoxFuture<'a, Result<T, Error>>
        + Clone
        + Send
        + 'static
{
}

type Run = Box<dyn for<'a> FnOnce(&'a mut Transaction) -> BoxFuture<'a, Finished> + Send>;

struct Finished {
    keep: Keep,
    /// Called once the commit is durable. A refusal waits too, since it may rest on an earlier command.
    answer: Box<dyn FnOnce() + Send>,
}

struct Job {
    subject: Option<Subject>,
    run: Run,
    /// Told if a held-back row has failed the transaction, since that row may be another command's.
    /// `None` for a job that gets a transaction of its own.
    try_alone: Option<oneshot::Sender<()>>,
}

pub struct Writer(mpsc::Sender<Job>);

/// What the writer shares with the rest of the engine.
pub struct WriterContext {
    pub store: Store,
    pub settings: Arc<Settings>,
    pub clock: Clock,
    pub governance: Arc<GovernanceCache>,
    pub assessments: Arc<Assessments>,
    /// Called after each commit, before its commands are answered.
    pub on_commit: Box<dyn Fn(Committed) + Send + Sync>,
    pub on_failure: Box<dyn Fn() + Send + Sync>,
}

impl Writer {
    /// On a thread of its own. Among the server's tasks, it would queue behind them after each statement.
    pub fn start(context: WriterContext) -> Result<Self, StoreError> {
        let (sender, mut queue) = mpsc::channel::<Job>(QUEUE_LENGTH);
        let work = async move {
            let mut jobs = Vec::new();
            while queue.recv_many(&mut jobs, MOST_PER_COMMIT).await > 0 {
                let (shared, alone): (Vec<_>, Vec<_>) =
                    jobs.drain(..).partition(|job| job.try_alone.is_some());
                let mut groups = Vec::new();
                if !shared.is_empty() {
                    groups.push(shared);
                }
                for job in alone {
                    groups.push(vec![job]);
                }
                for group in groups {
                    if !context.run(group).await {
                        // Or each further batch would wait for a time-out of its own.
                        while queue.len() > MOST_PER_COMMIT {
                            let _ = queue.try_recv();
                        }
                        break;
                    }
                }
            }
        };
        let started =
            runtime::Builder::new_current_thread().enable_all().build().and_then(|runtime| {
                thread::Builder::new().name("writer".into()).spawn(move || runtime.block_on(work))
            });
        started
            .map_err(|cause| StoreError::Location(format!("cannot start the writer: {cause}")))?;
        Ok(Self(sender))
    }
}

impl WriterContext {
    /// Returns whether the database is still working. A job that is dropped unanswered tells its
    /// caller that it failed.
    async fn run(&self, mut jobs: Vec<Job>) -> bool {
        let second_tries: Vec<_> = jobs.iter_mut().filter_map(|job| job.try_alone.take()).collect();
        let is_shared = jobs.len() > 1;
        let work = AssertUnwindSafe(self.commit(jobs)).catch_unwind();
        let failure = match tokio::time::timeout(LONGEST_COMMIT, work).await {
            Ok(Ok(Ok(()))) => return true,
            Ok(Ok(Err(cause))) => Ok(cause),
            Ok(Err(_)) => Err("it panicked"),
            Err(_) => Err("it timed out"),
        };
        (self.on_failure)();
        match &failure {
            Ok(cause) => tracing::error!(%cause, "a commit failed"),
            Err(cause) => tracing::error!(cause, "a commit failed"),
        }
        let is_one_row = matches!(failure, Ok(StoreError::HeldBackRow(_)));
        if is_one_row && is_shared {
            for job in second_tries {
                let _ = job.send(());
            }
        }
        is_one_row
    }

    async fn commit(&self, mut jobs: Vec<Job>) -> Result<(), StoreError> {
        let mut tx = self
            .store
            .begin(self.settings.clone(), &self.clock, &self.governance, self.assessments.clone())
            .await?;
        tx.read_ahead(jobs.iter_mut().filter_map(|job| job.subject.take()).collect()).await?;
        let mut answers = Vec::new();
        for job in jobs {
            tx.start_command();
            match AssertUnwindSafe((job.run)(&mut tx)).catch_unwind().await {
                Ok(Finished { keep, answer }) => {
                    if keep == Keep::Nothing {
                        tx.undo_command().await?;
                    }
                    answers.push(answer);
                }
                Err(_) => tx.undo_command().await?,
            }
        }
        let committed = tx.commit().await?;
        self.governance.offer(committed.governance.clone());
        (self.on_commit)(committed);
        for answer in answers {
            answer();
        }
        Ok(())
    }
}

impl Writer {
    pub fn submit<T: Send + 'static>(
        &self,
        subject: Option<Subject>,
        try_alone: Option<oneshot::Sender<()>>,
        command: impl Command<T>,
    ) -> Result<oneshot::Receiver<Result<T, Error>>, Problem> {
        let (reply, answer) = oneshot::channel();
        let run: Run = Box::new(move |tx| {
            Box::pin(async move {
                let result = command(tx).await;
                Finished {
                    keep: if result.is_ok() { tx.kept() } else { Keep::Nothing },
                    // Sending fails only if the caller has stopped listening.
                    answer: Box::new(move || {
                        let _ = reply.send(result);
                    }),
                }
            })
        });
        self.0.try_send(Job { subject, run, try_alone }).map_err(|_| {
            ErrorCode::Unavailable
                .because("Twokey is overloaded. Try again shortly.")
                .retry_after(1)
        })?;
        Ok(answer)
    }
}
