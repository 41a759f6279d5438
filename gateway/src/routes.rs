//! The gateway's listener. A route that is not listed here is refused, never passed through.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::{any, get, post};
use cordon_oidc::{TENANT_HEADER, Token};
use cordon_pipeline::format::{Chat, Messages};
use cordon_pipeline::{Code, Format, Refusal};
use cordon_protocol::Id;
use cordon_protocol::bundle::ProviderKind;
use http::StatusCode;
use http::request::Parts;

use crate::directory::Agent;
use crate::{Shared, body, mcp, model, respond};

pub(crate) struct Route {
    path: &'static str,
    pub format: &'static dyn Format,
    pub provider: ProviderKind,
    /// What the vendor's SDK adds to its base URL.
    pub upstream_path: &'static str,
}

static ROUTES: &[Route] = &[
    Route {
        path: "/v1/chat/completions",
        format: &Chat,
        provider: ProviderKind::OpenAi,
        upstream_path: "/chat/completions",
    },
    Route { path: "/v1/messages", format: &Messages, provider: ProviderKind::Anthropic, upstream_path: "/v1/messages" },
];

pub(crate) fn router(shared: Arc<Shared>) -> Router {
    let health = Router::new().route("/healthz", get("ok\n")).route("/readyz", get(readiness));
    let governed = ROUTES.iter().fold(health, |router, route| {
        router.route(route.path, post(move |State(shared), request| model::serve(shared, route, request)))
    });
    let governed = governed.route("/mcp/{server}", any(mcp::serve));
    governed.fallback(unknown_route).method_not_allowed_fallback(unknown_route).with_state(shared)
}

async fn readiness(State(shared): State<Arc<Shared>>) -> (StatusCode, &'static str) {
    if !shared.directory.is_ready() {
        (StatusCode::SERVICE_UNAVAILABLE, "no policy from the control plane yet, or the gateway's token is revoked\n")
    } else if !shared.spool.is_accepting() {
        (StatusCode::SERVICE_UNAVAILABLE, "the spool is full or cannot be written\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
}

async fn unknown_route(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let is_anthropic =
        request.headers().contains_key("anthropic-version") || request.uri().path().contains("/messages");
    let format: &dyn Format = if is_anthropic { &Messages } else { &Chat };
    let (request, body) = request.into_parts();
    let stranger = authenticate(&shared, &request).await.err();
    body::discard(body);
    let paths: Vec<_> = ROUTES.iter().map(|route| route.path).collect();
    let help = format!(
        "Cordon does not govern this route, so it refuses it. It serves POST {} and /mcp/{{server}}.",
        paths.join(", ")
    );
    respond::refusal(format, &stranger.unwrap_or_else(|| Code::UnknownRoute.because(help)), Id::generate())
}

/// Clients can send several of these headers, with a leftover vendor key in one.
pub(crate) async fn authenticate(shared: &Shared, request: &Parts) -> Result<Arc<Agent>, Refusal> {
    if !shared.directory.is_ready() {
        return Err(Code::Unavailable.because("The gateway has no policy from its control plane."));
    }
    if let Some(agent) = credentials(request).find_map(|key| shared.directory.authenticate(key)) {
        return Ok(agent);
    }
    let mut help = String::from("The call needs a valid Cordon agent key, as a Bearer token or in x-api-key.");
    let tenant = request.headers.get(TENANT_HEADER).and_then(|value| value.to_str().ok());
    let tokens: Vec<_> = credentials(request).filter(|credential| Token::is_meant(credential)).collect();
    for token in tokens {
        match shared.directory.authenticate_token(&shared.verifier, token, tenant).await {
            Ok(agent) => return Ok(agent),
            Err(cause) => help = format!("The token was refused: {cause}."),
        }
    }
    shared.failed_auths.note(request, credentials(request));
    Err(Code::Unauthorized.because(help))
}

fn credentials(request: &Parts) -> impl Iterator<Item = &str> {
    let values =
        ["authorization", "x-api-key", "x-goog-api-key"].into_iter().filter_map(|name| request.headers.get(name));
    values.filter_map(|value| value.to_str().ok()).map(|value| match value.split_once(' ') {
        Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") => key.trim(),
        _ => value,
    })
}
