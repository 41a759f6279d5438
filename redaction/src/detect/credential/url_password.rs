//! The password in `scheme://user:password@host`.

use super::literal;
use crate::Kind;
use crate::ascii::ByteSet;
use crate::detect::{Match, Text};

/// Package registries hand out very long tokens as passwords.
const MAX_PASSWORD_LEN: usize = 2048;

static USER: ByteSet = ByteSet::of(" \t\r\n\"'`/?#[:\\").complement();
static AUTHORITY: ByteSet = ByteSet::of(" \t\r\n\"`/\\").complement();

/// `colon` ends the scheme.
#[inline]
pub(in crate::detect) fn find(text: &Text<'_>, colon: usize) -> Option<Match> {
    let user = text.skip(colon, "://")?;
    let start = text.skip(text.run(user, 128, &USER), ":")?;
    let authority = text.slice(start..text.run(start, MAX_PASSWORD_LEN, &AUTHORITY));
    // An unescaped `@` belongs to the password, unless it comes after the end of a quoted or listed URL.
    let first = authority.find('@')?;
    let more = authority[first..].split(['\'', ',', ';', '?', ')', '>', '|']).next()?.rfind('@')?;
    let password = &authority[..first + more];
    let is_port =
        password.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(['?', ',', ';', '\'', ')', '>', '|'])
            && password.starts_with(|c: char| c.is_ascii_digit());
    (!password.is_empty() && !is_port && !literal::is_stand_in(password))
        .then(|| Match::by_context(Kind::PASSWORD, start..start + password.len(), 0.95))
}
