//! The flight recorder: event log and search.
