//! Reading bodies, within the size limit.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use cordon_pipeline::{Code, MAX_BODY, Refusal};
use http::HeaderMap;
use http::header::CONTENT_ENCODING;
use http_body_util::BodyExt;

/// Work on more bytes than this leaves the async workers, so that small calls do not wait behind it.
const HEAVY: usize = 1 << 20;
const DISCARD_TIME: Duration = Duration::from_secs(5);

/// `None` if it is over the limit.
pub(crate) async fn read<B: HttpBody<Data = Bytes> + Unpin>(body: &mut B) -> Result<Option<Bytes>, B::Error> {
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if declared > MAX_BODY {
        return Ok(None);
    }
    let mut whole = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(chunk) = frame?.into_data() else { continue };
        if whole.len() + chunk.len() > MAX_BODY {
            return Ok(None);
        } else if whole.is_empty() && body.is_end_stream() {
            return Ok(Some(chunk));
        }
        whole.reserve(declared.saturating_sub(whole.len()));
        whole.extend_from_slice(&chunk);
    }
    Ok(Some(whole.into()))
}

pub(crate) async fn read_request(headers: &HeaderMap, mut body: Body) -> Result<Bytes, Refusal> {
    if headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        return Err(Code::InvalidRequest.because("The request has a Content-Encoding that Cordon does not read."));
    }
    let whole = read(&mut body).await.map_err(|_| Code::InvalidRequest.because("The request's body broke off."))?;
    whole.ok_or_else(|| {
        discard(body);
        Code::RequestTooLarge.because(format_args!("The request is larger than {} MiB.", MAX_BODY >> 20))
    })
}

/// Reads the rest aside. Closing on it would reset the connection: a client would miss the answer that it is owed,
/// and a provider's connection could not be used again.
pub(crate) fn discard(mut body: impl HttpBody<Data = Bytes, Error: Send> + Unpin + Send + 'static) {
    if !body.is_end_stream() {
        tokio::spawn(tokio::time::timeout(DISCARD_TIME, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }
}

/// Runs CPU work on `len` bytes. A large job hands this worker's other tasks to another thread first.
pub(crate) fn work_on<T>(len: usize, work: impl FnOnce() -> T) -> T {
    if len < HEAVY { work() } else { tokio::task::block_in_place(work) }
}
