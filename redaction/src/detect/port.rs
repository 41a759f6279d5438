//! Port numbers: after a host, before a protocol, or after a word that names one.

use std::net::Ipv4Addr;

use super::words::{Words, words_backwards};
use super::{Match, Text, hostname};
use crate::Kind;
use crate::ascii::{ALNUM, ByteSet, DIGIT, HEX, IDENTIFIER};

static NAMES_A_PORT: Words = Words::of(&[
    "dport", "dpt", "eq", "expose", "listen", "poort", "port", "porta", "ports", "puerto", "sport", "spt", "tcp", "udp",
]);
static AFTER_NAME: ByteSet = ByteSet::of(" \t:=\"'/#");
static HOST: ByteSet = ALNUM.and(".-");
static IPV6: ByteSet = HEX.and(":.");

pub(super) fn find(text: &Text<'_>, start: usize) -> Option<Match> {
    let end = text.run(start, 5, &DIGIT);
    let port: u16 = text.slice(start..end).parse().ok().filter(|_| text.at(start) != b'0')?;
    let has_host = text.before(start, 1) == b':' && ends_host(text, start - 1);
    // `1/0/24` is a switch's socket, and `8.5` a decimal.
    let goes_on = matches!(text.at(end), b'.' | b'/') && DIGIT.has(text.at(end + 1)) && !has_host;
    if goes_on || IDENTIFIER.has(text.at(end)) {
        return None;
    }
    let ends_in_name = |label: &str| {
        label.ends_with(|c: char| c.is_ascii_alphabetic())
            && words_backwards(label).next().is_some_and(|word| NAMES_A_PORT.has(word))
    };
    let label_end = text.run_back(start, 8, &AFTER_NAME);
    let is_named = ends_in_name(text.behind(label_end, 16)) || start == 0 && text.context.key.is_some_and(ends_in_name);
    let has_protocol = || ["/tcp", "/udp"].iter().any(|protocol| text.skip_any_case(end, protocol).is_some());
    // Never by context: the same number elsewhere is seldom the port.
    (has_host || is_named && port >= 20 || has_protocol()).then(|| Match::by_shape(Kind::PORT_NUMBER, start..end, 0.8))
}

fn ends_host(text: &Text<'_>, end: usize) -> bool {
    if text.before(end, 1) == b']' {
        let start = text.run_back(end - 1, 45, &IPV6);
        return text.before(start, 1) == b'[' && text.slice(start..end).matches(':').count() >= 2;
    }
    let start = text.run_back(end, 128, &HOST);
    let host = text.slice(start..end);
    host == "localhost"
        || host.parse::<Ipv4Addr>().is_ok()
        || text.behind(start, 3) == "://"
        || hostname::has_known_ending(host)
}
