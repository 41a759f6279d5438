//! Connections between two requests.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::connection::Connection;

/// An unused connection is closed by the second sweep that finds it.
const SWEEP_INTERVAL: Duration = Duration::from_secs(30);

/// The idle connections to one origin, the latest last.
#[derive(Clone, Default)]
pub(crate) struct Idle(Arc<Mutex<Vec<Kept>>>);

struct Kept {
    connection: Box<Connection>,
    was_swept: bool,
}

impl Idle {
    pub fn take(&self) -> Option<Box<Connection>> {
        let mut latest_first = std::iter::from_fn(|| self.0.lock().pop());
        latest_first.find_map(|mut kept| kept.connection.is_idle().then_some(kept.connection))
    }

    pub fn keep(&self, connection: Box<Connection>) {
        self.0.lock().push(Kept { connection, was_swept: false });
    }

    /// Says whether the origin is still in use.
    fn sweep(&self) -> bool {
        let mut all = self.0.lock();
        all.retain_mut(|kept| !std::mem::replace(&mut kept.was_swept, true) && kept.connection.is_idle());
        !all.is_empty() || Arc::strong_count(&self.0) > 1
    }
}

#[derive(Default)]
pub(crate) struct Pool(Arc<Mutex<HashMap<Box<str>, Idle>>>);

impl Pool {
    pub fn of(&self, origin: &str) -> Idle {
        let mut origins = self.0.lock();
        if let Some(idle) = origins.get(origin) {
            return idle.clone();
        } else if origins.is_empty() {
            tokio::spawn(sweep_until_empty(Pool(self.0.clone())));
        }
        origins.entry(origin.into()).or_default().clone()
    }
}

async fn sweep_until_empty(pool: Pool) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let mut origins = pool.0.lock();
        origins.retain(|_, idle| idle.sweep());
        if origins.is_empty() {
            return;
        }
    }
}
