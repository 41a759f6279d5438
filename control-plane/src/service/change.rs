//! One change to a tenant: its writes, its audit entries and its new revision commit together.

use cordon_approvals::webhooks::Event;
use cordon_migrations::{Tenant, Tx, query};
use serde_json::Value;

use super::bundles::clock_revision;
use crate::{Access, Caller, ControlPlane, Result};

/// Rolls back unless it is committed.
pub(crate) struct Change {
    pub tx: Tx,
    pub tenant: Tenant,
    pub caller: Caller,
    revision: u64,
    plane: ControlPlane,
}

impl ControlPlane {
    pub(crate) async fn begin_change<P>(&self, access: &Access<P>) -> Result<Change> {
        Change::within(self, self.db.begin().await?, access.tenant.clone(), &access.caller).await
    }
}

/// This locks the revision's row, so changes to one tenant take turns.
pub(super) async fn raise_revision(tx: &mut Tx, tenant: &Tenant) -> Result<u64> {
    let sql = "INSERT INTO tenant_revisions (tenant_id, revision) VALUES ($1, $2) ON CONFLICT (tenant_id) DO UPDATE
        SET revision = CASE WHEN tenant_revisions.revision < $2 THEN $2 ELSE tenant_revisions.revision + 1 END
        RETURNING revision";
    let (revision,) = query!(sql, tenant, clock_revision()).fetch_one(tx).await?;
    Ok(revision)
}

impl Change {
    pub async fn within(plane: &ControlPlane, mut tx: Tx, tenant: Tenant, caller: &Caller) -> Result<Change> {
        let revision = raise_revision(&mut tx, &tenant).await?;
        Ok(Change { tx, tenant, caller: caller.clone(), revision, plane: plane.clone() })
    }

    pub async fn audit(&mut self, action: &str, target: &str, detail: Value) -> Result<()> {
        self.plane.audit(&mut self.tx, &self.tenant, &self.caller, action, target, detail).await
    }

    pub async fn announce(&mut self, event: Event) -> Result<()> {
        Ok(self.plane.approvals.webhooks().announce(&mut self.tx, &self.tenant, event).await?)
    }

    pub async fn commit(self) -> Result<()> {
        self.tx.commit().await?;
        self.plane.changes.send_replace(());
        self.plane.followers.have(self.tenant.slug(), self.revision).await;
        Ok(())
    }
}
