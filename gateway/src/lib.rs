//! The data plane: listener, upstreams, holds and spool.

pub mod directory;
pub mod link;
pub mod spool;
pub mod store;

mod body;
mod capacity;
mod catalog;
mod chains;
mod erasure;
mod failed_auth;
mod holds;
mod limits;
mod lookout;
mod mcp;
mod model;
mod recording;
mod respond;
mod routes;
#[cfg(test)]
mod testing;
mod vaults;

use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use cordon_egress::Egress;
use cordon_oidc::Verifier;
use cordon_protocol::link::GatewayToken;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::capacity::Capacity;
pub use crate::capacity::Load;
use crate::directory::Directory;
use crate::failed_auth::FailedAuths;
use crate::limits::Counters;
use crate::link::{Link, LinkError};
use crate::lookout::Lookout;
pub use crate::model::Timeouts;
use crate::spool::{Spool, SpoolError};
use crate::store::{Store, StoreError};
use crate::vaults::VaultLocks;

pub struct Config {
    /// Holds the spool, the store and the last good bundle. One gateway uses it at a time.
    pub data_dir: PathBuf,
    pub control_url: Url,
    /// Who may vouch for the control plane. Empty for the system's authorities.
    pub control_ca: Vec<reqwest::Certificate>,
    pub token: GatewayToken,
    pub egress: Egress,
    /// Calls are refused while this many bytes of records wait for the control plane.
    pub spool_limit: u64,
    pub timeouts: Timeouts,
    /// The most that it holds at once.
    pub capacity: Load,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Spool(#[from] SpoolError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Link(#[from] LinkError),
    #[error("cannot open {}: {cause}", path.display())]
    Counters { path: PathBuf, cause: std::io::Error },
}

/// What every request uses.
pub(crate) struct Shared {
    pub directory: Directory,
    pub verifier: Verifier,
    pub spool: Spool,
    pub failed_auths: FailedAuths,
    pub store: Store,
    pub counters: Counters,
    pub link: Link,
    pub timeouts: Timeouts,
    pub capacity: Capacity,
    pub lookout: Lookout,
    pub vault_locks: VaultLocks,
    pub links: chains::Links,
    pub tool_sessions: mcp::Sessions,
    pub cancellations: mcp::Cancellations,
    pub egress: Egress,
}

#[derive(Clone)]
pub struct Gateway {
    shared: Arc<Shared>,
}

impl Gateway {
    /// Does not need the control plane to be up.
    pub async fn open(config: Config) -> Result<Gateway, OpenError> {
        let spool = Spool::open(&config.data_dir.join("spool"), config.spool_limit)?;
        let path = config.data_dir.join("counters");
        let shared = Shared {
            counters: Counters::open(&path).map_err(|cause| OpenError::Counters { path, cause })?,
            directory: Directory::new(config.data_dir.join("bundle.db")),
            failed_auths: FailedAuths::new(spool.clone()),
            spool,
            store: Store::open(&config.data_dir.join("gateway.db")).await?,
            link: Link::new(&config.control_url, config.control_ca, config.token)?,
            vault_locks: VaultLocks::default(),
            links: chains::Links::default(),
            tool_sessions: mcp::Sessions::default(),
            cancellations: mcp::Cancellations::default(),
            lookout: Lookout::default(),
            verifier: Verifier::new(config.egress.clone()),
            timeouts: config.timeouts,
            capacity: Capacity::new(config.capacity),
            egress: config.egress,
        };
        Ok(Gateway { shared: Arc::new(shared) })
    }

    pub fn router(&self) -> Router {
        routes::router(self.shared.clone())
    }

    /// Follows the control plane and ships records until `stop`, then drains the spool.
    pub async fn run(&self, stop: CancellationToken) {
        let Shared { directory, spool, store, link, failed_auths, .. } = &*self.shared;
        let work = async {
            tokio::join!(
                directory.follow(link, spool),
                directory.keep_issuer_keys_fresh(&self.shared.verifier),
                spool.run(link),
                store.keep_swept(),
                self.shared.counters.keep_tidy(),
                self.shared.links.keep_written(store),
                self.shared.lookout.run(link),
                failed_auths.keep_summarising(),
                erasure::follow(directory, store, spool)
            )
        };
        stop.run_until_cancelled(work).await;
        if let Err(error) = self.shared.links.write(store).await {
            tracing::warn!("{error}");
        }
        failed_auths.summarise();
        spool.drain(link).await;
    }

    /// Returns once the first bundle is in force.
    pub async fn ready(&self) {
        // The sender lives as long as `self`, so the wait cannot fail.
        let _ = self.shared.directory.changes().wait_for(|&revision| revision > 0).await;
    }
}
