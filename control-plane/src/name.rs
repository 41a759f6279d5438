//! The names that people give to things. They stand in URLs, records and exports, so they are checked once, here.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Error;

const MAX_SLUG_CHARS: usize = 63;

/// Up to 128 letters, digits, spaces and `._-@+:'()`, beginning with a letter or digit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
pub struct Name(String);

/// Up to 63 lowercase ASCII letters, digits, `-` and `_`, beginning with a letter or digit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
pub struct Slug(String);

impl Name {
    pub fn new(text: impl Into<String>) -> Result<Name, Error> {
        let text = text.into();
        let valid = cordon_protocol::is_name(&text);
        let rule = "a name is 1 to 128 letters, digits, inner spaces and ._-@+:'(), and begins with a letter or digit";
        valid.then_some(Name(text)).ok_or_else(|| Error::invalid(rule))
    }
}

impl Slug {
    pub fn new(text: impl Into<String>) -> Result<Slug, Error> {
        let text = text.into();
        let valid = text.len() <= MAX_SLUG_CHARS
            && text.starts_with(char::is_alphanumeric)
            && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'));
        let rule = "a slug is 1 to 63 characters of a-z, 0-9, - and _, and begins with a letter or digit";
        valid.then_some(Slug(text)).ok_or_else(|| Error::invalid(rule))
    }
}

macro_rules! checked_text {
    ($($type:ident),*) => {$(
        impl $type {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $type {
            type Error = Error;
            fn try_from(text: String) -> Result<Self, Error> {
                Self::new(text)
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    )*};
}

checked_text!(Name, Slug);
