//! The headers that mirror a request's body. They are made anew from what goes out, never copied from the agent.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cordon_pipeline::json::{Json, Shape};
use http::{HeaderName, HeaderValue};

pub(super) const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub(super) const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub(super) const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub(super) const NAME: HeaderName = HeaderName::from_static("mcp-name");
const MAX_MIRRORS: usize = 64;

/// An argument whose schema has `x-mcp-header`.
pub(super) struct Mirror {
    path: Vec<String>,
    header: HeaderName,
}

impl Mirror {
    pub fn all_in(schema: Json<'_>) -> Vec<Mirror> {
        let mut mirrors = Vec::new();
        collect(schema, &mut Vec::new(), &mut mirrors);
        mirrors
    }

    pub fn of(&self, arguments: Json<'_>) -> Option<(HeaderName, HeaderValue)> {
        let value = self.path.iter().fold(arguments, |object, key| object.get(key));
        let value = match value.shape() {
            Shape::String => encode(&value.text()),
            Shape::Number | Shape::Bool => encode(value.raw()),
            _ => None,
        };
        Some((self.header.clone(), value?))
    }
}

fn collect(schema: Json<'_>, path: &mut Vec<String>, mirrors: &mut Vec<Mirror>) {
    for (key, property) in schema.get("properties").members() {
        path.push(key.text().into_owned());
        let token =
            Some(property.get("x-mcp-header").text()).filter(|it| !it.is_empty() && mirrors.len() < MAX_MIRRORS);
        let header = token.and_then(|token| HeaderName::try_from(format!("mcp-param-{token}")).ok());
        mirrors.extend(header.map(|header| Mirror { path: path.clone(), header }));
        collect(property, path, mirrors);
        path.pop();
    }
}

fn wrapped(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

pub(super) fn encode(text: &str) -> Option<HeaderValue> {
    let is_plain =
        text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text && wrapped(text).is_none();
    HeaderValue::try_from(if is_plain { text.into() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) })
        .ok()
}

pub(super) fn decode(value: &HeaderValue) -> Option<String> {
    let text = value.to_str().ok()?;
    match wrapped(text) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(text.into()),
    }
}
