use twokey_core::BatchId;

use super::{
    Reader, StoreError, Write,
    column::{from_documents, to_document},
};
use crate::{
    batch::BatchRecord,
    event::{Actor, Happened},
};

impl Reader {
    pub async fn batch(&mut self, id: BatchId) -> Result<Option<BatchRecord>, StoreError> {
        let query = sqlx::query_scalar("SELECT document FROM batches WHERE id = $1");
        Ok(from_documents(query.bind(id.to_string()).fetch_all(self.db().await?).await?)?.pop())
    }
}

impl Write {
    pub async fn save_batch(
        &mut self,
        batch: &BatchRecord,
        actor: Actor,
        happened: Happened,
    ) -> Result<(), StoreError> {
        sqlx::query("INSERT INTO batches (id, document) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET document = $2")
            .bind(batch.id.to_string())
            .bind(to_document(batch)?)
            .execute(self.db().await?)
            .await?;
        let session = self.read().known_session(batch.session_id).await?;
        self.record_in(&session, actor, happened, Vec::new())
    }
}
