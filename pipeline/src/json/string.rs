//! Going between a text and its spelling inside a JSON string.

use std::borrow::Cow;
use std::fmt::Write;

use super::parse::plain_len;

/// The character that the valid escape at the start of `raw` stands for, and the escape's length.
fn read_escape(raw: &str) -> (char, usize) {
    let unit = |at: usize| raw.get(at + 2..at + 6).and_then(|digits| u16::from_str_radix(digits, 16).ok());
    let simple = match raw.as_bytes()[1] {
        b'n' => '\n',
        b't' => '\t',
        b'r' => '\r',
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'u' => {
            let second = std::iter::once_with(|| unit(6).filter(|_| raw[6..].starts_with("\\u"))).flatten();
            // JavaScript clients cut strings between surrogates, so half a pair is no error.
            let decoded = char::decode_utf16(unit(0).into_iter().chain(second)).next().and_then(Result::ok);
            return decoded.map_or((char::REPLACEMENT_CHARACTER, 6), |c| (c, 6 * c.len_utf16()));
        }
        itself => itself.into(),
    };
    (simple, 2)
}

/// Decodes about `limit` bytes from the inside of a valid string, and returns the rest.
pub(crate) fn unescape_some<'a>(raw: &'a str, limit: usize, out: &mut String) -> &'a str {
    let (mut at, end) = (0, raw.ceil_char_boundary(limit));
    while at < end {
        if raw.as_bytes()[at] == b'\\' {
            let (c, len) = read_escape(&raw[at..]);
            out.push(c);
            at += len;
        } else {
            let len = plain_len(&raw.as_bytes()[at..end]).max(1);
            out.push_str(&raw[at..at + len]);
            at += len;
        }
    }
    &raw[at..]
}

/// Turns offsets into a string's text into offsets into `raw`, its spelling.
pub(crate) fn lift(raw: &str, mut offsets: Vec<&mut usize>) {
    offsets.sort_unstable();
    let (mut in_text, mut in_raw) = (0, 0);
    for offset in offsets {
        while in_text < *offset {
            let ahead = &raw.as_bytes()[in_raw..in_raw + (*offset - in_text)];
            let plain = memchr::memchr(b'\\', ahead).unwrap_or(ahead.len());
            (in_text, in_raw) = (in_text + plain, in_raw + plain);
            if plain < ahead.len() {
                let (c, len) = read_escape(&raw[in_raw..]);
                (in_text, in_raw) = (in_text + c.len_utf8(), in_raw + len);
            }
        }
        *offset = in_raw;
    }
}

/// A text as it is spelt between the quotes of a JSON string.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    if plain_len(text.as_bytes()) == text.len() {
        return text.into();
    }
    let (mut out, mut rest) = (String::with_capacity(text.len() + text.len() / 8 + 8), text);
    loop {
        let (plain, after) = rest.split_at(plain_len(rest.as_bytes()));
        out.push_str(plain);
        match after.as_bytes().first() {
            None => return out.into(),
            Some(b'"') => out.push_str("\\\""),
            Some(b'\\') => out.push_str("\\\\"),
            Some(b'\n') => out.push_str("\\n"),
            Some(b'\r') => out.push_str("\\r"),
            Some(b'\t') => out.push_str("\\t"),
            Some(control) => drop(write!(out, "\\u{control:04x}")),
        }
        rest = &after[1..];
    }
}

/// A text as a JSON string.
pub fn quote(text: &str) -> String {
    ["\"", &escape(text), "\""].concat()
}
