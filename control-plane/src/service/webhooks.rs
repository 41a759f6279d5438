//! The endpoints that are told about approvals.

use cordon_approvals::webhooks::{Format, SavedWebhook, Webhook};
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::{Access, ControlPlane, Error, Name, Page, Paging, Result, to};

type Admin = Access<to::Administer>;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookSettings {
    pub url: String,
    #[serde(default)]
    pub format: Format,
}

impl ControlPlane {
    pub async fn put_webhook(&self, access: &Admin, name: &Name, settings: WebhookSettings) -> Result<SavedWebhook> {
        let (url, format) = (self.checked_url("url", &settings.url)?, settings.format);
        // A path or query can be a secret.
        let detail = json!({ "origin": url.origin().ascii_serialization(), "format": format });
        let mut tx = self.recorder.begin(&access.tenant).await?;
        let saved = self.approvals.webhooks().put(&mut tx, &access.tenant, name.as_str(), url, format).await?;
        self.audit(&mut tx, &access.tenant, &access.caller, "webhook.put", name.as_str(), detail).await?;
        tx.commit().await?;
        Ok(saved)
    }

    pub async fn get_webhook(&self, access: &Admin, name: &Name) -> Result<Webhook> {
        self.approvals.webhooks().get(&access.tenant, name.as_str()).await?.ok_or(Error::NotFound("webhook"))
    }

    pub async fn list_webhooks(&self, access: &Admin, paging: &Paging) -> Result<Page<Webhook>> {
        let webhooks = self.approvals.webhooks().list(&access.tenant, &paging.after()?, paging.rows()?).await?;
        paging.page(webhooks, |webhook| webhook.name.clone())
    }

    pub async fn delete_webhook(&self, access: &Admin, name: &Name) -> Result<()> {
        let mut tx = self.recorder.begin(&access.tenant).await?;
        if !self.approvals.webhooks().delete(&mut tx, &access.tenant, name.as_str()).await? {
            return Err(Error::NotFound("webhook"));
        }
        self.audit(&mut tx, &access.tenant, &access.caller, "webhook.delete", name.as_str(), json!({})).await?;
        Ok(tx.commit().await?)
    }
}
