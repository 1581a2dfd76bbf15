//! Accepts the console's connections, and bounds their number and what each may cost.

use std::{
    future::poll_fn,
    io,
    net::{IpAddr, SocketAddr},
    sync::{Arc, LazyLock, Mutex, PoisonError},
    task::{Context, Poll},
    time::{Duration, Instant},
};

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use spinetail_host::{
    access::Verdict,
    console::{MAX_CONNECTIONS, Rules},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    task::JoinHandle,
    time,
};
use tokio_rustls::TlsAcceptor;

/// For a TLS handshake, for the head of a request, and for silence between requests.
const PATIENCE: Duration = Duration::from_secs(10);
/// The request line and the headers together.
const MAX_HEAD_BYTES: usize = 80 << 10;
/// Accepting fails again at once while the system is out of descriptors or memory.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);

/// The other end of a connection, as each of its requests sees it.
#[derive(Clone, Debug)]
pub(super) struct Peer {
    pub(super) address: IpAddr,
    last_login: Arc<Mutex<Option<Instant>>>,
}

impl Peer {
    /// Notes that it has shown a token, which lets it keep its place before those that have not.
    pub(super) fn vouch(&self) {
        *self.last_login.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    fn last_login(&self) -> Option<Instant> {
        *self.last_login.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Serves for ever. The routes are made at the first connection, so a console that nobody opens costs next to nothing.
pub(super) async fn accept(sockets: Vec<TcpListener>, rules: Rules, routes: impl FnOnce() -> Router) {
    let routes = LazyLock::new(routes);
    let mut open: Vec<(Peer, JoinHandle<()>)> = Vec::new();
    loop {
        let Ok((stream, address)) = poll_fn(|context| poll_any(&sockets, context)).await else {
            time::sleep(PAUSE_AFTER_FAILURE).await;
            continue;
        };
        let rules = rules.current();
        if rules.access.check(address.ip()) != Verdict::Allow {
            continue;
        }
        make_room(&mut open).await;
        let peer = Peer { address: address.ip().to_canonical(), last_login: Arc::default() };
        let routes = Router::new().fallback_service(Router::clone(&routes)).layer(Extension(peer.clone()));
        let tls = rules.transport.tls.as_ref().map(|tls| TlsAcceptor::from(tls.rustls()));
        open.push((peer, tokio::spawn(shake_hands(stream, tls, routes))));
    }
}

fn poll_any(sockets: &[TcpListener], context: &mut Context<'_>) -> Poll<io::Result<(TcpStream, SocketAddr)>> {
    sockets.iter().map(|socket| socket.poll_accept(context)).find(Poll::is_ready).unwrap_or(Poll::Pending)
}

/// Refusing the newcomer would let idle sockets lock the operator out. So the oldest connection that has shown no token
/// goes, or else the one that has been quiet for longest.
async fn make_room(open: &mut Vec<(Peer, JoinHandle<()>)>) {
    open.retain(|(_, task)| !task.is_finished());
    let least_wanted = (0..open.len()).min_by_key(|&index| open[index].0.last_login());
    if let Some(index) = least_wanted.filter(|_| open.len() >= MAX_CONNECTIONS) {
        let (_, task) = open.remove(index);
        task.abort();
        // Its descriptor is free only once the task has ended.
        let _ = task.await;
    }
}

async fn shake_hands(stream: TcpStream, tls: Option<TlsAcceptor>, routes: Router) {
    // Without it answers are only slower.
    let _ = stream.set_nodelay(true);
    match tls {
        None => converse(stream, routes).await,
        Some(tls) => {
            if let Ok(Ok(stream)) = time::timeout(PATIENCE, tls.accept(stream)).await {
                converse(stream, routes).await;
            }
        }
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_HEAD_BYTES);
    if let Err(error) = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await {
        tracing::debug!("a connection to the console has ended: {error}");
    }
}
