//! Connections to either database, on which the same queries run.
//!
//! sqlx's own `AnyConnection` takes nothing but a URL, and so always sends PostgreSQL a start-up
//! parameter that PgBouncer refuses.

use std::time::Duration;

use futures_util::{
    FutureExt, StreamExt,
    future::{self, BoxFuture},
    stream::{self, BoxStream},
};
use sqlx::{
    Any, ConnectOptions, Either, Execute, Executor, PgPool, Postgres, SqlStr, Sqlite, SqlitePool,
    any::{AnyQueryResult, AnyRow, AnyStatement, AnyTypeInfo},
    pool::{PoolConnection, PoolOptions},
    postgres::PgConnectOptions,
    sqlite::SqliteConnectOptions,
};
use sqlx_core::any::AnyConnectionBackend;
use url::Url;

#[derive(Clone)]
pub enum Options {
    Sqlite(Box<SqliteConnectOptions>),
    Postgres(Box<PgConnectOptions>),
}

impl Options {
    pub fn from_url(url: &Url) -> sqlx::Result<Self> {
        Ok(if url.scheme() == "sqlite" {
            Self::Sqlite(Box::new(SqliteConnectOptions::from_url(url)?.disable_statement_logging()))
        } else {
            let options = PgConnectOptions::from_url(url)?.disable_statement_logging();
            Self::Postgres(Box::new(options.extra_float_digits(None)))
        })
    }

    /// `set_up` runs on each new connection.
    pub async fn pool(&self, size: u32, set_up: &'static str) -> sqlx::Result<Pool> {
        macro_rules! connect {
            ($database:ty, $options:expr, can_break: $can_break:expr) => {
                PoolOptions::<$database>::new()
                    .max_connections(size)
                    .acquire_timeout(Duration::from_secs(5))
                    .test_before_acquire($can_break)
                    .after_connect(move |connection, _| {
                        Box::pin(async move {
                            sqlx::raw_sql(set_up).execute(connection).await?;
                            Ok(())
                        })
                    })
                    .connect_with($options.as_ref().clone())
            };
        }
        Ok(match self {
            Self::Sqlite(options) => {
                Pool::Sqlite(connect!(Sqlite, options, can_break: false).await?)
            }
            Self::Postgres(options) => {
                Pool::Postgres(connect!(Postgres, options, can_break: true).await?)
            }
        })
    }
}

#[derive(Clone)]
pub enum Pool {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

impl Pool {
    pub async fn acquire(&self) -> sqlx::Result<Connection> {
        Ok(match self {
            Self::Sqlite(pool) => Connection::Sqlite(pool.acquire().await?),
            Self::Postgres(pool) => Connection::Postgres(pool.acquire().await?),
        })
    }

    pub async fn close(&self) {
        match self {
            Self::Sqlite(pool) => pool.close().await,
            Self::Postgres(pool) => pool.close().await,
        }
    }
}

#[derive(Debug)]
pub enum Connection {
    Sqlite(PoolConnection<Sqlite>),
    Postgres(PoolConnection<Postgres>),
}

impl Connection {
    pub fn close_on_drop(&mut self) {
        match self {
            Self::Sqlite(connection) => connection.close_on_drop(),
            Self::Postgres(connection) => connection.close_on_drop(),
        }
    }

    fn backend(&mut self) -> &mut dyn AnyConnectionBackend {
        match self {
            Self::Sqlite(connection) => &mut **connection,
            Self::Postgres(connection) => &mut **connection,
        }
    }
}

impl<'c> Executor<'c> for &'c mut Connection {
    type Database = Any;

    fn fetch_many<'e, 'q: 'e, E>(
        self,
        mut query: E,
    ) -> BoxStream<'e, sqlx::Result<Either<AnyQueryResult, AnyRow>>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Any>,
    {
        let is_persistent = query.persistent();
        match query.take_arguments() {
            Ok(arguments) => self.backend().fetch_many(query.sql(), is_persistent, arguments),
            Err(cause) => stream::iter([Err(sqlx::Error::Encode(cause))]).boxed(),
        }
    }

    fn fetch_optional<'e, 'q: 'e, E>(
        self,
        mut query: E,
    ) -> BoxFuture<'e, sqlx::Result<Option<AnyRow>>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Any>,
    {
        let is_persistent = query.persistent();
        match query.take_arguments() {
            Ok(arguments) => self.backend().fetch_optional(query.sql(), is_persistent, arguments),
            Err(cause) => future::err(sqlx::Error::Encode(cause)).boxed(),
        }
    }

    fn prepare_with<'e>(
        self,
        sql: SqlStr,
        parameters: &'e [AnyTypeInfo],
    ) -> BoxFuture<'e, sqlx::Result<AnyStatement>>
    where
        'c: 'e,
    {
        self.backend().prepare_with(sql, parameters)
    }
}
