//! Where the console is served.

use std::net::{Ipv4Addr, SocketAddr};

use super::{Bind, Config, Listener};

const DEFAULT_PORT: u16 = 18830;

/// The socket of the console, the HTTP API and the metrics.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsoleSettings {
    /// Its address, host access list and TLS.
    pub listener: Listener,
    /// Nobody has asked for it, so the broker starts all the same if it cannot be had.
    pub is_default: bool,
}

impl Default for ConsoleSettings {
    /// That of a broker with no configuration file.
    fn default() -> Self {
        let bind = Bind::Address(Ipv4Addr::LOCALHOST.into());
        Self { listener: Listener { bind, port: DEFAULT_PORT, ..Listener::default() }, is_default: true }
    }
}

impl Config {
    /// Obeys `--console`: moves the console to `address` with its access list and TLS, or adds one.
    pub(crate) fn console_on(&mut self, address: SocketAddr) {
        let listener = self.console.take().unwrap_or_default().listener;
        let listener = Listener { bind: Bind::Address(address.ip().to_canonical()), port: address.port(), ..listener };
        self.console = Some(ConsoleSettings { listener, is_default: false });
    }

    /// What only a restart can change of the console: its address, its port, and whether it has TLS.
    pub(crate) fn console_socket(&self) -> Option<(Bind, u16, bool)> {
        let listener = &self.console.as_ref()?.listener;
        Some((listener.bind, listener.port, listener.transport.tls.is_some()))
    }
}
