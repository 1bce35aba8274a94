//! Moving the rows that 0.1.0 stored into the packed tables, oldest first. Each step deletes what it
//! has moved, in the same transaction, so a start that is killed goes on where it stopped.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use sqlx::{AssertSqlSafe, Row};
use twokey_core::Call;
use twokey_policy::Seq;

use super::{
    Reader,
    column::to_count,
    pending_rows::{Cell, OnConflict, Table, cells},
};
use crate::model::{
    content::{Part, from_document},
    digest,
    error::StoreError,
    packed::pack,
    parts::{Details, listing},
};

/// The migration after which the rows are moved.
pub const OLD_TABLES_SET_ASIDE: i64 = 11;

const EVENTS_AT_A_TIME: Seq = 4096;
const CONTENT_BYTES_AT_A_TIME: i64 = 16 << 20;
const REPORT_INTERVAL: Duration = Duration::from_secs(2);

// These are the tables as that migration leaves them, whatever later ones do.
const fn table(name: &'static str, columns: &'static str) -> Table {
    Table { name, columns, on_conflict: OnConflict::Never }
}
static EVENTS: Table = table(
    "events",
    "seq, at, kind, family, agent_id, user_id, subject_id, request_id, session_id, tool, state, exception, notice, hashes, packed",
);
static REQUESTS: Table = table(
    "requests",
    "seq, id, agent_id, session_id, tool, state, idempotency_digest, deadline, timer, queued, unreported, late, erased, packed",
);
static CONTENTS: Table = table("contents", "seq, part, bytes, salt, packed");
static SUMMARIES: Table = table("summaries", "seq, correlation_digest, folded");

fn type_of(column: &str) -> &'static str {
    match column {
        "seq" | "at" | "deadline" | "timer" | "queued" | "unreported" | "late" | "erased" => {
            "BIGINT"
        }
        "hashes" => "BLOB",
        _ => "TEXT",
    }
}

/// Tells the server's log how far the upgrade has come. A new database has nothing to tell.
pub struct Progress {
    events: Seq,
    reported_at: Option<Instant>,
}

impl Progress {
    pub fn start(events: Seq) -> Self {
        if events > 0 {
            tracing::info!(events, "upgrading the database, which is safe to stop and start again");
        }
        Self { events, reported_at: None }
    }

    pub fn note(&mut self, moved: Seq) {
        if self.reported_at.is_none_or(|then| then.elapsed() >= REPORT_INTERVAL) {
            let percent = moved * 100 / self.events.max(1);
            tracing::info!(moved, events = self.events, "upgrading the database: {percent}%");
            self.reported_at = Some(Instant::now());
        }
    }

    pub fn finish(self) {
        if self.events > 0 {
            tracing::info!("upgraded the database");
        }
    }
}

/// Returns the last event that it moved, or `None` if none was left.
pub async fn move_some_rows(db: &mut Reader) -> Result<Option<Seq>, StoreError> {
    let query = sqlx::query_scalar("SELECT seq FROM old_events ORDER BY seq LIMIT 1");
    let Some(first) = query.fetch_optional(db.db().await?).await? else { return Ok(None) };
    let last = last_of_step(db, first).await?;

    move_table(db, &EVENTS, "body", first, last).await?;
    move_table(db, &REQUESTS, "document", first, last).await?;
    move_contents(db, first, last).await?;
    let query = sqlx::query_scalar("SELECT COALESCE(MAX(block) + 1, 0) FROM block_terms");
    let indexed_blocks: i64 = query.fetch_one(db.db().await?).await?;
    db.index_blocks(indexed_blocks * super::block::BLOCK, last).await?;
    for table in ["old_events", "old_requests", "old_contents", "old_summaries"] {
        let query = sqlx::query(AssertSqlSafe(format!(
            "DELETE FROM {table} WHERE seq >= $1 AND seq <= $2"
        )));
        query.bind(first).bind(last).execute(db.db().await?).await?;
    }
    Ok(Some(last))
}

async fn last_of_step(db: &mut Reader, first: Seq) -> Result<Seq, StoreError> {
    let last = (first + EVENTS_AT_A_TIME - 1).min(db.head().await?.seq).max(first);
    let query = sqlx::query_as(
        "SELECT seq, CAST(octet_length(body) AS BIGINT) FROM old_contents WHERE seq >= $1 AND seq <= $2 ORDER BY seq",
    );
    let sizes: Vec<(Seq, i64)> = query.bind(first).bind(last).fetch_all(db.db().await?).await?;
    let mut bytes = 0;
    for (seq, size) in sizes {
        bytes += size;
        if bytes >= CONTENT_BYTES_AT_A_TIME {
            return Ok(seq);
        }
    }
    Ok(last)
}

/// Copies all columns as they are, but for the last, which it packs from the column `json`.
async fn move_table(
    db: &mut Reader,
    table: &'static Table,
    json: &str,
    first: Seq,
    last: Seq,
) -> Result<(), StoreError> {
    let kept = table.columns.trim_end_matches(", packed");
    let sql = format!(
        "SELECT {kept}, {json} FROM old_{} WHERE seq >= $1 AND seq <= $2 ORDER BY seq",
        table.name
    );
    let query = sqlx::query(AssertSqlSafe(sql)).bind(first).bind(last);
    for row in query.fetch_all(db.db().await?).await? {
        let mut cells = Vec::new();
        for (index, column) in kept.split(", ").enumerate() {
            cells.push(Cell::read(&row, index, type_of(column))?);
        }
        cells.push(pack(&row.try_get::<String, _>(cells.len())?).into());
        db.hold_back(table.row(cells));
    }
    Ok(())
}

/// Also makes the texts that requests are found by anew: with their arguments, and without their
/// secrets, which a search could otherwise spell out letter by letter.
async fn move_contents(db: &mut Reader, first: Seq, last: Seq) -> Result<(), StoreError> {
    let query = sqlx::query_as(
        "SELECT c.seq, c.part, c.salt, c.body, COALESCE((SELECT r.seq FROM requests r WHERE r.id = c.owner_id), 0) \
         FROM old_contents c WHERE c.seq >= $1 AND c.seq <= $2 AND c.body <> '' ORDER BY c.seq",
    );
    let rows: Vec<(Seq, String, Vec<u8>, String, Seq)> =
        query.bind(first).bind(last).fetch_all(db.db().await?).await?;

    let mut details = BTreeMap::<Seq, Details>::new();
    let mut calls = Vec::new();
    for (event, part, salt, body, request) in rows {
        // What cannot be read is moved all the same, and is found by no text.
        if part == Call::NAME {
            calls.extend(from_document::<Call>(&body).map(|call| (event, request, call)));
        } else if part == Details::NAME {
            details.extend(from_document(&body).map(|read| (event, read)));
        }
        db.hold_back(CONTENTS.row(cells![event, part, to_count(body.len()), salt, pack(&body)]));
    }

    for (event, request, call) in calls {
        let Details { summary, correlation_id, .. } = details.remove(&event).unwrap_or_default();
        let listed = listing(&call, summary.as_deref(), "")?;
        if event == request {
            let correlation_digest = correlation_id.map(|id| digest::sha256(&[id.as_bytes()]));
            let text = listed.summary.followed_by(&listed.arguments);
            db.hold_back(SUMMARIES.row(cells![request, correlation_digest, text.as_str()]));
        } else if request > 0 {
            let query = sqlx::query("INSERT INTO added_texts (seq, folded) VALUES ($1, $2)");
            query.bind(request).bind(listed.arguments.as_str()).execute(db.db().await?).await?;
        }
    }
    Ok(())
}
