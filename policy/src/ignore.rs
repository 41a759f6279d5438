//! A policy's `ignore` list.

use std::net::IpAddr;

use cordon_redaction::{Kind, canonical};
use foldhash::HashSet;
use ipnet::IpNet;

const FINGERPRINT_LEN: usize = 32;

#[derive(Default)]
pub(crate) struct Ignore {
    /// Each entry in lower case, as written and as each kind would spell it. Domains are among them.
    values: HashSet<String>,
    ranges: Vec<IpNet>,
    has_fingerprints: bool,
}

impl Ignore {
    pub fn new(entries: &[String]) -> Ignore {
        let mut ignore = Ignore::default();
        for entry in entries.iter().map(|entry| entry.trim()) {
            if let Ok(range) = entry.parse().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
                ignore.ranges.push(range);
                continue;
            }
            ignore.has_fingerprints |= entry.len() == FINGERPRINT_LEN && entry.bytes().all(|b| b.is_ascii_hexdigit());
            ignore.values.insert(entry.trim_start_matches(['*', '.', '@']).to_lowercase());
            let letters = entry.chars().filter(|c| c.is_alphabetic()).count();
            if !entry.contains('@') && entry.chars().filter(char::is_ascii_digit).count() > letters {
                ignore.values.extend(Kind::built_in().map(|kind| canonical(kind, entry).to_lowercase()));
            }
        }
        ignore
    }

    /// `value` is canonical. `fingerprint` is called only if the list holds any.
    pub fn covers(&self, kind: Kind, value: &str, fingerprint: &dyn Fn() -> String) -> bool {
        if !self.ranges.is_empty()
            && let Ok(network) = value.parse().or_else(|_| value.parse::<IpAddr>().map(IpNet::from))
        {
            let network: IpNet = network;
            if self.ranges.iter().any(|range| range.contains(&network)) {
                return true;
            }
        }
        if self.values.is_empty() {
            return false;
        }
        let value = value.to_lowercase();
        let mut parents = value.match_indices(['@', '.']).map(|(at, _)| &value[at + 1..]);
        let in_domain =
            kind == Kind::EMAIL && parents.any(|domain| !domain.contains('@') && self.values.contains(domain));
        in_domain || self.values.contains(&value) || (self.has_fingerprints && self.values.contains(&fingerprint()))
    }
}
