//! The gateway's own key-value store, for sealed vaults and held replies. Every entry expires.

use std::path::{Path, PathBuf};
use std::time::Duration;

use cordon_protocol::crypto::Sealed;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePool, SqlitePoolOptions, SqliteSynchronous};

use crate::link::Outage;

const FORMAT_VERSION: i64 = 1;
/// Ends by setting [`FORMAT_VERSION`].
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS entries (
        key TEXT PRIMARY KEY, version INTEGER NOT NULL, expires_at INTEGER NOT NULL, value BLOB NOT NULL
    ) STRICT;
    CREATE INDEX IF NOT EXISTS entries_by_expiry ON entries (expires_at);
    PRAGMA user_version = 1";
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot open {}: {cause}", path.display())]
    Open { path: PathBuf, cause: sqlx::Error },
    #[error("{} was written by a newer version of Cordon", .0.display())]
    NewerVersion(PathBuf),
    #[error("the gateway's store failed: {0}")]
    Database(sqlx::Error),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        StoreError::Database(error)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Stored {
    pub value: Sealed,
    /// Rises by one with each `put`. It starts at random, so that a key made anew is not taken for its predecessor.
    pub version: u64,
}

#[derive(Clone)]
pub enum Store {
    Sqlite(SqlitePool),
}

impl Store {
    pub async fn open(path: &Path) -> Result<Store, StoreError> {
        let failed = |cause| StoreError::Open { path: path.to_owned(), cause };
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Normal)
            .pragma("secure_delete", "on");
        let pool = SqlitePoolOptions::new().max_connections(1).test_before_acquire(false);
        let pool = pool.connect_with(options).await.map_err(failed)?;
        let version: i64 = sqlx::query_scalar("PRAGMA user_version").fetch_one(&pool).await.map_err(failed)?;
        if version > FORMAT_VERSION {
            return Err(StoreError::NewerVersion(path.to_owned()));
        }
        sqlx::raw_sql(SCHEMA).execute(&pool).await.map_err(failed)?;
        Ok(Store::Sqlite(pool))
    }

    pub async fn get(&self, key: &str) -> Result<Option<Stored>, StoreError> {
        let Store::Sqlite(pool) = self;
        let query = sqlx::query_as("SELECT value, version FROM entries WHERE key = $1 AND expires_at > $2");
        let row = query.bind(key).bind(now()).fetch_optional(pool).await?;
        Ok(row.map(|(value, version)| Stored { value: Sealed(value), version }))
    }

    /// Writes only if the entry is at version `expected`, or for `None` does not exist. Says whether it wrote.
    pub async fn put(
        &self,
        key: &str,
        value: &Sealed,
        expected: Option<u64>,
        ttl: Duration,
    ) -> Result<bool, StoreError> {
        let Store::Sqlite(pool) = self;
        let query = match expected {
            None => sqlx::query(
                "INSERT INTO entries (key, value, expires_at, version) VALUES ($1, $2, $3, random() & 0xffffffffffff)
                 ON CONFLICT (key) DO UPDATE SET value = $2, expires_at = $3, version = excluded.version
                 WHERE expires_at <= $4",
            ),
            Some(_) => sqlx::query(
                "UPDATE entries SET value = $2, expires_at = max(expires_at, $3), version = version + 1
                 WHERE key = $1 AND expires_at > $4 AND version = $5",
            ),
        };
        let query = query.bind(key).bind(&value.0).bind(after(ttl)).bind(now()).bind(expected.map(u64::cast_signed));
        Ok(query.execute(pool).await?.rows_affected() == 1)
    }

    /// Writes the entries whatever was there. Of two with one key, the later stays.
    pub async fn set_all(&self, entries: &[(String, Sealed)], ttl: Duration) -> Result<(), StoreError> {
        let Store::Sqlite(pool) = self;
        for batch in entries.chunks(64) {
            let mut query = sqlx::QueryBuilder::<sqlx::Sqlite>::new(
                "INSERT OR REPLACE INTO entries (key, value, expires_at, version) ",
            );
            query.push_values(batch, |mut row, (key, value)| {
                row.push_bind(key).push_bind(&value.0).push_bind(after(ttl)).push("random() & 0xffffffffffff");
            });
            query.build().execute(pool).await?;
        }
        Ok(())
    }

    /// Keeps a live entry for at least `ttl` more.
    pub async fn touch(&self, key: &str, ttl: Duration) -> Result<(), StoreError> {
        let Store::Sqlite(pool) = self;
        let query =
            sqlx::query("UPDATE entries SET expires_at = max(expires_at, $2) WHERE key = $1 AND expires_at > $3");
        query.bind(key).bind(after(ttl)).bind(now()).execute(pool).await?;
        Ok(())
    }

    /// Ends an entry after at most `ttl`.
    pub async fn shorten(&self, key: &str, ttl: Duration) -> Result<(), StoreError> {
        let Store::Sqlite(pool) = self;
        let query = sqlx::query("UPDATE entries SET expires_at = min(expires_at, $2) WHERE key = $1");
        query.bind(key).bind(after(ttl)).execute(pool).await?;
        Ok(())
    }

    /// The keys below `folder/`.
    pub async fn keys(&self, folder: &str) -> Result<Vec<String>, StoreError> {
        let Store::Sqlite(pool) = self;
        // `0` is the character after `/`.
        let query = sqlx::query_scalar("SELECT key FROM entries WHERE key > $1 || '/' AND key < $1 || '0'");
        Ok(query.bind(folder).fetch_all(pool).await?)
    }

    /// As [`put`](Self::put) on an entry that exists, but its life stays as it is.
    pub async fn rewrite(&self, key: &str, value: &Sealed, expected: u64) -> Result<bool, StoreError> {
        let Store::Sqlite(pool) = self;
        let query = sqlx::query("UPDATE entries SET value = $2, version = version + 1 WHERE key = $1 AND version = $3");
        Ok(query.bind(key).bind(&value.0).bind(expected.cast_signed()).execute(pool).await?.rows_affected() == 1)
    }

    /// Leaves no expired entry and no earlier version in the files.
    pub async fn purge(&self) -> Result<(), StoreError> {
        let Store::Sqlite(pool) = self;
        self.sweep().await?;
        sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)").execute(pool).await?;
        Ok(())
    }

    pub(crate) async fn keep_swept(&self) {
        let mut outage = Outage::of("removing expired vaults and replies");
        loop {
            outage.note(&self.sweep().await);
            tokio::time::sleep(SWEEP_INTERVAL).await;
        }
    }

    /// Works in small steps, so that calls get the connection in between. Gives the number of entries removed.
    async fn sweep(&self) -> Result<u64, StoreError> {
        let Store::Sqlite(pool) = self;
        let step = "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries WHERE expires_at <= $1 LIMIT 200)";
        let mut total = 0;
        loop {
            match sqlx::query(step).bind(now()).execute(pool).await?.rows_affected() {
                0 => return Ok(total),
                removed => total += removed,
            }
        }
    }
}

