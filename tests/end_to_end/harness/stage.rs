//! A tenant whose models are all played by one stand-in.

use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};

use tokio::sync::Mutex;

use super::wire::{FORMATS, Prompt, Turn, Way};
use super::{Answer, Cordon, StandIn, Tenant};

pub struct Stage {
    pub tenant: Tenant,
    pub provider: StandIn,
}

/// A stage on the Cordon that the tests under way share. The last of them to end stops it.
pub struct SharedStage {
    stage: Stage,
    pub cordon: Arc<Cordon>,
}

impl Stage {
    pub async fn shared() -> SharedStage {
        static RUNNING: Mutex<Weak<Cordon>> = Mutex::const_new(Weak::new());
        let cordon = {
            let mut running = RUNNING.lock().await;
            let cordon = match running.upgrade() {
                Some(cordon) => cordon,
                None => Arc::new(Cordon::serve().await),
            };
            *running = Arc::downgrade(&cordon);
            cordon
        };
        SharedStage { stage: Stage::on(&cordon).await, cordon }
    }

    pub async fn on(cordon: &Cordon) -> Stage {
        static TENANTS: AtomicU32 = AtomicU32::new(0);
        let tenant = cordon.tenant(&format!("tenant-{}", TENANTS.fetch_add(1, Ordering::Relaxed))).await;
        let provider = StandIn::start().await;
        for format in FORMATS {
            tenant.provider(format.provider_kind(), &provider).await;
        }
        Stage { tenant, provider }
    }

    /// Calls the gateway, leaving the provider's script as it is.
    pub async fn send(&self, way: Way, prompt: &Prompt) -> Answer {
        self.tenant.agent.post(way.format.path(), way.request(prompt)).await
    }

    /// Calls the gateway, and has the provider answer with `turn`.
    pub async fn call(&self, way: Way, prompt: &Prompt, turn: &Turn) -> Answer {
        self.provider.push(way.reply(turn));
        self.send(way, prompt).await
    }

    /// Like `call`, and gives the turn as the agent sees it.
    pub async fn ask(&self, way: Way, prompt: &Prompt, turn: &Turn) -> Turn {
        way.read(&self.call(way, prompt, turn).await)
    }
}

impl Deref for SharedStage {
    type Target = Stage;
    fn deref(&self) -> &Stage {
        &self.stage
    }
}
