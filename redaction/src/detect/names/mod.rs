//! Names and places that the structure of a text gives away.
//!
//! Each detector is asked at the first letter of a value and looks back for its cue, so a stream never has to hold a
//! cue back, and no value starts before its trigger.

pub(super) mod account;
mod field;
pub(super) mod labelled;
pub(crate) mod lexicon;
pub(super) mod person;
pub(super) mod postal;
mod proper;

use super::Text;

/// Where a word of any script starts.
pub(super) fn word_starts(text: &Text<'_>, from: usize) -> impl Iterator<Item = usize> {
    let in_word = |c: char| c.is_ascii_digit() || proper::is_letter(c);
    let mut follows_word = text.behind(from, 4).ends_with(in_word);
    text.slice(from..text.bytes().len()).char_indices().filter_map(move |(offset, c)| {
        let continues = std::mem::replace(&mut follows_word, in_word(c));
        (follows_word && (!continues || text.follows_escape(from + offset))).then_some(from + offset)
    })
}

/// Whether one of `phrases` ends at `at`, and is not the end of a longer word.
fn follows(text: &Text<'_>, at: usize, phrases: &[&str]) -> bool {
    let before = &text.bytes()[..at];
    phrases.iter().any(|phrase| before.ends_with(phrase.as_bytes()) && text.starts_word(at - phrase.len()))
}

/// The end of the first of `phrases` that stands at `at`.
fn skip_one_of(text: &Text<'_>, at: usize, phrases: &[&str]) -> Option<usize> {
    phrases.iter().find_map(|phrase| text.skip(at, phrase))
}

fn ends_line(text: &Text<'_>, at: usize) -> bool {
    matches!(text.at(at), b'\n' | b'\r' | 0) || text.is_escape(at)
}
