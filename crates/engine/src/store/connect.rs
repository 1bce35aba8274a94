//! What differs between the two databases: connecting, migrating, locking, notifying and the time.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use sqlx::{
    AnyConnection, AnyPool, AssertSqlSafe, ConnectOptions, Connection, Row,
    any::{AnyConnectOptions, AnyPoolOptions},
    migrate::{MigrateError, Migrator},
    postgres::PgListener,
    sqlite::SqliteConnectOptions,
};
use twokey_core::Time;
use url::Url;

use super::{Reader, StoreError, column::from_millis};

const SQLITE_FILE: &str = "twokey.db";

struct Dialect {
    migrator: Migrator,
    set_up_reader: &'static str,
    set_up_writer: &'static str,
    begin_locked: &'static str,
    commit: &'static str,
    /// Where several machines share a database, its clock is the one that counts.
    time: Option<&'static str>,
    /// Clears old copies of rows out of the database's own journal, where that can be done.
    scrub: Option<&'static str>,
    readers: u32,
    connections_can_break: bool,
}

static SQLITE: Dialect = Dialect {
    migrator: sqlx::migrate!("../../migrations/sqlite"),
    set_up_reader: "PRAGMA query_only = ON; PRAGMA cache_size = -1000",
    // Savepoints would otherwise spill pages, and the text in them, into the system's temporary folder.
    // A long WAL lets a checkpoint write each busy page once.
    set_up_writer: "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; \
                    PRAGMA temp_store = MEMORY; PRAGMA cache_size = -4000; PRAGMA wal_autocheckpoint = 10000",
    begin_locked: "BEGIN IMMEDIATE",
    commit: "COMMIT",
    time: None,
    scrub: Some("PRAGMA wal_checkpoint(TRUNCATE)"),
    readers: 4,
    connections_can_break: false,
};

static POSTGRES: Dialect = Dialect {
    migrator: sqlx::migrate!("../../migrations/postgres"),
    set_up_reader: "SET default_transaction_read_only = on; SET statement_timeout = '10s'",
    // The time-outs take the lock from a replica that is frozen or cut off.
    set_up_writer: "SET synchronous_commit = on; SET lock_timeout = '5s'; \
        SET statement_timeout = '10s'; SET idle_in_transaction_session_timeout = '10s'; \
        SET tcp_user_timeout = '10s'",
    // Read committed, so that statements after the lock see all that its last holder wrote.
    // The number spells "twokey".
    begin_locked: "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(128056319239545)::text",
    commit: "NOTIFY twokey; COMMIT",
    time: Some("SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint"),
    scrub: None,
    readers: 8,
    connections_can_break: true,
};

/// Where the data lives.
#[derive(Clone)]
pub struct Database {
    url: Url,
    dialect: &'static Dialect,
}

impl Database {
    /// The SQLite file in `folder`. Both are created if need be, for their owner's eyes only.
    pub fn sqlite_in(folder: &Path) -> Result<Self, StoreError> {
        let unusable = |cause: &dyn std::fmt::Display| {
            StoreError::Location(format!("cannot keep data in {}: {cause}", folder.display()))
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
        let options = SqliteConnectOptions::from_url(&self.url)
            .ok()
            .filter(|_| self.url.scheme() == "sqlite")?;
        Some(options.get_filename().to_owned())
    }

    /// One connection, outside any pool and without migrating.
    pub(super) async fn connect(&self) -> Result<AnyConnection, StoreError> {
        Ok(self.options()?.connect().await?)
    }

    fn options(&self) -> Result<AnyConnectOptions, StoreError> {
        sqlx::any::install_default_drivers();
        Ok(AnyConnectOptions::from_url(&self.url)?.disable_statement_logging())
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
    let (mut folders, mut files) = (fs::DirBuilder::new(), fs::OpenOptions::new());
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

#[derive(Clone)]
pub struct Store {
    url: Url,
    dialect: &'static Dialect,
    readers: AnyPool,
    writer: AnyPool,
}

impl Store {
    pub async fn open(database: &Database) -> Result<Self, StoreError> {
        let (dialect, options) = (database.dialect, database.options()?);

        // Not through a pool, which would retry a refused connection and report only a time-out.
        let mut connection = database.connect().await?;
        dialect.migrator.run(&mut connection).await.map_err(|failure| match failure {
            MigrateError::VersionMissing(version) => StoreError::Newer(version),
            other => StoreError::Migration(other),
        })?;
        connection.close().await?;

        let pool = |size, set_up: &'static str| {
            AnyPoolOptions::new()
                .max_connections(size)
                .acquire_timeout(Duration::from_secs(5))
                .test_before_acquire(dialect.connections_can_break)
                .after_connect(move |connection, _| {
                    Box::pin(
                        async move { sqlx::raw_sql(set_up).execute(connection).await.map(drop) },
                    )
                })
                .connect_with(options.clone())
        };
        Ok(Self {
            url: database.url.clone(),
            dialect,
            writer: pool(1, dialect.set_up_writer).await?,
            readers: pool(dialect.readers, dialect.set_up_reader).await?,
        })
    }

    pub async fn reader(&self) -> Result<Reader, StoreError> {
        Ok(Reader::new(self.readers.acquire().await?))
    }

    pub(super) async fn lock(&self) -> Result<Locked, StoreError> {
        let Dialect { begin_locked, commit, time, .. } = *self.dialect;
        let reader = Reader::new(self.writer.acquire().await?);
        let mut locked = Locked { reader, time: None, commit: Some(commit) };
        let sql = format!("{begin_locked}; {}", time.unwrap_or_default());
        let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(locked.reader.db().await?).await?;
        locked.time = time.and(rows.last()).map(|row| from_millis(row.try_get(0)?)).transpose()?;
        Ok(locked)
    }

    /// Whether processes on several machines can use it.
    pub fn is_shared(&self) -> bool {
        self.dialect.time.is_some()
    }

    pub async fn time(&self) -> Result<Option<Time>, StoreError> {
        let Some(time) = self.dialect.time else { return Ok(None) };
        from_millis(sqlx::query_scalar(time).fetch_one(&self.readers).await?).map(Some)
    }

    /// Calls `heard` once it listens, and then after commits by any process, until the connection is lost.
    pub async fn listen(&self, heard: impl Fn()) -> Result<(), StoreError> {
        let mut listener = PgListener::connect(self.url.as_str()).await?;
        listener.listen("twokey").await?;
        heard();
        while listener.try_recv().await?.is_some() {
            heard();
        }
        Ok(())
    }

    /// Returns false if a reader was in the way for too long.
    pub async fn scrub(&self) -> Result<bool, StoreError> {
        let Some(scrub) = self.dialect.scrub else { return Ok(true) };
        let was_busy: i64 = sqlx::query_scalar(scrub).fetch_one(&self.writer).await?;
        Ok(was_busy == 0)
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

/// A transaction that holds the write lock.
pub(super) struct Locked {
    pub reader: Reader,
    pub time: Option<Time>,
    /// `None` once it has been run.
    commit: Option<&'static str>,
}

impl Locked {
    pub async fn commit(mut self) -> Result<(), StoreError> {
        sqlx::raw_sql(self.commit.unwrap_or_default()).execute(self.reader.db().await?).await?;
        self.commit = None;
        Ok(())
    }
}

impl Drop for Locked {
    /// After a failure the connection's state is unknown. Closing it rolls back for certain.
    fn drop(&mut self) {
        if self.commit.is_some() {
            self.reader.connection.close_on_drop();
        }
    }
}
