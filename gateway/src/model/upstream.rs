//! Choosing a provider and asking it. Only the headers listed here travel, in either direction.

use std::time::Duration;

use bytes::Bytes;
use cordon_egress::EgressError;
use cordon_pipeline::{Code, MAX_BODY, Permit, Refusal, echo};
use cordon_protocol::bundle::ProviderKind;
use cordon_redaction::mask;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use secrecy::ExposeSecret;

use super::Call;
use crate::directory::{Agent, Upstream};
use crate::routes::Route;
use crate::{body, respond};

/// Until the whole of a buffered reply, or the head of a stream. It equals the SDKs' own.
const REPLY_TIMEOUT: Duration = Duration::from_secs(600);
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const DEFAULT_ANTHROPIC_VERSION: HeaderValue = HeaderValue::from_static("2023-06-01");
const MAX_ERROR_CHARS: usize = 500;

pub(super) enum Answer {
    Whole(Bytes),
    Stream(reqwest::Body),
    Error(StatusCode, Bytes),
}

/// What the provider gets of the agent's request, besides the body.
pub(super) struct Forwarded {
    headers: HeaderMap,
    is_beta: bool,
}

impl From<Parts> for Forwarded {
    fn from(request: Parts) -> Forwarded {
        let travels = |name: &str| name.starts_with("anthropic-") || name == "openai-beta";
        let headers = request.headers.iter().filter(|(name, _)| travels(name.as_str()));
        Forwarded {
            headers: headers.map(|(name, value)| (name.clone(), value.clone())).collect(),
            is_beta: request.uri.query().is_some_and(|query| query.split('&').any(|pair| pair == "beta=true")),
        }
    }
}

fn comes_back(name: &str) -> bool {
    matches!(name, "request-id" | "x-request-id" | "retry-after" | "retry-after-ms" | "x-should-retry")
        || name.starts_with("x-ratelimit-")
        || name.starts_with("anthropic-ratelimit-")
}

/// A provider that names the model goes before one with a glob, and then a real one before `echo`.
pub(super) fn choose<'a>(agent: &'a Agent, route: &Route, model: &str) -> Result<&'a Upstream, Refusal> {
    let is_echo = |provider: &Upstream| provider.kind == ProviderKind::Echo;
    let able =
        agent.tenant.providers.iter().filter(|it| (it.kind == route.provider || is_echo(it)) && it.serves(model));
    able.min_by_key(|it| (!it.models.iter().any(|name| name == model), is_echo(it))).ok_or_else(|| {
        let (model, format) = (agent.caller.label(model), route.format.name());
        Code::UnknownModel
            .because(format_args!("No provider of this tenant serves the model `{model}` in the {format} format."))
    })
}

pub(super) fn broken(error: reqwest::Error) -> Refusal {
    Refusal::bad_reply(format_args!("broke off: {}", EgressError::from(error)))
}

impl Call {
    pub(super) async fn ask_provider(&mut self, permit: Permit) -> Result<Answer, Refusal> {
        let agent = self.agent.clone();
        let provider = choose(&agent, self.route, self.pass.model())?;
        self.recording.outcome.result.provider = Some(provider.name.clone());
        let asked = async {
            let mut answer = self.send(provider, &permit).await?;
            if let Answer::Error(StatusCode::BAD_REQUEST, error) = &answer
                && let Some(permit) = permit.without_stale_reasoning(self.route.format, error)
            {
                self.recording.outcome.result.notes.push("retried without thinking blocks".into());
                answer = Box::pin(self.send(provider, &permit)).await?;
            }
            Ok(answer)
        };
        match tokio::time::timeout(REPLY_TIMEOUT, asked).await {
            Ok(Ok(Answer::Error(status, body))) => Ok(self.scan_error(provider, status, &body)),
            Ok(answer) => answer,
            Err(_) => Err(Code::UpstreamTimeout.because("The provider did not answer in time.")),
        }
    }

    async fn send(&mut self, provider: &Upstream, permit: &Permit) -> Result<Answer, Refusal> {
        let Some(mut url) = provider.base_url.clone() else {
            return Ok(Answer::Whole(echo(self.route.format, self.pass.model(), permit)?.into()));
        };
        url.set_path(&[url.path().trim_end_matches('/'), self.route.upstream_path].concat());
        if self.forwarded.is_beta {
            url.query_pairs_mut().append_pair("beta", "true");
        }
        let unreachable = |error: EgressError| {
            Code::UpstreamError.because(format_args!("The provider `{}` cannot be reached: {error}.", provider.name))
        };
        let request = self.shared.egress.request(Method::POST, url).map_err(unreachable)?;
        let sent = request.headers(self.request_headers(provider)).body(permit.body()).send();
        let (head, mut body) =
            http::Response::from(sent.await.map_err(|error| unreachable(error.into()))?).into_parts();

        for (name, value) in head.headers.iter().filter(|(name, _)| comes_back(name.as_str())) {
            self.headers.insert(name, value.clone());
        }
        let request_id = head.headers.get("x-request-id").or(head.headers.get("request-id"));
        self.recording.outcome.result.upstream_request_id =
            request_id.and_then(|id| id.to_str().ok()).map(|id| self.agent.caller.label(id));
        let is_json =
            head.headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        if head.status.is_success() && self.outlet.is_some() && !is_json {
            return Ok(Answer::Stream(body));
        }
        let whole = body::read(&mut body).await.map_err(broken)?;
        let whole = whole.ok_or_else(|| Refusal::bad_reply(format_args!("is larger than {} MiB", MAX_BODY >> 20)))?;
        match head.status.as_u16() {
            200..300 => Ok(Answer::Whole(whole)),
            400.. => Ok(Answer::Error(head.status, whole)),
            _ => Err(Refusal::bad_reply("is a redirect, which Cordon does not follow")),
        }
    }

    fn request_headers(&self, provider: &Upstream) -> HeaderMap {
        let mut headers = self.forwarded.headers.clone();
        headers.insert(CONTENT_TYPE, respond::JSON);
        let key = provider.api_key.as_ref().map(ExposeSecret::expose_secret);
        let (name, value) = if provider.kind == ProviderKind::Anthropic {
            headers.entry("anthropic-version").or_insert(DEFAULT_ANTHROPIC_VERSION);
            (http::HeaderName::from_static("x-api-key"), key.map(str::to_owned))
        } else {
            (AUTHORIZATION, key.map(|key| ["Bearer ", key].concat()))
        };
        if let Some(mut value) = value.and_then(|value| HeaderValue::try_from(value).ok()) {
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        headers
    }

    /// The error keeps its status and shape, because clients recover by its wording.
    fn scan_error(&mut self, provider: &Upstream, status: StatusCode, body: &[u8]) -> Answer {
        let mut text = String::from_utf8_lossy(body).into_owned();
        // A provider can quote its key, and that need not have a shape that a detector knows. Local servers get dummies.
        if let Some(key) = provider.api_key.as_ref().map(ExposeSecret::expose_secret).filter(|key| key.len() >= 8) {
            text = text.replace(key, &mask("API_KEY"));
        }
        let error = self.pass.provider_error(text.as_bytes()).unwrap_or_else(|| {
            let said = self.agent.caller.scanner().scrub(text).cut(MAX_ERROR_CHARS);
            self.route
                .format
                .error(&Code::UpstreamError.because(format_args!("The provider answered {status}: {said}")))
        });
        Answer::Error(status, error.into())
    }
}
