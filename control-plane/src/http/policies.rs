//! Policies. A version number serves as the entity tag.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::{HeaderMap, HeaderName, header};
use cordon_policy::Document;
use utoipa_axum::routes;

use super::extract::{ByName, InTenant, JsonBody, Path, Query, TextBody};
use super::{Answer, Plane, Routes};
use crate::service::policies::{Expected, Policy, Rollback};
use crate::{Access, Page, Paging, Result, to};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_policies))
        .routes(routes!(put_policy, get_policy, delete_policy))
        .routes(routes!(list_policy_versions))
        .routes(routes!(roll_back_policy))
}

/// List the policies that are in force.
#[utoipa::path(
    get,
    path = "/tenants/{slug}/policies",
    params(InTenant, Paging),
    responses((status = OK, body = Page<Policy>))
)]
async fn list_policies(
    State(plane): Plane,
    access: Access<to::WritePolicies>,
    Query(paging): Query<Paging>,
) -> Answer<Page<Policy>> {
    plane.list_policies(&access, &paging).await.map(Json)
}

/// Save a policy, in YAML or JSON, as a new version.
#[utoipa::path(
    put,
    path = "/tenants/{slug}/policies/{name}",
    params(InTenant, ByName, ("If-Match" = Option<String>, Header, nullable = false)),
    request_body(content((Document = "application/json"), (Document = "application/yaml"))),
    responses((status = OK, body = Policy, headers(("ETag" = String))))
)]
async fn put_policy(
    State(plane): Plane,
    access: Access<to::WritePolicies>,
    Path(ByName { name }): Path<ByName>,
    headers: HeaderMap,
    TextBody(source): TextBody,
) -> Result<Tagged> {
    plane.put_policy(&access, &name, source, if_match(&headers)).await.map(tagged)
}

/// Read the version that is in force.
#[utoipa::path(
    get,
    path = "/tenants/{slug}/policies/{name}",
    params(InTenant, ByName),
    responses((status = OK, body = Policy, headers(("ETag" = String))))
)]
async fn get_policy(
    State(plane): Plane,
    access: Access<to::WritePolicies>,
    Path(ByName { name }): Path<ByName>,
) -> Result<Tagged> {
    plane.get_policy(&access, &name).await.map(tagged)
}

/// Take a policy out of force. Its versions stay.
#[utoipa::path(
    delete,
    path = "/tenants/{slug}/policies/{name}",
    params(InTenant, ByName, ("If-Match" = Option<String>, Header, nullable = false)),
    responses((status = NO_CONTENT))
)]
async fn delete_policy(
    State(plane): Plane,
    access: Access<to::WritePolicies>,
    Path(ByName { name }): Path<ByName>,
    headers: HeaderMap,
) -> Result<StatusCode> {
    plane.delete_policy(&access, &name, if_match(&headers)).await.map(|()| StatusCode::NO_CONTENT)
}

/// List a policy's versions, newest first.
#[utoipa::path(
    get,
    path = "/tenants/{slug}/policies/{name}/versions",
    params(InTenant, ByName, Paging),
    responses((status = OK, body = Page<Policy>))
)]
async fn list_policy_versions(
    State(plane): Plane,
    access: Access<to::WritePolicies>,
    Path(ByName { name }): Path<ByName>,
    Query(paging): Query<Paging>,
) -> Answer<Page<Policy>> {
    plane.list_policy_versions(&access, &name, &paging).await.map(Json)
}

/// Save an earlier version as the newest.
#[utoipa::path(
    post,
    path = "/tenants/{slug}/policies/{name}/rollback",
    params(InTenant, ByName, ("If-Match" = Option<String>, Header, nullable = false)),
    request_body = Rollback,
    responses((status = OK, body = Policy, headers(("ETag" = String))))
)]
async fn roll_back_policy(
    State(plane): Plane,
    access: Access<to::WritePolicies>,
    Path(ByName { name }): Path<ByName>,
    headers: HeaderMap,
    JsonBody(rollback): JsonBody<Rollback>,
) -> Result<Tagged> {
    plane.roll_back_policy(&access, &name, rollback.version, if_match(&headers)).await.map(tagged)
}

pub(super) type Tagged = ([(HeaderName, String); 1], Json<Policy>);

pub(super) fn tagged(policy: Policy) -> Tagged {
    ([(header::ETAG, format!("\"{}\"", policy.version))], Json(policy))
}

/// A tag that Cordon never issued matches nothing.
pub(super) fn if_match(headers: &HeaderMap) -> Expected {
    let values = headers.get_all(header::IF_MATCH).iter().map(|value| value.to_str().unwrap_or_default());
    let tags: Vec<_> = values.flat_map(|value| value.split(',')).map(str::trim).collect();
    match tags[..] {
        [] => Expected::Anything,
        ["*"] => Expected::AnyVersion,
        _ => Expected::OneOf(tags.iter().filter_map(|tag| tag.trim_matches('"').parse().ok()).collect()),
    }
}
