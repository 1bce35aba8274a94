use twokey_core::Time;

use super::{
    Reader, StoreError, Write,
    column::{from_document, from_millis, to_document, to_millis},
};
use crate::SignIn;

pub struct StoredSignIn {
    pub sign_in: SignIn,
    pub started_at: Time,
    pub active_at: Time,
}

impl Reader {
    pub async fn sign_in(
        &mut self,
        cookie_digest: &str,
    ) -> Result<Option<StoredSignIn>, StoreError> {
        let query = sqlx::query_as(
            "SELECT document, started_at, active_at FROM sign_ins WHERE cookie_digest = $1",
        );
        let row: Option<(String, i64, i64)> =
            query.bind(cookie_digest).fetch_optional(self.db()).await?;
        row.map(|(document, started_at, active_at)| {
            Ok(StoredSignIn {
                sign_in: from_document(&document)?,
                started_at: from_millis(started_at)?,
                active_at: from_millis(active_at)?,
            })
        })
        .transpose()
    }
}

impl Write {
    pub async fn insert_sign_in(
        &mut self,
        cookie_digest: &str,
        sign_in: &SignIn,
    ) -> Result<(), StoreError> {
        sqlx::query(
            "INSERT INTO sign_ins (cookie_digest, user_id, started_at, active_at, document) VALUES ($1, $2, $3, $3, $4)",
        )
        .bind(cookie_digest)
        .bind(sign_in.user_id.to_string())
        .bind(to_millis(self.now()))
        .bind(to_document(sign_in)?)
        .execute(self.db())
        .await?;
        Ok(())
    }

    pub async fn touch_sign_in(&mut self, cookie_digest: &str) -> Result<(), StoreError> {
        let query = sqlx::query("UPDATE sign_ins SET active_at = $1 WHERE cookie_digest = $2");
        query.bind(to_millis(self.now())).bind(cookie_digest).execute(self.db()).await?;
        Ok(())
    }

    pub async fn delete_sign_in(&mut self, cookie_digest: &str) -> Result<(), StoreError> {
        let query = sqlx::query("DELETE FROM sign_ins WHERE cookie_digest = $1");
        query.bind(cookie_digest).execute(self.db()).await?;
        Ok(())
    }

    pub async fn delete_all_sign_ins(&mut self) -> Result<u64, StoreError> {
        Ok(sqlx::query("DELETE FROM sign_ins").execute(self.db()).await?.rows_affected())
    }

    pub async fn delete_sign_ins_started_before(&mut self, time: Time) -> Result<(), StoreError> {
        let query = sqlx::query("DELETE FROM sign_ins WHERE started_at < $1");
        query.bind(to_millis(time)).execute(self.db()).await?;
        Ok(())
    }
}
