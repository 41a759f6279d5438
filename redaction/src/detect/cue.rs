//! Words, before a value or in its JSON key, that say what it is.

use super::Text;
use crate::ascii::{ALPHA, ByteSet, DIGIT, IDENTIFIER};

const WINDOW: usize = 56;
const MAX_LEADER: usize = 80;

/// What lines a value up in a column, away from its label.
static LEADER: ByteSet = ByteSet::of(" \t.");

/// A list of lower-case words. One that ends in `*` is a stem.
pub(super) struct Words {
    list: &'static [&'static str],
    /// For each hash of the first two letters, one bit for each length that a listed word can have.
    lengths: [u32; 128],
}

const fn opening(word: &[u8]) -> usize {
    match word {
        [] => 0,
        [only] => *only as usize % 32,
        [first, second, ..] => (*first as usize % 32 * 21 + *second as usize % 32) % 128,
    }
}

impl Words {
    pub const fn of(list: &'static [&'static str]) -> Words {
        let (mut lengths, mut words) = ([0; 128], list);
        while let [word, rest @ ..] = words {
            assert!(!matches!(word.as_bytes(), [_, b'*']), "a stem needs two letters");
            lengths[opening(word.as_bytes())] |= match word.as_bytes() {
                [stem @ .., b'*'] => u32::MAX << stem.len(),
                whole => 1 << whole.len(),
            };
            words = rest;
        }
        Words { list, lengths }
    }

    #[inline]
    pub fn has(&self, word: &str) -> bool {
        let word = word.as_bytes();
        self.lengths[opening(word)] >> word.len().min(31) & 1 != 0 && self.lists(word)
    }

    fn lists(&self, word: &[u8]) -> bool {
        let first = word[0].to_ascii_lowercase();
        self.list.iter().map(|known| known.as_bytes()).filter(|known| known[0] == first).any(|known| {
            match known.strip_suffix(b"*") {
                Some(stem) => word.get(..stem.len()).is_some_and(|start| start.eq_ignore_ascii_case(stem)),
                None => word.eq_ignore_ascii_case(known),
            }
        })
    }

    pub fn occur_in(&self, text: &str) -> bool {
        words_backwards(text).any(|word| self.has(word))
    }
}

/// The runs of ASCII letters in `text`, last first, with camel case taken apart.
pub(super) fn words_backwards(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let bytes = text.as_bytes();
        let end = bytes.iter().rposition(|&byte| ALPHA.has(byte))? + 1;
        let start_of = |is: fn(&u8) -> bool| end - bytes[..end].iter().rev().take_while(|byte| is(byte)).count();
        let start = match start_of(u8::is_ascii_lowercase) {
            start if start == end => start_of(u8::is_ascii_uppercase),
            start => start - usize::from(bytes[..start].last().is_some_and(u8::is_ascii_uppercase)),
        };
        let word = &text[start..end];
        text = &text[..start];
        Some(word)
    })
}

/// The words shortly before `at`, none of them cut in two.
pub(super) fn lead_in<'a>(text: &Text<'a>, at: usize) -> &'a str {
    let end = text.run_back(at, MAX_LEADER, &LEADER);
    // The dot belongs to an abbreviation.
    let window = text.behind(end + usize::from(end < at), WINDOW);
    if window.len() < WINDOW { window } else { window.trim_start_matches(|c: char| c.is_ascii_alphabetic()) }
}

pub(super) struct Cue {
    pub words: Words,
    /// Found anywhere: for scripts without spaces, and words with letters beyond ASCII.
    pub fragments: &'static [&'static str],
    /// How many words before the value count.
    pub reach: usize,
}

/// Words that name some other number, and so cancel a cue that stands further off.
static OTHER_NUMBER: Words = Words::of(&[
    "amount",
    "balance",
    "build",
    "case",
    "code",
    "count",
    "date",
    "id",
    "ids",
    "imei",
    "invoice",
    "isbn",
    "order",
    "pid",
    "price",
    "ref",
    "reference",
    "serial",
    "size",
    "ssn",
    "ticket",
    "time",
    "timestamp",
    "total",
    "tracking",
    "transaction",
    "version",
]);

/// `PHONE_EVENT: EVENT_KIND = `
fn declares_a_constant(window: &str) -> bool {
    let declared = window.strip_suffix(" = ").or_else(|| window.strip_suffix(" = -"));
    declared
        .and_then(|declared| declared.rsplit_once(": "))
        .is_some_and(|(_, of)| of.len() > 6 && IDENTIFIER.has_all(of))
}

static ANY_ID: Words = Words::of(&["code", "id", "ids"]);

impl Cue {
    /// Whether the cue stands in the JSON key, or shortly before `at` with no other number between.
    pub fn precedes(&self, text: &Text<'_>, at: usize) -> bool {
        self.precedes_unless(text, at, |word| OTHER_NUMBER.has(word))
    }

    /// As `precedes`, for a value that is itself called an id or a code.
    pub fn precedes_id(&self, text: &Text<'_>, at: usize) -> bool {
        self.precedes_unless(text, at, |word| OTHER_NUMBER.has(word) && !ANY_ID.has(word))
    }

    fn precedes_unless(&self, text: &Text<'_>, at: usize, cancels: impl Fn(&str) -> bool + Copy) -> bool {
        let window = lead_in(text, at);
        if declares_a_constant(window) {
            return false;
        }
        let since_number = window.bytes().rposition(|byte| DIGIT.has(byte)).map_or(0, |digit| digit + 1);
        // `phone2: …` is still a cue.
        let numbered = window[..since_number].trim_end_matches(|c: char| c.is_ascii_digit());
        let is_label = since_number == numbered.len() + 1 && numbered.ends_with(|c: char| c.is_ascii_lowercase());
        self.ends(&window[since_number..], cancels)
            || is_label && words_backwards(window).next().is_some_and(|word| self.words.has(word))
            || text
                .context
                .key
                .is_some_and(|key| self.ends(&key[key.ceil_char_boundary(key.len().saturating_sub(WINDOW))..], cancels))
    }

    fn ends(&self, window: &str, cancels: impl Fn(&str) -> bool) -> bool {
        let after_escape =
            |word: &str| word.starts_with(['n', 't']) && window.contains('\\') && self.words.has(&word[1..]);
        let decide = |word| match self.words.has(word) {
            true => Some(true),
            false if cancels(word) => Some(false),
            false => after_escape(word).then_some(true),
        };
        words_backwards(window).take(self.reach).find_map(decide) == Some(true)
            || !window.is_ascii() && self.fragments.iter().any(|fragment| window.contains(fragment))
    }
}
