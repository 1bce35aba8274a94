//! Runs of `twokey login` that have not ended.

use super::{
    Reader, Transaction,
    column::{from_documents, to_millis},
};
use crate::model::{content::to_document, device::StoredDeviceLogin, error::StoreError};

impl Reader {
    pub async fn device_login_with_code(
        &mut self,
        digest: &str,
    ) -> Result<Option<StoredDeviceLogin>, StoreError> {
        let query = sqlx::query_scalar("SELECT document FROM device_logins WHERE code_digest = $1");
        Ok(from_documents(query.bind(digest).fetch_all(self.db().await?).await?)?.pop())
    }

    pub async fn device_login_with_secret(
        &mut self,
        digest: &str,
    ) -> Result<Option<StoredDeviceLogin>, StoreError> {
        let query =
            sqlx::query_scalar("SELECT document FROM device_logins WHERE secret_digest = $1");
        Ok(from_documents(query.bind(digest).fetch_all(self.db().await?).await?)?.pop())
    }
}

impl Transaction {
    /// Returns how many are left.
    pub async fn delete_expired_device_logins(&mut self) -> Result<i64, StoreError> {
        let query = sqlx::query("DELETE FROM device_logins WHERE expires_at <= $1");
        query.bind(to_millis(self.now())).execute(self.db().await?).await?;
        let count = sqlx::query_scalar("SELECT COUNT(*) FROM device_logins");
        Ok(count.fetch_one(self.db().await?).await?)
    }

    pub async fn save_device_login(&mut self, login: &StoredDeviceLogin) -> Result<(), StoreError> {
        sqlx::query(
            "INSERT INTO device_logins (code_digest, secret_digest, expires_at, document) \
             VALUES ($1, $2, $3, $4) ON CONFLICT (code_digest) DO UPDATE SET document = $4",
        )
        .bind(&login.code_digest)
        .bind(&login.secret_digest)
        .bind(to_millis(login.expires_at))
        .bind(to_document(login)?)
        .execute(self.db().await?)
        .await?;
        Ok(())
    }

    pub async fn delete_device_login(
        &mut self,
        login: &StoredDeviceLogin,
    ) -> Result<(), StoreError> {
        let query = sqlx::query("DELETE FROM device_logins WHERE code_digest = $1");
        query.bind(&login.code_digest).execute(self.db().await?).await?;
        Ok(())
    }

    pub async fn delete_all_device_logins(&mut self) -> Result<(), StoreError> {
        sqlx::query("DELETE FROM device_logins").execute(self.db().await?).await?;
        Ok(())
    }
}
