//! `/readyz`. A fault that fails only some calls leaves the gateway ready: all gateways would share it, and a load
//! balancer that dropped them all would fail every call.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::extract::State;
use http::StatusCode;

use crate::Shared;
use crate::redis_link::Redis;

pub(super) struct Health {
    /// Why no call should come here.
    pub unready: Option<&'static str>,
    pub control_plane_up: bool,
    /// `None` without Redis.
    pub redis_up: Option<bool>,
}

impl Health {
    pub fn of(shared: &Shared) -> Health {
        let unready = if shared.draining.load(Ordering::Relaxed) {
            Some("stopping")
        } else if !shared.directory.is_ready() {
            Some("no policy from the control plane yet, or the gateway's token is revoked")
        } else if !shared.spool.is_accepting() {
            Some("the spool is full or cannot be written")
        } else {
            None
        };
        let redis_up = shared.redis.as_ref().map(Redis::is_reachable);
        Health { unready, control_plane_up: shared.link.contact().is_up, redis_up }
    }
}

pub(crate) async fn serve(State(shared): State<Arc<Shared>>) -> (StatusCode, String) {
    let health = Health::of(&shared);
    if let Some(cause) = health.unready {
        return (StatusCode::SERVICE_UNAVAILABLE, format!("{cause}\n"));
    }
    let mut faults = String::new();
    if !health.control_plane_up {
        faults += "degraded: the control plane does not answer, so approvals fail and changes and records wait\n";
    }
    if health.redis_up == Some(false) {
        faults += "degraded: Redis does not answer, so the calls that need it fail\n";
    }
    (StatusCode::OK, if faults.is_empty() { "ok\n".into() } else { faults })
}
