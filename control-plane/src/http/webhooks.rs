//! Webhooks.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use cordon_approvals::webhooks::{SavedWebhook, Webhook};
use utoipa_axum::routes;

use super::extract::{ByName, InTenant, JsonBody, Path, Query};
use super::{Answer, Plane, Routes};
use crate::service::webhooks::WebhookSettings;
use crate::{Access, Page, Paging, Result, to};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_webhooks)).routes(routes!(put_webhook, get_webhook, delete_webhook))
}

/// List the webhooks.
#[utoipa::path(
    get,
    path = "/tenants/{slug}/webhooks",
    params(InTenant, Paging),
    responses((status = OK, body = Page<Webhook>))
)]
async fn list_webhooks(
    State(plane): Plane,
    access: Access<to::Administer>,
    Query(paging): Query<Paging>,
) -> Answer<Page<Webhook>> {
    plane.list_webhooks(&access, &paging).await.map(Json)
}

/// Add or replace a webhook.
#[utoipa::path(
    put,
    path = "/tenants/{slug}/webhooks/{name}",
    params(InTenant, ByName),
    request_body = WebhookSettings,
    responses((status = OK, body = SavedWebhook))
)]
async fn put_webhook(
    State(plane): Plane,
    access: Access<to::Administer>,
    Path(ByName { name }): Path<ByName>,
    JsonBody(settings): JsonBody<WebhookSettings>,
) -> Answer<SavedWebhook> {
    plane.put_webhook(&access, &name, settings).await.map(Json)
}

/// Read a webhook, without its secret.
#[utoipa::path(
    get,
    path = "/tenants/{slug}/webhooks/{name}",
    params(InTenant, ByName),
    responses((status = OK, body = Webhook))
)]
async fn get_webhook(
    State(plane): Plane,
    access: Access<to::Administer>,
    Path(ByName { name }): Path<ByName>,
) -> Answer<Webhook> {
    plane.get_webhook(&access, &name).await.map(Json)
}

/// Remove a webhook.
#[utoipa::path(
    delete,
    path = "/tenants/{slug}/webhooks/{name}",
    params(InTenant, ByName),
    responses((status = NO_CONTENT))
)]
async fn delete_webhook(
    State(plane): Plane,
    access: Access<to::Administer>,
    Path(ByName { name }): Path<ByName>,
) -> Result<StatusCode> {
    plane.delete_webhook(&access, &name).await.map(|()| StatusCode::NO_CONTENT)
}
