//! Finding traces. The index says which; the log says what they hold.

use std::collections::BTreeMap;
use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;

use cordon_migrations::{Tenant, Text, query};
use cordon_protocol::Timestamp;
use cordon_protocol::trace::Trace;

use crate::error::blocking;
use crate::index::{Scope, Window};
use crate::{Event, Filter, Recorder, RecorderError, StoredEntry};

#[derive(Clone, Debug, Default)]
pub struct TraceQuery {
    pub filter: Filter,
    /// Inclusive.
    pub from: Option<Timestamp>,
    /// Exclusive.
    pub to: Option<Timestamp>,
    /// Where the page before ended.
    pub after: Option<Hit>,
    pub limit: u32,
    pub oldest_first: bool,
}

#[derive(Debug)]
pub struct Matches {
    /// On all pages.
    pub total: u64,
    pub traces: Vec<(Hit, Trace)>,
}

/// Where a trace stands in the order of results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hit {
    /// In milliseconds.
    pub(crate) time: i64,
    pub(crate) seq: u64,
}

impl Hit {
    /// The trace's place in its tenant's log.
    pub fn seq(self) -> u64 {
        self.seq
    }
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
    /// Traces that arrive between two pages do not shift the second.
    pub async fn search(&self, tenant: &Tenant, query: TraceQuery) -> Result<Matches, RecorderError> {
        let (total, hits) = self.hits(tenant, query).await?;
        let places: Vec<u64> = hits.iter().map(|hit| hit.seq).collect();
        let mut by_place = self.read(tenant.id(), self.stored_at(tenant.id(), &places).await?).await?.traces;
        let traces = hits.into_iter().filter_map(|hit| Some((hit, *by_place.remove(&hit.seq)?))).collect();
        Ok(Matches { total, traces })
    }

    /// As [`search`](Self::search), without reading the traces: the number of matches, and a page of them.
    pub async fn hits(&self, tenant: &Tenant, query: TraceQuery) -> Result<(u64, Vec<Hit>), RecorderError> {
        let window =
            Window { after: query.after, limit: query.limit.max(1) as usize, oldest_first: query.oldest_first };
        self.tail.watch(self.index.search(Scope::new(tenant, query.filter, query.from, query.to), window).await)
    }

    /// Tries a search that matches nothing.
    pub async fn index_answers(&self) -> bool {
        let scope = Scope { tenant: 0, filter: Filter::All(Vec::new()), times: 0..1 };
        self.index.search(scope, Window { after: None, limit: 1, oldest_first: false }).await.is_ok()
    }

    pub(crate) async fn stored_at(&self, tenant: i64, places: &[u64]) -> Result<Vec<StoredEntry>, RecorderError> {
        let select = query!("SELECT * FROM log WHERE tenant_id = $1 AND seq IN (...)", tenant).among(places);
        Ok(select.fetch_all(&self.db).await?)
    }

    /// Decodes entries, and gives an incomplete trace the outcome that came for it later.
    pub(crate) async fn read(&self, tenant: i64, stored: Vec<StoredEntry>) -> Result<Read, RecorderError> {
        let mut read = blocking(move || Ok(Read::of(tenant, &stored))).await?;
        for trace in read.traces.values_mut().filter(|trace| trace.incomplete) {
            // The addition keeps the planner on the index of ids.
            let sql = "SELECT * FROM log WHERE id = $1 AND tenant_id + 0 = $2 AND kind = 'late_outcome' ORDER BY seq";
            let late: Vec<StoredEntry> = query!(sql, Text(trace.id), tenant).fetch_all(&self.db).await?;
            for (_, event) in Read::of(tenant, &late).others {
                if let Event::LateOutcome(outcome) = event {
                    trace.close(*outcome);
                }
            }
        }
        Ok(read)
    }
}

/// Events by their place in the log.
#[derive(Default)]
pub(crate) struct Read {
    pub traces: BTreeMap<u64, Box<Trace>>,
    pub others: Vec<(u64, Event)>,
}

impl Read {
    /// One damaged entry must not hide the others.
    fn of(tenant: i64, stored: &[StoredEntry]) -> Read {
        let mut read = Read::default();
        for stored in stored {
            match stored.decode().map(|entry| entry.map(|entry| entry.event)) {
                Ok(Some(Event::Trace(trace))) => drop(read.traces.insert(stored.seq, trace)),
                Ok(Some(event)) => read.others.push((stored.seq, event)),
                Ok(None) => {}
                Err(error) => tracing::error!(%error, tenant, seq = stored.seq, "left out of search"),
            }
        }
        read
    }
}
