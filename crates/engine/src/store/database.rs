//! Where the data lives, and what differs between SQLite and PostgreSQL.

use std::{
    fs,
    path::{Path, PathBuf},
};

use sqlx::{
    ConnectOptions, SqlSafeStr, SqliteConnection,
    migrate::{Migration, MigrationType, Migrator},
    sqlite::SqliteConnectOptions,
};
use url::Url;

use crate::model::error::StoreError;

const SQLITE_FILE: &str = "twokey.db";

pub(super) struct Dialect {
    migrations: fn() -> Vec<Migration>,
    pub set_up_reader: &'static str,
    pub set_up_writer: &'static str,
    pub begin_locked: &'static str,
    pub commit: &'static str,
    /// Where several machines share a database, its clock is the one that counts.
    pub time: Option<&'static str>,
    /// Clears old copies of rows out of the database's own journal, where that can be done.
    pub scrub: Option<&'static str>,
    pub shrink: Option<&'static str>,
    pub readers: u32,
}

impl Dialect {
    pub fn migrator(&self) -> Migrator {
        Migrator::with_migrations((self.migrations)())
    }
}

/// Called by the lists that `build.rs` writes.
fn migration(version: i64, description: &'static str, sql: &'static str) -> Migration {
    Migration::new(version, description.into(), MigrationType::Simple, sql.into_sql_str(), false)
}

static SQLITE: Dialect = Dialect {
    migrations: || include!(concat!(env!("OUT_DIR"), "/sqlite.rs")),
    set_up_reader: "PRAGMA query_only = ON; PRAGMA cache_size = -1000",
    // Savepoints would otherwise spill pages, and the text in them, into the system's temporary folder.
    // A long WAL lets a checkpoint write each busy page once.
    set_up_writer: "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; \
                    PRAGMA temp_store = MEMORY; PRAGMA cache_size = -4000; PRAGMA wal_autocheckpoint = 10000",
    begin_locked: "BEGIN IMMEDIATE",
    commit: "COMMIT",
    time: None,
    // No write can start while it waits for readers, so it hardly waits.
    scrub: Some(
        "PRAGMA busy_timeout = 20; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 5000",
    ),
    shrink: Some("PRAGMA incremental_vacuum(1000)"),
    readers: 4,
};

/// Each query is written for an index. A plan that is made while a table is still small would scan it
/// instead, and is kept while the table grows. Where only a scan can do, its made-up cost would start the compiler.
macro_rules! with_indexes {
    ($settings:literal) => {
        concat!("SET enable_seqscan = off; SET jit = off; ", $settings)
    };
}

static POSTGRES: Dialect = Dialect {
    migrations: || include!(concat!(env!("OUT_DIR"), "/postgres.rs")),
    set_up_reader: with_indexes!(
        "SET default_transaction_read_only = on; SET statement_timeout = '10s'"
    ),
    // The time-outs take the lock from a replica that is frozen or cut off.
    set_up_writer: with_indexes!(
        "SET synchronous_commit = on;  SET lock_timeout = '5s'; \
        SET statement_timeout = '10s'; SET idle_in_transaction_session_timeout = '10s'; \
        SET tcp_user_timeout = '10s'"
    ),
    // Read committed, so that statements after the lock see all that its last holder wrote.
    // The number spells "twokey".
    begin_locked: "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(128056319239545)::text",
    commit: "NOTIFY twokey; COMMIT",
    time: Some("SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint"),
    scrub: None,
    shrink: None,
    readers: 8,
};

#[derive(Clone)]
pub struct Database {
    pub(super) url: Url,
    pub(super) dialect: &'static Dialect,
}

impl Database {
    /// The SQLite file in `folder`. Both are created if need be, for their owner's eyes only.
    pub fn sqlite_in(folder: &Path) -> Result<Self, StoreError> {
        let unusable = |cause: &dyn std::fmt::Display| {
            StoreError::Location(format!(
                "cannot keep data in {}: {cause}. Name a folder that you can write to with --data",
                folder.display()
            ))
        };
        let file = create_private(folder).map_err(|cause| unusable(&cause))?;
        Self::sqlite_at(&file)
    }

    pub fn sqlite_at(file: &Path) -> Result<Self, StoreError> {
        let url = std::path::absolute(file).ok().and_then(|file| Url::from_file_path(file).ok());
        let url = url
            .ok_or_else(|| StoreError::Location(format!("{} is no usable path", file.display())))?;
        Self::from_url(&format!("sqlite://{}", url.path()))
    }

    /// `None` for PostgreSQL.
    pub fn file(&self) -> Option<PathBuf> {
        if self.url.scheme() != "sqlite" {
            return None;
        }
        let options = SqliteConnectOptions::from_url(&self.url).ok()?;
        Some(options.get_filename().to_owned())
    }

    /// One connection to a SQLite file, outside any pool and without migrating.
    pub(super) async fn connect(&self) -> Result<SqliteConnection, StoreError> {
        Ok(SqliteConnectOptions::from_url(&self.url)?.disable_statement_logging().connect().await?)
    }

    pub fn file_in(folder: &Path) -> PathBuf {
        folder.join(SQLITE_FILE)
    }

    pub fn from_url(url: &str) -> Result<Self, StoreError> {
        // The URL may hold a password, so no message repeats it.
        let refuse = |rule| StoreError::Location(format!("the database URL {rule}"));
        let mut url = Url::parse(url).map_err(|cause| refuse(format!("is not a URL: {cause}")))?;
        let mode =
            url.query_pairs().find(|(name, _)| name == "mode").map(|(_, mode)| mode.into_owned());
        let dialect = match url.scheme() {
            "postgres" | "postgresql" => &POSTGRES,
            "sqlite" if url.path().ends_with(":memory:") || mode.as_deref() == Some("memory") => {
                return Err(refuse("must name a file: approvals have to survive a restart".into()));
            }
            "sqlite" => {
                if mode.is_none() {
                    url.query_pairs_mut().append_pair("mode", "rwc");
                }
                &SQLITE
            }
            _ => return Err(refuse("must start with postgres:// or sqlite://".into())),
        };
        Ok(Self { url, dialect })
    }
}

fn create_private(folder: &Path) -> std::io::Result<PathBuf> {
    let mut folders = fs::DirBuilder::new();
    let mut files = fs::OpenOptions::new();
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
        folders.mode(0o700);
        files.mode(0o600);
    }
    folders.recursive(true).create(folder)?;
    let file = std::path::absolute(folder.join(SQLITE_FILE))?;
    // Closing any handle on an open SQLite file would drop this process's locks on it.
    if !file.exists() {
        files.create(true).append(true).open(&file)?;
    }
    Ok(file)
}
