use twokey_core::{SignInId, Time, UserId};

use super::{
    Reader, Transaction,
    column::{from_millis, to_millis},
};
use crate::model::{
    content::{from_document, to_document},
    error::StoreError,
    sign_in::SignIn,
};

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
        Ok(self
            .sign_ins(
                "SELECT document, started_at, active_at FROM sign_ins WHERE cookie_digest = $1",
                cookie_digest,
            )
            .await?
            .pop())
    }

    pub async fn sign_ins_of(&mut self, user: UserId) -> Result<Vec<StoredSignIn>, StoreError> {
        self.sign_ins(
            "SELECT document, started_at, active_at FROM sign_ins WHERE user_id = $1",
            &user.to_string(),
        )
        .await
    }

    async fn sign_ins(
        &mut self,
        sql: &'static str,
        key: &str,
    ) -> Result<Vec<StoredSignIn>, StoreError> {
        let rows: Vec<(String, i64, i64)> =
            sqlx::query_as(sql).bind(key).fetch_all(self.db().await?).await?;
        let mut sign_ins = Vec::new();
        for (document, started_at, active_at) in rows {
            sign_ins.push(StoredSignIn {
                sign_in: from_document(&document)?,
                started_at: from_millis(started_at)?,
                active_at: from_millis(active_at)?,
            });
        }
        Ok(sign_ins)
    }
}

impl Transaction {
    pub async fn insert_sign_in(
        &mut self,
        cookie_digest: &str,
        sign_in: &SignIn,
    ) -> Result<(), StoreError> {
        sqlx::query(
            "INSERT INTO sign_ins (cookie_digest, user_id, started_at, active_at, document, id) VALUES ($1, $2, $3, $3, $4, $5)",
        )
        .bind(cookie_digest)
        .bind(sign_in.user_id.to_string())
        .bind(to_millis(self.now()))
        .bind(to_document(sign_in)?)
        .bind(sign_in.id.to_string())
        .execute(self.db().await?)
        .await?;
        Ok(())
    }

    pub async fn touch_sign_in(&mut self, cookie_digest: &str) -> Result<(), StoreError> {
        let query = sqlx::query("UPDATE sign_ins SET active_at = $1 WHERE cookie_digest = $2");
        query.bind(to_millis(self.now())).bind(cookie_digest).execute(self.db().await?).await?;
        Ok(())
    }

    pub async fn delete_sign_in(&mut self, cookie_digest: &str) -> Result<(), StoreError> {
        let query = sqlx::query("DELETE FROM sign_ins WHERE cookie_digest = $1");
        query.bind(cookie_digest).execute(self.db().await?).await?;
        Ok(())
    }

    pub async fn delete_sign_in_of(
        &mut self,
        user: UserId,
        id: SignInId,
    ) -> Result<bool, StoreError> {
        let query = sqlx::query("DELETE FROM sign_ins WHERE user_id = $1 AND id = $2");
        Ok(query
            .bind(user.to_string())
            .bind(id.to_string())
            .execute(self.db().await?)
            .await?
            .rows_affected()
            > 0)
    }

    /// False if it was spent already.
    pub async fn spend_challenge(
        &mut self,
        digest: &str,
        expires_at: Time,
    ) -> Result<bool, StoreError> {
        // Kept a day longer, in case another replica's clock is behind.
        let long_gone = to_millis(self.now() - chrono::TimeDelta::days(1));
        sqlx::query("DELETE FROM spent_challenges WHERE expires_at < $1")
            .bind(long_gone)
            .execute(self.db().await?)
            .await?;
        let query = sqlx::query(
            "INSERT INTO spent_challenges (digest, expires_at) VALUES ($1, $2) ON CONFLICT DO NOTHING",
        );
        Ok(query
            .bind(digest)
            .bind(to_millis(expires_at))
            .execute(self.db().await?)
            .await?
            .rows_affected()
            == 1)
    }

    pub async fn delete_all_sign_ins(&mut self) -> Result<u64, StoreError> {
        Ok(sqlx::query("DELETE FROM sign_ins").execute(self.db().await?).await?.rows_affected())
    }

    pub async fn delete_sign_ins_started_before(&mut self, time: Time) -> Result<(), StoreError> {
        let query = sqlx::query("DELETE FROM sign_ins WHERE started_at < $1");
        query.bind(to_millis(time)).execute(self.db().await?).await?;
        Ok(())
    }
}
