//! Webhooks: a tenant's endpoints, and an outbox that is written together with what it announces.

mod delivery;
mod message;

use cordon_egress::Egress;
use cordon_migrations::{Db, DbError, Executor, FromRow, Row, Tenant, Tx, query};
use cordon_protocol::crypto::{Key, Sealed};
use cordon_protocol::{Timestamp, now};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use url::Url;
use utoipa::ToSchema;

use crate::{ApprovalError, Result};

pub const MAX_WEBHOOKS: u32 = 20;

pub struct Webhooks {
    db: Db,
    egress: Egress,
    /// Wraps each webhook's own secret.
    wrapping_key: Key,
    public_url: Url,
    outbox_grew: Notify,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = WebhookFormat)]
pub enum Format {
    /// Signed as Standard Webhooks specifies.
    #[default]
    Standard,
}

#[derive(Serialize, ToSchema)]
pub struct Webhook {
    pub name: String,
    #[schema(value_type = String)]
    pub url: Url,
    pub format: Format,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_attempt_at: Option<Timestamp>,
    /// Why the last attempt failed. Null if it succeeded.
    pub last_error: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct SavedWebhook {
    #[serde(flatten)]
    pub webhook: Webhook,
    /// Verifies the signatures. It stays the same until the webhook is deleted.
    pub secret: String,
}

/// Rests sealed as a whole, because a URL can be a secret too.
#[derive(Clone, Serialize, Deserialize)]
struct Target {
    url: Url,
    format: Format,
    secret: Key,
}

struct Stored {
    id: i64,
    tenant: Tenant,
    name: String,
    target: Sealed,
    updated_at: Timestamp,
    last_attempt_at: Option<Timestamp>,
    last_error: Option<String>,
}

macro_rules! select_webhooks {
    ($rest:literal) => {
        concat!("SELECT webhooks.*, slug FROM webhooks JOIN tenants ON tenants.id = tenant_id WHERE ", $rest)
    };
}
use select_webhooks;

impl FromRow for Stored {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        Ok(Stored {
            id: row.get("id")?,
            tenant: Tenant::from_row(row)?,
            name: row.get("name")?,
            target: Sealed(row.get("target")?),
            updated_at: row.get("updated_at")?,
            last_attempt_at: row.get("last_attempt_at")?,
            last_error: row.get("last_error")?,
        })
    }
}

async fn find<'a>(on: impl Into<Executor<'a>>, tenant: &Tenant, name: &str) -> Result<Option<Stored>> {
    Ok(query!(select_webhooks!("tenant_id = $1 AND name = $2"), tenant, name).fetch_optional(on).await?)
}

fn target_context(tenant: &Tenant, name: &str) -> String {
    format!("webhook {name} of tenant {}", tenant.slug())
}

impl Webhooks {
    /// Messages link to the API at `public_url`.
    pub fn new(db: Db, egress: Egress, wrapping_key: Key, public_url: Url) -> Webhooks {
        Webhooks { db, egress, wrapping_key, public_url, outbox_grew: Notify::new() }
    }

    /// `tx` holds the tenant's log. Messages that are still in the outbox go to the new URL.
    pub async fn put(
        &self,
        tx: &mut Tx,
        tenant: &Tenant,
        name: &str,
        url: Url,
        format: Format,
    ) -> Result<SavedWebhook> {
        let sql = "SELECT COUNT(*) FROM webhooks WHERE tenant_id = $1";
        let (count,): (u32,) = query!(sql, tenant).fetch_one(&mut *tx).await?;
        let secret = match find(&mut *tx, tenant, name).await? {
            Some(stored) => self.open(&stored)?.secret,
            None if count < MAX_WEBHOOKS => Key::generate()?,
            None => return Err(ApprovalError::TooManyWebhooks),
        };
        let (target, updated_at) = (Target { url, format, secret }, now());
        let sealed = self.wrapping_key.seal_json(&target_context(tenant, name), &target)?;
        let sql = "INSERT INTO webhooks (tenant_id, name, target, updated_at) VALUES ($1, $2, $3, $4)
            ON CONFLICT (tenant_id, name)
            DO UPDATE SET target = $3, updated_at = $4, last_attempt_at = NULL, last_error = NULL";
        query!(sql, tenant, name, sealed.0, updated_at).execute(tx).await?;
        let (name, url) = (name.into(), target.url);
        let webhook = Webhook { name, url, format, updated_at, last_attempt_at: None, last_error: None };
        Ok(SavedWebhook { webhook, secret: format!("whsec_{}", target.secret.expose_base64()) })
    }

    pub async fn get(&self, tenant: &Tenant, name: &str) -> Result<Option<Webhook>> {
        find(&self.db, tenant, name).await?.map(|stored| self.view(stored)).transpose()
    }

    /// In the order of their names.
    pub async fn list(&self, tenant: &Tenant, after: &str, limit: u32) -> Result<Vec<Webhook>> {
        let sql = select_webhooks!("tenant_id = $1 AND name > $2 ORDER BY name LIMIT $3");
        let stored = query!(sql, tenant, after, limit).fetch_all(&self.db).await?;
        stored.into_iter().map(|stored| self.view(stored)).collect()
    }

    /// Says whether there was one. Its undelivered messages go with it.
    pub async fn delete(&self, tx: &mut Tx, tenant: &Tenant, name: &str) -> Result<bool> {
        Ok(query!("DELETE FROM webhooks WHERE tenant_id = $1 AND name = $2", tenant, name).execute(tx).await? > 0)
    }

    fn open(&self, stored: &Stored) -> Result<Target> {
        Ok(self.wrapping_key.open_json(&target_context(&stored.tenant, &stored.name), &stored.target)?)
    }

    fn view(&self, stored: Stored) -> Result<Webhook> {
        let Target { url, format, .. } = self.open(&stored)?;
        let Stored { name, updated_at, last_attempt_at, last_error, .. } = stored;
        Ok(Webhook { name, url, format, updated_at, last_attempt_at, last_error })
    }
}
