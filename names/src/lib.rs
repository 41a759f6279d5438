//! Finds people, places and organisations with a BERT or DistilBERT token classifier, on the CPU.

#![cfg_attr(not(feature = "model"), allow(dead_code))]

#[cfg(feature = "model")]
mod config;
#[cfg(feature = "model")]
mod encoder;
#[cfg(feature = "model")]
mod files;
mod firms;
#[cfg(feature = "model")]
mod model;
mod spans;
mod stretches;
#[cfg(feature = "model")]
mod vocabulary;
mod words;

#[cfg(feature = "model")]
pub use model::load;
