//! The fixed words of a policy. They are read in any letter case.

use std::fmt;
use std::str::FromStr;

use cordon_redaction::injection::Voice;
use serde::{Deserialize, Deserializer, Serialize, de};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

use crate::error::unknown;

macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident($what:literal) { $($(#[$attr:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        pub enum $name {
            $($(#[$attr])* #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        // The derive does not see a `rename` that comes through a macro.
        impl PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                ObjectBuilder::new().schema_type(Type::String).enum_values(Some([$($text),+])).into()
            }
        }

        impl ToSchema for $name {}

        impl FromStr for $name {
            type Err = String;
            fn from_str(text: &str) -> Result<Self, String> {
                let found = [$(Self::$variant),+].into_iter().find(|word| word.name().eq_ignore_ascii_case(text));
                found.ok_or_else(|| unknown($what, text, &[$($text),+]))
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(Word(Self::from_str))
            }
        }
    };
}

keywords! {
    /// Within one type of rule, a later action is stricter.
    Action("action") {
        Allow = "allow",
        Flag = "flag",
        Tokenize = "tokenize",
        Mask = "mask",
        Quarantine = "quarantine",
        Approve = "approve",
        Block = "block",
        Deny = "deny",
    }
}

keywords! {
    Mode("mode") {
        Enforce = "enforce",
        /// Record what would have happened, and change nothing.
        Shadow = "shadow",
    }
}

keywords! {
    /// Where placeholders turn back into real values.
    Restore("restore setting") {
        Agent = "agent",
        Execution = "execution",
    }
}

keywords! {
    /// What the agent gets when its hold runs out.
    OnTimeout("on_timeout setting") {
        Reply = "reply",
        Error = "error",
    }
}

keywords! {
    /// Whose calls share a counter.
    LimitScope("scope") {
        Agent = "agent",
        Tenant = "tenant",
    }
}

keywords! {
    /// By the calendar, in UTC. A week begins on Monday.
    BudgetPeriod("period") {
        Hour = "hour",
        Day = "day",
        Week = "week",
        Month = "month",
    }
}

keywords! {
    /// What a limit counts.
    Unit("unit") {
        Requests = "requests",
        Tokens = "tokens",
        Usd = "usd",
    }
}

keywords! {
    Switch("setting") {
        On = "on",
        Off = "off",
    }
}

keywords! {
    /// Who wrote a text.
    Author("author") {
        System = "system",
        User = "user",
        Assistant = "assistant",
        ToolResult = "tool_result",
        /// An attachment or a search result.
        Document = "document",
        ToolDefinition = "tool_definition",
        /// Request fields outside the conversation.
        Metadata = "metadata",
    }
}

impl Author {
    /// `None` for the model's own words, of which only the links are scored, as they come.
    pub fn voice(self) -> Option<Voice> {
        match self {
            Author::System | Author::User | Author::Metadata => Some(Voice::Person),
            Author::ToolResult | Author::Document => Some(Voice::Tool),
            Author::ToolDefinition => Some(Voice::ToolDefinition),
            Author::Assistant => None,
        }
    }

    /// Only what a person wrote can make a host trusted.
    pub fn is_person(self) -> bool {
        matches!(self, Author::System | Author::User)
    }
}

struct Word<T>(fn(&str) -> Result<T, String>);

impl<T> de::Visitor<'_> for Word<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a word")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        self.0(text).map_err(E::custom)
    }

    /// Tools that read YAML 1.1 turn `on` and `off` into booleans.
    fn visit_bool<E: de::Error>(self, on: bool) -> Result<T, E> {
        self.visit_str(if on { "on" } else { "off" })
    }
}
