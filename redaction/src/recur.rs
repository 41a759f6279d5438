//! Finding other occurrences of values that were recognised only by their context.

use aho_corasick::{AhoCorasick, AhoCorasickKind, BuildError, MatchKind};
use foldhash::HashSet;

use crate::view::View;
use crate::{Finding, Kind, KindSet};

/// Shorter values recur by chance too often to be replaced on sight.
const MIN_LEN: usize = 3;
const CONFIDENCE: f32 = 0.8;

pub struct KnownValues {
    search: AhoCorasick,
    kinds: Vec<Kind>,
}

impl KnownValues {
    /// `None` when there is nothing to search for.
    pub fn new<'a>(values: impl Iterator<Item = (Kind, &'a str)>) -> Result<Option<KnownValues>, BuildError> {
        let mut seen = HashSet::default();
        let (kinds, values): (Vec<_>, Vec<_>) =
            values.filter(|(_, value)| value.len() >= MIN_LEN && seen.insert(*value)).unzip();
        if values.is_empty() {
            return Ok(None);
        }
        let search = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(values)?;
        Ok(Some(KnownValues { search, kinds }))
    }

    /// Adds each whole-word occurrence that no finding covers yet, keeping the findings in order.
    pub fn extend(&self, text: &str, findings: &mut Vec<Finding>) {
        let known = findings.len();
        let view = View::new(text, 0, &mut Vec::new());
        for hit in self.search.find_iter(view.text()) {
            let span = view.original_span(&hit.range());
            let is_whole = is_word_edge(view.text(), hit.start()) && is_word_edge(view.text(), hit.end());
            let next = findings[..known].partition_point(|found| found.span.end <= span.start);
            let covered = findings[..known].get(next).is_some_and(|found| found.span.start < span.end);
            let shares_character = findings[known..].last().is_some_and(|last| last.span.end > span.start);
            if is_whole && !covered && !shares_character {
                let kind = self.kinds[hit.pattern()];
                let kinds = KindSet::of(kind);
                let decoded = view.decoded(&hit.range());
                findings.push(Finding { span, kind, kinds, confidence: CONFIDENCE, by_context: true, decoded });
            }
        }
        if findings.len() > known {
            findings.sort_by_key(|found| found.span.start);
        }
    }
}

pub(crate) fn is_word_edge(text: &str, at: usize) -> bool {
    // Scripts from Thai onward are mostly written without spaces, so their letters end no word.
    let in_word = |c: char| c.is_alphanumeric() && c < '\u{e00}';
    let (before, after) = text.split_at(at);
    let after_escape = ["\\n", "\\r", "\\t"].iter().any(|escape| before.ends_with(escape));
    after_escape || !(before.ends_with(in_word) && after.starts_with(in_word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_recur() {
        let known = KnownValues::new([(Kind::PHONE, "2025550143")].into_iter()).unwrap().unwrap();
        let text = "2025550143, 120255501439, 电话2025550143";
        let mut findings = Vec::new();
        known.extend(text, &mut findings);
        assert_eq!(findings.iter().map(|found| found.span.start).collect::<Vec<_>>(), [0, 32]);
    }

    #[test]
    fn a_disguised_value_recurs() {
        let known = KnownValues::new([(Kind::PHONE, "2025550143")].into_iter()).unwrap().unwrap();
        let (text, mut findings) = ("or ２02555\u{200B}0143.", Vec::new());
        known.extend(text, &mut findings);
        assert_eq!((&findings[0].span, findings[0].value(text)), (&(3..text.len() - 1), "2025550143"));
    }
}
