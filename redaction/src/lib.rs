//! Finds, replaces and restores sensitive values in text. No I/O, no async.

mod finding;
mod kind;

pub use finding::{Finding, Scan};
pub use kind::{Class, Kind, KindSet};
