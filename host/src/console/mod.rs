//! The host's side of the console: its sockets, its rules and its tokens. A runtime brings the HTTP server.

mod tokens;

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener},
    path::Path,
    sync::{Arc, Mutex},
};

pub(crate) use self::tokens::TokenError;
pub use self::tokens::{Role, Tokens};
use crate::{
    Console, ConsoleContext, Operator, Runtime,
    config::{Config, ConsoleSettings, Listener},
    error::Error,
    lock, net,
};

/// The most HTTP connections that a console may hold. Their descriptors are kept from clients.
pub const MAX_CONNECTIONS: usize = 32;

/// The host access list and the certificates of the console, as the latest reload has left them.
#[derive(Clone, Debug, Default)]
pub struct Rules(Arc<Mutex<Arc<Listener>>>);

impl Rules {
    /// What holds now.
    pub fn current(&self) -> Arc<Listener> {
        Arc::clone(&lock(&self.0))
    }

    pub(crate) fn follow(&self, config: &Config) {
        if let Some(settings) = &config.console {
            *lock(&self.0) = Arc::new(settings.listener.clone());
        }
    }
}

/// A console that has its port, and has yet to start.
pub(crate) struct Reserved {
    console: Console,
    sockets: Vec<TcpListener>,
    url: String,
    is_default: bool,
}

/// A console that serves until this is dropped.
pub(crate) struct Started {
    pub(crate) url: String,
    _server: Box<dyn Send>,
}

impl Reserved {
    /// Takes the port, if there is to be a console. One that nobody has asked for never fails the start.
    pub(crate) fn new(runtime: Runtime, config: &Config) -> Result<Option<Self>, Error> {
        let Some(ConsoleSettings { listener, is_default }) = &config.console else { return Ok(None) };
        let Some(console) = runtime.console else {
            let program = runtime.program;
            tracing::warn!("this {program} has no console, so its port is not opened; the commands work as ever");
            return Ok(None);
        };
        let open = |listener: &Listener| net::open("console", listener, config.reuse_address);
        let opened = match open(listener) {
            Err(Error::Listen { address, source, .. }) if *is_default => {
                tracing::warn!(
                    "the console cannot have {address}: {source}; it takes a free port, or give --console ADDR"
                );
                open(&Listener { port: 0, ..listener.clone() })
            }
            opened => opened,
        };
        excuse(*is_default, opened).map(|opened| {
            let (sockets, address) = opened?;
            let is_secure = listener.transport.tls.is_some();
            if !is_secure && !address.ip().is_loopback() {
                tracing::info!("the console is open to other machines without TLS, so its tokens travel in the clear");
            }
            Some(Self { console, sockets, url: url(address, is_secure), is_default: *is_default })
        })
    }

    /// The descriptors that it will open.
    pub(crate) fn open_files(&self) -> usize {
        // A connection is accepted before another makes room for it.
        self.console.open_files + MAX_CONNECTIONS + 1
    }

    pub(crate) fn start(self, directory: &Path, rules: Rules, operator: Operator) -> Result<Option<Started>, Error> {
        let Self { console, sockets, url, is_default } = self;
        let started = Tokens::open(directory).map_err(Error::from).and_then(|tokens| {
            (console.start)(ConsoleContext { sockets, rules, tokens, operator })
                .map_err(Error::system("start the console"))
        });
        Ok(excuse(is_default, started)?.map(|server| {
            tracing::info!("console at {url} (for a login link, run: spinetail console --data-dir {directory:?})");
            Started { url, _server: server }
        }))
    }
}

fn excuse<T>(is_default: bool, result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if is_default => {
            tracing::warn!("there is no console: {error}");
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// How a browser on this machine reaches the socket.
fn url(address: SocketAddr, is_secure: bool) -> String {
    let host = if address.ip().is_unspecified() { IpAddr::from(Ipv4Addr::LOCALHOST) } else { address.ip() };
    format!("{}://{}/", if is_secure { "https" } else { "http" }, SocketAddr::new(host, address.port()))
}
