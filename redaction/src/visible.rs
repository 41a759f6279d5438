//! Text as a person has to see it before they rely on it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Controls, format characters, line separators, and whatever else is drawn as nothing.
static UNSEEN: LazyLock<Regex> = LazyLock::new(|| {
    #[expect(clippy::expect_used, reason = "a constant pattern, which a test compiles")]
    Regex::new(r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\x{2800}]+").expect("a valid pattern")
});

/// Spells hidden, direction-changing and control characters as JSON does, such as `\u202e`. So the result is safe in a
/// terminal, and compact JSON keeps its meaning.
pub fn visible(text: &str) -> Cow<'_, str> {
    UNSEEN.replace_all(text, |run: &Captures<'_>| {
        run[0].encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect::<String>()
    })
}

#[cfg(test)]
mod tests {
    use super::visible;

    #[test]
    fn what_cannot_be_seen_is_spelled_out_once() {
        let shown = visible("é 日本\u{202e}a\u{200b}\u{1b}[2J\u{9b}\n\u{3164}\u{e0041}");
        assert_eq!(shown, r"é 日本\u202ea\u200b\u001b[2J\u009b\u000a\u3164\udb40\udc41");
        assert_eq!(visible(&shown), shown);
    }
}
