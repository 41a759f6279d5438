//! Where limits are counted. Each operation is atomic over all its claims, and knows nothing of rules.
//!
//! A counter is a few slices, each of which counts until a time of its own: one for a budget's period, and up to
//! sixty-one for a rate's sliding window. Times are in milliseconds.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::journal::Journal;

/// What one call takes from one counter.
pub(super) struct Claim {
    pub key: String,
    pub slice: i64,
    /// The slice counts at least until then.
    pub until: i64,
    pub amount: u64,
    pub limit: u64,
    pub overflow: Overflow,
}

/// What becomes of a claim that does not fit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Overflow {
    /// No claim of the call is taken.
    Refuse,
    Skip,
    Take,
}

/// A counter as a claim found it.
#[derive(Clone, Copy)]
pub(super) struct Standing {
    pub spent: u64,
    /// If the claim does not fit now: when enough will have lapsed.
    pub fits_at: Option<i64>,
}

impl Claim {
    pub fn is_refused(&self, standing: &Standing) -> bool {
        standing.fits_at.is_some() && self.overflow == Overflow::Refuse
    }

    pub fn is_skipped(&self, standing: &Standing) -> bool {
        standing.fits_at.is_some() && self.overflow == Overflow::Skip
    }
}

#[derive(Clone)]
pub(crate) enum Counters {
    Embedded(Arc<Journal>),
}

impl Counters {
    pub fn open(path: &Path) -> io::Result<Counters> {
        Ok(Counters::Embedded(Arc::new(Journal::open(path)?)))
    }

    /// Takes every claim that is not skipped, or none if one is refused. What is taken counts until it is settled.
    pub(super) async fn reserve(&self, claims: &[Claim], now: i64) -> io::Result<Vec<Standing>> {
        let Counters::Embedded(journal) = self;
        journal.reserve(claims, now)
    }

    /// Puts what was used in place of each claim, and gives what its slice has spent.
    pub(super) async fn settle(&self, claims: &[Claim], used: &[u64]) -> Vec<u64> {
        let Counters::Embedded(journal) = self;
        journal.settle(claims, used)
    }

    pub async fn keep_tidy(&self) {
        let Counters::Embedded(journal) = self;
        journal.keep_tidy().await;
    }
}
