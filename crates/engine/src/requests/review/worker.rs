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
        let mut beat = tokio::time::interval(PAUSE);
        beat.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let renews = tokio::select! {
                () = self.0.feed.stopped() => break,
                _ = beat.tick() => true,
                () = self.0.feed.review_due() => false,
                Some(done) = running.join_next_with_id() => {
                    held.remove(&done.map_or_else(|panic| panic.id(), |(task, ())| task));
                    false
                }
            };
            let ours: Vec<_> = held.values().copied().collect();
            let tended = self.tend_reviews(ours, renews).await;
            self.note_round(Chore::Reviews, &tended);
            held.extend(
                tended
                    .into_iter()
                    .flatten()
                    .map(|id| (running.spawn(self.clone().review(id)).id(), id)),
            );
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
        let mut free = settings.places().saturating_sub(ours.len());
        let renewed = if renews { ours.clone() } else { Vec::new() };
        let mut wanted = Vec::new();
        let mut lost = Vec::new();
        for line in self.0.store.reader().await?.unfinished_reviews(AT_A_TIME).await? {
            match line.leased_until {
                Some(end) if end > now || ours.contains(&line.id) => {}
                Some(end) => lost.push((
                    line.id,
                    Some(end),
                    Fault(ReviewFault::Interrupted, "Twokey stopped during the review.".into()),
                )),
                None if self.time_left(line.created_at).is_zero() => {
                    lost.push((line.id, None, out_of_time()))
                }
                None if free > 0 => {
                    free -= 1;
                    wanted.push(line.id);
                }
                None => {}
            }
        }
        // Each by itself, so that one that fails holds up neither the others nor our leases.
        let mut ended = Ok(());
        for (id, lease, Fault(kind, detail)) in lost.into_iter().take(ENDED_AT_A_TIME) {
            let case =
                ReviewCase { answer: ReviewAnswer::Fault { kind, detail }, ..self.blank_case() };
            let ending = self.write(move |tx| {
                Box::pin(async move {
                    match tx.take_review(id, lease, tx.now() + LEASE).await? {
                        true => conclude(tx, id, case).await,
                        false => Ok(()),
                    }
                })
            });
            ended = ended.and(ending.await);
        }
        if renewed.is_empty() && wanted.is_empty() {
            return ended.map(|()| wanted);
        }
        self.write(move |tx| {
            Box::pin(async move {
                let until = tx.now() + LEASE;
                let mut taken = Vec::new();
                tx.renew_reviews(&renewed, until).await?;
                for id in wanted {
                    taken.extend(tx.take_review(id, None, until).await?.then_some(id));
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
            Err(Fault(kind, detail)) => ReviewAnswer::Fault { kind, detail },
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
        let overtaken = || {
            Fault(ReviewFault::Overtaken, "The request was settled before its review ended.".into())
        };
        let record = Some(self.record(id).await?)
            .filter(RequestRecord::has_use_for_review)
            .ok_or_else(overtaken)?;
        tokio::select! {
            biased;
            () = self.0.feed.stopped() => Err(Fault(ReviewFault::Interrupted, "Twokey stopped during the review.".into())),
            () = sleep(self.time_left(record.created_at)) => Err(out_of_time()),
            answer = self.converse(&record, case) => answer,
            () = self.until(id, |record| !record.has_use_for_review()) => Err(overtaken()),
        }
    }

    /// Returns once a request passes `test`. While the database is away, it goes on waiting.
    pub(super) async fn until(&self, id: RequestId, test: impl Fn(&RequestRecord) -> bool) {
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
        let Fault(kind, detail) = out_of_time();
        ReviewCase {
            model: self.settings().reviewer.model.as_deref().map(str::to_owned),
            rating: None,
            inspection: None,
            answer: ReviewAnswer::Fault { kind, detail },
            tokens: Tokens::default(),
            milliseconds: 0,
        }
    }
}

fn out_of_time() -> Fault {
    Fault(ReviewFault::TimedOut, "The review did not end in the time allowed.".into())
}
