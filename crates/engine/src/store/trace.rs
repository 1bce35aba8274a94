//! The digests of what each conversation has held.

use twokey_core::{RequestId, Time, ToolName};

use super::{
    Reader, Transaction,
    column::{from_word, to_count, to_millis},
};
use crate::model::error::StoreError;

/// A trace weighs at least this, so that a bound on bytes also bounds rows.
const LEAST_WEIGHT: usize = 1 << 10;

#[derive(Clone)]
pub struct Trace {
    /// The request whose output it is. `None` for a user's message.
    pub source: Option<(RequestId, ToolName)>,
    /// Empty if it could not be kept, or has been erased.
    pub marks: Vec<u8>,
}

impl Trace {
    pub fn weight(&self) -> usize {
        self.marks.len().max(LEAST_WEIGHT)
    }
}

impl Reader {
    /// Oldest first.
    pub async fn traces(&mut self, conversation: &str) -> Result<Vec<Trace>, StoreError> {
        let query = sqlx::query_as(
            "SELECT COALESCE(request_id, ''), COALESCE(tool, ''), marks FROM traces WHERE conversation = $1 ORDER BY position",
        );
        let rows: Vec<(String, String, Vec<u8>)> =
            query.bind(conversation.to_owned()).fetch_all(self.db().await?).await?;
        let mut traces = Vec::new();
        for (request, tool, marks) in rows {
            let source = if request.is_empty() {
                None
            } else {
                Some((from_word(&request)?, from_word(&tool)?))
            };
            traces.push(Trace { source, marks });
        }
        Ok(traces)
    }

    /// How many requests its session and the one with this name have had, from `first` on.
    pub async fn count_requests_from(
        &mut self,
        first: RequestId,
        name_digest: &str,
    ) -> Result<u32, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT COUNT(*) FROM requests f JOIN requests r ON r.seq >= f.seq \
             AND r.session_id IN (f.session_id, (SELECT id FROM sessions WHERE name_digest = $2)) WHERE f.id = $1",
        );
        let count: i64 = query
            .bind(first.to_string())
            .bind(name_digest.to_owned())
            .fetch_one(self.db().await?)
            .await?;
        Ok(count.try_into().unwrap_or(u32::MAX))
    }
}

impl Transaction {
    /// That of a conversation's messages, and that of its outputs.
    pub async fn weights_of_traces(
        &mut self,
        conversation: &str,
    ) -> Result<(usize, usize), StoreError> {
        let query = sqlx::query_as(
            "SELECT CAST(COALESCE(SUM(CASE WHEN request_id IS NULL THEN weight END), 0) AS BIGINT), \
             CAST(COALESCE(SUM(CASE WHEN request_id IS NOT NULL THEN weight END), 0) AS BIGINT) \
             FROM traces WHERE conversation = $1",
        );
        let weights: (i64, i64) =
            query.bind(conversation.to_owned()).fetch_one(self.db().await?).await?;
        Ok(<[i64; 2]>::from(weights).map(|weight| weight.try_into().unwrap_or(usize::MAX)).into())
    }

    pub async fn insert_trace(
        &mut self,
        conversation: &str,
        trace: Trace,
    ) -> Result<(), StoreError> {
        let query = sqlx::query(
            "INSERT INTO traces (conversation, position, request_id, tool, at, weight, marks) \
             SELECT $1, COALESCE(MAX(position), 0) + 1, NULLIF($2, ''), NULLIF($3, ''), $4, $5, $6 FROM traces WHERE conversation = $1",
        );
        let source =
            trace.source.as_ref().map(|(request, tool)| (request.to_string(), tool.to_string()));
        let (request, tool) = source.unwrap_or_default();
        let query = query
            .bind(conversation.to_owned())
            .bind(request)
            .bind(tool)
            .bind(to_millis(self.now()));
        query.bind(to_count(trace.weight())).bind(trace.marks).execute(self.db().await?).await?;
        Ok(())
    }

    pub async fn delete_messages(&mut self, conversation: &str) -> Result<(), StoreError> {
        let query =
            sqlx::query("DELETE FROM traces WHERE conversation = $1 AND request_id IS NULL");
        query.bind(conversation.to_owned()).execute(self.db().await?).await?;
        Ok(())
    }

    pub async fn delete_messages_before(&mut self, time: Time) -> Result<(), StoreError> {
        let query = sqlx::query("DELETE FROM traces WHERE request_id IS NULL AND at < $1");
        query.bind(to_millis(time)).execute(self.db().await?).await?;
        Ok(())
    }
}
