//! Taking archived requests out of the database.

use std::collections::BTreeSet;

use sqlx::AssertSqlSafe;
use twokey_core::{BatchId, RequestId, Time};
use twokey_policy::Seq;

use super::{
    Reader, Transaction,
    block::{BLOCK, block_of},
    column::{from_packed_rows, from_word, padded, placeholders, to_count, to_millis},
    content::BYTES_OF_REQUEST,
    due::{MOST_AT_A_TIME, MOST_BYTES_AT_A_TIME},
};
use crate::model::{
    archive::ArchiveFile,
    error::StoreError,
    event::{Actor, EventKind},
    request::RequestRecord,
};

/// What must hold of a request `r` for it to leave. `$1` is now, and `$2` the time that archiving reaches.
const CAN_LEAVE: &str = "r.deadline IS NULL AND r.queued + 0 = 0 \
    AND (SELECT MAX(e.seq + 0) FROM events e WHERE e.request_id = r.id) <= (SELECT archived FROM head) \
    AND NOT EXISTS (SELECT 1 FROM reviews x WHERE x.request_id = r.id) \
    AND NOT EXISTS (SELECT 1 FROM remembered x WHERE x.request_id = r.id AND x.lapses_at > $1) \
    AND NOT EXISTS (SELECT 1 FROM allowances x WHERE x.request_id = r.id AND x.ends_at > $1) \
    AND NOT EXISTS (SELECT 1 FROM shares x WHERE x.request_id = r.id AND x.ends_at > $1) \
    AND NOT EXISTS (SELECT 1 FROM traces x JOIN sessions s ON s.id = r.session_id WHERE x.request_id = r.id AND s.active_at >= $2)";

const BLOCKS_AT_A_TIME: i64 = 32;

impl Reader {
    /// The last event that is in the archive, or 0.
    pub async fn archived(&mut self) -> Result<Seq, StoreError> {
        Ok(sqlx::query_scalar("SELECT archived FROM head").fetch_one(self.db().await?).await?)
    }

    /// Newest first.
    pub async fn archive_files(&mut self, limit: i64) -> Result<Vec<ArchiveFile>, StoreError> {
        let events = self.last_events_of_kind("database.archived", limit).await?;
        let files = events.into_iter().filter_map(|event| match event.event_kind {
            EventKind::Archived(file) => Some(file),
            _ => None,
        });
        Ok(files.collect())
    }

    pub async fn has_requests_between(
        &mut self,
        after: Seq,
        last: Seq,
    ) -> Result<bool, StoreError> {
        let query = sqlx::query(
            "SELECT 1 FROM events WHERE seq > $1 AND seq <= $2 AND request_id || '' <> '' LIMIT 1",
        );
        Ok(query.bind(after).bind(last).fetch_optional(self.db().await?).await?.is_some())
    }

    /// The names of the files that hold content, oldest first: any at all, or some of one request's.
    pub async fn archives_with_content(
        &mut self,
        request: Option<RequestId>,
    ) -> Result<Vec<String>, StoreError> {
        let mut files = self.archive_files(i64::MAX).await?;
        files.retain(|file| file.has_content);
        if let Some(request) = request.filter(|_| !files.is_empty()) {
            let mut logged = self.events_of_request(request).await?;
            logged.retain(|logged| !logged.event.content.is_empty());
            files.retain(|file| {
                logged.iter().any(|logged| (file.first..=file.last).contains(&logged.event.seq))
            });
        }
        Ok(files.into_iter().rev().map(|file| file.file).collect())
    }

    /// The next requests above `after` whose first event is archived, as many as one command should take on.
    pub async fn next_archived_requests(
        &mut self,
        after: Seq,
    ) -> Result<Vec<(Seq, RequestId)>, StoreError> {
        let query = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT r.seq, r.id, {BYTES_OF_REQUEST} FROM requests r \
             WHERE r.seq > $1 AND r.seq <= (SELECT archived FROM head) ORDER BY r.seq LIMIT $2"
        )));
        let rows: Vec<(Seq, String, i64)> =
            query.bind(after).bind(to_count(MOST_AT_A_TIME)).fetch_all(self.db().await?).await?;
        let mut requests = Vec::new();
        let mut bytes = 0;
        for (seq, id, size) in rows {
            requests.push((seq, from_word(&id)?));
            bytes += size;
            if bytes >= MOST_BYTES_AT_A_TIME {
                break;
            }
        }
        Ok(requests)
    }
}

