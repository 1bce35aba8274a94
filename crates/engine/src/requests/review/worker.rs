//! Runs each review once. A process holds a review by a short lease, which it keeps renewing; a
//! lease that lapses means that the process died, and the review has failed.

use std::{collections::HashMap, time::Duration};

use chrono::TimeDelta;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};
use twokey_core::{RequestId, ReviewAnswer, ReviewCase, ReviewFault, Time, Tokens};

use super::{conclude::conclude, model::Fault, sandbox::Sandbox};
use crate::{
    Engine, Error, StoreError,
    model::{chore::Chore, request::RequestRecord},
};

const LEASE: TimeDelta = TimeDelta::seconds(6);
const PAUSE: Duration = Duration::from_secs(2);
const AT_A_TIME: usize = 500;
const ENDED_AT_A_TIME: usize = 100;

/// A review that nobody will finish.
struct LostReview {
    id: RequestId,
    lease: Option<Time>,
    fault: Fault,
}

impl Engine {
    pub async fn review_until_stopped(self) {
        let settings = &self.settings().reviewer;
        if settings.url.is_some()
            && let Err(cause) = Sandbox::of(settings).check().await
        {
            tracing::warn!(
                cause,
                "the reviewer has no working sandbox, so each inspection will fail"
            );
        }
        let mut running = JoinSet::new();
        let mut held = HashMap::new();
        let mut ticks = tokio::time::interval(PAUSE);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let renews = tokio::select! {
                () = self.0.feed.stopped() => break,
                _ = ticks.tick() => true,
                () = self.0.feed.review_due() => false,
                Some(done) = running.join_next_with_id() => {
                    let task = match done {
                        Ok((task, ())) => task,
                        Err(panic) => panic.id(),
                    };
                    held.remove(&task);
                    false
                }
            };
            let ours: Vec<_> = held.values().copied().collect();
            let tended = self.tend_reviews(ours, renews).await;
            self.note_round(Chore::Reviews, &tended);
            for id in tended.unwrap_or_default() {
                let task = running.spawn(self.clone().review(id));
                held.insert(task.id(), id);
            }
        }
        while running.join_next().await.is_some() {}
    }

    /// Renews our leases, ends the reviews that nobody will finish, and takes on new ones.
    async fn tend_reviews(
        &self,
        ours: Vec<RequestId>,
        renews: bool,
    ) -> Result<Vec<RequestId>, Error> {
        let settings = &self.settings().reviewer;
        let now = self.now();
        let mut free_slots = settings.max_concurrent().saturating_sub(ours.len());
        let renewed = if renews { ours.clone() } else { Vec::new() };
        let mut wanted = Vec::new();
        let mut lost = Vec::new();
        for review in self.0.store.reader().await?.unfinished_reviews(AT_A_TIME).await? {
            match review.leased_until {
                Some(end) if end > now || ours.contains(&review.id) => {}
                Some(end) => {
                    lost.push(LostReview { id: review.id, lease: Some(end), fault: interrupted() });
                }
                None if self.time_left(review.created_at).is_zero() => {
                    lost.push(LostReview { id: review.id, lease: None, fault: out_of_time() });
                }
                None if free_slots > 0 => {
                    free_slots -= 1;
                    wanted.push(review.id);
                }
                None => {}
            }
        }
        // Each by itself, so that one that fails holds up neither the others nor our leases.
        let mut ended = Ok(());
        for LostReview { id, lease, fault } in lost.into_iter().take(ENDED_AT_A_TIME) {
            let case = ReviewCase { answer: fault.into_answer(), ..self.blank_case() };
            let ending = self.write(move |tx| {
                Box::pin(async move {
                    if tx.take_review(id, lease, tx.now() + LEASE).await? {
                        conclude(tx, id, case).await
                    } else {
                        Ok(())
                    }
                })
            });
            ended = ended.and(ending.await);
        }
        if renewed.is_empty() && wanted.is_empty() {
            ended?;
            return Ok(Vec::new());
        }
        // Not returned, which would lose the reviews that are taken below. The next round tries again.
        if let Err(cause) = ended {
            tracing::warn!(%cause, "a lost review could not be ended");
        }
        self.write(move |tx| {
            Box::pin(async move {
                let until = tx.now() + LEASE;
                let mut taken = Vec::new();
                tx.renew_reviews(&renewed, until).await?;
                for id in wanted {
                    if tx.take_review(id, None, until).await? {
                        taken.push(id);
                    }
                }
                Ok(taken)
            })
        })
        .await
    }

    async fn review(self, id: RequestId) {
        let started = Instant::now();
        let mut case = self.blank_case();
        case.answer = match self.opinion_on(id, &mut case).await {
            Ok(opinion) => ReviewAnswer::Verdict(opinion),
            Err(fault) => fault.into_answer(),
        };
        case.milliseconds = started.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        // If this fails, the lease lapses, which denies.
        if let Err(cause) = self.write(move |tx| Box::pin(conclude(tx, id, case))).await {
            tracing::warn!(%cause, request = %id, "a review could not be recorded");
        }
    }

    async fn opinion_on(
        &self,
        id: RequestId,
        case: &mut ReviewCase,
    ) -> Result<twokey_core::Opinion, Fault> {
        let record = self.record(id).await?;
        if !record.has_use_for_review() {
            return Err(overtaken());
        }
        tokio::select! {
            biased;
            () = self.0.feed.stopped() => Err(interrupted()),
            () = sleep(self.time_left(record.created_at)) => Err(out_of_time()),
            answer = self.converse(&record, case) => answer,
            () = self.wait_until(id, |record| !record.has_use_for_review()) => Err(overtaken()),
        }
    }

    /// Returns once a request passes `test`. While the database is away, it goes on waiting.
    pub(super) async fn wait_until(&self, id: RequestId, test: impl Fn(&RequestRecord) -> bool) {
        let mut waiter = self.0.feed.follow_request(id);
        while !self.record(id).await.is_ok_and(|record| test(&record)) {
            waiter.changed().await;
        }
    }

    async fn record(&self, id: RequestId) -> Result<RequestRecord, Error> {
        Ok(self.0.store.reader().await?.request(id).await?.ok_or(StoreError::Corrupt("request"))?)
    }

    pub(super) fn time_left(&self, created_at: Time) -> Duration {
        self.settings()
            .reviewer
            .total_time()
            .saturating_sub((self.now() - created_at).to_std().unwrap_or_default())
    }

    fn blank_case(&self) -> ReviewCase {
        ReviewCase {
            model: self.settings().reviewer.model.as_deref().map(str::to_owned),
            rating: None,
            inspection: None,
            answer: out_of_time().into_answer(),
            tokens: Tokens::default(),
            milliseconds: 0,
        }
    }
}

fn interrupted() -> Fault {
    Fault::new(ReviewFault::Interrupted, "Twokey stopped during the review.")
}

fn overtaken() -> Fault {
    Fault::new(ReviewFault::Overtaken, "The request was settled before its review ended.")
}

fn out_of_time() -> Fault {
    Fault::new(ReviewFault::TimedOut, "The review did not end in the time allowed.")
}
