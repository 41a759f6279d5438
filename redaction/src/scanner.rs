//! Scans a whole text.

use crate::detect::{self, Text};
use crate::view::View;
use crate::{Finding, Kind, KindSet, Scan};

/// What is known about a text besides its words.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context<'a> {
    /// The JSON key that this text is the value of, such as `password` or `phone_number`.
    pub key: Option<&'a str>,
    /// The text is a model's reply, where a bare `password = …` is its own invention and stays.
    pub model_written: bool,
}

/// Finds the values of a set of kinds. Its tables are built at compile time, so it costs nothing to make.
#[derive(Clone, Debug)]
pub struct Scanner {
    kinds: KindSet,
}

impl Scanner {
    /// Credentials are always included.
    pub fn new(kinds: KindSet) -> Scanner {
        Scanner { kinds: kinds | KindSet::CREDENTIALS }
    }

    pub fn kinds(&self) -> KindSet {
        self.kinds
    }

    pub fn name(&self, kind: Kind) -> &str {
        kind.built_in_name().unwrap_or("CUSTOM")
    }

    pub fn kind_named(&self, name: &str) -> Option<Kind> {
        Kind::parse(name)
    }

    /// Clears `scan` and fills it with what `text` holds.
    #[inline]
    pub fn scan(&self, text: &str, context: Context<'_>, scan: &mut Scan) {
        if detect::is_plainly_empty(text, context) { scan.clear() } else { self.scan_from(text, 0, context, scan) }
    }

    /// Scans `text[from..]`. What comes before is context, already normalised.
    pub(crate) fn scan_from(&self, text: &str, from: usize, context: Context<'_>, scan: &mut Scan) {
        scan.clear();
        let view = View::new(text, from, &mut scan.hidden);
        detect::run(&Text::new(view.text(), context), from, self.kinds, &mut scan.findings);
        if !scan.findings.is_empty() {
            resolve(&view, &mut scan.findings);
        }
    }
}

/// Turns matches on the view into findings on the original.
pub(crate) fn resolve(view: &View<'_>, findings: &mut Vec<Finding>) {
    merge_overlaps(findings);
    if !view.is_original() {
        for finding in findings.iter_mut() {
            finding.decoded = view.decoded(&finding.span);
            finding.span = view.original_span(&finding.span);
        }
        // Two values can share one original character, such as a ligature.
        merge_overlaps(findings);
    }
}

/// Puts findings in order, and makes one of those that overlap. The most specific kind names it.
pub(crate) fn merge_overlaps(findings: &mut Vec<Finding>) {
    findings.sort_by_key(|finding| finding.span.start);
    findings.dedup_by(|next, kept| {
        let overlaps = next.span.start < kept.span.end;
        if overlaps {
            kept.span.end = kept.span.end.max(next.span.end);
            kept.kinds |= next.kinds;
            if (rank(next), next.by_context, -next.confidence) < (rank(kept), kept.by_context, -kept.confidence) {
                (kept.kind, kept.confidence, kept.by_context) = (next.kind, next.confidence, next.by_context);
            }
        }
        overlaps
    });
}

/// A bearer token is an `API_KEY` only for want of a better name, so a credential known by its shape comes first.
fn rank(finding: &Finding) -> (bool, Kind) {
    (finding.by_context || !finding.kind.is_credential(), finding.kind)
}
