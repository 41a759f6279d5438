//! Tenants and their keys.

use cordon_migrations::{Executor, Tenant, Tx, query};
use cordon_policy::{DEFAULT_POLICY, Document};
use cordon_protocol::Timestamp;
use cordon_protocol::crypto::{Key, Sealed};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::change::Change;
use super::policies::save_version;
use crate::{Access, Caller, ControlPlane, Error, Operator, Page, Paging, Result, Slug, to};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTenant {
    pub slug: Slug,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TenantSettings {
    /// Shuts out all of the tenant's agents and people.
    pub suspended: bool,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Tenant)]
pub struct TenantView {
    pub slug: String,
    pub suspended: bool,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TenantKeys {
    pub sealing: Key,
    pub fingerprint: Key,
    /// Signs checkpoints and exports. No gateway gets it.
    pub log_signing: Key,
}

fn keys_context(slug: &str) -> String {
    format!("keys of tenant {slug}")
}

impl ControlPlane {
    pub async fn create_tenant(&self, operator: &Operator, new: NewTenant) -> Result<TenantView> {
        let change = self.found_tenant(self.db.begin().await?, &operator.0, &new.slug).await?;
        let tenant = change.tenant.clone();
        change.commit().await?;
        self.view_tenant(&tenant).await
    }

    pub async fn list_tenants(&self, _: &Operator, paging: &Paging) -> Result<Page<TenantView>> {
        let sql = "SELECT slug, suspended, created_at FROM tenants WHERE slug > $1 ORDER BY slug LIMIT $2";
        let rows = query!(sql, paging.after()?, paging.rows()?).fetch_all(&self.db).await?;
        let tenants = rows.into_iter().map(|(slug, suspended, created_at)| TenantView { slug, suspended, created_at });
        paging.page(tenants.collect(), |tenant| tenant.slug.clone())
    }

    pub async fn get_tenant(&self, access: &Access<to::Administer>) -> Result<TenantView> {
        self.view_tenant(&access.tenant).await
    }

    pub async fn put_tenant(
        &self,
        _: &Operator,
        access: &Access<to::Administer>,
        set: TenantSettings,
    ) -> Result<TenantView> {
        let mut change = self.begin_change(access).await?;
        let sql = "UPDATE tenants SET suspended = $2 WHERE id = $1 AND suspended <> $2 RETURNING id";
        if query!(sql, access.tenant, set.suspended).fetch_optional::<(i64,)>(&mut change.tx).await?.is_some() {
            let action = if set.suspended { "tenant.suspend" } else { "tenant.resume" };
            change.audit(action, access.tenant.slug(), json!({})).await?;
        }
        change.commit().await?;
        self.view_tenant(&access.tenant).await
    }

    pub(crate) async fn view_tenant(&self, tenant: &Tenant) -> Result<TenantView> {
        let sql = "SELECT suspended, created_at FROM tenants WHERE id = $1";
        let (suspended, created_at) = query!(sql, tenant).fetch_one(&self.db).await?;
        Ok(TenantView { slug: tenant.slug().into(), suspended, created_at })
    }

    /// A tenant never exists without its keys and its default policy.
    pub(crate) async fn found_tenant(&self, mut tx: Tx, caller: &Caller, slug: &Slug) -> Result<Change> {
        let keys =
            TenantKeys { sealing: Key::generate()?, fingerprint: Key::generate()?, log_signing: Key::generate()? };
        let sealed = self.installation.root_key.seal_json(&keys_context(slug.as_str()), &keys)?;
        let created = Tenant::create(&mut tx, slug.as_str(), &sealed.0).await?;
        let tenant = created.ok_or_else(|| Error::Conflict(format!("the tenant `{slug}` exists already")))?;
        let mut change = Change::within(self, tx, tenant, caller).await?;
        change.audit("tenant.create", slug.as_str(), json!({})).await?;
        super::baseline::adopt(&mut change).await?;
        save_version(&mut change, "default", DEFAULT_POLICY.into(), Document::parse(DEFAULT_POLICY)?, None).await?;
        Ok(change)
    }

    pub(crate) async fn find_tenant(&self, slug: &str) -> Result<Option<Tenant>> {
        Ok(Tenant::find(&self.db, slug).await?)
    }

    pub(crate) async fn tenant_keys<'a>(&self, on: impl Into<Executor<'a>>, tenant: &Tenant) -> Result<TenantKeys> {
        let sealed = Sealed(tenant.sealed_keys(on).await?);
        Ok(self.installation.root_key.open_json(&keys_context(tenant.slug()), &sealed)?)
    }
}
