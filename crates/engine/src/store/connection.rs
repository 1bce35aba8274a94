//! Connections to either database, on which the same queries run.
//!
//! sqlx's own `AnyConnection` takes nothing but a URL, and so always sends PostgreSQL a start-up
//! parameter that PgBouncer refuses.

use sqlx::{ConnectOptions, postgres::PgConnectOptions, sqlite::SqliteConnectOptions};
use sqlx_core::any::AnyConnectionBackend;
use url::Url;

/// The writer has a statement for each table and each of several numbers of rows.
const PREPARED_STATEMENTS: usize = 300;

pub type Backend = Box<dyn AnyConnectionBackend>;

#[derive(Clone)]
pub enum Options {
    Sqlite(Box<SqliteConnectOptions>),
    Postgres(Box<PgConnectOptions>),
}

impl Options {
    pub fn from_url(url: &Url) -> sqlx::Result<Self> {
        Ok(if url.scheme() == "sqlite" {
            let options = SqliteConnectOptions::from_url(url)?.disable_statement_logging();
            Self::Sqlite(Box::new(options.statement_cache_capacity(PREPARED_STATEMENTS)))
        } else {
            let options = PgConnectOptions::from_url(url)?.disable_statement_logging();
            let options = options.statement_cache_capacity(PREPARED_STATEMENTS);
            Self::Postgres(Box::new(options.extra_float_digits(None)))
        })
    }

    pub async fn connect(&self, set_up: &'static str) -> sqlx::Result<Backend> {
        Ok(match self {
            Self::Sqlite(options) => {
                let mut connection = options.connect().await?;
                sqlx::raw_sql(set_up).execute(&mut connection).await?;
                Box::new(connection)
            }
            Self::Postgres(options) => {
                let mut connection = options.connect().await?;
                sqlx::raw_sql(set_up).execute(&mut connection).await?;
                Box::new(connection)
            }
        })
    }
}
