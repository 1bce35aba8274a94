use chrono::{DurationRound, TimeDelta};
use twokey_core::{RequestId, ReviewCounts, Time};

use super::{
    Reader, Transaction,
    column::{from_millis, from_word, to_count, to_millis},
};
use crate::model::{error::StoreError, request::RequestRecord};

const NOT_TAKEN: i64 = 0;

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
        let mut reviews = Vec::new();
        for (id, created_at, lease) in rows {
            let leased_until = if lease == NOT_TAKEN { None } else { Some(from_millis(lease)?) };
            reviews.push(UnfinishedReview {
                id: from_word(&id)?,
                created_at: from_millis(created_at)?,
                leased_until,
            });
        }
        Ok(reviews)
    }

    pub async fn review_counts_since(&mut self, start: Time) -> Result<ReviewCounts, StoreError> {
        let query = sqlx::query_as(
            "SELECT reviews, faults, agreed, disagreed, input_tokens, output_tokens FROM review_tallies WHERE hour >= $1",
        );
        let rows: Vec<(i64, i64, i64, i64, i64, i64)> =
            query.bind(to_millis(start)).fetch_all(self.db().await?).await?;
        let mut counts = ReviewCounts::default();
        for (reviews, faults, agreed, disagreed, input_tokens, output_tokens) in rows {
            counts.reviews += reviews.unsigned_abs();
            counts.faults += faults.unsigned_abs();
            counts.agreed += agreed.unsigned_abs();
            counts.disagreed += disagreed.unsigned_abs();
            counts.tokens.input += input_tokens.unsigned_abs();
            counts.tokens.output += output_tokens.unsigned_abs();
        }
        Ok(counts)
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
        query
            .bind(to_millis(hour))
            .bind(to_count(counts.reviews))
            .bind(to_count(counts.faults))
            .bind(to_count(counts.agreed))
            .bind(to_count(counts.disagreed))
            .bind(to_count(counts.tokens.input))
            .bind(to_count(counts.tokens.output))
            .execute(self.db().await?)
            .await?;
        Ok(())
    }
}
