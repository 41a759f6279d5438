//! `notifications/cancelled`: a call that its agent gave up must not run when an approval comes later.

use std::time::Duration;

use cordon_pipeline::{Code, Refusal};
use cordon_protocol::crypto::{Digest, Sealed};
use foldhash::HashMap;
use http::HeaderMap;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::headers::SESSION;
use crate::Shared;
use crate::directory::Agent;

/// Longer than a call waits for an approval.
const REMEMBERED_FOR: Duration = Duration::from_hours(2);

#[derive(Default)]
pub(crate) struct Cancellations(Mutex<HashMap<Digest, CancellationToken>>);

/// A client without a session cancels by hanging up.
pub(super) fn name(agent: &Agent, headers: &HeaderMap, request_id: &str) -> Option<Digest> {
    let session = headers.get(SESSION)?.as_bytes();
    Some(agent.caller.mac.digest(&[b"request id", agent.caller.agent.as_bytes(), session, request_id.as_bytes()]))
}

/// A call that is not here may be waiting at another gateway, which looks in the store before it spends an approval.
pub(super) async fn cancel(shared: &Shared, name: Digest) -> Result<(), Refusal> {
    let is_here = shared.cancellations.0.lock().get(&name).map(CancellationToken::cancel).is_some();
    if !is_here && shared.store.is_shared() {
        shared.store.put(&key(name), &Sealed(Vec::new()), None, REMEMBERED_FOR).await?;
    }
    Ok(())
}

pub(super) async fn check_elsewhere(shared: &Shared, name: Option<Digest>) -> Result<(), Refusal> {
    let Some(name) = name.filter(|_| shared.store.is_shared()) else { return Ok(()) };
    shared.store.get(&key(name)).await?.map_or(Ok(()), |_| Err(refusal()))
}

pub(super) fn refusal() -> Refusal {
    Code::InvalidRequest.because("The call was cancelled.")
}

fn key(name: Digest) -> String {
    format!("cancelled/{name}")
}

impl Cancellations {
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
