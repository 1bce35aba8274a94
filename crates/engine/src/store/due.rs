//! The requests that background work has yet to see to. Only ids are read, so that one unreadable
//! row hides no other.

use twokey_core::{RequestId, Time};

use super::{
    Reader,
    column::{from_word, to_count, to_millis},
};
use crate::model::error::StoreError;

const MOST_AT_A_TIME: usize = 100;
const MOST_BYTES_AT_A_TIME: i64 = 4 << 20;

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
        let (sql, bound) = match due {
            Due::Expiry(now) => (
                "SELECT id, CAST(0 AS BIGINT) FROM requests WHERE deadline <= $1 ORDER BY deadline, seq LIMIT $2 OFFSET $3",
                to_millis(now),
            ),
            Due::Timer(now) => (
                "SELECT id, CAST(0 AS BIGINT) FROM requests WHERE timer <= $1 ORDER BY timer, seq LIMIT $2 OFFSET $3",
                to_millis(now),
            ),
            Due::Erasure(cutoff) => (
                "SELECT id, (SELECT CAST(COALESCE(SUM(octet_length(body)), 0) AS BIGINT) FROM contents WHERE owner_id = r.id) \
                 FROM requests r WHERE erased = 0 AND seq < $1 ORDER BY seq LIMIT $2 OFFSET $3",
                self.first_event_since(cutoff).await?.unwrap_or(i64::MAX),
            ),
        };
        let query =
            sqlx::query_as(sql).bind(bound).bind(to_count(MOST_AT_A_TIME)).bind(to_count(skipped));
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
