//! Values inside percent-encoding, backslash escapes and base64.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};

use crate::check::{PROMPT, check, scan};
use crate::generate::filled;

#[test]
fn escapes_hide_nothing() {
    check(
        PROMPT,
        [
            "GET /u?to=«EMAIL ana%40example.test»&x=1 HTTP/1.1",
            "q=mail%20«EMAIL ana%2Btag%40example.test»%20now",
            "«EMAIL j%C3%B3zef%40example.test»",
            "tel=«PHONE %2B1+202+555+0143»&n=«CARD 4242%204242%204242%204242»",
            r"to «EMAIL ana\u0040example.test», «EMAIL jos\u00e9@example.test», «EMAIL bo\x40example.test».",
            r"\u003c«EMAIL ana@example.test»\u003e and «EMAIL ana\\u0040example.test»",
            r"100% of 5%20 and C:\users\x1 and %zz, %ff\ud800 and ana%2540example",
        ],
    );
}

#[test]
fn base64_that_spells_a_value_is_replaced_whole() {
    let key = filled(&["use ghp_‹b62 36› now"]).concat();
    let long = STANDARD.encode(format!("{}ana@example.test, thanks", "Grüße, ".repeat(6)));
    check(
        PROMPT,
        [
            format!("state=«EMAIL {}»&x=1", STANDARD.encode("ana@example.test")),
            format!("/unsubscribe/«EMAIL {}»/confirm", URL_SAFE_NO_PAD.encode("ana@example.test")),
            format!("echo «API_KEY {}» | base64 -d", STANDARD.encode(key)),
            format!("«EMAIL {}\r\n{}»\r\nThanks", &long[..76], &long[76..]),
            STANDARD.encode("nothing to see in this text"),
            STANDARD.encode(b"\x89\x00\x01 ana@example.test"),
        ],
    );
}

#[test]
fn a_finding_holds_the_decoded_value_unless_its_run_says_more() {
    let more = STANDARD.encode("write to ana@example.test");
    let text = format!(r"ana%40example.test jos\u00e9@example.test {} {more}", STANDARD.encode("ana@example.test\n"));
    let found = scan(&text, PROMPT).findings;
    let values: Vec<_> = found.iter().map(|found| found.value(&text)).collect();
    assert_eq!(values, ["ana@example.test", "josé@example.test", "ana@example.test", &more]);
}
