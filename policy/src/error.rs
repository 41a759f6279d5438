//! Errors that tell an author what to change.

use std::fmt;

use serde::Serialize;
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema, thiserror::Error)]
pub struct PolicyError {
    pub message: String,
    /// Such as `rules[2].data`.
    pub path: Option<String>,
    pub line: Option<u64>,
}

impl PolicyError {
    pub(crate) fn at(path: impl Into<String>, message: impl Into<String>) -> PolicyError {
        PolicyError { message: message.into(), path: Some(path.into()), line: None }
    }
}

impl fmt::Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The parser's messages name their line themselves.
        let line = self.line.filter(|line| !self.message.contains(&format!("line {line}")));
        match (line, &self.path) {
            (Some(line), Some(path)) => write!(f, "line {line}, {path}: ")?,
            (Some(line), None) => write!(f, "line {line}: ")?,
            (None, Some(path)) => write!(f, "{path}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.message)
    }
}

/// "unknown kind `EMIAL`; did you mean `EMAIL`?", or else the list of what is known.
pub(crate) fn unknown(what: &str, given: &str, known: &[&str]) -> String {
    let given: String = given.chars().take(64).collect();
    let distance = |name: &str| strsim::damerau_levenshtein(&given.to_lowercase(), &name.to_lowercase());
    let closest = known.iter().map(|name| (distance(name), name)).min();
    match closest.filter(|(distance, name)| *distance <= (name.len() / 3).max(1)) {
        Some((_, name)) => format!("unknown {what} `{given}`; did you mean `{name}`?"),
        None => format!("unknown {what} `{given}`; expected one of {}", known.join(", ")),
    }
}
