//! The flight recorder: one append-only, gapless log per tenant, and a search index that is derived from it.

mod budgets;
mod caught;
mod checkpoint;
mod entry;
mod erase;
mod error;
mod event;
pub mod evidence;
mod failed_auth;
mod feed;
mod index;
mod ingest;
mod key_use;
mod log;
mod merkle;
mod ocsf;
mod open_calls;
mod query;
mod replay;
mod retention;
mod search;
mod seen_tools;
mod sought;
mod summary;
mod tail;
mod usage;

use std::path::Path;
use std::sync::Arc;

use cordon_migrations::Db;
use tokio_util::sync::CancellationToken;

pub use budgets::BudgetReading;
pub use caught::CaughtCredential;
pub use checkpoint::Checkpoint;
pub use entry::{Entry, StoredEntry};
pub use erase::Erasable;
pub use error::RecorderError;
pub use event::{AdminAction, ApprovalChange, ApprovalEvent, Erasure, ErasureReason, Event};
pub use key_use::KeyUse;
pub use log::AuditEntry;
pub use ocsf::EventRange;
pub use query::{Field, Filter, Highlight, Highlighter, Pattern, QueryError, Within};
pub use retention::Expired;
pub use search::{Hit, Matches, TraceQuery};
pub use sought::Sought;
pub use summary::{Bucket, FacetCount, Histogram, Summary, SummaryQuery};
pub use usage::{DecisionCounts, UsageQuery, UsageRow};

use index::{EmbeddedIndex, OpenSearchIndex, SearchIndex};

/// Cheap to clone.
#[derive(Clone)]
pub struct Recorder {
    db: Db,
    index: Arc<dyn SearchIndex>,
    tail: Arc<tail::Tail>,
}

impl Recorder {
    /// The index lives in the data folder's `index`, and is rebuilt by [`Recorder::run`] when it is missing.
    pub async fn open(db: Db, data_dir: &Path) -> Result<Recorder, RecorderError> {
        Ok(Recorder { db, tail: Arc::default(), index: Arc::new(EmbeddedIndex::open(data_dir.join("index")).await?) })
    }

    /// The index lives in OpenSearch, where replicas share it. The server need not be up yet.
    pub fn on_opensearch(db: Db, url: &str) -> Result<Recorder, RecorderError> {
        Ok(Recorder { db, tail: Arc::default(), index: Arc::new(OpenSearchIndex::new(url)?) })
    }

    /// Keeps the index up to date and logs abandoned calls, until `stop`. Run it once.
    pub async fn run(self, stop: CancellationToken) {
        stop.run_until_cancelled(async { tokio::join!(self.follow_log(), self.watch_open_calls()) }).await;
    }
}
