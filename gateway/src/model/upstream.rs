//! Asking the providers, one after another until one answers.

use std::time::Duration;

use bytes::Bytes;
use cordon_egress::{Download, EgressError};
use cordon_pipeline::{Code, MAX_BODY, MAX_VECTORS, Permit, Refusal, echo};
use cordon_redaction::mask;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use secrecy::ExposeSecret;

use super::Call;
use super::target::{comes_back, providers};
use crate::body;
use crate::directory::Upstream;

const MAX_ERROR_CHARS: usize = 500;

/// How long others may take.
#[derive(Clone, Copy)]
pub struct Timeouts {
    /// For an agent's request body.
    pub client: Duration,
    /// For the whole of a buffered reply, or the head of a stream.
    pub reply: Duration,
    /// Between two pieces of a stream.
    pub idle: Duration,
}

pub(super) enum Answer {
    Whole(Bytes),
    Stream(Download),
    Error(StatusCode, Bytes),
}

impl Answer {
    /// Whether another provider could do better. Any other error would be the same there.
    fn is_outage(&self) -> bool {
        matches!(self, Answer::Error(status, _) if matches!(status.as_u16(), 408 | 429 | 500..))
    }
}

pub(super) fn broken(error: EgressError) -> Refusal {
    Refusal::bad_reply(format_args!("broke off: {error}"))
}

impl Call {
    /// Nothing has reached the agent yet, so it never sees a provider that failed, unless that is the last.
    pub(super) async fn ask_provider(&mut self, permit: Permit) -> Result<Answer, Refusal> {
        let agent = self.agent.clone();
        let mut providers = providers(&agent, self.route, self.pass.model())?.into_iter().peekable();
        while let Some(provider) = providers.next() {
            self.recording.outcome.result.provider = Some(provider.name.clone());
            let answer = tokio::time::timeout(self.shared.timeouts.reply, self.ask(provider, &permit)).await;
            let answer =
                answer.unwrap_or_else(|_| Err(Code::UpstreamTimeout.because("The provider did not answer in time.")));
            if providers.peek().is_none() || answer.as_ref().is_ok_and(|answer| !answer.is_outage()) {
                return match answer? {
                    Answer::Error(status, body) => Ok(self.scan_error(provider, status, &body)),
                    answer => Ok(answer),
                };
            }
            self.recording.outcome.result.notes.push(format!("provider {} failed", provider.name));
            let stale: Vec<_> = self.headers.keys().filter(|name| comes_back(name.as_str())).cloned().collect();
            stale.iter().for_each(|name| drop(self.headers.remove(name)));
        }
        Err(Code::UnknownModel.because("No provider serves the model."))
    }

    async fn ask(&mut self, provider: &Upstream, permit: &Permit) -> Result<Answer, Refusal> {
        let answer = self.send(provider, permit).await?;
        if let Answer::Error(StatusCode::BAD_REQUEST, error) = &answer
            && let Some(permit) = permit.without_stale_reasoning(self.route.format, error)
        {
            self.recording.outcome.result.notes.push("retried without thinking blocks".into());
            return Box::pin(self.send(provider, &permit)).await;
        }
        Ok(answer)
    }

    async fn send(&mut self, provider: &Upstream, permit: &Permit) -> Result<Answer, Refusal> {
        let Some(server) = &provider.base_url else {
            return Ok(Answer::Whole(echo(self.route.format, self.pass.model(), permit)?.into()));
        };
        let unreachable = |error: EgressError| {
            Code::UpstreamError.because(format_args!("The provider `{}` cannot be reached: {error}.", provider.name))
        };
        let path = self.forwarded.path(provider.kind, server, self.route, self.pass.model());
        let mut request = http::Request::post(path).body(permit.body()).map_err(|error| unreachable(error.into()))?;
        *request.headers_mut() = self.forwarded.headers(provider);
        let (head, mut body) = self.shared.egress.send(server, request).await.map_err(unreachable)?.into_parts();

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
        let limit = if self.route.format.embeds() && head.status.is_success() { MAX_VECTORS } else { MAX_BODY };
        let too_large = || Refusal::bad_reply(format_args!("is larger than {} MiB", limit >> 20));
        let whole = body::read(&mut body, limit, &mut self.seat).await.map_err(|why| why.refusal(too_large, broken))?;
        match head.status.as_u16() {
            200..300 => Ok(Answer::Whole(whole)),
            400.. => Ok(Answer::Error(head.status, whole)),
            _ => Err(Refusal::bad_reply("is a redirect, which Cordon does not follow")),
        }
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
