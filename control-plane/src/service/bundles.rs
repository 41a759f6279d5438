//! Bundles: what differs between a gateway's configuration and the database.

use std::collections::HashSet;
use std::time::Duration;

use cordon_migrations::{DbError, FromRow, Row, Tenant, query};
use cordon_protocol::Timestamp;
use cordon_protocol::bundle::{BUNDLE_VERSION, Bundle, BundleRequest, SignedBundle, TenantConfig};
use cordon_protocol::link::LONG_POLL;
use tokio::time::{Instant, sleep, sleep_until};

use super::gateways::LinkedGateway;
use super::policies;
use crate::{ControlPlane, Error, Result};

/// A change that another replica commits wakes nobody here, so a held poll also looks for itself.
const RECHECK: Duration = Duration::from_millis(500);

struct Revision {
    tenant: Tenant,
    number: u64,
}

impl FromRow for Revision {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        Ok(Revision { tenant: Tenant::from_row(row)?, number: row.get("revision")? })
    }
}

/// Revisions follow the clock, so that none comes up a second time after a backup is restored.
pub(crate) fn clock_revision() -> u64 {
    Timestamp::now().as_microsecond().unsigned_abs()
}

impl ControlPlane {
    /// Waits for a difference. `None` if there was none within [`LONG_POLL`].
    pub(crate) async fn next_bundle(
        &self,
        gateway: &LinkedGateway,
        has: BundleRequest,
    ) -> Result<Option<SignedBundle>> {
        if i64::try_from(has.revision.max(has.spool_backlog)).is_err() {
            return Err(Error::invalid("revision and spool_backlog must be below 2^63"));
        }
        let deadline = Instant::now() + LONG_POLL;
        let mut changes = self.changes.subscribe();
        let _presence = self.followers.arrive(gateway.id, &has);
        // Policy must reach gateways even while the database takes no writes.
        if let Err(error) = self.note_contact(gateway, &has).await {
            tracing::warn!(?error, "cannot note a gateway's contact");
        }
        loop {
            if let Some(bundle) = self.difference(&has).await? {
                self.confirm_gateway(gateway).await?;
                return Ok(Some(bundle.sign(&gateway.bundle_key, &self.installation.signing_key)?));
            }
            tokio::select! {
                _ = changes.changed() => {}
                () = sleep(RECHECK) => {}
                () = sleep_until(deadline) => return Ok(None),
                () = self.stopping.cancelled() => return Ok(None),
            }
        }
    }

    async fn difference(&self, has: &BundleRequest) -> Result<Option<Bundle>> {
        // Revisions are read before contents. Contents that are newer than their label are simply sent again.
        let sql = "SELECT tenant_id, slug, revision FROM tenant_revisions JOIN tenants ON id = tenant_id";
        let current: Vec<Revision> = query!(sql).fetch_all(&self.db).await?;
        let slugs: HashSet<_> = current.iter().map(|revision| revision.tenant.slug()).collect();
        let removed: Vec<_> = has.tenants.keys().filter(|slug| !slugs.contains(slug.as_str())).cloned().collect();
        let mut changed = Vec::new();
        for revision in &current {
            if has.tenants.get(revision.tenant.slug()) != Some(&revision.number) {
                changed.push(self.tenant_config(revision).await?);
            }
        }
        let due = has.revision == 0 || !changed.is_empty() || !removed.is_empty();
        let revision = clock_revision().max(has.revision + 1);
        Ok(due.then_some(Bundle { version: BUNDLE_VERSION, base: has.revision, revision, changed, removed }))
    }

    async fn tenant_config(&self, Revision { tenant, number }: &Revision) -> Result<TenantConfig> {
        let keys = self.tenant_keys(&self.db, tenant).await?;
        Ok(TenantConfig {
            slug: tenant.slug().into(),
            revision: *number,
            // Keys are read before what restricts them, so a new key never arrives ahead of an older rule.
            keys: self.agent_keys(tenant).await?,
            issuers: super::issuers::of_agents(&self.db, tenant).await?,
            providers: self.providers_with_keys(tenant, &keys.sealing).await?,
            tool_servers: self.opened_tool_servers(tenant, &keys.sealing).await?,
            suspended: self.view_tenant(tenant).await?.suspended,
            suspended_agents: self.suspended_agents(tenant).await?,
            exemptions: super::exemptions::exempt_fingerprints(&self.db, tenant).await?,
            policies: policies::sources(&self.db, tenant).await?,
            erasures: self.vault_erasures(tenant, &keys.sealing).await?,
            sealing_key: keys.sealing,
            fingerprint_key: keys.fingerprint,
        })
    }
}
