//! Taking a request's text out of the database.

use twokey_core::{RequestId, SessionId, Time};

use twokey_policy::Seq;

use super::{Transaction, column::to_millis};
use crate::model::error::StoreError;

impl Transaction {
    /// Blanks rows where they lie, once: SQLite's `substr` of an empty blob is null.
    /// Deleting them would make SQLite move their neighbours, and leave
    /// stray copies of those, which a later erasure could not find.
    pub async fn blank_content(&mut self, request: RequestId) -> Result<(), StoreError> {
        self.run_for(
            request,
            &[
                "UPDATE contents SET salt = substr(salt, 1, 0), body = '' WHERE owner_id = $1 AND body <> ''",
                "UPDATE summaries SET correlation_digest = NULL, folded = '' WHERE request_id = $1",
                "UPDATE added_texts SET folded = '' WHERE request_id = $1",
                "UPDATE traces SET marks = substr(marks, 1, 0) WHERE request_id = $1 AND length(marks) > 0",
                "DELETE FROM allowances WHERE request_id = $1",
            ],
        )
        .await
    }

    pub async fn blank_part(&mut self, event: Seq, part: &str) -> Result<(), StoreError> {
        let query = sqlx::query(
            "UPDATE contents SET salt = substr(salt, 1, 0), body = '' WHERE seq = $1 AND part = $2 AND body <> ''",
        );
        query.bind(event).bind(part).execute(self.db().await?).await?;
        Ok(())
    }

    /// Gives the room back. For the oldest requests, whose neighbours go next.
    pub async fn delete_content(&mut self, request: RequestId) -> Result<(), StoreError> {
        self.run_for(
            request,
            &[
                "DELETE FROM contents WHERE owner_id = $1",
                "DELETE FROM summaries WHERE request_id = $1",
                "DELETE FROM added_texts WHERE request_id = $1",
                "DELETE FROM traces WHERE request_id = $1",
            ],
        )
        .await
    }

    async fn run_for(
        &mut self,
        request: RequestId,
        statements: &[&'static str],
    ) -> Result<(), StoreError> {
        for statement in statements {
            sqlx::query(*statement).bind(request.to_string()).execute(self.db().await?).await?;
        }
        Ok(())
    }

    /// Unless one of its requests still holds the name anyway.
    pub async fn blank_session_name(&mut self, session: SessionId) -> Result<(), StoreError> {
        // Newest first, since retention erases the oldest first.
        let query = sqlx::query(
            "UPDATE contents SET salt = substr(salt, 1, 0), body = '' WHERE owner_id = $1 AND body <> '' \
             AND (SELECT seq FROM requests WHERE session_id = $1 AND erased + 0 = 0 ORDER BY seq DESC LIMIT 1) IS NULL",
        );
        query.bind(session.to_string()).execute(self.db().await?).await?;
        Ok(())
    }

    /// Returns how many still had one.
    pub async fn blank_names_of_sessions_idle_since(
        &mut self,
        time: Time,
    ) -> Result<u64, StoreError> {
        let query = sqlx::query(
            "UPDATE contents SET salt = substr(salt, 1, 0), body = '' WHERE part = 'session' AND body <> '' \
             AND (SELECT active_at FROM sessions s WHERE s.seq = contents.seq) < $1",
        );
        Ok(query.bind(to_millis(time)).execute(self.db().await?).await?.rows_affected())
    }
}
