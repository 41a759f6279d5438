//! What the recorder asks of a search engine. An index returns places in the log, never content.

mod embedded;
mod words;

use std::collections::BTreeMap;

use cordon_protocol::Id;
use cordon_protocol::trace::Trace;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

pub(crate) use embedded::EmbeddedIndex;

use crate::{Hit, RecorderError};

pub(crate) type Answer<'a, T> = BoxFuture<'a, Result<T, RecorderError>>;

pub(crate) trait SearchIndex: Send + Sync {
    /// Forgets what was added since the last commit, and says how far that commit had come.
    fn resume(&self) -> Answer<'_, Progress>;
    fn add(&self, documents: Vec<Document>) -> Answer<'_, ()>;
    /// Makes what was added searchable, and stores `progress` with it.
    fn commit(&self, progress: Progress) -> Answer<'_, ()>;
    fn clear(&self) -> Answer<'_, ()>;
    /// The number of matches, `after` aside, and the hits from the highest down.
    fn search(&self, search: Search) -> Answer<'_, (u64, Vec<Hit>)>;
}

/// By tenant id.
pub(crate) type Progress = BTreeMap<i64, Mark>;

/// The last entry that the index has seen.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub seq: u64,
    pub id: Id,
}

pub(crate) struct Document {
    pub tenant: i64,
    pub seq: u64,
    pub trace: Box<Trace>,
}

impl Document {
    /// What a bare word is looked for in.
    fn texts(&self) -> impl Iterator<Item = &str> {
        let trace = &self.trace;
        let calls = trace.result.iter().flat_map(|result| &result.calls).map(|call| &call.name);
        let scrubbed = [&trace.excerpt, &trace.model, &trace.tool, &trace.conversation].into_iter().flatten();
        (scrubbed.chain(calls).map(|text| text.as_str()))
            .chain([trace.agent.as_str(), trace.decision.name()])
            .chain(trace.rules.iter().map(|hit| hit.rule.as_str()))
            .chain(trace.findings.iter().map(|finding| finding.kind.as_str()))
    }
}

/// Times are in milliseconds.
pub(crate) struct Search {
    pub tenant: i64,
    pub words: Vec<String>,
    pub from: Option<i64>,
    pub to: Option<i64>,
    pub after: Option<Hit>,
    pub limit: usize,
}
