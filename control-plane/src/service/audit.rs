//! Who changed or revealed what.

use cordon_migrations::{Tenant, Tx};
use serde_json::Value;

use crate::{Caller, ControlPlane, Result};

impl ControlPlane {
    pub(crate) async fn audit(
        &self,
        _tx: &mut Tx,
        tenant: &Tenant,
        caller: &Caller,
        action: &str,
        target: &str,
        _detail: Value,
    ) -> Result<()> {
        tracing::debug!(tenant = tenant.slug(), key = ?caller.key_id, action, target);
        Ok(())
    }
}
