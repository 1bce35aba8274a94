//! Connections that are kept for the next use.
//!
//! sqlx's pool pings a connection each time that it takes one back, which doubles the cost of a short query.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use sqlx_core::any::AnyConnectionBackend;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::connection::{Backend, Options};

const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A connection that has broken is handed out for no longer than this.
const PING_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Pool(Arc<Shared>);

struct Shared {
    options: Options,
    /// Runs on each new connection.
    set_up: &'static str,
    size: u32,
    permits: Arc<Semaphore>,
    idle: Mutex<Vec<Open>>,
}

struct Open {
    backend: Backend,
    pinged_at: Instant,
}

/// It goes back to its pool when it is dropped.
pub struct Connection {
    /// `None` once it has been discarded.
    open: Option<Open>,
    pool: Pool,
    _permit: OwnedSemaphorePermit,
}

impl Pool {
    pub fn new(options: Options, size: u32, set_up: &'static str) -> Self {
        let permits = Arc::new(Semaphore::new(size as usize));
        Self(Arc::new(Shared { options, set_up, size, permits, idle: Mutex::default() }))
    }

    pub async fn acquire(&self) -> sqlx::Result<Connection> {
        let acquire = async {
            let permit = self.0.permits.clone().acquire_owned().await;
            let permit = permit.map_err(|_| sqlx::Error::PoolClosed)?;
            let idle = self.0.idle.lock().pop();
            let open = match idle {
                Some(open) if open.pinged_at.elapsed() < PING_INTERVAL => open,
                other => Box::pin(self.check_or_connect(other)).await?,
            };
            Ok(Connection { open: Some(open), pool: self.clone(), _permit: permit })
        };
        tokio::time::timeout(LONGEST_WAIT, acquire).await.map_err(|_| sqlx::Error::PoolTimedOut)?
    }

    async fn check_or_connect(&self, idle: Option<Open>) -> sqlx::Result<Open> {
        if let Some(Open { mut backend, .. }) = idle
            && backend.ping().await.is_ok()
        {
            return Ok(Open { backend, pinged_at: Instant::now() });
        }
        Ok(Open {
            backend: self.0.options.connect(self.0.set_up).await?,
            pinged_at: Instant::now(),
        })
    }

    /// Waits for those that are in use.
    pub async fn close(&self) {
        let _all = self.0.permits.acquire_many(self.0.size).await;
        self.0.permits.close();
        let idle = std::mem::take(&mut *self.0.idle.lock());
        for open in idle {
            // Whatever was committed is safe already.
            let _ = open.backend.close().await;
        }
    }
}

impl Connection {
    /// For one whose state is unknown. Closing it rolls back for certain.
    pub fn discard(&mut self) {
        self.open = None;
    }

    pub fn is_sqlite(&self) -> bool {
        matches!(self.pool.0.options, Options::Sqlite(_))
    }

    fn backend(&mut self) -> sqlx::Result<&mut dyn AnyConnectionBackend> {
        Ok(&mut *self.open.as_mut().ok_or(sqlx::Error::PoolClosed)?.backend)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.pool.0.idle.lock().extend(self.open.take());
    }
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Connection")
    }
}

mod executor {
    use futures_util::{
        FutureExt, StreamExt,
        future::{self, BoxFuture},
        stream::{self, BoxStream},
    };
    use sqlx::{
        Any, Either, Error, Execute, Executor, SqlStr,
        any::{AnyQueryResult, AnyRow, AnyStatement, AnyTypeInfo},
    };

    use super::Connection;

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
            match (self.backend(), query.take_arguments().map_err(Error::Encode)) {
                (Ok(backend), Ok(arguments)) => {
                    backend.fetch_many(query.sql(), is_persistent, arguments)
                }
                (Err(cause), _) | (_, Err(cause)) => stream::iter([Err(cause)]).boxed(),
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
            match (self.backend(), query.take_arguments().map_err(Error::Encode)) {
                (Ok(backend), Ok(arguments)) => {
                    backend.fetch_optional(query.sql(), is_persistent, arguments)
                }
                (Err(cause), _) | (_, Err(cause)) => future::err(cause).boxed(),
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
            match self.backend() {
                Ok(backend) => backend.prepare_with(sql, parameters),
                Err(cause) => future::err(cause).boxed(),
            }
        }
    }
}
