//! One spelling for each value, for fingerprints and ignore lists.

use std::borrow::Cow;
use std::net::{Ipv4Addr, Ipv6Addr};

use unicode_normalization::UnicodeNormalization;

use crate::Kind;

/// The form that all spellings of a value share. A credential has only one spelling.
pub fn canonical(kind: Kind, value: &str) -> Cow<'_, str> {
    let keep = |wanted: fn(&char) -> bool| value.nfkc().filter(wanted).map(|c| c.to_ascii_uppercase()).collect();
    match kind {
        Kind::EMAIL if value.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) => value.into(),
        Kind::EMAIL => value.nfkc().flat_map(char::to_lowercase).collect(),
        Kind::CARD | Kind::PHONE => keep(char::is_ascii_digit),
        Kind::IBAN => keep(char::is_ascii_alphanumeric),
        Kind::IP_ADDRESS => ip_address(value).map_or(value.into(), Cow::Owned),
        _ => value.into(),
    }
}

fn ip_address(value: &str) -> Option<String> {
    if value.contains(':') {
        return value.parse::<Ipv6Addr>().ok().map(|address| address.to_string());
    }
    // The standard parser refuses padded octets.
    let octets: Vec<u8> = value.split('.').map(|octet| octet.parse().ok()).collect::<Option<_>>()?;
    Some(Ipv4Addr::from(<[u8; 4]>::try_from(octets).ok()?).to_string())
}
