//! The writer's reads, which look in the transaction's cache first.

use std::sync::Arc;

use sqlx::AssertSqlSafe;
use twokey_core::{Listing, RequestId};
use twokey_policy::Seq;

use super::{
    Transaction,
    column::{from_documents, padded, placeholders},
    tx_cache::{Miss, Subject},
};
use crate::model::{
    content::{Part, from_document},
    error::StoreError,
    request::RequestRecord,
    session::SessionRecord,
};

impl Transaction {
    pub async fn read_ahead(&mut self, subjects: Vec<Subject>) -> Result<(), StoreError> {
        let mut requests = Vec::new();
        let mut agents = Vec::new();
        for subject in subjects {
            match subject {
                Subject::Request(id) => requests.push(id.to_string()),
                Subject::UsageOf(agent) => agents.push(agent),
            }
        }
        self.read_usage(agents).await?;
        if requests.is_empty() {
            return Ok(());
        }
        let ids = padded(requests);
        let sql = format!(
            "SELECT r.document, COALESCE(c.body, '') FROM requests r \
             LEFT JOIN contents c ON c.seq = r.seq AND c.part = '{}' WHERE r.id IN ({})",
            Listing::NAME,
            placeholders(ids.len())
        );
        let mut query = sqlx::query_as(AssertSqlSafe(sql));
        for id in ids {
            query = query.bind(id);
        }
        let rows: Vec<(String, String)> = query.fetch_all(self.db().await?).await?;
        // One that cannot be read fails only its own command, which reads it again.
        for (document, listing) in rows {
            let Ok(record) = from_document::<RequestRecord>(&document) else { continue };
            if let Ok(Listing { request_hash, .. }) = from_document(&listing) {
                self.note_hash(record.seq(), request_hash);
            }
            self.cache.keep_request(Arc::new(record));
        }
        Ok(())
    }

    pub async fn request(&mut self, id: RequestId) -> Result<Option<RequestRecord>, StoreError> {
        match self.cache.request(id) {
            Some(record) => Ok(Some(record.clone())),
            None => self.read().request(id).await,
        }
    }

    pub async fn request_by_idempotency(
        &mut self,
        digest: &str,
    ) -> Result<Option<RequestRecord>, StoreError> {
        match self.cache.request_by_idempotency(digest) {
            Ok(record) => Ok(Some(record.clone())),
            Err(miss) => {
                let sql = "SELECT document FROM requests WHERE idempotency_digest = $1";
                self.stored(miss, sql, digest).await
            }
        }
    }

    pub fn note_hash(&mut self, call: Seq, hash: String) {
        self.cache.hashes.insert(call, hash);
    }

    /// For a request that is not erased.
    pub async fn hash_of(&mut self, record: &RequestRecord) -> Result<String, StoreError> {
        match self.cache.hashes.get(&record.call_seq()) {
            Some(hash) => Ok(hash.clone()),
            None => Ok(self.read().part::<Listing>(record.call_seq()).await?.request_hash),
        }
    }

    pub async fn session_of(
        &mut self,
        request: &RequestRecord,
    ) -> Result<Option<SessionRecord>, StoreError> {
        let Some(id) = request.session_id else { return Ok(None) };
        let miss = match self.cache.session(id) {
            Ok(session) => return Ok(Some(session.clone())),
            Err(miss) => miss,
        };
        let sql = "SELECT document FROM sessions WHERE id = $1";
        let stored = self.stored(miss, sql, &id.to_string()).await?;
        let session: SessionRecord = stored.ok_or(StoreError::Corrupt("session"))?;
        self.cache.keep_session(session.clone());
        Ok(Some(session))
    }

    pub async fn session_named(
        &mut self,
        digest: &str,
    ) -> Result<Option<SessionRecord>, StoreError> {
        let miss = match self.cache.session_named(digest) {
            Ok(session) => return Ok(Some(session.clone())),
            Err(miss) => miss,
        };
        let sql = "SELECT document FROM sessions WHERE name_digest = $1";
        let stored: Option<SessionRecord> = self.stored(miss, sql, digest).await?;
        // A session that is cached, but not under this name, lost the name in this transaction.
        Ok(stored.filter(|stored| self.cache.session(stored.id).is_err()))
    }

    async fn stored<T: serde::de::DeserializeOwned>(
        &mut self,
        miss: Miss,
        sql: &'static str,
        key: &str,
    ) -> Result<Option<T>, StoreError> {
        let query = sqlx::query_scalar(sql).bind(key);
        Ok(from_documents(query.fetch_all(self.read().db_after(miss)).await?)?.pop())
    }
}
