//! The requests that background work has yet to see to. Only ids are read, so that one unreadable
//! row hides no other.

use sqlx::AssertSqlSafe;
use twokey_core::{RequestId, Time};

use super::{
    Reader,
    column::{from_word, to_count, to_millis},
    content::BYTES_OF_REQUEST,
};
use crate::model::error::StoreError;

pub(super) const MOST_AT_A_TIME: usize = 100;
pub(super) const MOST_BYTES_AT_A_TIME: i64 = 4 << 20;
const NO_SIZE: &str = "CAST(0 AS BIGINT)";

#[derive(Clone, Copy)]
pub enum Due {
    Expiry(Time),
    Timer(Time),
    /// Those made before this time.
    Erasure(Time),
}

impl Reader {
    /// As many as one command should take on, after the first `skipped`.
    pub async fn due_requests(
        &mut self,
        due: Due,
        skipped: usize,
    ) -> Result<Vec<RequestId>, StoreError> {
        let (size, rest, bound) = match due {
            Due::Expiry(now) => (NO_SIZE, "deadline <= $1 ORDER BY deadline, seq", to_millis(now)),
            Due::Timer(now) => (NO_SIZE, "timer <= $1 ORDER BY timer, seq", to_millis(now)),
            Due::Erasure(cutoff) => (
                BYTES_OF_REQUEST,
                "erased = 0 AND seq < $1 ORDER BY seq",
                self.first_event_since(cutoff).await?.unwrap_or(i64::MAX),
            ),
        };
        let sql = format!("SELECT id, {size} FROM requests r WHERE {rest} LIMIT $2 OFFSET $3");
        let query = sqlx::query_as(AssertSqlSafe(sql))
            .bind(bound)
            .bind(to_count(MOST_AT_A_TIME))
            .bind(to_count(skipped));
        let rows: Vec<(String, i64)> = query.fetch_all(self.db().await?).await?;
        let mut ids = Vec::new();
        let mut bytes = 0;
        for (id, size) in rows {
            ids.push(from_word(&id)?);
            bytes += size;
            if bytes >= MOST_BYTES_AT_A_TIME {
                break;
            }
        }
        Ok(ids)
    }
}
