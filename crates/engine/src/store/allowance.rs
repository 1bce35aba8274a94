use twokey_core::{AllowanceId, SessionId, Time};

use super::{
    Reader, StoreError, Write,
    column::{from_documents, to_document, to_millis},
};
use crate::allowance::StoredAllowance;

impl Reader {
    pub async fn allowance(
        &mut self,
        id: AllowanceId,
    ) -> Result<Option<StoredAllowance>, StoreError> {
        let query = sqlx::query_scalar("SELECT document FROM allowances WHERE id = $1");
        Ok(from_documents(query.bind(id.to_string()).fetch_all(self.db()).await?)?.pop())
    }

    /// Those that are not revoked, used up or expired, oldest first.
    pub async fn unspent_allowances(
        &mut self,
        session: SessionId,
        now: Time,
    ) -> Result<Vec<StoredAllowance>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT document FROM allowances WHERE session_id = $1 AND ends_at > $2 ORDER BY id",
        );
        from_documents(
            query.bind(session.to_string()).bind(to_millis(now)).fetch_all(self.db()).await?,
        )
    }
}

impl Write {
    pub async fn save_allowance(&mut self, stored: &StoredAllowance) -> Result<(), StoreError> {
        let allowance = &stored.allowance;
        let is_spent =
            stored.revoked || allowance.max_uses.is_some_and(|most| allowance.uses >= most);
        sqlx::query(
            "INSERT INTO allowances (id, session_id, request_id, ends_at, document) VALUES ($1, $2, $3, $4, $5) \
             ON CONFLICT (id) DO UPDATE SET ends_at = $4, document = $5",
        )
        .bind(allowance.id.to_string())
        .bind(stored.session_id.to_string())
        .bind(allowance.request_id.to_string())
        .bind(if is_spent { 0 } else { to_millis(allowance.expires_at) })
        .bind(to_document(stored)?)
        .execute(self.db())
        .await?;
        Ok(())
    }
}
