//! All SQL. SQLite and PostgreSQL share every query; they differ in `database` and in migrations.

mod agent;
mod allowance;
pub(crate) mod assessments;
mod audit;
mod backup;
mod batch;
mod cached;
mod column;
mod connect;
mod connection;
mod content;
mod credential;
mod database;
mod delivery;
mod device;
mod due;
mod erasure;
mod event;
pub(crate) mod feed;
mod governance;
mod governance_cache;
mod grant_use;
mod migrate;
pub(crate) mod passkey;
mod pending_rows;
mod proposal;
mod reader;
mod remembered;
mod request;
mod review;
mod saved;
mod session;
mod settings;
mod share;
mod sign_in;
mod tally;
mod trace;
mod transaction;
mod tree;
mod tx_cache;
mod usage;
mod visibility;
mod writer;

use self::connection::Connection;

pub use audit::{Criterion, EventQuery};
pub use connect::Store;
pub use content::Salted;
pub use database::Database;
pub use delivery::ChannelCursor;
pub use due::Due;
pub use event::Logged;
pub use governance_cache::GovernanceCache;
pub use reader::{Head, Reader};
pub use saved::{MOST_SHOWN_BYTES, Saved};
pub use sign_in::StoredSignIn;
pub use transaction::{Committed, Keep, Settled, Transaction};
pub use tree::Leaf;
pub use tx_cache::Subject;
#[cfg(test)]
pub use writer::QUEUE_LENGTH;
pub use writer::{Command, MOST_TRIES, Writer, WriterContext};

pub use self::{audit::WINDOW, share::Share, trace::Trace};
