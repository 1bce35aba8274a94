//! Sending large answers, and reading a request's body within limits on its size, its time and all bodies' memory together.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use axum::{
    body::{Body, Bytes, HttpBody},
    http::header,
    response::Response,
};
use futures_util::{StreamExt, stream};
use tokio::{
    sync::mpsc,
    time::{Instant, timeout, timeout_at},
};
use twokey_core::{ErrorCode, Problem};
use twokey_engine::{Caller, Limits};

/// This much of each body is always taken, so that large ones cannot shut out the usual ones.
const FREE_BYTES: usize = 64 << 10;
/// Bodies that are arriving or wait for their turn may take as much as this many of the largest.
const LARGEST_AT_ONCE: usize = 16;
/// A client that is still sending cannot read the refusal, so this much more is read and dropped.
const DRAINED_BYTES: usize = 16 << 20;

const PIECE_BYTES: usize = 64 << 10;

static TAKEN: AtomicUsize = AtomicUsize::new(0);

/// One body's share of the memory for all.
#[derive(Default)]
pub struct Reservation(usize);

impl Reservation {
    fn grow_to(&mut self, bytes: usize, most: usize) -> bool {
        let more = bytes.saturating_sub(FREE_BYTES + self.0);
        self.0 += more;
        more == 0 || TAKEN.fetch_add(more, Relaxed) + more <= most
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        TAKEN.fetch_sub(self.0, Relaxed);
    }
}

/// A body in memory, with the share of memory that it holds.
#[derive(Default)]
pub struct Buffered {
    pub bytes: Vec<u8>,
    pub reservation: Reservation,
}

pub async fn read(body: Body, limit: usize, limits: &Limits) -> Result<Buffered, Problem> {
    let too_large =
        || ErrorCode::TooLarge.because(format!("The body must be at most {limit} bytes."));
    let too_slow = |_| {
        ErrorCode::Invalid
            .because(format!("The body did not arrive within {} seconds.", limits.client_seconds))
    };
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if declared > limit + DRAINED_BYTES {
        return Err(too_large());
    }
    let deadline = Instant::now() + Duration::from_secs(limits.client_seconds.get().into());
    let most = LARGEST_AT_ONCE * limits.body_bytes.get() as usize;
    let mut chunks = body.into_data_stream();
    let mut length = 0;
    // `None` once the body is refused, and is only being drained.
    let mut kept = if declared <= limit { Some(Buffered::default()) } else { None };
    while length <= limit + DRAINED_BYTES
        && let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(too_slow)?
    {
        let chunk =
            chunk.map_err(|_| ErrorCode::Invalid.because("The body did not arrive whole."))?;
        length += chunk.len();
        let Some(buffered) = &mut kept else { continue };
        if length <= limit && buffered.reservation.grow_to(length, most) {
            buffered.bytes.extend_from_slice(&chunk);
        } else {
            kept = None;
        }
    }
    match kept {
        Some(buffered) => Ok(buffered),
        None if length > limit => Err(too_large()),
        None => Err(ErrorCode::Unavailable
            .because("Too many large bodies are arriving. Try again shortly.")
            .retry_after(2)),
    }
}

/// Keeps the caller's turn for as long as its answer takes memory. A client that stops reading loses both.
pub fn send_in_turn(response: Response, caller: Caller, limits: &Limits) -> Response {
    let (mut parts, body) = response.into_parts();
    if let Some(length) = body.size_hint().exact() {
        parts.headers.append(header::CONTENT_LENGTH, length.into());
    }
    let client_timeout = Duration::from_secs(limits.client_seconds.get().into());
    let (sender, mut pieces) = mpsc::channel::<Result<_, std::convert::Infallible>>(1);
    tokio::spawn(async move {
        let _turn = caller;
        let Ok(bytes) = axum::body::to_bytes(body, usize::MAX).await else { return };
        for piece in bytes.chunks(PIECE_BYTES) {
            let sent =
                timeout(client_timeout, sender.send(Ok(Bytes::copy_from_slice(piece)))).await;
            if !matches!(sent, Ok(Ok(()))) {
                return;
            }
        }
    });
    Response::from_parts(
        parts,
        Body::from_stream(stream::poll_fn(move |context| pieces.poll_recv(context))),
    )
}
