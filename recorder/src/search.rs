//! Finding traces. The index says which; the log says what they hold.

use std::collections::HashMap;

use cordon_migrations::{Tenant, query};
use cordon_protocol::Timestamp;
use cordon_protocol::trace::Trace;
use serde::Serialize;
use utoipa::ToSchema;

use crate::index::{Hit, Search};
use crate::{Event, Page, Recorder, RecorderError, StoredEntry};

pub(crate) const MAX_QUERY_CHARS: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct TraceQuery {
    /// Words that must all occur, in the excerpt or among the trace's names. Empty for every trace.
    pub q: String,
    /// Inclusive.
    pub from: Option<Timestamp>,
    /// Exclusive.
    pub to: Option<Timestamp>,
    pub limit: u32,
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct TracePage {
    pub items: Vec<Trace>,
    /// Matches on all pages.
    pub total: u64,
    pub next_cursor: Option<String>,
}

impl Recorder {
    /// Newest first. Traces that arrive between two pages do not shift the second.
    pub async fn search(&self, tenant: &Tenant, query: TraceQuery) -> Result<TracePage, RecorderError> {
        if query.q.chars().nth(MAX_QUERY_CHARS).is_some() {
            return Err(RecorderError::QueryTooLong);
        }
        let size = Page::<Hit>::size(query.limit);
        let search = Search {
            tenant: tenant.id(),
            words: query.q.split_whitespace().map(str::to_owned).collect(),
            from: query.from.map(|time| time.as_millisecond()),
            to: query.to.map(|time| time.as_millisecond()),
            after: query.cursor.map(|cursor| read_cursor(&cursor).ok_or(RecorderError::Cursor)).transpose()?,
            limit: size as usize + 1,
        };
        let (total, hits) = self.index.search(search).await?;
        let page = Page::cut(hits, size, |hit| format!("{}_{}", hit.time, hit.seq));

        let places: Vec<u64> = page.items.iter().map(|hit| hit.seq).collect();
        let select = query!("SELECT * FROM log WHERE tenant_id = $1 AND seq IN (...)", tenant).among(&places);
        let mut traces = HashMap::new();
        for stored in select.fetch_all::<StoredEntry>(&self.db).await? {
            if let Event::Trace(trace) = stored.decode()?.event {
                traces.insert(stored.seq, *trace);
            }
        }
        let items = places.iter().filter_map(|seq| traces.remove(seq)).collect();
        Ok(TracePage { items, total, next_cursor: page.next_cursor })
    }
}

fn read_cursor(cursor: &str) -> Option<Hit> {
    let (time, seq) = cursor.split_once('_')?;
    Some(Hit { time: time.parse().ok()?, seq: seq.parse().ok()? })
}
