//! Waiting for a PostgreSQL connection: long while the server is busy, briefly while it is away.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use sqlx::pool::PoolConnection;
use sqlx::{PgPool, Postgres};

#[derive(Clone)]
pub struct Connections {
    pool: PgPool,
    handed_out: Arc<AtomicU64>,
}

impl Connections {
    pub(crate) fn new(pool: PgPool) -> Connections {
        Connections { pool, handed_out: Arc::default() }
    }

    /// Outlasts the pool's timeout for as long as others get connections. The caller bounds the whole wait.
    pub(crate) async fn take(&self) -> Result<PoolConnection<Postgres>, sqlx::Error> {
        loop {
            let before = self.handed_out.load(Ordering::Relaxed);
            match self.pool.acquire().await {
                Err(sqlx::Error::PoolTimedOut) if self.handed_out.load(Ordering::Relaxed) != before => {}
                Err(error) => return Err(error),
                Ok(connection) => {
                    self.handed_out.fetch_add(1, Ordering::Relaxed);
                    return Ok(connection);
                }
            }
        }
    }

    pub(crate) async fn close(&self) {
        self.pool.close().await;
    }
}
