//! Copying every table from SQLite to PostgreSQL.

use sqlx::{AssertSqlSafe, Row};

use super::{
    Reader, Store, column::row_placeholders, connect::Locked, pending_rows::Cell, reader::LogEnd,
};
use crate::model::error::StoreError;

/// A row can hold megabytes.
const ROWS_AT_A_TIME: usize = 100;
const EVENTS_AT_A_TIME: i64 = 5000;

/// A whole copy that is yet to be committed.
pub struct Staged(Locked);

impl Staged {
    pub async fn commit(self) -> Result<(), StoreError> {
        self.0.commit().await
    }
}

impl Store {
    /// `progress` hears of each table, and of its number of rows.
    pub async fn copy_from(
        &self,
        source: &mut Reader,
        progress: impl Fn(&str, u64),
    ) -> Result<Staged, StoreError> {
        let mut locked = self.lock().await?;
        let target = &mut locked.reader;
        if target.head().await?.seq > 0 {
            return Err(StoreError::Location(
                "the PostgreSQL database has been used by Twokey already. Name an empty one".into(),
            ));
        }
        let clear = "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0; DELETE FROM head";
        sqlx::raw_sql(clear).execute(target.db().await?).await?;
        // In the order in which they were made, so that a row comes after those that it refers to.
        let tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB '*sql[xi]*' ORDER BY rowid";
        for table in sqlx::query_scalar::<_, String>(tables).fetch_all(source.db().await?).await? {
            progress(&table, copy_table(&table, source, target).await?);
        }
        check_log(target).await?;
        Ok(Staged(locked))
    }
}

async fn copy_table(
    table: &str,
    source: &mut Reader,
    target: &mut Reader,
) -> Result<u64, StoreError> {
    let query = sqlx::query_as("SELECT name, type FROM pragma_table_info($1)").bind(table);
    let (names, types): (Vec<String>, Vec<String>) =
        query.fetch_all(source.db().await?).await?.into_iter().unzip();
    let names = names.join(", ");
    let mut last = i64::MIN;
    let mut copied = 0;
    loop {
        let sql = format!(
            "SELECT {names}, rowid FROM {table} WHERE rowid > $1 ORDER BY rowid LIMIT {ROWS_AT_A_TIME}"
        );
        let rows = sqlx::query(AssertSqlSafe(sql)).bind(last).fetch_all(source.db().await?).await?;
        let Some(last_row) = rows.last() else { return Ok(copied) };
        last = last_row.try_get(types.len())?;
        let sql = format!(
            "INSERT INTO {table} ({names}) VALUES {}",
            row_placeholders(rows.len(), types.len())
        );
        let mut insert = sqlx::query(AssertSqlSafe(sql));
        for row in &rows {
            for (column, kind) in types.iter().enumerate() {
                insert = Cell::read(row, column, kind)?.bind_to(insert);
            }
        }
        copied += insert.execute(target.db().await?).await?.rows_affected();
    }
}

/// Builds the tree again from the events as they have arrived, but for those that are archived.
async fn check_log(target: &mut Reader) -> Result<(), StoreError> {
    let LogEnd { head, peaks: stored, .. } = target.log_end().await?;
    let archived = target.archived().await?;
    let mut built = target.peaks_at(archived).await?;
    for after in (archived..head.seq).step_by(EVENTS_AT_A_TIME as usize) {
        for leaf in target.leaves_between(after, after + EVENTS_AT_A_TIME).await? {
            built.push(&leaf.body);
        }
    }
    if built.root() != stored.root() {
        return Err(StoreError::Location(
            "the log's events do not match its tree. `twokey audit verify` on an export says where"
                .into(),
        ));
    }
    Ok(())
}
