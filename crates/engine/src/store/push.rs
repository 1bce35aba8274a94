//! The devices that people have turned push on in.

use twokey_core::{RequestId, SignInId, Topic};
use twokey_policy::Seq;

use super::{Reader, Transaction, column::from_documents};
use crate::model::{content::to_document, error::StoreError, push::StoredPushDevice};

impl Reader {
    pub async fn push_devices(&mut self) -> Result<Vec<StoredPushDevice>, StoreError> {
        let query = sqlx::query_scalar("SELECT document FROM push_devices");
        from_documents(query.fetch_all(self.db().await?).await?)
    }

    pub async fn push_device(
        &mut self,
        endpoint_digest: &str,
    ) -> Result<Option<StoredPushDevice>, StoreError> {
        let query =
            sqlx::query_scalar("SELECT document FROM push_devices WHERE endpoint_digest = $1");
        Ok(from_documents(query.bind(endpoint_digest).fetch_all(self.db().await?).await?)?.pop())
    }

    /// The number of the last event with which the request asked for a person, or 0.
    pub async fn last_asked(&mut self, request: RequestId) -> Result<Seq, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT COALESCE(MAX(seq), 0) FROM events WHERE request_id = $1 AND notice || '' IN ($2, $3)",
        );
        let query = query
            .bind(request.to_string())
            .bind(Topic::NeedsApproval.as_str())
            .bind(Topic::NeedsSecondApproval.as_str());
        Ok(query.fetch_one(self.db().await?).await?)
    }
}

impl Transaction {
    pub async fn save_push_device(&mut self, stored: &StoredPushDevice) -> Result<(), StoreError> {
        sqlx::query(
            "INSERT INTO push_devices (endpoint_digest, sign_in_id, document) VALUES ($1, $2, $3) \
             ON CONFLICT (endpoint_digest) DO UPDATE SET sign_in_id = $2, document = $3",
        )
        .bind(stored.endpoint_digest.clone())
        .bind(stored.sign_in_id.to_string())
        .bind(to_document(stored)?)
        .execute(self.db().await?)
        .await?;
        Ok(())
    }

    pub async fn delete_push_device(&mut self, endpoint_digest: &str) -> Result<(), StoreError> {
        let query = sqlx::query("DELETE FROM push_devices WHERE endpoint_digest = $1");
        query.bind(endpoint_digest).execute(self.db().await?).await?;
        Ok(())
    }

    pub async fn delete_push_devices_of(&mut self, sign_in: SignInId) -> Result<(), StoreError> {
        let query = sqlx::query("DELETE FROM push_devices WHERE sign_in_id = $1");
        query.bind(sign_in.to_string()).execute(self.db().await?).await?;
        Ok(())
    }

    pub async fn delete_all_push_devices(&mut self) -> Result<(), StoreError> {
        sqlx::query("DELETE FROM push_devices").execute(self.db().await?).await?;
        Ok(())
    }
}
