//! What Cordon has agreed with each server, per tenant and agent.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cordon_protocol::crypto::Digest;
use foldhash::HashMap;
use http::HeaderValue;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::headers::Mirror;
use super::message::STATELESS;

const MAX_SESSIONS: usize = 4096;
/// Where the server keeps no state, nothing is lost by greeting it again and hearing what has changed.
const STATELESS_LIFE: Duration = Duration::from_secs(300);

pub(super) struct Session {
    pub version: &'static str,
    pub id: Option<HeaderValue>,
    /// The result of `initialize` or `server/discover`.
    pub greeting: String,
    /// By tool. Read at the first call.
    pub mirrors: OnceCell<HashMap<String, Vec<Mirror>>>,
    opened: Instant,
}

impl Session {
    pub fn new(version: &'static str) -> Session {
        Session { version, id: None, greeting: String::new(), mirrors: OnceCell::new(), opened: Instant::now() }
    }

    pub fn greeted(self, greeting: String, id: Option<HeaderValue>) -> Session {
        Session { greeting, id, ..self }
    }

    pub fn is_stateless(&self) -> bool {
        self.version == STATELESS
    }

    fn is_stale(&self) -> bool {
        self.id.is_none() && self.opened.elapsed() > STATELESS_LIFE
    }
}

/// Calls that arrive together share one greeting.
type Slot = Arc<OnceCell<Arc<Session>>>;

#[derive(Default)]
pub(crate) struct Sessions(Mutex<HashMap<Digest, (Slot, Instant)>>);

impl Sessions {
    /// When all places are taken, the one that was used longest ago is given up.
    pub(super) fn slot(&self, key: Digest) -> Slot {
        let mut all = self.0.lock();
        let known = all.remove(&key).map(|(slot, _)| slot).filter(|slot| !slot.get().is_some_and(|it| it.is_stale()));
        if all.len() >= MAX_SESSIONS
            && let Some(oldest) = all.iter().min_by_key(|(_, (_, used))| *used).map(|(key, _)| *key)
        {
            all.remove(&oldest);
        }
        let slot = known.unwrap_or_default();
        all.insert(key, (slot.clone(), Instant::now()));
        slot
    }

    /// Does nothing if another call has replaced the session already.
    pub(super) fn forget(&self, key: Digest, session: &Arc<Session>) {
        let mut all = self.0.lock();
        if all.get(&key).and_then(|(slot, _)| slot.get()).is_some_and(|current| Arc::ptr_eq(current, session)) {
            all.remove(&key);
        }
    }
}
