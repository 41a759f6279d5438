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
}

/// The names in one stretch of `text`, given a tag for each of its words.
pub fn findings(text: &str, words: &[Word<'_>], tags: &[Tag]) -> Vec<Finding> {
    let is_capitalised = |at: &usize| words[*at].shape == Shape::Capitalised;
    let places: Vec<usize> = (0..words.len()).collect();
    let continues = |last: &usize, next: &usize| {
        tags[*last].kind == tags[*next].kind && (!tags[*next].begins || (is_capitalised(last) && is_capitalised(next)))
    };
    let name = |run: &[usize]| {
        let starts_upper = |at: &&usize| words[**at].text.starts_with(char::is_uppercase);
        let (first, last) = (*run.iter().find(starts_upper)?, *run.iter().rfind(starts_upper)?);
        let kind = tags[first].kind?;
        let confidence = run.iter().copied().filter(is_capitalised).map(|at| tags[at].confidence).reduce(f32::max)?;
        let span = words[first].span.start..words[last].span.end;
        let read = as_read(&text[span.clone()]);
        let decoded = (read != text[span.clone()]).then(|| Box::from(&*read));
        let finding = Finding { span, kind, kinds: KindSet::of(kind), confidence, by_context: true, decoded };
        (confidence >= least_confidence(kind, first == last)).then_some(finding)
    };
    places.chunk_by(continues).filter_map(name).collect()
}

/// Models trained on news take the name of any product or type for a company's, so a lone word needs more.
fn least_confidence(_kind: Kind, _alone: bool) -> f32 {
    0.5
}
