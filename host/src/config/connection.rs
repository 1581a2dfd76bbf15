//! Named connections to other brokers, which bridges and the [client](crate::client) both use.

use std::time::Duration;

use spinetail_core::{BridgeSettings, Password};
use spinetail_proto_mqtt::Version;

use super::{Bind, Config};
use crate::transport::ClientTransport;

/// How to reach one broker. The default is localhost:1883, without TLS or a login.
#[derive(Clone, Debug, PartialEq)]
pub struct Connection {
    /// What the configuration calls it, and its bridge if it has one.
    pub name: String,
    /// A name or an address.
    pub host: String,
    /// The broker's port.
    pub port: u16,
    /// TLS and WebSocket, if it has them.
    pub transport: ClientTransport,
    /// The bridge's client id. Those of pooled connections start with it.
    pub client_id: String,
    /// `None` is MQTT 5, falling back to 3.1.1.
    pub version: Option<Version>,
    /// Seconds, or 0 for none.
    pub keep_alive: u16,
    /// The user name to log in with.
    pub user: Option<String>,
    /// That user's password.
    pub password: Option<Password>,
    /// How long the broker may take to acknowledge anything.
    pub delivery_timeout: Duration,
    /// `None` if connections are closed when they are given back.
    pub pool: Option<PoolSettings>,
}

/// What a pool keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolSettings {
    /// The most idle connections. Those in use are not counted.
    pub size: usize,
    /// A connection that was idle for longer is not used again.
    pub expiry: Duration,
}

impl Default for Connection {
    fn default() -> Self {
        let BridgeSettings { port, client_id, version, keep_alive, delivery_timeout, .. } = BridgeSettings::default();
        Self {
            name: "localhost".into(),
            host: "localhost".into(),
            port,
            transport: ClientTransport::default(),
            client_id,
            version,
            keep_alive,
            user: None,
            password: None,
            delivery_timeout,
            pool: Some(PoolSettings::default()),
        }
    }
}

impl Connection {
    /// The host and the port, as they are usually written.
    pub fn address(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}

impl Default for PoolSettings {
    fn default() -> Self {
        Self { size: 20, expiry: Duration::from_secs(10) }
    }
}

impl Config {
    /// The connection with this name.
    pub fn connection(&self, name: &str) -> Option<&Connection> {
        self.connections.iter().find(|connection| connection.name == name)
    }

    /// The connection of `router.bridges[index]`.
    pub fn bridge_connection(&self, index: usize) -> Option<&Connection> {
        self.connection(&self.router.bridges.get(index)?.name)
    }

    /// The connection that `home-broker` names.
    pub fn home_connection(&self) -> Option<&Connection> {
        self.connection(self.home_broker.as_ref()?)
    }

    /// A connection to this router's first listener without TLS or WebSocket, or else to localhost:1883.
    pub fn local_connection(&self) -> Connection {
        let default = Connection::default();
        let Some(listener) = self.listeners.iter().find(|listener| listener.transport.is_plain() && listener.port != 0)
        else {
            return default;
        };
        let host = match listener.bind {
            Bind::Address(address) if !address.is_unspecified() => address.to_string(),
            _ => default.host,
        };
        Connection { host, port: listener.port, ..default }
    }
}
