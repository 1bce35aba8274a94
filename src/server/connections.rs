//! Accepting connections, within limits on their number and on how slow a client may be.

use std::{
    convert::Infallible,
    io,
    net::SocketAddr,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{Router, extract::ConnectInfo, http::Request, response::Response};
use futures_util::{FutureExt, future::BoxFuture};
use hyper::{
    body::Incoming,
    server::conn::{http1, http2},
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream, lookup_host},
    sync::{Semaphore, mpsc, watch},
    time::{sleep, timeout},
};
use twokey_engine::Limits;

use super::{
    parking::{Parked, answer_or_park},
    tls::{HTTP_2, Tls},
};

const HEAD_BYTES: u32 = 64 << 10;
/// After a restart, all waiting agents come back at once.
const BACKLOG: u32 = 4096;

pub async fn listen(address: &str) -> io::Result<TcpListener> {
    let bind = |address: SocketAddr| {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows it would let another program take the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    let mut last_failure = io::Error::from(io::ErrorKind::AddrNotAvailable);
    for address in lookup_host(address).await? {
        match bind(address) {
            Ok(listener) => return Ok(listener),
            Err(cause) => last_failure = cause,
        }
    }
    Err(last_failure)
}

/// Returns once `stop` has come and the calls under way have been answered.
pub async fn serve(
    listener: TcpListener,
    mut tls: Option<Tls>,
    router: Router,
    limits: Limits,
    stop: impl Future<Output = ()>,
) {
    let client_timeout = Duration::from_secs(limits.client_seconds.get().into());
    let permits = Arc::new(Semaphore::new(limits.connections.get() as usize));
    let stopping = watch::Sender::new(false);
    let mut stop = pin!(stop);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
        };
        let (socket, peer) = match accepted {
            Ok(accepted) => accepted,
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept a connection");
                sleep(Duration::from_millis(200)).await;
                continue;
            }
        };
        let Ok(permit) = permits.clone().try_acquire_owned() else {
            tracing::debug!(%peer, "closed a connection past limits.connections");
            continue;
        };
        let client =
            Client { peer, client_timeout, router: router.clone(), stopping: stopping.subscribe() };
        let acceptor = tls.as_mut().map(Tls::acceptor);
        tokio::spawn(async move {
            let _permit = permit;
            tune(&socket, client_timeout)?;
            match acceptor {
                None => client.serve_http_1(socket).await,
                Some(acceptor) => Box::pin(client.serve_tls(socket, acceptor)).await,
            }
        });
    }
    drop(listener);
    stopping.send_replace(true);
    stopping.closed().await;
}

/// Has the system drop a client that has vanished, or takes no more of its answer.
fn tune(socket: &TcpStream, client_timeout: Duration) -> io::Result<()> {
    socket.set_nodelay(true)?;
    #[cfg(target_os = "linux")]
    SockRef::from(socket).set_tcp_user_timeout(Some(client_timeout))?;
    SockRef::from(socket).set_tcp_keepalive(
        &TcpKeepalive::new().with_time(client_timeout.min(Duration::from_secs(7200))),
    )
}

struct Client {
    peer: SocketAddr,
    client_timeout: Duration,
    router: Router,
    /// The server waits until each of these has been dropped.
    stopping: watch::Receiver<bool>,
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}
impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for S {}

/// A connection that breaks is the client's affair, so no failure here is reported.
impl Client {
    fn caller(&self) -> impl Fn(Request<Incoming>) -> BoxFuture<'static, Response> + use<> {
        let router = TowerToHyperService::new(self.router.clone());
        let peer = self.peer;
        move |mut request| {
            request.extensions_mut().insert(ConnectInfo(peer));
            router.call(request).map(|Ok(response)| response).boxed()
        }
    }

    async fn stopped(&mut self) {
        let _ = self.stopping.wait_for(|stopping| *stopping).await;
    }

    async fn serve_tls(
        self,
        socket: TcpStream,
        acceptor: tokio_rustls::TlsAcceptor,
    ) -> io::Result<()> {
        let secured =
            Box::new(Box::pin(timeout(self.client_timeout, acceptor.accept(socket))).await??);
        if secured.get_ref().1.alpn_protocol() == Some(HTTP_2) {
            Box::pin(self.serve_http_2(secured)).await;
            return Ok(());
        }
        self.serve_http_1(secured).await
    }

    async fn serve_http_2(mut self, stream: impl Stream) {
        let client_timeout = self.client_timeout;
        let call = self.caller();
        let has_asked = Arc::new(AtomicBool::new(false));
        let service = service_fn({
            let has_asked = has_asked.clone();
            move |request| {
                has_asked.store(true, Relaxed);
                call(request).map(Ok::<_, Infallible>)
            }
        });
        let mut http = http2::Builder::new(TokioExecutor::new());
        http.timer(TokioTimer::new())
            .keep_alive_interval(client_timeout)
            .max_header_list_size(HEAD_BYTES);
        let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
        let stays_silent = async {
            sleep(client_timeout).await;
            if has_asked.load(Relaxed) {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            _ = &mut connection => {}
            () = stays_silent => {}
            () = self.stopped() => {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        }
    }

    async fn serve_http_1<S: Stream>(mut self, mut stream: S) -> io::Result<()> {
        // Boxed, so that a parked call does not keep the room for it.
        while let Some((returned, parked)) = Box::pin(self.serve_until_parked(stream)).await {
            stream = returned;
            if !parked.answer_on(&mut stream).await? || *self.stopping.borrow() {
                return stream.shutdown().await;
            }
        }
        Ok(())
    }

    /// `None` once the connection has ended.
    async fn serve_until_parked<S: Stream>(&mut self, stream: S) -> Option<(S, Parked)> {
        let (parking, mut parked) = mpsc::unbounded_channel();
        let call = self.caller();
        let service = service_fn(move |request| {
            answer_or_park(request, &call, parking.clone()).map(Ok::<_, Infallible>).boxed()
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(self.client_timeout)
            .max_buf_size(HEAD_BYTES as usize);
        let mut connection = http.serve_connection(TokioIo::new(stream), service);
        // In this order, since polling the connection is what parks a call.
        let mut call = tokio::select! {
            biased;
            _ = &mut connection => return None,
            Some(call) = parked.recv() => call,
            () = self.stopped() => {
                parked.close();
                match parked.try_recv() {
                    Ok(call) => call,
                    Err(_) => {
                        std::pin::Pin::new(&mut connection).graceful_shutdown();
                        let _ = connection.await;
                        return None;
                    }
                }
            }
        };
        let parts = connection.into_parts();
        call.keeps_alive &= parts.read_buf.is_empty();
        Some((parts.io.into_inner(), call))
    }
}
