//! The part of a recorded trace that policy decides on, borrowed from its JSON.

use std::borrow::Cow;

use cordon_policy::Author;
use serde::{Deserialize, Serialize};

use crate::trace::Leg;

/// Traces of equal shape are decided alike.
#[derive(Deserialize, Serialize)]
pub struct Shape<'a> {
    #[serde(borrow)]
    pub agent: Cow<'a, str>,
    #[serde(borrow)]
    pub model: Option<Name<'a>>,
    #[serde(borrow)]
    pub tool: Option<Name<'a>>,
    #[serde(default, deserialize_with = "is_present")]
    pub conversation: bool,
    #[serde(borrow, default)]
    pub declared_tools: Vec<Name<'a>>,
    #[serde(borrow)]
    pub policies: Vec<Version<'a>>,
    #[serde(borrow)]
    pub scanned: Vec<Name<'a>>,
    #[serde(borrow)]
    pub findings: Vec<Found<'a>>,
    #[serde(default)]
    pub injections: Vec<Scored>,
    #[serde(borrow, default)]
    pub result: Ending<'a>,
}

/// Serde borrows a `Cow` only where it is a field.
#[derive(Deserialize, Serialize)]
pub struct Name<'a>(#[serde(borrow)] pub Cow<'a, str>);

#[derive(Deserialize, Serialize)]
pub struct Version<'a> {
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    pub version: u32,
}

#[derive(Deserialize, Serialize)]
pub struct Found<'a> {
    #[serde(borrow)]
    pub kind: Cow<'a, str>,
    pub leg: Leg,
    pub count: u32,
}

#[derive(Deserialize, Serialize)]
pub struct Scored {
    pub score: f32,
    pub leg: Leg,
    pub role: Author,
}

#[derive(Default, Deserialize, Serialize)]
pub struct Ending<'a> {
    #[serde(borrow, default)]
    pub calls: Vec<Call<'a>>,
}

#[derive(Deserialize, Serialize)]
pub struct Call<'a> {
    #[serde(borrow)]
    pub name: Cow<'a, str>,
}

fn is_present<'de, D: serde::Deserializer<'de>>(value: D) -> Result<bool, D::Error> {
    Ok(Option::<serde::de::IgnoredAny>::deserialize(value)?.is_some())
}
