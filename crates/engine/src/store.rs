//! All SQL. SQLite and PostgreSQL share every query; they differ in `database` and in migrations.

mod agent;
mod allowance;
mod at_hand;
mod audit;
mod backlog;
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
mod governance;
mod moving;
mod remembered;
mod request;
mod review;
mod session;
mod sign_in;
mod tally;
mod tree;
mod usage;
mod write;

pub use at_hand::Subject;
pub use audit::{Criterion, Sieve};
pub use connect::Store;
use connection::Connection;
pub use content::{Content, Contents, Part, Salted};
pub use database::Database;
pub use delivery::Place;
pub use due::Due;
pub use event::Logged;
pub use sign_in::StoredSignIn;
use twokey_policy::Seq;
pub use write::{Committed, Keep, Write};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{0}")]
    Database(#[from] sqlx::Error),
    #[error("migrating the database failed: {0}")]
    Migration(sqlx::migrate::MigrateError),
    #[error(
        "a newer Twokey has upgraded it, to schema {0}, which this version does not know. Run that version or a later one"
    )]
    Newer(i64),
    #[error("{0}")]
    Location(String),
    /// Names what is wrong and never quotes it, since it may hold secrets.
    #[error("a stored {0} is missing or unreadable")]
    Corrupt(&'static str),
    #[error("the database refused a row: {0}")]
    HeldBackRow(String),
    #[error("the write was not confirmed")]
    NotCommitted,
}

/// A connection to read from. Inside the writer it sees the open transaction.
pub struct Reader {
    connection: Connection,
    backlog: backlog::Backlog,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Head {
    pub seq: Seq,
    pub governance: i64,
}

impl Reader {
    fn new(connection: Connection) -> Self {
        Self { connection, backlog: Default::default() }
    }

    async fn db(&mut self) -> Result<&mut Connection, StoreError> {
        self.backlog.send(&mut self.connection).await?;
        Ok(&mut self.connection)
    }

    /// Only for reading rows that cannot be in the backlog.
    fn db_without_backlog(&mut self) -> &mut Connection {
        &mut self.connection
    }

    pub async fn head(&mut self) -> Result<Head, StoreError> {
        let query = sqlx::query_as("SELECT seq, governance FROM head");
        let (seq, governance) = query.fetch_one(self.db().await?).await?;
        Ok(Head { seq, governance })
    }
}
