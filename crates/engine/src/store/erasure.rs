//! Taking a request's text out of the database.

use sqlx::AssertSqlSafe;
use twokey_core::{RequestId, Time};
use twokey_policy::Seq;

use super::{Transaction, column::to_millis};
use crate::model::{error::StoreError, session::SessionRecord};

/// Blanks rows where they lie, once: SQLite's `substr` of an empty blob is null. Deleting them would
/// make SQLite move their neighbours, and leave stray copies of those, which a later erasure could not find.
const BLANK: &str = "UPDATE contents SET bytes = 0, salt = substr(salt, 1, 0), packed = substr(packed, 1, 0) WHERE bytes > 0";

const ITS_TEXT: &str = "seq = (SELECT r.seq FROM requests r WHERE r.id = $1)";

impl Transaction {
    pub async fn blank_content(&mut self, request: RequestId) -> Result<(), StoreError> {
        let statements = [
            format!("{BLANK} AND {}", self.read().of_request()),
            format!("UPDATE summaries SET correlation_digest = NULL, folded = '' WHERE {ITS_TEXT}"),
            format!("UPDATE added_texts SET folded = '' WHERE {ITS_TEXT}"),
            "UPDATE traces SET marks = substr(marks, 1, 0) WHERE request_id = $1 AND length(marks) > 0".into(),
            "DELETE FROM allowances WHERE request_id = $1".into(),
        ];
        self.run_for(request, statements).await
    }

    pub async fn blank_part(&mut self, event: Seq, part: &str) -> Result<(), StoreError> {
        let query = sqlx::query(AssertSqlSafe(format!("{BLANK} AND seq = $1 AND part = $2")));
        query.bind(event).bind(part).execute(self.db().await?).await?;
        Ok(())
    }

    /// Gives the room back. For the oldest requests, whose neighbours go next.
    pub async fn delete_content(&mut self, request: RequestId) -> Result<(), StoreError> {
        let statements = [
            format!("DELETE FROM contents WHERE {}", self.read().of_request()),
            format!("DELETE FROM summaries WHERE {ITS_TEXT}"),
            format!("DELETE FROM added_texts WHERE {ITS_TEXT}"),
            "DELETE FROM traces WHERE request_id = $1".into(),
        ];
        self.run_for(request, statements).await
    }

    async fn run_for<const N: usize>(
        &mut self,
        request: RequestId,
        statements: [String; N],
    ) -> Result<(), StoreError> {
        for statement in statements {
            let query = sqlx::query(AssertSqlSafe(statement)).bind(request.to_string());
            query.execute(self.db().await?).await?;
        }
        Ok(())
    }

    /// Unless one of its requests still holds the name anyway.
    pub async fn blank_session_name(&mut self, session: &SessionRecord) -> Result<(), StoreError> {
        // Newest first, since retention erases the oldest first.
        let query = sqlx::query(AssertSqlSafe(format!(
            "{BLANK} AND seq = $1 AND (SELECT r.seq FROM requests r \
             WHERE r.session_id = $2 AND r.erased + 0 = 0 ORDER BY r.seq DESC LIMIT 1) IS NULL"
        )));
        query.bind(session.seq).bind(session.id.to_string()).execute(self.db().await?).await?;
        Ok(())
    }

    /// Returns how many still had one.
    pub async fn blank_names_of_sessions_idle_since(
        &mut self,
        time: Time,
    ) -> Result<u64, StoreError> {
        let query = sqlx::query(AssertSqlSafe(format!(
            "{BLANK} AND part = 'session' AND (SELECT active_at FROM sessions s WHERE s.seq = contents.seq) < $1"
        )));
        Ok(query.bind(to_millis(time)).execute(self.db().await?).await?.rows_affected())
    }
}
