//! Joins tagged words into findings.

use cordon_redaction::{Finding, Kind, KindSet, is_given_name};

use crate::words::{Shape, Word, as_read};

const LIKELY: f32 = 0.5;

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
    let tags: Vec<Tag> = words.iter().zip(tags).map(|(word, tag)| or_given_name(word, *tag)).collect();
    let is_capitalised = |at: &usize| words[*at].shape == Shape::Capitalised;
    let is_rare = |at: &usize| is_capitalised(at) && !is_common(&words[*at].text);
    let continues = |last: &usize, next: &usize| {
        tags[*last].kind == tags[*next].kind && (!tags[*next].begins || (is_rare(last) && is_capitalised(next)))
    };
    let name = |run: &[usize]| {
        // A verb that opens a sentence is often tagged with the full name after it.
        let run = match run {
            [0, rest @ ..] if tags[0].kind == Some(Kind::PERSON) && rest.len() > 1 && is_common(&words[0].text) => rest,
            _ => run,
        };
        let starts_upper = |at: &&usize| words[**at].text.starts_with(char::is_uppercase);
        let (first, last) = (*run.iter().find(starts_upper)?, *run.iter().rfind(starts_upper)?);
        let kind = tags[first].kind?;
        let capitalised = || run.iter().copied().filter(is_capitalised);
        let confidence = capitalised().map(|at| tags[at].confidence).reduce(f32::max)?;
        let alone = capitalised().count() == 1;
        if !run.iter().any(is_rare) || confidence < least_confidence(kind, alone, tags[first].split) {
            return None;
        }
        let span = words[first].span.start..words[last].span.end;
        let read = as_read(&text[span.clone()]);
        let decoded = (read != text[span.clone()]).then(|| Box::from(&*read));
        Some(Finding { span, kind, kinds: KindSet::of(kind), confidence, by_context: true, decoded })
    };
    (0..words.len()).collect::<Vec<_>>().chunk_by(continues).filter_map(name).collect()
}

/// Models overlook a given name that stands alone, so a widespread one counts anyway.
fn or_given_name(word: &Word<'_>, tag: Tag) -> Tag {
    match tag.kind {
        None | Some(Kind::PERSON) if word.shape == Shape::Capitalised && is_given_name(&word.text) => {
            let confidence = tag.kind.map_or(LIKELY, |_| tag.confidence.max(LIKELY));
            Tag { kind: Some(Kind::PERSON), confidence, split: false, ..tag }
        }
        _ => tag,
    }
}

/// Models trained on news take any product, type or heading for a name, above all for a company's. So a lone word
/// needs more confidence.
fn least_confidence(kind: Kind, alone: bool, split: bool) -> f32 {
    match (kind, alone) {
        (Kind::PERSON | Kind::LOCATION, false) => LIKELY,
        (Kind::PERSON, true) if !split => LIKELY,
        (Kind::PERSON, true) | (_, false) => 0.9,
        (Kind::LOCATION, true) => 0.98,
        (_, true) => 0.99,
    }
}
