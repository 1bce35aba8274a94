use twokey_core::{AllowanceId, RequestId, SessionId, Time};

use super::{
    Reader, Transaction,
    column::{from_documents, from_word, to_millis},
};
use crate::model::{allowance::StoredAllowance, content::to_document, error::StoreError};

impl Reader {
    pub async fn allowance(
        &mut self,
        id: AllowanceId,
    ) -> Result<Option<StoredAllowance>, StoreError> {
        let query = sqlx::query_scalar("SELECT document FROM allowances WHERE id = $1");
        Ok(from_documents(query.bind(id.to_string()).fetch_all(self.db().await?).await?)?.pop())
    }

    pub async fn allowances_from(
        &mut self,
        request: RequestId,
    ) -> Result<Vec<StoredAllowance>, StoreError> {
        let query = sqlx::query_scalar("SELECT document FROM allowances WHERE request_id = $1");
        from_documents(query.bind(request.to_string()).fetch_all(self.db().await?).await?)
    }

    pub async fn unrevoked_allowances(
        &mut self,
        session: SessionId,
    ) -> Result<Vec<StoredAllowance>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT document FROM allowances WHERE session_id = $1 AND ends_at >= 0",
        );
        from_documents(query.bind(session.to_string()).fetch_all(self.db().await?).await?)
    }

    pub async fn sessions_with_allowances(
        &mut self,
        now: Time,
    ) -> Result<Vec<SessionId>, StoreError> {
        let query =
            sqlx::query_scalar("SELECT DISTINCT session_id FROM allowances WHERE ends_at > $1");
        let ids: Vec<String> = query.bind(to_millis(now)).fetch_all(self.db().await?).await?;
        ids.iter().map(|id| from_word(id)).collect()
    }

    /// Those that are not revoked, used up or expired, oldest first.
    pub async fn unspent_allowances(
        &mut self,
        session: SessionId,
        now: Time,
    ) -> Result<Vec<StoredAllowance>, StoreError> {
        let query = sqlx::query_scalar(
            // The `||` and the sum keep SQLite from planning it anew for each session.
            "SELECT document FROM allowances WHERE session_id = $1 || '' AND ends_at > $2 + 0 ORDER BY id",
        );
        from_documents(
            query
                .bind(session.to_string())
                .bind(to_millis(now))
                .fetch_all(self.db_to_read("allowances").await?)
                .await?,
        )
    }
}

impl Transaction {
    pub async fn save_allowance(&mut self, stored: &StoredAllowance) -> Result<(), StoreError> {
        let allowance = &stored.allowance;
        let ends_at = match allowance.max_uses {
            _ if stored.revoked => -1,
            Some(most) if allowance.uses >= most => 0,
            _ => to_millis(allowance.expires_at),
        };
        sqlx::query(
            "INSERT INTO allowances (id, session_id, request_id, ends_at, document) VALUES ($1, $2, $3, $4, $5) \
             ON CONFLICT (id) DO UPDATE SET ends_at = $4, document = $5",
        )
        .bind(allowance.id.to_string())
        .bind(stored.session_id.to_string())
        .bind(allowance.request_id.to_string())
        .bind(ends_at)
        .bind(to_document(stored)?)
        .execute(self.db().await?)
        .await?;
        Ok(())
    }
}
