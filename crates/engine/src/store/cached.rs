//! The writer's reads, which look in the transaction's cache first.

use std::sync::Arc;

use sqlx::AssertSqlSafe;
use twokey_core::{Listing, RequestId};
use twokey_policy::Seq;

use super::{
    Transaction,
    column::{from_documents, from_packed_rows, padded, placeholders, row_placeholders},
    tx_cache::{Miss, Subject},
};
use crate::model::{
    content::{Part, from_document},
    error::StoreError,
    packed::from_packed,
    request::RequestRecord,
    session::SessionRecord,
};

impl Transaction {
    pub async fn read_ahead(&mut self, subjects: Vec<Subject>) -> Result<(), StoreError> {
        let mut requests = Vec::new();
        let mut agents = Vec::new();
        let mut keys = Vec::new();
        let mut sessions = Vec::new();
        for subject in subjects {
            match subject {
                Subject::Request(id) => requests.push(id.to_string()),
                Subject::NewCall(call) => {
                    agents.push(call.agent_id);
                    keys.extend(call.idempotency_digest);
                    let turn = call.turn_digest.unwrap_or_default();
                    sessions.extend(call.session_digest.map(|session| (session, turn)));
                }
            }
        }
        self.read_usage(agents).await?;
        self.read_requests(requests).await?;
        self.read_keys(keys).await?;
        self.read_sessions(sessions).await
    }

    /// With their hashes and sessions. What cannot be read fails only its own command, which reads it again.
    async fn read_requests(&mut self, ids: Vec<String>) -> Result<(), StoreError> {
        if ids.is_empty() {
            return Ok(());
        }
        let ids = padded(ids);
        // Subqueries, since PostgreSQL can plan a join as a walk through a whole index.
        let sql = format!(
            "SELECT r.packed, (SELECT c.packed FROM contents c WHERE c.seq = r.seq AND c.part = '{}'), \
             COALESCE((SELECT s.document FROM sessions s WHERE s.id = r.session_id), '') \
             FROM requests r WHERE r.id IN ({})",
            Listing::NAME,
            placeholders(ids.len())
        );
        let query =
            ids.into_iter().fold(sqlx::query_as(AssertSqlSafe(sql)), |query, id| query.bind(id));
        let rows: Vec<(Vec<u8>, Option<Vec<u8>>, String)> =
            query.fetch_all(self.db().await?).await?;
        for (request, listing, session) in rows {
            let Ok(record) = from_packed::<RequestRecord>(request) else { continue };
            if let Some(Ok(Listing { request_hash, .. })) = listing.map(from_packed) {
                self.note_hash(record.seq(), request_hash);
            }
            if !session.is_empty()
                && let Ok(session) = from_document(&session)
            {
                self.cache.keep_session(session);
            }
            self.cache.keep_request(Arc::new(record));
        }
        Ok(())
    }

    async fn read_keys(&mut self, digests: Vec<String>) -> Result<(), StoreError> {
        if digests.is_empty() {
            return Ok(());
        }
        let digests = padded(digests);
        let sql = format!(
            "SELECT idempotency_digest FROM requests WHERE idempotency_digest IN ({})",
            placeholders(digests.len())
        );
        let query = digests
            .iter()
            .fold(sqlx::query_scalar(AssertSqlSafe(sql)), |query, digest| query.bind(digest));
        let used: Vec<String> = query.fetch_all(self.db().await?).await?;
        self.cache.unused_keys.extend(digests.into_iter().filter(|digest| !used.contains(digest)));
        Ok(())
    }

    /// By the digests of their names, each with that of a turn.
    async fn read_sessions(&mut self, wanted: Vec<(String, String)>) -> Result<(), StoreError> {
        if wanted.is_empty() {
            return Ok(());
        }
        let wanted = padded(wanted);
        let sql = format!(
            "WITH wanted (name, turn) AS (VALUES {}) \
             SELECT COALESCE((SELECT s.document FROM sessions s WHERE s.name_digest = wanted.name), ''), \
             COALESCE((SELECT t.digest FROM turns t WHERE t.digest = wanted.turn \
             AND t.session_id = (SELECT s.id FROM sessions s WHERE s.name_digest = wanted.name)), '') FROM wanted",
            row_placeholders(wanted.len(), 2)
        );
        let mut query = sqlx::query_as(AssertSqlSafe(sql));
        for (name, turn) in wanted {
            query = query.bind(name).bind(turn);
        }
        let mut rows: Vec<(String, String)> = query.fetch_all(self.db().await?).await?;
        rows.dedup();
        for (document, known_turn) in rows {
            let Ok(session) = from_document::<SessionRecord>(&document) else { continue };
            if !known_turn.is_empty() {
                self.cache.keep_turn(session.id, &known_turn);
            }
            self.cache.keep_session(session);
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
            Err(_) if self.cache.unused_keys.contains(digest) => Ok(None),
            Err(miss) => {
                let query =
                    sqlx::query_scalar("SELECT packed FROM requests WHERE idempotency_digest = $1");
                let rows = query.bind(digest).fetch_all(self.read().db_after(miss)).await?;
                Ok(from_packed_rows(rows)?.pop())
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
        let stored = self.stored_session(miss, sql, &id.to_string()).await?;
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
        let stored: Option<SessionRecord> = self.stored_session(miss, sql, digest).await?;
        // A session that is cached, but not under this name, lost the name in this transaction.
        Ok(stored.filter(|stored| self.cache.session(stored.id).is_err()))
    }

    async fn stored_session(
        &mut self,
        miss: Miss,
        sql: &'static str,
        key: &str,
    ) -> Result<Option<SessionRecord>, StoreError> {
        let query = sqlx::query_scalar(sql).bind(key);
        Ok(from_documents(query.fetch_all(self.read().db_after(miss)).await?)?.pop())
    }
}
