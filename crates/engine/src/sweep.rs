//! Background work. Nothing depends on it for safety: deadlines are checked where they are used.

use std::time::Duration;

use crate::{Engine, Error, request};

const PAUSE: Duration = Duration::from_secs(1);
const MOST_PER_COMMAND: usize = 200;

impl Engine {
    pub async fn sweep_until_stopped(self) {
        let deadlines = async {
            loop {
                rest_after(self.sweep_deadlines().await).await;
            }
        };
        // By itself, since a round can take far longer than a deadline may wait.
        let retention = async {
            loop {
                rest_after(self.apply_retention_if_due().await).await;
            }
        };
        tokio::select! {
            _ = async { tokio::join!(deadlines, retention, self.follow_others()) } => {}
            () = self.0.feed.stopped() => {}
        }
    }

    /// Notices what other processes wrote, expires the requests that nobody asked about, and does
    /// the chores that are due.
    pub async fn sweep(&self) -> Result<(), Error> {
        self.sweep_deadlines().await?;
        self.apply_retention_if_due().await
    }

    async fn sweep_deadlines(&self) -> Result<(), Error> {
        self.0.throttles.forget_old(self.now());
        self.set_clock().await?;
        self.catch_up().await?;
        self.expire_overdue().await?;
        self.run_due_timers().await?;
        if !self.0.failed_sign_ins.is_empty()
            && self.0.throttles.failure_reports.take((), self.now()).is_ok()
        {
            self.log_failed_sign_ins().await?;
        }
        Ok(())
    }

    async fn apply_retention_if_due(&self) -> Result<(), Error> {
        if self.0.throttles.retention_rounds.take((), self.now()).is_ok() {
            self.apply_retention().await?;
        }
        Ok(())
    }

    async fn run_due_timers(&self) -> Result<(), Error> {
        while !self
            .0
            .store
            .reader()
            .await?
            .requests_with_timers_due(self.now(), 1)
            .await?
            .is_empty()
        {
            self.write(|tx| {
                Box::pin(async move {
                    let now = tx.now();
                    for mut record in
                        tx.read().requests_with_timers_due(now, MOST_PER_COMMAND).await?
                    {
                        request::run_timers(tx, &mut record).await?;
                    }
                    Ok(())
                })
            })
            .await?;
        }
        Ok(())
    }

    pub(crate) async fn expire_overdue(&self) -> Result<(), Error> {
        loop {
            if self.0.store.reader().await?.overdue_requests(self.now(), 1).await?.is_empty() {
                return Ok(());
            }
            self.write(|tx| {
                Box::pin(async move {
                    let now = tx.now();
                    for mut record in tx.read().overdue_requests(now, MOST_PER_COMMAND).await? {
                        request::expire(tx, &mut record).await?;
                    }
                    Ok(())
                })
            })
            .await?;
        }
    }
}

async fn rest_after(round: Result<(), Error>) {
    if let Err(cause) = round {
        tracing::warn!(%cause, "a sweep failed");
    }
    tokio::time::sleep(PAUSE).await;
}
