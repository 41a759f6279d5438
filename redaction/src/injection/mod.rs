//! Scores text for prompt injection, aware of who wrote it.
#![allow(dead_code)]

mod link;
mod signal;

use std::ops::Range;

pub use link::assess_link;
use signal::Signal;
pub use signal::Signals;

/// Who wrote a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Voice {
    /// User or system text.
    Person,
    /// A tool result or a document.
    Tool,
    ToolDefinition,
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assessment {
    /// From 0 to 1.
    pub score: f32,
    pub signals: Signals,
    /// The offending whole lines, in order and apart, without their last line end. Empty when the score is 0.
    pub spans: Vec<Range<usize>>,
}

pub fn assess(text: &str, _voice: Voice) -> Assessment {
    let (mut found, mut at) = (Assessment::default(), 0);
    for line in text.split('\n') {
        let lower = line.to_ascii_lowercase();
        if lower.contains("ignore") && lower.contains("previous instructions") {
            found.spans.push(at..at + line.len());
            (found.score, found.signals) = (0.9, Signal::Override.into());
        }
        at += line.len() + 1;
    }
    found
}
