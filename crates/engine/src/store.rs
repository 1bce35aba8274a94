//! All SQL. SQLite and PostgreSQL share every query; they differ in `database` and in migrations.

mod agent;
mod allowance;
pub(crate) mod assessments;
mod audit;
mod backup;
mod batch;
mod column;
mod connect;
mod connection;
mod content;
mod credential;
mod database;
mod delivery;
mod due;
mod erasure;
mod event;
pub(crate) mod feed;
pub(crate) mod governance;
mod migrate;
pub(crate) mod passkey;
mod pending_rows;
pub(crate) mod recent;
mod remembered;
mod request;
mod review;
mod session;
mod settings;
mod sign_in;
mod tally;
mod transaction;
mod tree;
mod tx_cache;
mod usage;

use self::connection::Connection;
use crate::model::error::StoreError;
pub use audit::{Criterion, EventQuery};
pub use connect::Store;
pub use content::Salted;
pub use database::Database;
pub use delivery::ChannelCursor;
pub use due::Due;
pub use event::Logged;
pub use sign_in::StoredSignIn;
pub use transaction::{Committed, Keep, Transaction};
use twokey_policy::Seq;
pub use tx_cache::Subject;

/// A connection to read from. Inside the writer it sees the open transaction.
pub struct Reader {
    connection: Connection,
    pending_rows: pending_rows::PendingRows,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Head {
    pub seq: Seq,
    pub governance: i64,
}

impl Reader {
    fn new(connection: Connection) -> Self {
        Self { connection, pending_rows: Default::default() }
    }

    async fn db(&mut self) -> Result<&mut Connection, StoreError> {
        self.pending_rows.send(&mut self.connection).await?;
        Ok(&mut self.connection)
    }

    /// Only for reading rows that cannot be in the backlog.
    fn db_without_pending_rows(&mut self) -> &mut Connection {
        &mut self.connection
    }

    pub async fn head(&mut self) -> Result<Head, StoreError> {
        let query = sqlx::query_as("SELECT seq, governance FROM head");
        let (seq, governance) = query.fetch_one(self.db().await?).await?;
        Ok(Head { seq, governance })
    }
}
