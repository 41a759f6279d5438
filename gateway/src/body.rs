//! Reading bodies, within the size limit.

use std::io::{self, Read};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use cordon_pipeline::{Code, MAX_BODY, Refusal};
use flate2::bufread::MultiGzDecoder;
use http::HeaderMap;
use http::header::CONTENT_ENCODING;
use http_body_util::BodyExt;
use ruzstd::decoding::{FrameDecoder, StreamingDecoder};

/// Work on more bytes than this leaves the async workers, so that small calls do not wait behind it.
const HEAVY: usize = 1 << 20;
const DISCARD_TIME: Duration = Duration::from_secs(5);

/// `None` if it is over the limit.
pub(crate) async fn read<B: HttpBody<Data = Bytes> + Unpin>(body: &mut B) -> Result<Option<Bytes>, B::Error> {
    read_up_to(body, MAX_BODY).await
}

pub(crate) async fn read_up_to<B: HttpBody<Data = Bytes> + Unpin>(
    body: &mut B,
    limit: usize,
) -> Result<Option<Bytes>, B::Error> {
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if declared > limit {
        return Ok(None);
    }
    let mut whole = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(chunk) = frame?.into_data() else { continue };
        if whole.len() + chunk.len() > limit {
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
    let too_large =
        || Code::RequestTooLarge.because(format_args!("The request is larger than {} MiB.", MAX_BODY >> 20));
    let whole = read(&mut body).await.map_err(|_| Code::InvalidRequest.because("The request's body broke off."))?;
    let Some(whole) = whole else {
        discard(body);
        return Err(too_large());
    };
    let Some(encoding) = headers.get(CONTENT_ENCODING) else { return Ok(whole) };
    let decompress = match &encoding.as_bytes().to_ascii_lowercase()[..] {
        b"identity" => return Ok(whole),
        b"gzip" | b"x-gzip" => gunzip,
        b"zstd" => unzstd,
        _ => return Err(Code::InvalidRequest.because("The request's Content-Encoding is neither gzip nor zstd.")),
    };
    let mut plain = Vec::new();
    // A small body can stand for a large one.
    work_on(MAX_BODY, || decompress(&whole, &mut plain))
        .map_err(|_| Code::InvalidRequest.because("The request's body cannot be read as its Content-Encoding says."))?;
    if plain.len() > MAX_BODY { Err(too_large()) } else { Ok(plain.into()) }
}

/// Stops one byte past the limit.
fn fill(plain: &mut Vec<u8>, decoder: impl Read) -> io::Result<()> {
    decoder.take((MAX_BODY + 1 - plain.len()) as u64).read_to_end(plain).map(drop)
}

fn gunzip(packed: &[u8], plain: &mut Vec<u8>) -> io::Result<()> {
    fill(plain, MultiGzDecoder::new(packed))
}

fn unzstd(mut packed: &[u8], plain: &mut Vec<u8>) -> io::Result<()> {
    let mut frames = FrameDecoder::new();
    frames.set_max_window_size(MAX_BODY as u64);
    while !packed.is_empty() && plain.len() <= MAX_BODY {
        fill(plain, StreamingDecoder::new_with_decoder(&mut packed, &mut frames).map_err(io::Error::other)?)?;
    }
    Ok(())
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
