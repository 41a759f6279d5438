//! Which providers can take a call, and how each is addressed. Only the headers listed here travel, in either direction.

use cordon_pipeline::{Code, Refusal};
use cordon_protocol::bundle::ProviderKind;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue};
use secrecy::ExposeSecret;
use url::Url;

use crate::directory::{Agent, Upstream};
use crate::respond;
use crate::routes::{MODEL, Route};

const DEFAULT_ANTHROPIC_VERSION: HeaderValue = HeaderValue::from_static("2023-06-01");
const TURN_STATE: &str = "x-codex-turn-state";

/// What the provider gets of the agent's request, besides the body.
#[derive(Default)]
pub(crate) struct Forwarded {
    headers: HeaderMap,
    is_beta: bool,
}

impl From<Parts> for Forwarded {
    fn from(request: Parts) -> Forwarded {
        let travels = |name: &str| name.starts_with("anthropic-") || matches!(name, "openai-beta" | TURN_STATE);
        let headers = request.headers.iter().filter(|(name, _)| travels(name.as_str()));
        Forwarded {
            headers: headers.map(|(name, value)| (name.clone(), value.clone())).collect(),
            is_beta: request.uri.query().is_some_and(|query| query.split('&').any(|pair| pair == "beta=true")),
        }
    }
}

pub(super) fn comes_back(name: &str) -> bool {
    matches!(name, "request-id" | "x-request-id" | "retry-after" | "retry-after-ms" | "x-should-retry" | TURN_STATE)
        || name.starts_with("x-ratelimit-")
        || name.starts_with("anthropic-ratelimit-")
}

/// In the order to try: those that name the model before those with a glob, and otherwise by name. `echo` never stands
/// in for a real provider.
pub(super) fn providers<'a>(agent: &'a Agent, route: &Route, model: &str) -> Result<Vec<&'a Upstream>, Refusal> {
    let is_echo = |provider: &Upstream| provider.kind == ProviderKind::Echo;
    let speaks = |provider: &&Upstream| provider.kind.family() == route.provider || is_echo(provider);
    let mut able: Vec<_> = agent.tenant.providers.iter().filter(speaks).filter(|it| it.serves(model)).collect();
    able.sort_by_key(|provider| (!provider.models.iter().any(|name| name == model), is_echo(provider)));
    let Some(first) = able.first().copied() else {
        let (model, format) = (agent.caller.label(model), route.format.name());
        let help = format!("No provider of this tenant serves the model `{model}` in the {format} format.");
        return Err(Code::UnknownModel.because(help));
    };
    able.retain(|provider| is_echo(provider) == is_echo(first));
    Ok(able)
}

impl Forwarded {
    /// `None` for `echo`.
    pub fn url(&self, provider: &Upstream, route: &Route, model: &str) -> Option<Url> {
        let mut url = provider.base_url.clone()?;
        let (path, query) = route.upstream_path.split_once('?').unwrap_or((route.upstream_path, ""));
        if provider.kind == ProviderKind::Azure && url.path() == "/" {
            // An `api-version` selects the dated API, where the model is a deployment.
            let prefix: &[&str] = match url.query() {
                None => &["openai", "v1"],
                Some(_) if path.starts_with("/responses") => &["openai"],
                Some(_) => &["openai", "deployments", model],
            };
            url.path_segments_mut().ok()?.clear().extend(prefix);
        }
        url.set_path(&[url.path().trim_end_matches('/'), &path.replace(MODEL, model)].concat());
        let is_beta = self.is_beta && provider.kind == ProviderKind::Anthropic;
        if is_beta || !query.is_empty() {
            url.set_query(Some(if is_beta { "beta=true" } else { query }));
        }
        Some(url)
    }

    pub fn headers(&self, provider: &Upstream) -> HeaderMap {
        let mut headers = self.headers.clone();
        headers.insert(CONTENT_TYPE, respond::JSON);
        if provider.kind == ProviderKind::Anthropic {
            headers.entry("anthropic-version").or_insert(DEFAULT_ANTHROPIC_VERSION);
        }
        let (name, scheme) = match provider.kind {
            ProviderKind::Anthropic => (HeaderName::from_static("x-api-key"), ""),
            ProviderKind::Azure => (HeaderName::from_static("api-key"), ""),
            ProviderKind::Gemini => (HeaderName::from_static("x-goog-api-key"), ""),
            ProviderKind::OpenAi | ProviderKind::Echo => (AUTHORIZATION, "Bearer "),
        };
        let value = provider.api_key.as_ref().map(|key| HeaderValue::try_from([scheme, key.expose_secret()].concat()));
        if let Some(Ok(mut value)) = value {
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        headers
    }
}
