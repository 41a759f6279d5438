//! `notifications/cancelled`: a call that its agent gave up must not run when an approval comes later.

use cordon_protocol::crypto::Digest;
use foldhash::HashMap;
use http::HeaderMap;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::headers::SESSION;
use crate::directory::Agent;

#[derive(Default)]
pub(crate) struct Cancellations(Mutex<HashMap<Digest, CancellationToken>>);

/// A client without a session cancels by hanging up.
pub(super) fn name(agent: &Agent, headers: &HeaderMap, request_id: &str) -> Option<Digest> {
    let session = headers.get(SESSION)?.as_bytes();
    Some(agent.caller.mac.digest(&[b"request id", agent.caller.agent.as_bytes(), session, request_id.as_bytes()]))
}

impl Cancellations {
    pub(super) fn cancel(&self, name: &Digest) {
        self.0.lock().get(name).into_iter().for_each(CancellationToken::cancel);
    }

    pub(super) async fn cancelled(&self, name: Option<Digest>) {
        let Some(name) = name else { return std::future::pending().await };
        let token = self.0.lock().entry(name).or_default().clone();
        let _listed = Listed(self, name);
        token.cancelled().await;
    }
}

struct Listed<'a>(&'a Cancellations, Digest);

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}
