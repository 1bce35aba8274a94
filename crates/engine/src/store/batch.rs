use twokey_core::BatchId;

use super::{Reader, Transaction, column::from_documents};
use crate::model::{
    batch::BatchRecord,
    content::to_document,
    error::StoreError,
    event::{Actor, EventKind},
};

impl Reader {
    pub async fn batch(&mut self, id: BatchId) -> Result<Option<BatchRecord>, StoreError> {
        let query = sqlx::query_scalar("SELECT document FROM batches WHERE id = $1");
        Ok(from_documents(query.bind(id.to_string()).fetch_all(self.db().await?).await?)?.pop())
    }
}

impl Transaction {
    pub async fn save_batch(
        &mut self,
        batch: &BatchRecord,
        actor: Actor,
        event_kind: EventKind,
    ) -> Result<(), StoreError> {
        sqlx::query("INSERT INTO batches (id, document) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET document = $2")
            .bind(batch.id.to_string())
            .bind(to_document(batch)?)
            .execute(self.db().await?)
            .await?;
        let session = self.read().known_session(batch.session_id).await?;
        self.record_in(&session, actor, event_kind, Vec::new())
    }
}
