//! Finding traces. The index says which; the log says what they hold.

use std::collections::HashMap;
use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;

use cordon_migrations::{Tenant, query};
use cordon_protocol::Timestamp;
use cordon_protocol::trace::Trace;

use crate::error::blocking;
use crate::index::Search;
use crate::{Event, Recorder, RecorderError, StoredEntry};

pub(crate) const MAX_QUERY_CHARS: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct TraceQuery {
    /// Words that must all occur, in the excerpt or among the trace's names. Empty for every trace.
    pub q: String,
    /// Inclusive.
    pub from: Option<Timestamp>,
    /// Exclusive.
    pub to: Option<Timestamp>,
    /// Where the page before ended.
    pub after: Option<Hit>,
    pub limit: u32,
}

#[derive(Debug)]
pub struct Matches {
    /// On all pages.
    pub total: u64,
    pub traces: Vec<(Hit, Trace)>,
}

/// Where a trace stands in the order of results.
#[derive(Clone, Copy, Debug)]
pub struct Hit {
    /// In milliseconds.
    pub(crate) time: i64,
    pub(crate) seq: u64,
}

impl fmt::Display for Hit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.time, self.seq)
    }
}

impl FromStr for Hit {
    type Err = ParseIntError;
    fn from_str(text: &str) -> Result<Hit, ParseIntError> {
        let (time, seq) = text.split_once('_').unwrap_or_default();
        Ok(Hit { time: time.parse()?, seq: seq.parse()? })
    }
}

impl Recorder {
    /// Newest first. Traces that arrive between two pages do not shift the second.
    pub async fn search(&self, tenant: &Tenant, query: TraceQuery) -> Result<Matches, RecorderError> {
        if query.q.chars().nth(MAX_QUERY_CHARS).is_some() {
            return Err(RecorderError::QueryTooLong);
        }
        let search = Search {
            tenant: tenant.id(),
            words: query.q.split_whitespace().map(str::to_owned).collect(),
            from: query.from.map(|time| time.as_millisecond()),
            to: query.to.map(|time| time.as_millisecond()),
            after: query.after,
            limit: query.limit.max(1) as usize,
        };
        let (total, hits) = self.index.search(search).await?;

        let places: Vec<u64> = hits.iter().map(|hit| hit.seq).collect();
        let select = query!("SELECT * FROM log WHERE tenant_id = $1 AND seq IN (...)", tenant).among(&places);
        let stored: Vec<StoredEntry> = select.fetch_all(&self.db).await?;
        blocking(move || {
            let mut by_place = HashMap::new();
            for entry in stored {
                if let Some(Event::Trace(trace)) = entry.decode()?.map(|entry| entry.event) {
                    by_place.insert(entry.seq, *trace);
                }
            }
            let traces = hits.into_iter().filter_map(|hit| Some((hit, by_place.remove(&hit.seq)?))).collect();
            Ok(Matches { total, traces })
        })
        .await
    }
}
