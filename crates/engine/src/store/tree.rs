//! The Merkle tree's hashes, which are kept with the head and with each event.

use std::collections::{BTreeSet, HashMap};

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
    packed::unpack,
    tree::{Peaks, StoredHashes, from_bytes, to_bytes},
};

/// An event as the tree holds it.
pub struct Leaf {
    pub seq: Seq,
    pub hashes: StoredHashes,
    /// The event's exact text, or none if it is too damaged to unpack.
    pub body: String,
}

/// Of archived events, only the leaves are kept, this many to a row. The hashes between them are worked out again.
pub const TILE: Seq = 256;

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
        let mut found =
            HashMap::from_iter(rows.iter().map(|(seq, hashes)| (*seq, StoredHashes::read(hashes))));

        let missing = events.iter().filter(|seq| !found.contains_key(*seq));
        for tile in BTreeSet::from_iter(missing.map(|seq| (seq - 1) / TILE)) {
            let (leaves, last_hashes) = self.tile(tile).await?;
            let mut subtree = Peaks::default();
            for (seq, leaf) in (tile * TILE + 1..).zip(from_bytes(&leaves)) {
                let hashes = subtree.push_leaf(leaf);
                if events.contains(&seq) {
                    found.insert(
                        seq,
                        if seq % TILE == 0 { StoredHashes::read(&last_hashes) } else { hashes },
                    );
                }
            }
        }
        Ok(found)
    }

    /// Its leaves, and the hashes of the last of them. Both are empty if it has no row.
    async fn tile(&mut self, tile: i64) -> Result<(Vec<u8>, Vec<u8>), StoreError> {
        let query =
            sqlx::query_as("SELECT leaves, last_hashes FROM archived_tiles WHERE tile = $1");
        Ok(query.bind(tile).fetch_optional(self.db().await?).await?.unwrap_or_default())
    }

    /// The tree as it was with `size` events.
    pub async fn peaks_at(&mut self, size: Seq) -> Result<Peaks, StoreError> {
        let places = Peaks::places(size.cast_unsigned());
        let stored =
            self.stored_hashes(&Vec::from_iter(places.iter().map(|(seq, _)| *seq))).await?;
        let peaks =
            places.iter().filter_map(|(seq, level)| stored.get(seq)?.0.get(*level).copied());
        Peaks::read(size.cast_unsigned(), &to_bytes(&Vec::from_iter(peaks)))
    }

    /// The events above `after` and up to `last`.
    pub async fn leaves_between(&mut self, after: Seq, last: Seq) -> Result<Vec<Leaf>, StoreError> {
        let query = sqlx::query_as(
            "SELECT seq, hashes, packed FROM events WHERE seq > $1 AND seq <= $2 ORDER BY seq",
        );
        let rows: Vec<(Seq, Vec<u8>, Vec<u8>)> =
            query.bind(after).bind(last).fetch_all(self.db().await?).await?;
        Ok(rows
            .into_iter()
            .map(|(seq, hashes, packed)| Leaf {
                seq,
                hashes: StoredHashes::read(&hashes),
                body: unpack(packed).unwrap_or_default(),
            })
            .collect())
    }

    pub async fn taken_checkpoint(&mut self) -> Result<Option<TakenCheckpoint>, StoreError> {
        let taken: Option<String> =
            sqlx::query_scalar("SELECT taken FROM head").fetch_one(self.db().await?).await?;
        taken.as_deref().map(from_document).transpose()
    }
}

impl Transaction {
    /// Adds the leaves of a tile's events, as far as `last`, to those that its row has.
    pub async fn keep_tile(&mut self, tile: i64, last: Seq) -> Result<(), StoreError> {
        let (mut leaves, _) = self.read().tile(tile).await?;
        let after = tile * TILE + super::column::to_count(from_bytes(&leaves).len());
        let last = last.min((tile + 1) * TILE);
        if after >= last {
            return Ok(());
        }
        let query = sqlx::query_scalar(
            "SELECT hashes FROM events WHERE seq > $1 AND seq <= $2 ORDER BY seq",
        );
        let mut rows: Vec<Vec<u8>> =
            query.bind(after).bind(last).fetch_all(self.db().await?).await?;
        if super::column::to_count(rows.len()) != last - after {
            return Err(StoreError::Corrupt("event"));
        }
        leaves.extend(rows.iter().flat_map(|hashes| StoredHashes::read(hashes).leaf().0));
        let query = sqlx::query(
            "INSERT INTO archived_tiles (tile, leaves, last_hashes) VALUES ($1, $2, $3) \
             ON CONFLICT (tile) DO UPDATE SET leaves = $2, last_hashes = $3",
        );
        query
            .bind(tile)
            .bind(leaves)
            .bind(rows.pop().unwrap_or_default())
            .execute(self.db().await?)
            .await?;
        Ok(())
    }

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
