//! People's names after a title or a greeting, and before a mail address.

use super::field::Field;
use super::lexicon::{COMPANY_ENDING, FUNCTION_WORD, GIVEN_NAME, NO_NAME};
use super::{follows, proper, skip_one_of};
use crate::Kind;
use crate::ascii::{ByteSet, IDENTIFIER};
use crate::detect::{Match, Text};

static LOCAL_PART: ByteSet = IDENTIFIER.and(".+-'[]");
static SPACE: ByteSet = ByteSet::of(" \r\n");

const TITLES: &[&str] = &[
    "Mr", "Mrs", "Ms", "Mx", "Dr", "Prof", "Herr", "Herrn", "Frau", "Mme", "Mlle", "Madame", "Monsieur", "Sra",
    "Señor", "Señora", "Dott", "Dhr", "Mevr",
];
const INTRODUCTIONS: &[&str] = &["Dear", "Professor", "my name is", "My name is"];
const GREETINGS: &[&str] = &["Hi", "Hello", "Hey", "Miss", "Sir", "Doctor"];
const FAREWELLS: &[&str] = &["Regards,", "regards,", "Sincerely,", "sincerely,", "faithfully,", "Cheers,", "Best,"];
const HEADERS: &[&str] = &["From: ", "To: ", "Cc: ", "CC: ", "Bcc: ", "Sender: ", "Author: ", "by: "];

pub(in crate::detect) fn addressed(text: &Text<'_>, at: usize) -> Option<Match> {
    let cue_end = text.run_back(at, 4, &SPACE);
    let is_on_line = cue_end + 1 == at && text.before(at, 1) == b' ';
    let title_end = cue_end - usize::from(text.before(cue_end, 1) == b'.');
    let field = match () {
        () if is_on_line && follows(text, title_end, TITLES) => Field::Name,
        () if !text.char_at(at).is_uppercase() => return None,
        () if is_on_line && follows(text, cue_end, INTRODUCTIONS) => Field::Name,
        () if is_on_line && follows(text, cue_end, GREETINGS) => {
            let end = proper::name_end(text, at)?;
            return starts_with_given_name(text.slice(at..end)).then(|| Match::by_context(Kind::PERSON, at..end, 0.7));
        }
        () if follows(text, cue_end, FAREWELLS) => Field::Role,
        () => return None,
    };
    let end = proper::name_end(text, at)?;
    is_name(text.slice(at..end), field).then(|| Match::by_context(Kind::PERSON, at..end, 0.8))
}

/// The name in `Ana Silva <ana@example.test>` or `"Silva, Ana" <ana@example.test>`.
pub(in crate::detect) fn display_name(text: &Text<'_>, at: usize) -> Option<Match> {
    let first = text.slice(at..proper::capitalised_end(text, at)?);
    if first.len() > 1 && FUNCTION_WORD.has(first) && !matches!(first, "Will" | "May") {
        return None;
    }
    let mut end = proper::name_end(text, at)?;
    let is_quoted = text.before(at, 1) == b'"';
    if is_quoted && let Some(given) = text.skip(end, ", ") {
        end = proper::name_end(text, given)?;
    }
    let name = text.slice(at..end);
    if !name.contains(' ') && !is_quoted && !follows(text, at, HEADERS) && !GIVEN_NAME.has(name) {
        return None;
    }
    let address = skip_one_of(text, end, &[" <", "\" <", "\\\" <", " &lt;", " [mailto:"])?;
    let sign = text.run(address, 64, &LOCAL_PART);
    if sign == address || text.at(sign) != b'@' {
        return None;
    }
    let is_company = proper::words(name).skip(1).any(|word| COMPANY_ENDING.has(word));
    (!is_company && is_name(name, Field::Name)).then(|| Match::by_context(Kind::PERSON, at..end, 0.9))
}

pub(super) fn starts_with_given_name(name: &str) -> bool {
    name.split([' ', '-']).next().is_some_and(|first| GIVEN_NAME.has(first))
}

/// Whether `value` is a person's name, given how much its field says.
pub(super) fn is_name(value: &str, field: Field) -> bool {
    let words = || proper::words(value);
    let count = words().count();
    let is_particle = |word: &str| proper::PARTICLES.iter().any(|it| word == it.trim_end() || word.starts_with(it));
    let is_capitalised = words().all(|word| !word.starts_with(char::is_lowercase) || is_particle(word));
    let is_spelt_so = (1..=6).contains(&count)
        && value.len() > 1
        && value.chars().all(|c| proper::is_letter(c) || " .,-'’".contains(c))
        && !words()
            .any(|word| NO_NAME.has(word) || proper::is_camel_case(word) && word.starts_with(char::is_lowercase));
    is_spelt_so
        && match field {
            Field::Name if is_capitalised => !matches!(value, "The" | "Not" | "NA"),
            Field::Name => count == 1 && !FUNCTION_WORD.has(value) || starts_with_given_name(value) && count <= 3,
            Field::Role if !is_capitalised => false,
            Field::Role => {
                starts_with_given_name(value) || count > 1 && !words().any(|it| it.len() > 1 && FUNCTION_WORD.has(it))
            }
            _ => is_capitalised && count > 1 && starts_with_given_name(value),
        }
}
