//! An open database: its migrations, its connections and the write lock.

use std::time::Duration;

use sqlx::{
    AnyPool, AssertSqlSafe, Connection, Row, any::AnyPoolOptions, migrate::MigrateError,
    postgres::PgListener,
};
use twokey_core::Time;
use url::Url;

use super::{Database, Reader, StoreError, column::from_millis, database::Dialect};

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

    /// The version of the schema, if a later release has migrated it since it was opened.
    pub async fn newer_schema(&self) -> Result<Option<i64>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT version FROM _sqlx_migrations ORDER BY version DESC LIMIT 1",
        );
        let latest: i64 = query.fetch_one(&self.readers).await?;
        Ok((!self.dialect.migrator.version_exists(latest)).then_some(latest))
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

#[cfg(test)]
mod tests {
    use super::*;

    /// No test can cut the power, and a killed process loses nothing that was written but not synced.
    #[tokio::test]
    async fn sqlite_waits_for_the_disk_at_each_commit() {
        const FULL: i64 = 2;
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&Database::sqlite_in(folder.path()).unwrap()).await.unwrap();
        let mut locked = store.lock().await.unwrap();
        let query = sqlx::query_scalar::<_, i64>("PRAGMA synchronous");
        assert_eq!(query.fetch_one(locked.reader.db().await.unwrap()).await.unwrap(), FULL);
    }
}
