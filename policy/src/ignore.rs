//! A policy's `ignore` list.

use std::net::IpAddr;

use cordon_redaction::{Kind, canonical};
use foldhash::HashSet;
use ipnet::IpNet;

use crate::PolicyError;

const FINGERPRINT_LEN: usize = 32;

#[derive(Default)]
pub(crate) struct Ignore {
    /// Each entry in lower case, as written and as each kind would spell it. Domains are among them.
    values: HashSet<String>,
    ranges: Vec<IpNet>,
    has_fingerprints: bool,
}

impl Ignore {
    pub fn new(entries: &[String]) -> Result<Ignore, PolicyError> {
        let mut ignore = Ignore::default();
        for (index, entry) in entries.iter().map(|entry| entry.trim()).enumerate() {
            if let Some(range) = network(entry) {
                ignore.ranges.push(range);
                continue;
            }
            if entry.split_once('/').is_some_and(|(address, _)| network(address).is_some()) {
                let help = "a range ends in a prefix length: at most /32 for IPv4 and /128 for IPv6";
                return Err(PolicyError::at(format!("ignore[{index}]"), help));
            }
            ignore.has_fingerprints |= entry.len() == FINGERPRINT_LEN && entry.bytes().all(|b| b.is_ascii_hexdigit());
            ignore.values.insert(entry.trim_start_matches(['*', '.', '@']).to_lowercase());
            ignore.values.insert(canonical(Kind::MAC_ADDRESS, entry).to_lowercase());
            let letters = entry.chars().filter(|c| c.is_alphabetic()).count();
            if !entry.contains('@') && entry.chars().filter(char::is_ascii_digit).count() > letters {
                ignore.values.extend(Kind::built_in().map(|kind| canonical(kind, entry).to_lowercase()));
            }
        }
        Ok(ignore)
    }

    /// `value` is canonical. `fingerprint` is called only if the list holds any.
    pub fn covers(&self, kind: Kind, value: &str, fingerprint: &dyn Fn() -> String) -> bool {
        if !self.ranges.is_empty()
            && network(value).is_some_and(|network| self.ranges.iter().any(|range| range.contains(&network)))
        {
            return true;
        }
        if self.values.is_empty() {
            return false;
        }
        let value = value.to_lowercase();
        let mut parents = value.match_indices(['@', '.']).map(|(at, _)| &value[at + 1..]);
        let in_domain = matches!(kind, Kind::EMAIL | Kind::HOSTNAME)
            && parents.any(|domain| !domain.contains('@') && self.values.contains(domain));
        in_domain || self.values.contains(&value) || (self.has_fingerprints && self.values.contains(&fingerprint()))
    }
}

/// A range, or an address as a range of one. `::ffff:192.0.2.1` is the IPv4 address that it holds.
pub(crate) fn network(text: &str) -> Option<IpNet> {
    text.parse::<IpAddr>().map(|address| address.to_canonical().into()).or_else(|_| text.parse()).ok()
}
