use std::collections::HashMap;

use chrono::TimeDelta;
use twokey_core::{AgentId, CredentialId, Time};

use super::{
    Reader, Transaction,
    column::{from_documents, from_millis, to_millis},
};
use crate::model::{content::to_document, credential::StoredCredential, error::StoreError};

/// For this long, use of an expired credential is still recognized and logged.
const KEPT_AFTER_EXPIRY: TimeDelta = TimeDelta::days(7);

impl Reader {
    pub async fn credential(
        &mut self,
        id: CredentialId,
    ) -> Result<Option<StoredCredential>, StoreError> {
        let query = sqlx::query_scalar("SELECT document FROM credentials WHERE id = $1")
            .bind(id.to_string());
        Ok(from_documents(query.fetch_all(self.db().await?).await?)?.pop())
    }

    pub async fn unexpired_credentials(
        &mut self,
        agent: AgentId,
        now: Time,
    ) -> Result<Vec<StoredCredential>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT document FROM credentials WHERE agent_id = $1 AND expires_at > $2",
        );
        from_documents(
            query.bind(agent.to_string()).bind(to_millis(now)).fetch_all(self.db().await?).await?,
        )
    }

    /// Of those that have not expired, the one that was issued last.
    pub async fn newest_credential(
        &mut self,
        agent: AgentId,
        now: Time,
    ) -> Result<Option<StoredCredential>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT document FROM credentials WHERE agent_id = $1 AND expires_at > $2 ORDER BY id DESC LIMIT 1",
        );
        Ok(from_documents(
            query.bind(agent.to_string()).bind(to_millis(now)).fetch_all(self.db().await?).await?,
        )?
        .pop())
    }

    /// By the id of each key or token of one agent or person.
    pub async fn last_uses(
        &mut self,
        owner_id: String,
    ) -> Result<HashMap<String, Time>, StoreError> {
        let query =
            sqlx::query_as("SELECT id, at FROM last_uses WHERE owner_id = $1").bind(owner_id);
        let rows: Vec<(String, i64)> = query.fetch_all(self.db().await?).await?;
        rows.into_iter().map(|(id, at)| Ok((id, from_millis(at)?))).collect()
    }
}

impl Transaction {
    pub async fn insert_credential(&mut self, stored: &StoredCredential) -> Result<(), StoreError> {
        let credential = &stored.credential;
        sqlx::query("DELETE FROM credentials WHERE agent_id = $1 AND expires_at < $2")
            .bind(credential.agent_id.to_string())
            .bind(to_millis(self.now() - KEPT_AFTER_EXPIRY))
            .execute(self.db().await?)
            .await?;
        sqlx::query(
            "INSERT INTO credentials (id, agent_id, expires_at, document) VALUES ($1, $2, $3, $4)",
        )
        .bind(credential.id.to_string())
        .bind(credential.agent_id.to_string())
        .bind(to_millis(credential.expires_at))
        .bind(to_document(stored)?)
        .execute(self.db().await?)
        .await?;
        Ok(())
    }

    /// Those of credentials that expired before `time`. An agent's own, which ends all of its credentials, stays.
    pub async fn delete_revocations(&mut self, time: Time) -> Result<(), StoreError> {
        let query = sqlx::query(
            "DELETE FROM credential_revocations AS r WHERE NOT EXISTS (SELECT 1 FROM agents a WHERE a.id = r.id) \
             AND NOT EXISTS (SELECT 1 FROM credentials c WHERE c.id = r.id AND c.expires_at >= $1)",
        );
        query.bind(to_millis(time)).execute(self.db().await?).await?;
        Ok(())
    }

    pub async fn note_use(&mut self, owner_id: String, id: String) -> Result<(), StoreError> {
        let query = sqlx::query(
            "INSERT INTO last_uses (owner_id, id, at) VALUES ($1, $2, $3) ON CONFLICT (owner_id, id) DO UPDATE SET at = $3",
        );
        query.bind(owner_id).bind(id).bind(to_millis(self.now())).execute(self.db().await?).await?;
        Ok(())
    }
}
