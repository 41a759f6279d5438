//! Joins tagged words into findings.

use cordon_redaction::{Finding, Kind, KindSet};

use crate::words::{Shape, Word, as_read};

/// What the model makes of one word.
#[derive(Clone, Copy, Default)]
pub struct Tag {
    pub kind: Option<Kind>,
    /// The model takes it for the first word of a name.
    pub begins: bool,
    pub confidence: f32,
    /// The vocabulary lacks it, so the model guessed from its pieces.
    pub split: bool,
}

/// The names in one stretch of `text`, given a tag for each of its words.
pub fn findings(text: &str, words: &[Word<'_>], tags: &[Tag], is_common: impl Fn(&str) -> bool) -> Vec<Finding> {
    let is_capitalised = |at: &usize| words[*at].shape == Shape::Capitalised;
    let is_rare = |at: &usize| is_capitalised(at) && !is_common(&words[*at].text);
    let continues = |last: &usize, next: &usize| {
        tags[*last].kind == tags[*next].kind && (!tags[*next].begins || (is_rare(last) && is_capitalised(next)))
    };
    let name = |run: &[usize]| {
        let starts_upper = |at: &&usize| words[**at].text.starts_with(char::is_uppercase);
        let (first, last) = (*run.iter().find(starts_upper)?, *run.iter().rfind(starts_upper)?);
        let kind = tags[first].kind?;
        let capitalised = || run.iter().copied().filter(is_capitalised);
        let confidence = capitalised().map(|at| tags[at].confidence).reduce(f32::max)?;
        let alone = capitalised().count() == 1;
        if confidence < least_confidence(kind, alone, run.iter().any(is_rare), tags[first].split)? {
            return None;
        }
        let span = words[first].span.start..words[last].span.end;
        let read = as_read(&text[span.clone()]);
        let decoded = (read != text[span.clone()]).then(|| Box::from(&*read));
        Some(Finding { span, kind, kinds: KindSet::of(kind), confidence, by_context: true, decoded })
    };
    (0..words.len()).collect::<Vec<_>>().chunk_by(continues).filter_map(name).collect()
}

/// Models trained on news take any product, type or heading for a name, above all for a company's. So a lone word
/// needs more confidence, and common words alone can only be a person's full name.
fn least_confidence(kind: Kind, alone: bool, has_rare_word: bool, split: bool) -> Option<f32> {
    match (kind, alone, has_rare_word) {
        (Kind::PERSON, false, false) => Some(0.9),
        (_, _, false) => None,
        (Kind::PERSON | Kind::LOCATION, false, true) => Some(0.5),
        (Kind::PERSON, true, true) if !split => Some(0.5),
        (Kind::PERSON, true, true) | (_, false, true) => Some(0.9),
        (Kind::LOCATION, true, true) => Some(0.98),
        (_, true, true) => Some(0.99),
    }
}