impl Transaction {
    pub async fn note_archived(
        &mut self,
        file: ArchiveFile,
        actor: Actor,
    ) -> Result<(), StoreError> {
        sqlx::query("UPDATE head SET archived = $1")
            .bind(file.last)
            .execute(self.db().await?)
            .await?;
        self.record(actor, None, EventKind::Archived(file));
        Ok(())
    }

    /// Those that are settled and archived whole, and that nothing in force rests on.
    pub async fn able_to_leave(
        &mut self,
        ids: &[RequestId],
        cutoff: Time,
    ) -> Result<Vec<RequestRecord>, StoreError> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let ids = padded(ids.to_vec());
        let list = Vec::from_iter((0..ids.len()).map(|index| format!("${}", index + 3))).join(", ");
        let sql = format!("SELECT r.packed FROM requests r WHERE r.id IN ({list}) AND {CAN_LEAVE}");
        let query = sqlx::query_scalar(AssertSqlSafe(sql))
            .bind(to_millis(self.now()))
            .bind(to_millis(cutoff));
        let query = ids.iter().fold(query, |query, id| query.bind(id.to_string()));
        from_packed_rows(query.fetch_all(self.db().await?).await?)
    }

    pub async fn delete_requests(&mut self, ids: &BTreeSet<RequestId>) -> Result<(), StoreError> {
        if ids.is_empty() {
            return Ok(());
        }
        let ids = padded(Vec::from_iter(ids.iter().map(RequestId::to_string)));
        let list = placeholders(ids.len());
        let its_events = self
            .read()
            .among("seq", &format!("SELECT e.seq FROM events e WHERE e.request_id IN ({list})"));
        let its_text = self
            .read()
            .among("seq", &format!("SELECT r.seq FROM requests r WHERE r.id IN ({list})"));
        let named = format!("request_id IN ({list})");
        for (table, condition) in [
            ("contents", &its_events),
            ("summaries", &its_text),
            ("added_texts", &its_text),
            ("traces", &named),
            ("allowances", &named),
            ("remembered", &named),
            ("shares", &named),
            ("audiences", &named),
            ("events", &named),
            ("requests", &format!("id IN ({list})")),
        ] {
            let query =
                sqlx::query(AssertSqlSafe(format!("DELETE FROM {table} WHERE {condition}")));
            ids.iter().fold(query, |query, id| query.bind(id)).execute(self.db().await?).await?;
        }
        // Or a later command of this transaction could write one of them back.
        self.cache = Default::default();
        Ok(())
    }

    pub async fn delete_batch(&mut self, id: BatchId) -> Result<(), StoreError> {
        sqlx::query("DELETE FROM batches WHERE id = $1")
            .bind(id.to_string())
            .execute(self.db().await?)
            .await?;
        Ok(())
    }

    /// Indexes some archived blocks anew, from the one that has the event `first`. Returns where to go on.
    pub async fn reindex_blocks(&mut self, first: Seq) -> Result<Option<Seq>, StoreError> {
        let whole_blocks = self.read().head().await?.seq / BLOCK;
        let end = (block_of(self.read().archived().await?) + 1).min(whole_blocks);
        let start = block_of(first);
        let stop = (start + BLOCKS_AT_A_TIME).min(end);
        if start >= stop {
            return Ok(None);
        }
        let query = sqlx::query("DELETE FROM block_terms WHERE block >= $1 AND block < $2");
        query.bind(start).bind(stop).execute(self.db().await?).await?;
        self.read().index_blocks(start * BLOCK, stop * BLOCK).await?;
        Ok(Some(stop * BLOCK + 1))
    }

    /// Returns whether there may be more.
    pub async fn delete_turns_of_sessions_idle_since(
        &mut self,
        time: Time,
    ) -> Result<bool, StoreError> {
        let query = sqlx::query(
            "DELETE FROM turns WHERE session_id IN (SELECT t.session_id FROM turns t \
             WHERE (SELECT s.active_at FROM sessions s WHERE s.id = t.session_id) < $1 LIMIT 2000)",
        );
        Ok(query.bind(to_millis(time)).execute(self.db().await?).await?.rows_affected() > 0)
    }
}
