//! Searching and reading a tenant's traces.

use cordon_protocol::trace::Trace;
use cordon_protocol::{Id, now};
use cordon_recorder::TraceQuery;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::period::Period;
use crate::{Access, ControlPlane, Error, Page, Paging, Result, to};

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct TraceSearch {
    /// Words that must all occur, in the excerpt or among the trace's names.
    pub q: Option<String>,
    /// The start: an RFC 3339 time, a date in UTC, or an age such as `24h`.
    pub from: Option<String>,
    /// The end, in the same forms. A time is left out, and a date is included whole.
    pub to: Option<String>,
    /// The most items to return. By default 50.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct TracePage {
    pub items: Vec<Trace>,
    /// Matches on all pages.
    pub total: u64,
    /// Null on the last page.
    pub next_cursor: Option<String>,
}

impl ControlPlane {
    /// Newest first.
    pub async fn search_traces(&self, access: &Access<to::ReadTraces>, search: TraceSearch) -> Result<TracePage> {
        let Period { from, to } = Period::parse(search.from.as_deref(), search.to.as_deref(), now())?;
        let paging = Paging { limit: search.limit, cursor: search.cursor };
        let q = search.q.unwrap_or_default();
        let query = TraceQuery { q, from, to, after: paging.position()?, limit: paging.rows()? };
        let matches = self.recorder.search(&access.tenant, query).await?;
        let Page { items, next_cursor } = paging.page(matches.traces, |(hit, _)| *hit)?;
        Ok(TracePage { items: items.into_iter().map(|(_, trace)| trace).collect(), total: matches.total, next_cursor })
    }

    pub async fn get_trace(&self, access: &Access<to::ReadTraces>, id: Id) -> Result<Trace> {
        self.recorder.trace(&access.tenant, id).await?.ok_or(Error::NotFound("trace"))
    }
}
