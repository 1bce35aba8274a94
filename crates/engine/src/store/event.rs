//! Reading the log.

use twokey_core::{SessionId, Time};

use super::{
    Reader, StoreError,
    column::{from_documents, to_count, to_millis},
};
use crate::event::Event;

impl Reader {
    /// Newest first.
    pub async fn events_of_session(
        &mut self,
        session: SessionId,
        limit: usize,
    ) -> Result<Vec<Event>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT body FROM events WHERE session_id = $1 ORDER BY seq DESC LIMIT $2",
        );
        from_documents(
            query.bind(session.to_string()).bind(to_count(limit)).fetch_all(self.db()).await?,
        )
    }

    pub async fn count_events(&mut self, kind: &str, since: Time) -> Result<u64, StoreError> {
        let query = sqlx::query_scalar("SELECT COUNT(*) FROM events WHERE kind = $1 AND at >= $2");
        let count: i64 = query.bind(kind).bind(to_millis(since)).fetch_one(self.db()).await?;
        Ok(count.unsigned_abs())
    }
}
