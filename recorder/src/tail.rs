//! Feeds the index from the log. It reads only the database, so it also sees what other replicas append.

use std::time::{Duration, Instant};

use cordon_migrations::{Text, query};
use cordon_protocol::Id;

use crate::error::blocking;
use crate::index::{Document, Mark, Progress};
use crate::{Event, Recorder, RecorderError, StoredEntry};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// While there is a backlog, what has been indexed becomes searchable this often.
const COMMIT_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_secs(2);
const BATCH: u32 = 1000;
/// A backlog of this many entries is worth a log line.
const NOTABLE_BACKLOG: u64 = 50_000;

impl Recorder {
    pub(crate) async fn follow_log(&self) {
        loop {
            let Err(error) = self.follow_until_error().await;
            tracing::warn!(%error, "indexing stopped and will resume");
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }

    async fn follow_until_error(&self) -> Result<std::convert::Infallible, RecorderError> {
        let mut progress = self.index.resume().await?;
        if !self.log_holds(&progress).await? {
            tracing::warn!("the search index was built from another log, and is being rebuilt");
            self.index.clear().await?;
            progress.clear();
        }
        loop {
            let (started, mut advanced) = (Instant::now(), false);
            let mut lagging = self.lagging(&progress).await?;
            while !lagging.is_empty() && started.elapsed() < COMMIT_INTERVAL {
                // One batch for each tenant in turn, so that a busy one delays no other.
                let mut still_lagging = Vec::new();
                for (tenant, size) in lagging {
                    let mark = self.index_batch(tenant, next_seq(&progress, tenant)).await?;
                    progress.insert(tenant, mark);
                    still_lagging.extend((mark.seq + 1 < size).then_some((tenant, size)));
                }
                (lagging, advanced) = (still_lagging, true);
            }
            if advanced {
                self.index.commit(progress.clone()).await?;
            }
            match lagging.iter().map(|&(tenant, size)| size - next_seq(&progress, tenant)).sum::<u64>() {
                0 => tokio::time::sleep(POLL_INTERVAL).await,
                remaining @ NOTABLE_BACKLOG.. => tracing::info!(remaining, "indexing the log"),
                _ => {}
            }
        }
    }

    /// False after the database was replaced, or restored from a backup.
    async fn log_holds(&self, progress: &Progress) -> Result<bool, RecorderError> {
        for (tenant, mark) in progress {
            let select = query!("SELECT id FROM log WHERE tenant_id = $1 AND seq = $2", tenant, mark.seq);
            if select.fetch_optional::<(Text<Id>,)>(&self.db).await? != Some((Text(mark.id),)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The tenants whose log is ahead of the index, each with its log's size.
    async fn lagging(&self, progress: &Progress) -> Result<Vec<(i64, u64)>, RecorderError> {
        let mut heads: Vec<(i64, u64)> = query!("SELECT tenant_id, size FROM log_heads").fetch_all(&self.db).await?;
        heads.retain(|&(tenant, size)| next_seq(progress, tenant) < size);
        Ok(heads)
    }

    async fn index_batch(&self, tenant: i64, from: u64) -> Result<Mark, RecorderError> {
        let sql = "SELECT * FROM log WHERE tenant_id = $1 AND seq >= $2 ORDER BY seq LIMIT $3";
        let stored: Vec<StoredEntry> = query!(sql, tenant, from, BATCH).fetch_all(&self.db).await?;
        let seq = stored.last().ok_or(RecorderError::DamagedEntry)?.seq;
        let last = query!("SELECT id FROM log WHERE tenant_id = $1 AND seq = $2", tenant, seq);
        let (Text(id),) = last.fetch_one(&self.db).await?;
        let documents = blocking(move || Ok(stored.iter().filter_map(|entry| document(tenant, entry)).collect()));
        self.index.add(documents.await?).await?;
        Ok(Mark { seq, id })
    }
}

fn next_seq(progress: &Progress, tenant: i64) -> u64 {
    progress.get(&tenant).map_or(0, |mark| mark.seq + 1)
}

/// One damaged entry must not stop the indexing of all later ones.
fn document(tenant: i64, stored: &StoredEntry) -> Option<Document> {
    let seq = stored.seq;
    match stored.decode().inspect_err(|error| tracing::error!(%error, tenant, seq, "not indexed")).ok()??.event {
        Event::Trace(trace) => Some(Document { tenant, seq, trace }),
        _ => None,
    }
}
