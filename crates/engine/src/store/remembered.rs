use twokey_core::{AgentId, AllowanceId, RequestId, Time};

use super::{
    Reader, Transaction,
    column::{from_documents, to_millis},
};
use crate::model::{content::to_document, error::StoreError, remembered::StoredRemembered};

impl Reader {
    pub async fn remembered(
        &mut self,
        id: AllowanceId,
    ) -> Result<Option<StoredRemembered>, StoreError> {
        let query = sqlx::query_scalar("SELECT document FROM remembered WHERE id = $1");
        Ok(from_documents(query.bind(id.to_string()).fetch_all(self.db().await?).await?)?.pop())
    }

    pub async fn remembered_from(
        &mut self,
        request: RequestId,
    ) -> Result<Vec<StoredRemembered>, StoreError> {
        let query = sqlx::query_scalar("SELECT document FROM remembered WHERE request_id = $1");
        from_documents(query.bind(request.to_string()).fetch_all(self.db().await?).await?)
    }

    /// Oldest first, lapsed ones too.
    pub async fn remembered_for(
        &mut self,
        agent: AgentId,
    ) -> Result<Vec<StoredRemembered>, StoreError> {
        let query =
            sqlx::query_scalar("SELECT document FROM remembered WHERE agent_id = $1 ORDER BY id");
        from_documents(query.bind(agent.to_string()).fetch_all(self.db().await?).await?)
    }

    /// Oldest first.
    pub async fn remembered_at(
        &mut self,
        agent: AgentId,
        place: &str,
        now: Time,
    ) -> Result<Vec<StoredRemembered>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT document FROM remembered WHERE agent_id = $1 AND place = $2 AND lapses_at > $3 ORDER BY id",
        );
        let query = query.bind(agent.to_string()).bind(place.to_owned()).bind(to_millis(now));
        from_documents(query.fetch_all(self.db().await?).await?)
    }
}

impl Transaction {
    pub async fn save_remembered(&mut self, stored: &StoredRemembered) -> Result<(), StoreError> {
        let remembered = &stored.remembered;
        sqlx::query(
            "INSERT INTO remembered (id, agent_id, place, request_id, lapses_at, document) VALUES ($1, $2, $3, $4, $5, $6) \
             ON CONFLICT (id) DO UPDATE SET lapses_at = $5, document = $6",
        )
        .bind(remembered.id.to_string())
        .bind(remembered.agent_id.to_string())
        .bind(stored.place())
        .bind(remembered.request_id.to_string())
        .bind(to_millis(remembered.lapses_at))
        .bind(to_document(stored)?)
        .execute(self.db().await?)
        .await?;
        Ok(())
    }

    pub async fn delete_remembered(&mut self, id: AllowanceId) -> Result<(), StoreError> {
        let query = sqlx::query("DELETE FROM remembered WHERE id = $1");
        query.bind(id.to_string()).execute(self.db().await?).await?;
        Ok(())
    }

    pub async fn delete_lapsed_remembered(&mut self, agent: AgentId) -> Result<(), StoreError> {
        let query = sqlx::query("DELETE FROM remembered WHERE agent_id = $1 AND lapses_at <= $2");
        query.bind(agent.to_string()).bind(to_millis(self.now())).execute(self.db().await?).await?;
        Ok(())
    }
}
