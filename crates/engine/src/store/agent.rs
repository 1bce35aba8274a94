use twokey_core::{AgentId, AgentVersion};

use super::{
    Reader, Transaction,
    column::{from_documents, to_count},
};
use crate::model::{content::to_document, error::StoreError};

impl Reader {
    /// Newest first, starting below `before`.
    pub async fn agent_versions(
        &mut self,
        agent: AgentId,
        before: u32,
        limit: usize,
    ) -> Result<Vec<AgentVersion>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT document FROM agent_versions WHERE agent_id = $1 AND version < $2 ORDER BY version DESC LIMIT $3",
        );
        let query = query.bind(agent.to_string()).bind(i64::from(before)).bind(to_count(limit));
        from_documents(query.fetch_all(self.db().await?).await?)
    }
}

impl Transaction {
    pub async fn insert_agent_version(&mut self, version: &AgentVersion) -> Result<(), StoreError> {
        sqlx::query("INSERT INTO agent_versions (agent_id, version, document) VALUES ($1, $2, $3)")
            .bind(version.agent.id.to_string())
            .bind(i64::from(version.agent.version))
            .bind(to_document(version)?)
            .execute(self.db().await?)
            .await?;
        if version.agent.personal {
            self.note_personal_agent(&version.agent).await?;
        }
        Ok(())
    }
}
