//! The gateway's listener.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use http::StatusCode;

use crate::Shared;

pub(crate) fn router(shared: Arc<Shared>) -> Router {
    Router::new().route("/healthz", get("ok\n")).route("/readyz", get(readiness)).with_state(shared)
}

async fn readiness(State(shared): State<Arc<Shared>>) -> (StatusCode, &'static str) {
    if !shared.directory.is_ready() {
        (StatusCode::SERVICE_UNAVAILABLE, "no policy from the control plane yet\n")
    } else if !shared.spool.is_accepting() {
        (StatusCode::SERVICE_UNAVAILABLE, "the spool is full or cannot be written\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
}
