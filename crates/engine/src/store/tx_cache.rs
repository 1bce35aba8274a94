//! What the writer has read or written in its open transaction, so that the usual commands need no
//! statement of their own. It holds the write lock, so none of this can be stale. It is all dropped
//! with the transaction, and when a command is undone.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use sqlx::AssertSqlSafe;
use twokey_core::{AgentId, Listing, RequestId, SessionId};
use twokey_policy::Seq;

use super::{
    Transaction,
    column::{from_documents, padded, placeholders},
    usage::Usage,
};
use crate::model::{
    content::{Part, from_document},
    error::StoreError,
    request::RequestRecord,
    session::SessionRecord,
};

/// What a command will need, to be read for all waiting commands at once.
#[derive(Clone, Copy)]
pub enum Subject {
    Request(RequestId),
    UsageOf(AgentId),
}

/// It has every request, session and turn whose row may still be in the backlog.
#[derive(Default)]
pub(super) struct TxCache {
    pub requests: HashMap<RequestId, Arc<RequestRecord>>,
    pub sessions: HashMap<SessionId, SessionRecord>,
    pub turns: HashSet<(SessionId, String)>,
    pub usage: HashMap<AgentId, Usage>,
    /// By the event that holds the call.
    pub hashes: HashMap<Seq, String>,
}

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
        let query =
            ids.into_iter().fold(sqlx::query_as(AssertSqlSafe(sql)), |query, id| query.bind(id));
        let rows: Vec<(String, String)> = query.fetch_all(self.db().await?).await?;
        // One that cannot be read fails only its own command, which reads it again.
        for (document, listing) in rows {
            let Ok(record) = from_document::<RequestRecord>(&document) else { continue };
            if let Ok(Listing { request_hash, .. }) = from_document(&listing) {
                self.note_hash(record.seq(), request_hash);
            }
            self.cache.requests.insert(record.id, Arc::new(record));
        }
        Ok(())
    }

    pub async fn request(&mut self, id: RequestId) -> Result<Option<RequestRecord>, StoreError> {
        match self.cache.requests.get(&id) {
            Some(record) => Ok(Some(RequestRecord::clone(record))),
            None => self.read().request(id).await,
        }
    }

    pub async fn request_by_idempotency(
        &mut self,
        digest: &str,
    ) -> Result<Option<RequestRecord>, StoreError> {
        let mut known = self.cache.requests.values();
        match known.find(|record| record.idempotency_digest.as_deref() == Some(digest)) {
            Some(record) => Ok(Some(RequestRecord::clone(record))),
            None => {
                self.stored("SELECT document FROM requests WHERE idempotency_digest = $1", digest)
                    .await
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
        if !self.cache.sessions.contains_key(&id) {
            let stored =
                self.stored("SELECT document FROM sessions WHERE id = $1", &id.to_string()).await?;
            self.cache.sessions.insert(id, stored.ok_or(StoreError::Corrupt("session"))?);
        }
        Ok(self.cache.sessions.get(&id).cloned())
    }

    pub async fn session_named(
        &mut self,
        digest: &str,
    ) -> Result<Option<SessionRecord>, StoreError> {
        if let Some(known) = self.cache.sessions.values().find(|known| known.name_digest == digest)
        {
            return Ok(Some(known.clone()));
        }
        let stored =
            self.stored("SELECT document FROM sessions WHERE name_digest = $1", digest).await?;
        // If it is at hand, it has just lost this name.
        Ok(stored.filter(|stored: &SessionRecord| !self.cache.sessions.contains_key(&stored.id)))
    }

    /// For a row that is not at hand, and so not in the backlog either.
    async fn stored<T: serde::de::DeserializeOwned>(
        &mut self,
        sql: &'static str,
        key: &str,
    ) -> Result<Option<T>, StoreError> {
        let query = sqlx::query_scalar(sql).bind(key);
        Ok(from_documents(query.fetch_all(self.read().db_without_pending_rows()).await?)?.pop())
    }
}
