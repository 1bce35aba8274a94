//! A connection, with the rows that are held back on it. Its fields are private to this file, so
//! that no query can reach the connection while a row that it should see is unsent.

use twokey_core::Time;
use twokey_policy::Seq;

use super::{
    column::from_millis,
    pending_rows::{PendingRows, Row},
    pool::Connection,
    tx_cache::Miss,
};
use crate::model::{error::StoreError, tree::Peaks};

/// A connection to read from. Inside the writer it sees the open transaction.
pub struct Reader {
    connection: Connection,
    pending_rows: PendingRows,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Head {
    pub seq: Seq,
    pub governance: i64,
}

pub struct LogEnd {
    pub head: Head,
    pub peaks: Peaks,
    /// The time of the last event, or a later one that was noted.
    pub at: Time,
}

impl Reader {
    pub(super) fn new(connection: Connection) -> Self {
        Self { connection, pending_rows: PendingRows::default() }
    }

    /// For any statement. The rows that are held back are sent first.
    pub(super) async fn db(&mut self) -> Result<&mut Connection, StoreError> {
        self.pending_rows.send(&mut self.connection).await?;
        Ok(&mut self.connection)
    }

    /// For a query that reads one table. The rows of other tables can stay held back.
    pub(super) async fn db_to_read(&mut self, table: &str) -> Result<&mut Connection, StoreError> {
        if self.pending_rows.has_rows_of(table) {
            return self.db().await;
        }
        Ok(&mut self.connection)
    }

    /// For reading a row that the transaction's cache does not have, and that is thus not held back.
    pub(super) fn db_after(&mut self, _: Miss) -> &mut Connection {
        &mut self.connection
    }

    pub(super) fn hold_back(&mut self, row: Row) {
        self.pending_rows.add(row);
    }

    pub(super) fn start_command(&mut self) {
        self.pending_rows.start_command();
    }

    pub(super) fn end_commands(&mut self) {
        self.pending_rows.end_commands();
    }

    pub(super) fn has_command_written(&self) -> bool {
        self.pending_rows.has_command_written()
    }

    pub(super) async fn undo_command(&mut self) -> Result<(), StoreError> {
        self.pending_rows.undo_command(&mut self.connection).await
    }

    /// A condition that `column` is among the few rows of `subquery`, and is to be looked up by those.
    /// With `IN`, PostgreSQL goes through the whole table for as long as it has no statistics.
    pub(super) fn among(&self, column: &str, subquery: &str) -> String {
        if self.connection.is_sqlite() {
            format!("{column} IN ({subquery})")
        } else {
            format!("{column} = ANY (ARRAY({subquery}))")
        }
    }

    pub(super) fn discard(&mut self) {
        self.connection.discard();
    }

    pub async fn head(&mut self) -> Result<Head, StoreError> {
        let query = sqlx::query_as("SELECT seq, governance FROM head");
        let (seq, governance) = query.fetch_one(self.db().await?).await?;
        Ok(Head { seq, governance })
    }

    pub async fn log_end(&mut self) -> Result<LogEnd, StoreError> {
        let query = sqlx::query_as(
            "SELECT seq, governance, peaks, COALESCE((SELECT at FROM events e WHERE e.seq = head.seq), 0), time_seen FROM head",
        );
        let (seq, governance, peaks, at, time_seen): (Seq, i64, Option<Vec<u8>>, i64, i64) =
            query.fetch_one(self.db().await?).await?;
        Ok(LogEnd {
            head: Head { seq, governance },
            peaks: Peaks::read(seq.cast_unsigned(), &peaks.unwrap_or_default())?,
            at: from_millis(at.max(time_seen))?,
        })
    }
}
