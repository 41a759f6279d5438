//! Spools failed authentications, within the rate limit.

use std::net::SocketAddr;

use axum::extract::ConnectInfo;
use cordon_protocol::failed_auth::{Attempt, Limiter, SUMMARY_INTERVAL, Surface};
use cordon_protocol::spool::Record;
use http::request::Parts;
use parking_lot::Mutex;

use crate::spool::Spool;

pub(crate) struct FailedAuths {
    spool: Spool,
    limiter: Mutex<Limiter>,
}

impl FailedAuths {
    pub fn new(spool: Spool) -> FailedAuths {
        FailedAuths { spool, limiter: Mutex::new(Limiter::new(Surface::Gateway)) }
    }

    pub fn note<'a>(&self, request: &Parts, keys: impl Iterator<Item = &'a str>) {
        let source = request.extensions.get().map(|peer: &ConnectInfo<SocketAddr>| peer.ip());
        let attempt = self.limiter.lock().admit(source, keys);
        self.record(attempt);
    }

    pub fn summarise(&self) {
        let summary = self.limiter.lock().summary();
        self.record(summary);
    }

    pub async fn keep_summarising(&self) {
        loop {
            tokio::time::sleep(SUMMARY_INTERVAL).await;
            self.summarise();
        }
    }

    fn record(&self, attempt: Option<Attempt>) {
        if let Some(attempt) = attempt {
            self.spool.append_regardless(&Record::FailedAuth(attempt));
        }
    }
}
