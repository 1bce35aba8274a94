use chrono::{DurationRound, TimeDelta};
use twokey_core::{RequestId, ReviewCounts, Time, Tokens};

use super::{
    Reader, Transaction,
    column::{from_millis, from_word, to_count, to_millis},
};
use crate::model::{error::StoreError, request::RequestRecord};

const NOT_TAKEN: i64 = 0;

type Counts = (i64, i64, i64, i64, i64, i64);

pub struct UnfinishedReview {
    pub id: RequestId,
    pub created_at: Time,
    pub leased_until: Option<Time>,
}

impl Reader {
    /// Oldest first.
    pub async fn unfinished_reviews(
        &mut self,
        limit: usize,
    ) -> Result<Vec<UnfinishedReview>, StoreError> {
        let query = sqlx::query_as(
            "SELECT request_id, created_at, leased_until FROM reviews ORDER BY seq LIMIT $1",
        );
        let rows: Vec<(String, i64, i64)> =
            query.bind(to_count(limit)).fetch_all(self.db().await?).await?;
        let read = |(id, created_at, lease): (String, i64, i64)| {
            let leased_until = (lease != NOT_TAKEN).then(|| from_millis(lease)).transpose()?;
            Ok(UnfinishedReview {
                id: from_word(&id)?,
                created_at: from_millis(created_at)?,
                leased_until,
            })
        };
        rows.into_iter().map(read).collect()
    }

    pub async fn review_counts_since(&mut self, start: Time) -> Result<ReviewCounts, StoreError> {
        let query = sqlx::query_as(
            "SELECT reviews, faults, agreed, disagreed, input_tokens, output_tokens FROM review_tallies WHERE hour >= $1",
        );
        let rows: Vec<Counts> = query.bind(to_millis(start)).fetch_all(self.db().await?).await?;
        let sum =
            |column: fn(&Counts) -> i64| rows.iter().map(|row| column(row).unsigned_abs()).sum();
        Ok(ReviewCounts {
            reviews: sum(|row| row.0),
            faults: sum(|row| row.1),
            agreed: sum(|row| row.2),
            disagreed: sum(|row| row.3),
            tokens: Tokens { input: sum(|row| row.4), output: sum(|row| row.5) },
        })
    }
}

impl Transaction {
    pub async fn insert_review(&mut self, record: &RequestRecord) -> Result<(), StoreError> {
        let query = sqlx::query(
            "INSERT INTO reviews (seq, request_id, created_at, leased_until) VALUES ($1, $2, $3, $4)",
        );
        query
            .bind(record.seq())
            .bind(record.id.to_string())
            .bind(to_millis(record.created_at))
            .bind(NOT_TAKEN)
            .execute(self.db().await?)
            .await?;
        Ok(())
    }

    /// False if its lease is no longer `seen`: another process has taken or renewed it.
    pub async fn take_review(
        &mut self,
        id: RequestId,
        seen: Option<Time>,
        until: Time,
    ) -> Result<bool, StoreError> {
        let query = sqlx::query(
            "UPDATE reviews SET leased_until = $1 WHERE request_id = $2 AND leased_until = $3",
        );
        let query = query
            .bind(to_millis(until))
            .bind(id.to_string())
            .bind(seen.map_or(NOT_TAKEN, to_millis));
        Ok(query.execute(self.db().await?).await?.rows_affected() == 1)
    }

    pub async fn renew_reviews(
        &mut self,
        ids: &[RequestId],
        until: Time,
    ) -> Result<(), StoreError> {
        for id in ids {
            let query = sqlx::query("UPDATE reviews SET leased_until = $1 WHERE request_id = $2");
            query.bind(to_millis(until)).bind(id.to_string()).execute(self.db().await?).await?;
        }
        Ok(())
    }

    /// False if it was finished already.
    pub async fn delete_review(&mut self, id: RequestId) -> Result<bool, StoreError> {
        let query = sqlx::query("DELETE FROM reviews WHERE request_id = $1").bind(id.to_string());
        Ok(query.execute(self.db().await?).await?.rows_affected() == 1)
    }

    pub async fn add_review_counts(&mut self, counts: ReviewCounts) -> Result<(), StoreError> {
        let hour = self
            .now()
            .duration_trunc(TimeDelta::hours(1))
            .map_err(|_| StoreError::Corrupt("time"))?;
        let query = sqlx::query(
            "INSERT INTO review_tallies AS t (hour, reviews, faults, agreed, disagreed, input_tokens, output_tokens) VALUES ($1, $2, $3, $4, $5, $6, $7) \
             ON CONFLICT (hour) DO UPDATE SET reviews = t.reviews + $2, faults = t.faults + $3, agreed = t.agreed + $4, \
             disagreed = t.disagreed + $5, input_tokens = t.input_tokens + $6, output_tokens = t.output_tokens + $7",
        );
        let numbers = [
            counts.reviews,
            counts.faults,
            counts.agreed,
            counts.disagreed,
            counts.tokens.input,
            counts.tokens.output,
        ];
        let query = numbers
            .into_iter()
            .fold(query.bind(to_millis(hour)), |query, number| query.bind(to_count(number)));
        query.execute(self.db().await?).await?;
        Ok(())
    }
}
