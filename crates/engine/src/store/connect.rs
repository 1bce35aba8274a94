//! An open database: its migrations, its connections and the write lock.

use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Row,
    migrate::{Migrate, MigrateError, Migrator},
    postgres::{PgListener, PgPoolOptions},
};
use twokey_core::Time;

use super::{
    Database, Reader, column::from_millis, connection::Options, database::Dialect, pool::Pool,
    upgrade,
};
use crate::model::error::StoreError;

#[derive(Clone)]
pub struct Store {
    options: Options,
    dialect: &'static Dialect,
    readers: Pool,
    writer: Pool,
}

async fn migrate(
    migrator: &Migrator,
    up_to: Option<i64>,
    connection: &mut impl Migrate,
) -> Result<(), StoreError> {
    migrator.run_direct(up_to, connection, false).await.map_err(|failure| match failure {
        MigrateError::VersionMissing(version) => StoreError::Newer(version),
        other => StoreError::Migration(other),
    })
}

impl Store {
    pub async fn open(database: &Database) -> Result<Self, StoreError> {
        let dialect = database.dialect;
        let options = Options::from_url(&database.url)?;
        let store = Self {
            dialect,
            writer: Pool::new(options.clone(), 1, dialect.set_up_writer),
            readers: Pool::new(options.clone(), dialect.readers, dialect.set_up_reader),
            options,
        };
        match &store.options {
            Options::Sqlite(options) => {
                let mut connection = options.connect().await?;
                let pages: i64 =
                    sqlx::query_scalar("PRAGMA page_count").fetch_one(&mut connection).await?;
                if pages == 0 {
                    // Only a new file can be made able to shrink.
                    sqlx::query("PRAGMA auto_vacuum = INCREMENTAL")
                        .execute(&mut connection)
                        .await?;
                }
                store.bring_up_to_date(connection).await?
            }
            Options::Postgres(options) => store.bring_up_to_date(options.connect().await?).await?,
        }
        Ok(store)
    }

    async fn bring_up_to_date(
        &self,
        mut connection: impl Connection + Migrate,
    ) -> Result<(), StoreError> {
        let migrator = self.dialect.migrator();
        // Held throughout, so that replicas that start together take turns.
        connection.lock().await.map_err(StoreError::Migration)?;
        migrate(&migrator, Some(1), &mut connection).await?;
        let is_due = self.schema_version().await? <= upgrade::OLD_TABLES_SET_ASIDE;
        if is_due {
            let events = self.reader().await?.head().await?.seq;
            let mut progress = upgrade::Progress::start(events);
            migrate(&migrator, Some(upgrade::OLD_TABLES_SET_ASIDE), &mut connection).await?;
            loop {
                let mut locked = self.lock().await?;
                let moved_up_to = upgrade::move_some_rows(&mut locked.reader).await?;
                locked.commit().await?;
                let Some(event) = moved_up_to else { break };
                progress.note(event);
            }
            progress.finish();
        }
        migrate(&migrator, None, &mut connection).await?;
        connection.unlock().await.map_err(StoreError::Migration)?;
        connection.close().await?;
        // So that a database that cannot be written to is refused at the start.
        let mut writing = self.writer.acquire().await?;
        if self.is_shared() {
            // A socket belongs to the thread that opened it, and the writer has a thread of its own.
            writing.discard();
        }
        Ok(())
    }

    async fn schema_version(&self) -> Result<i64, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT version FROM _sqlx_migrations ORDER BY version DESC LIMIT 1",
        );
        Ok(query.fetch_one(&mut self.readers.acquire().await?).await?)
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
        if time.is_some()
            && let Some(row) = rows.last()
        {
            locked.time = Some(from_millis(row.try_get(0)?)?);
        }
        Ok(locked)
    }

    /// The version of the schema, if a later release has migrated it since it was opened.
    pub async fn newer_schema(&self) -> Result<Option<i64>, StoreError> {
        let latest = self.schema_version().await?;
        if self.dialect.migrator().version_exists(latest) { Ok(None) } else { Ok(Some(latest)) }
    }

    /// Whether processes on several machines can use it.
    pub fn is_shared(&self) -> bool {
        self.dialect.time.is_some()
    }

    pub async fn time(&self) -> Result<Option<Time>, StoreError> {
        let Some(time) = self.dialect.time else { return Ok(None) };
        let millis: i64 =
            sqlx::query_scalar(time).fetch_one(&mut self.readers.acquire().await?).await?;
        Ok(Some(from_millis(millis)?))
    }

    /// Calls `heard` once it listens, and then after commits by any process, until the connection is lost.
    pub async fn listen(&self, heard: impl Fn()) -> Result<(), StoreError> {
        let Options::Postgres(options) = &self.options else { return Ok(()) };
        let pool = PgPoolOptions::new().max_connections(1).max_lifetime(None).idle_timeout(None);
        let mut listener =
            PgListener::connect_with(&pool.connect_lazy_with(options.as_ref().clone())).await?;
        listener.listen("twokey").await?;
        heard();
        while listener.try_recv().await?.is_some() {
            heard();
        }
        Ok(())
    }

    /// Returns false if a reader was in the way.
    pub async fn scrub(&self) -> Result<bool, StoreError> {
        let Some(scrub) = self.dialect.scrub else { return Ok(true) };
        let mut connection = self.writer.acquire().await?;
        let rows = sqlx::raw_sql(scrub).fetch_all(&mut connection).await;
        if rows.is_err() {
            // Or the writer could be left with the short time-out.
            connection.discard();
        }
        let rows = rows?;
        let was_busy: i64 = rows.get(1).ok_or(StoreError::NotCommitted)?.try_get(0)?;
        Ok(was_busy == 0)
    }

    /// Gives some free room back to the file system. Returns whether to go on.
    pub async fn shrink(&self) -> Result<bool, StoreError> {
        let Some(shrink) = self.dialect.shrink else { return Ok(false) };
        // It answers with a row for each page.
        Ok(!sqlx::raw_sql(shrink).fetch_all(&mut self.writer.acquire().await?).await?.is_empty())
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
    fn drop(&mut self) {
        if self.commit.is_some() {
            self.reader.discard();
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
