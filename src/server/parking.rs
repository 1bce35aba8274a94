//! Waiting agents on HTTP/1.1. hyper holds 16 kB of buffers for each connection, which is most of what
//! a waiting agent costs. So a long poll leaves hyper while it waits, and its answer is written here.

use std::{
    io,
    sync::Arc,
    time::{Duration, SystemTime},
};

use axum::{
    http::{Request, Version, header},
    response::Response,
};
use futures_util::{TryStreamExt, future::BoxFuture};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::{Notify, mpsc},
    time::sleep,
};

/// One that is answered sooner is not worth the move.
const PARKED_AFTER: Duration = Duration::from_millis(20);

/// An extension of each request, by which its handler says that it has read the whole body and may now wait long.
#[derive(Clone, Default)]
pub struct LongPoll(Arc<Notify>);

impl LongPoll {
    pub fn begin(&self) {
        self.0.notify_one();
    }
}

/// A call whose connection hyper is to give up.
pub struct Parked {
    answer: BoxFuture<'static, Response>,
    pub keeps_alive: bool,
}

/// The answer for hyper to send, unless the call turns out to be a long poll and goes to `parking`.
pub fn answer_or_park<B>(
    mut request: Request<B>,
    call: impl FnOnce(Request<B>) -> BoxFuture<'static, Response>,
    parking: mpsc::UnboundedSender<Parked>,
) -> impl Future<Output = Response> + Send + 'static {
    let long_poll = LongPoll::default();
    request.extensions_mut().insert(long_poll.clone());
    let asks_to_close = request.headers().get_all(header::CONNECTION).iter().any(|value| {
        value.to_str().is_ok_and(|value| {
            value.split(',').any(|word| word.trim().eq_ignore_ascii_case("close"))
        })
    });
    let keeps_alive = request.version() == Version::HTTP_11 && !asks_to_close;
    let mut answer = call(request);
    async move {
        let has_waited = async {
            long_poll.0.notified().await;
            sleep(PARKED_AFTER).await;
        };
        tokio::select! {
            biased;
            response = &mut answer => response,
            () = has_waited => match parking.send(Parked { answer, keeps_alive }) {
                Ok(()) => std::future::pending().await,
                // The connection is being shut down, and waits for this answer.
                Err(refused) => refused.0.answer.await,
            },
        }
    }
}

impl Parked {
    /// Waits for the answer and sends it. Returns whether the connection can take another request.
    pub async fn answer_on(
        mut self,
        stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    ) -> io::Result<bool> {
        let mut unexpected = [0; 64];
        let response = loop {
            tokio::select! {
                response = &mut self.answer => break response,
                read = stream.read(&mut unexpected) => match read? {
                    0 => return Ok(false),
                    // A request that is sent ahead of this answer is lost, which closing tells its client.
                    _ => self.keeps_alive = false,
                },
            }
        };
        Box::pin(send(response, self.keeps_alive, stream)).await?;
        Ok(self.keeps_alive)
    }
}

async fn send(
    response: Response,
    keeps_alive: bool,
    stream: &mut (impl AsyncWrite + Unpin),
) -> io::Result<()> {
    let (head, body) = response.into_parts();
    let mut message = format!(
        "HTTP/1.1 {}\r\ndate: {}\r\n",
        head.status,
        httpdate::fmt_http_date(SystemTime::now())
    );
    if !keeps_alive {
        message += "connection: close\r\n";
    }
    let mut message = message.into_bytes();
    // The router has put the body's length among them.
    for (name, value) in &head.headers {
        message.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    message.extend(b"\r\n");

    let mut pieces = body.into_data_stream();
    let mut sent = 0;
    while let Some(piece) = pieces.try_next().await.map_err(io::Error::other)? {
        sent += piece.len();
        message.extend_from_slice(&piece);
        stream.write_all(&std::mem::take(&mut message)).await?;
    }
    stream.write_all(&message).await?;
    stream.flush().await?;
    // Or the client would take what follows for the rest of this answer.
    if head.headers.get(header::CONTENT_LENGTH) != Some(&sent.into()) {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(())
}
