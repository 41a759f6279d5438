//! A call's arguments, laid out for reading. No repeated key is dropped, and no number rounded.

use std::fmt;

use maud::{Markup, html};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::from_str;
use serde_json::value::RawValue;

use crate::parts::by_line;

/// What lies deeper is shown as JSON.
const LEVELS: u8 = 4;

pub fn lay_out(json: &str, show: fn(&str) -> Markup) -> Markup {
    html! { div.arguments { (value(json, show, LEVELS)) } }
}

fn value(json: &str, show: fn(&str) -> Markup, levels: u8) -> Markup {
    if levels > 0
        && let Ok(Members(members)) = from_str(json)
        && !members.is_empty()
    {
        return html! {
            dl { @for (key, member) in members { dt { (show(&key)) } dd { (value(member.get(), show, levels - 1)) } } }
        };
    }
    if levels > 0
        && let Ok(items) = from_str::<Vec<&RawValue>>(json)
        && !items.is_empty()
    {
        return html! { ol { @for item in items { li { (value(item.get(), show, levels - 1)) } } } };
    }
    match from_str::<String>(json) {
        Ok(string) => html! { q { (by_line(&string, show)) } },
        Err(_) => html! { code { (by_line(json, show)) } },
    }
}

struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