fn now() -> i64 {
    cordon_protocol::now().as_millisecond()
}

fn after(ttl: Duration) -> i64 {
    now().saturating_add(ttl.as_millis().try_into().unwrap_or(i64::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[tokio::test]
    async fn a_write_needs_the_current_version_and_survives_a_restart() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.db");
        let store = Store::open(&path).await.unwrap();
        assert!(store.put("k", &Sealed(vec![1]), None, HOUR).await.unwrap());
        assert!(!store.put("k", &Sealed(vec![2]), None, HOUR).await.unwrap());
        let version = store.get("k").await.unwrap().unwrap().version;
        assert!(store.put("k", &Sealed(vec![3]), Some(version), HOUR).await.unwrap());
        assert!(!store.put("k", &Sealed(vec![4]), Some(version), HOUR).await.unwrap());

        let store = Store::open(&path).await.unwrap();
        assert_eq!(store.get("k").await.unwrap(), Some(Stored { value: Sealed(vec![3]), version: version + 1 }));
        store.shorten("k", Duration::ZERO).await.unwrap();
        assert_eq!(store.get("k").await.unwrap(), None);
    }

    #[tokio::test]
    async fn an_expired_entry_is_gone_before_it_is_swept() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("store.db")).await.unwrap();
        for key in ["reused", "left"] {
            assert!(store.put(key, &Sealed(vec![1]), None, Duration::ZERO).await.unwrap());
            store.touch(key, HOUR).await.unwrap();
            store.shorten(key, HOUR).await.unwrap();
            assert_eq!(store.get(key).await.unwrap(), None);
        }
        assert!(store.put("reused", &Sealed(vec![2]), None, HOUR).await.unwrap());
        assert_eq!(store.sweep().await.unwrap(), 1);
    }
}
