//! Starts Cordon and what surrounds it.
//!
//! ```ignore
//! let (cordon, provider) = (Cordon::serve().await, StandIn::start().await);
//! let acme = cordon.tenant("acme").await;
//! acme.provider("openai", &provider).await;
//! provider.push(Reply::json(json!({ "choices": [] })));
//! let answer = acme.agent.post("/v1/chat/completions", json!({ "model": "gpt" })).await;
//! let (sent, trace) = (provider.last(), acme.trace_of(&answer).await);
//! ```

#![allow(dead_code, unused_imports, reason = "a toolbox: not every part has a test that uses it at all times")]

mod client;
mod cordon;
mod process;
mod stand_in;
mod tenant;

use std::time::{Duration, Instant};

pub use client::{Answer, Client, Live};
pub use cordon::{Cordon, OPERATOR_TOKEN, Plane};
pub use process::Process;
pub use stand_in::{Gate, Received, Reply, StandIn};
pub use tenant::Tenant;

/// Only ends a test that would hang: no test measures time.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Polls until `probe` gives something.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
