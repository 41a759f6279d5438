//! What the gateway tells its operator: metrics, spans and readiness. None of it holds content.

pub(crate) mod health;
pub(crate) mod metrics;
pub(crate) mod spans;

mod latency;
