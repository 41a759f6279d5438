//! What all operations in the OpenAPI document have in common.

use utoipa::OpenApi as _;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder};

use super::problem::{MEDIA_TYPE, Problem};

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "Cordon control API", description = "Tenants, keys, policies, traces and approvals."),
    components(schemas(Problem)),
    security(("bearer" = []))
)]
struct Base;

pub fn base() -> OpenApi {
    Base::openapi()
}

/// Adds the bearer scheme, and the problems that any operation can answer with.
pub fn complete(mut spec: OpenApi) -> OpenApi {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    spec.components.get_or_insert_default().add_security_scheme("bearer", bearer);
    let problems = [("4XX", "The call was refused"), ("5XX", "The call failed")];
    for path in spec.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.put, &mut path.post, &mut path.delete].into_iter().flatten() {
            for (status, meaning) in problems {
                let content = Content::new(Some(Ref::from_schema_name("Problem")));
                let response = ResponseBuilder::new().description(meaning).content(MEDIA_TYPE, content);
                operation.responses.responses.insert(status.into(), response.into());
            }
        }
    }
    spec
}
