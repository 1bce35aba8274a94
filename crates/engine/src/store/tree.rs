//! The Merkle tree's hashes, which are kept with the head and with each event.

use std::collections::HashMap;

use sqlx::AssertSqlSafe;
use twokey_core::TakenCheckpoint;
use twokey_policy::Seq;

use super::{
    Reader, Transaction,
    column::{placeholders, to_millis},
};
use crate::model::{
    content::{from_document, to_document},
    error::StoreError,
    tree::StoredHashes,
};

/// An event as the tree holds it.
pub struct Leaf {
    pub seq: Seq,
    pub hashes: StoredHashes,
    /// The event's exact text.
    pub body: String,
}

const KEPT_FOR_EACH_TAKER: i64 = 20;
const MOST_COMPARED: i64 = 100;

impl Reader {
    /// The sizes of the checkpoints that have lately been taken, those of `taker` first.
    pub async fn sizes_taken(&mut self, taker: &str) -> Result<Vec<u64>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT size FROM checkpoints_taken ORDER BY CASE WHEN taker = $1 THEN 0 ELSE 1 END, size DESC LIMIT $2",
        );
        let sizes: Vec<i64> =
            query.bind(taker).bind(MOST_COMPARED).fetch_all(self.db().await?).await?;
        Ok(sizes.into_iter().map(i64::unsigned_abs).collect())
    }
    pub async fn stored_hashes(
        &mut self,
        events: &[Seq],
    ) -> Result<HashMap<Seq, StoredHashes>, StoreError> {
        if events.is_empty() {
            return Ok(HashMap::new());
        }
        let sql =
            format!("SELECT seq, hashes FROM events WHERE seq IN ({})", placeholders(events.len()));
        let mut query = sqlx::query_as(AssertSqlSafe(sql));
        for seq in events {
            query = query.bind(*seq);
        }
        let rows: Vec<(Seq, Vec<u8>)> = query.fetch_all(self.db().await?).await?;
        Ok(rows.into_iter().map(|(seq, hashes)| (seq, StoredHashes::read(&hashes))).collect())
    }

    /// The events above `after` and up to `last`.
    pub async fn leaves_between(&mut self, after: Seq, last: Seq) -> Result<Vec<Leaf>, StoreError> {
        let query = sqlx::query_as(
            "SELECT seq, hashes, body FROM events WHERE seq > $1 AND seq <= $2 ORDER BY seq",
        );
        let rows: Vec<(Seq, Vec<u8>, String)> =
            query.bind(after).bind(last).fetch_all(self.db().await?).await?;
        Ok(rows
            .into_iter()
            .map(|(seq, hashes, body)| Leaf { seq, hashes: StoredHashes::read(&hashes), body })
            .collect())
    }

    pub async fn taken_checkpoint(&mut self) -> Result<Option<TakenCheckpoint>, StoreError> {
        let taken: Option<String> =
            sqlx::query_scalar("SELECT taken FROM head").fetch_one(self.db().await?).await?;
        taken.as_deref().map(from_document).transpose()
    }
}

impl Transaction {
    /// So that what expired while nothing was logged stays expired, whatever the clock says at the next start.
    pub async fn note_time(&mut self) -> Result<(), StoreError> {
        let now = to_millis(self.now());
        sqlx::query("UPDATE head SET time_seen = $1").bind(now).execute(self.db().await?).await?;
        Ok(())
    }

    /// Remembers each taker's latest few, so that receipts can be compared with them.
    pub async fn note_taken(
        &mut self,
        taker: &str,
        taken: &TakenCheckpoint,
    ) -> Result<(), StoreError> {
        if self.read().taken_checkpoint().await?.is_none_or(|last| last.size < taken.size) {
            let query = sqlx::query("UPDATE head SET taken = $1").bind(to_document(taken)?);
            query.execute(self.db().await?).await?;
        }
        for (sql, number) in [
            (
                "INSERT INTO checkpoints_taken (taker, size) VALUES ($1, $2) ON CONFLICT DO NOTHING",
                taken.size.cast_signed(),
            ),
            (
                "DELETE FROM checkpoints_taken WHERE taker = $1 AND size <= \
                 (SELECT size FROM checkpoints_taken WHERE taker = $1 ORDER BY size DESC LIMIT 1 OFFSET $2)",
                KEPT_FOR_EACH_TAKER,
            ),
        ] {
            sqlx::query(sql).bind(taker).bind(number).execute(self.db().await?).await?;
        }
        Ok(())
    }
}
