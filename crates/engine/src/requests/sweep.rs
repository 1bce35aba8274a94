//! Background work. Nothing depends on it for safety: deadlines are checked where they are used.

use std::{collections::HashSet, time::Duration};

use chrono::TimeDelta;
use futures_util::future::BoxFuture;
use twokey_core::RequestId;

use super::{close::expire, timer::run_timers};
use crate::{
    Engine, Error, StoreError,
    model::{chore::Chore, request::RequestRecord},
    store::{Due, Transaction},
};

const PAUSE: Duration = Duration::from_secs(1);
const LARGEST_QUIET_LAG: TimeDelta = TimeDelta::minutes(1);

/// Returns whether it changed the request.
pub(crate) type Step =
    for<'a> fn(&'a mut Transaction, RequestRecord, Due) -> BoxFuture<'a, Result<bool, Error>>;

#[derive(Default)]
pub(crate) struct Swept {
    pub changed: usize,
    /// Of the first request that failed. The others were seen to all the same.
    pub failure: Option<Error>,
}

fn first_failure(swept: Result<Swept, Error>) -> Result<(), Error> {
    match swept?.failure {
        Some(failure) => Err(failure),
        None => Ok(()),
    }
}

impl Engine {
    pub async fn sweep_until_stopped(self) {
        // Each round notes its own failure.
        let deadlines = async {
            loop {
                let _ = self.sweep_deadlines().await;
                tokio::time::sleep(PAUSE).await;
            }
        };
        // By itself, since a round can take far longer than a deadline may wait.
        let storage = async {
            loop {
                let _ = self.sweep_storage().await;
                tokio::time::sleep(PAUSE).await;
            }
        };
        tokio::select! {
            _ = async { tokio::join!(deadlines, storage, self.follow_others()) } => {}
            () = self.0.feed.stopped() => {}
        }
    }

    /// Notices what other processes wrote, expires the requests that nobody asked about, and does
    /// the chores that are due. A failure stops none of the others.
    pub async fn sweep(&self) -> Result<(), Error> {
        self.sweep_deadlines().await.and(self.sweep_storage().await)
    }

    async fn sweep_deadlines(&self) -> Result<(), Error> {
        let housekeeping = self.run_housekeeping().await;
        self.note_round(Chore::Housekeeping, &housekeeping);
        let lag = self.0.clock.lag();
        let clock = if lag > LARGEST_QUIET_LAG {
            Err(format!(
                "the clock is about {} min behind. If it is right now, restart with --accept-clock",
                (lag.num_seconds() + 30) / 60
            ))
        } else {
            Ok(())
        };
        self.note_round(Chore::Clock, &clock);

        let expiries = self.expire_overdue().await;
        let timers = self
            .for_each_due(Due::Timer(self.now()), |tx, mut record, _| {
                Box::pin(async move {
                    run_timers(tx, &mut record).await?;
                    Ok(true)
                })
            })
            .await;
        let deadlines = first_failure(expiries).and(first_failure(timers));
        self.note_round(Chore::Deadlines, &deadlines);
        housekeeping.and(deadlines)
    }

    async fn run_housekeeping(&self) -> Result<(), Error> {
        let throttles = &self.0.throttles;
        throttles.forget_old(self.now());
        self.set_clock().await?;
        self.catch_up().await?;
        self.expire_proposals().await?;
        if !self.0.failed_sign_ins.is_empty()
            && throttles.failure_reports.take((), self.now()).is_ok()
        {
            self.log_failed_sign_ins().await?;
        }
        if throttles.time_notes.take((), self.now()).is_ok() {
            self.note_time().await?;
        }
        if throttles.revocation_rounds.take((), self.now()).is_ok() {
            self.forget_old_revocations().await?;
            self.write(|tx| Box::pin(async { Ok(tx.delete_ended_shares().await?) })).await?;
        }
        Ok(())
    }

    pub(crate) async fn note_time(&self) -> Result<(), Error> {
        self.write(|tx| Box::pin(async { Ok(tx.note_time().await?) })).await
    }

    async fn sweep_storage(&self) -> Result<(), Error> {
        let throttles = &self.0.throttles;
        let has_failed =
            [Chore::Retention, Chore::Archive].iter().any(|chore| self.0.failing.contains(*chore));
        let rounds =
            if has_failed { &throttles.retention_retries } else { &throttles.retention_rounds };
        let mut round = Ok(());
        if rounds.take((), self.now()).is_ok() {
            // First, since what leaves the database needs no erasing.
            let archive = self.archive_what_is_due().await;
            self.note_round(Chore::Archive, &archive);
            let retention = self.apply_retention().await;
            self.note_round(Chore::Retention, &retention);
            round = archive.and(retention);
        }
        if self.0.failing.contains(Chore::Journal) {
            self.clear_journal().await;
        }
        round
    }

    pub(crate) async fn expire_overdue(&self) -> Result<Swept, Error> {
        self.for_each_due(Due::Expiry(self.now()), |tx, mut record, _| {
            Box::pin(async move {
                expire(tx, &mut record).await?;
                Ok(true)
            })
        })
        .await
    }

    /// Takes many in one command, and one at a time where that fails.
    pub(crate) async fn for_each_due(&self, due: Due, step: Step) -> Result<Swept, Error> {
        let mut swept = Swept::default();
        let mut tried = HashSet::new();
        let mut stuck = 0;
        loop {
            let mut ids = self.0.store.reader().await?.due_requests(due, stuck).await?;
            let listed = ids.len();
            if listed == 0 {
                return Ok(swept);
            }
            ids.retain(|id| !tried.contains(id));
            stuck += listed - ids.len();
            tried = ids.iter().copied().collect();
            if ids.is_empty() {
                continue;
            }
            if let Ok(changed) = self.step_through(ids.clone(), due, step).await {
                swept.changed += changed;
                continue;
            }
            // If not even this works, the fault is the database's and no one request's.
            self.write(|_| Box::pin(async { Ok(()) })).await?;
            for id in ids {
                match self.step_through(vec![id], due, step).await {
                    Ok(changed) => swept.changed += changed,
                    Err(cause) => {
                        tracing::debug!(request = %id, %cause, "a sweep passed over a request");
                        swept.failure.get_or_insert(
                            StoreError::Location(format!("request {id}: {cause}")).into(),
                        );
                    }
                }
            }
        }
    }

    async fn step_through(
        &self,
        ids: Vec<RequestId>,
        due: Due,
        step: Step,
    ) -> Result<usize, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let mut changed = 0;
                for id in ids {
                    // Each is read only now, since a step can change the next request too.
                    if let Some(record) = tx.request(id).await? {
                        changed += usize::from(step(tx, record, due).await?);
                    }
                }
                Ok(changed)
            })
        })
        .await
    }
}
