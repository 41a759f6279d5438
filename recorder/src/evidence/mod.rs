//! Evidence exports.

pub mod report;
