//! Accepting connections, within limits on their number and on how slow a client may be.

use std::{
    io,
    net::SocketAddr,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{Router, extract::ConnectInfo, http::Request};
use hyper::{
    body::Incoming,
    server::conn::{http1, http2},
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::graceful::{GracefulShutdown, Watcher},
    service::TowerToHyperService,
};
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket, TcpStream, lookup_host},
    sync::Semaphore,
    time::{sleep, timeout},
};
use twokey_engine::Limits;

use super::tls::{HTTP_2, Tls};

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
    let graceful = GracefulShutdown::new();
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
            Client { peer, client_timeout, router: router.clone(), watcher: graceful.watcher() };
        let acceptor = tls.as_mut().map(Tls::acceptor);
        tokio::spawn(async move {
            let _permit = permit;
            tune(&socket, client_timeout)?;
            match acceptor {
                None => Box::pin(client.serve(socket, false)).await,
                Some(acceptor) => {
                    let secured =
                        Box::pin(timeout(client_timeout, acceptor.accept(socket))).await??;
                    let is_http_2 = {
                        let (_, session) = secured.get_ref();
                        session.alpn_protocol() == Some(HTTP_2)
                    };
                    Box::pin(client.serve(Box::new(secured), is_http_2)).await;
                }
            }
            io::Result::Ok(())
        });
    }
    drop(listener);
    graceful.shutdown().await;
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
    watcher: Watcher,
}

impl Client {
    async fn serve(
        self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        is_http_2: bool,
    ) {
        let Self { peer, client_timeout, router, watcher } = self;
        let router = TowerToHyperService::new(router);
        let has_asked = Arc::new(AtomicBool::new(false));
        let service = service_fn({
            let has_asked = has_asked.clone();
            move |mut request: Request<Incoming>| {
                has_asked.store(true, Relaxed);
                request.extensions_mut().insert(ConnectInfo(peer));
                router.call(request)
            }
        });
        // A connection that breaks is the client's affair.
        if is_http_2 {
            let mut http = http2::Builder::new(TokioExecutor::new());
            http.timer(TokioTimer::new())
                .keep_alive_interval(client_timeout)
                .max_header_list_size(HEAD_BYTES);
            let connection = watcher.watch(http.serve_connection(TokioIo::new(stream), service));
            let stays_silent = async {
                sleep(client_timeout).await;
                if has_asked.load(Relaxed) {
                    std::future::pending::<()>().await;
                }
            };
            tokio::select! {
                _ = Box::pin(connection) => {}
                () = stays_silent => {}
            }
        } else {
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new())
                .header_read_timeout(client_timeout)
                .max_buf_size(HEAD_BYTES as usize);
            let _ = watcher.watch(http.serve_connection(TokioIo::new(stream), service)).await;
        }
    }
}
