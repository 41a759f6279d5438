//! The recorder on real SQLite and Tantivy.

#![cfg(test)]

mod harness;
mod ingest;
mod log;
mod search;
