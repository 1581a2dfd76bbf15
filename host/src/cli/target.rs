//! The flags of every command that speaks MQTT: which broker, over what, and who is asking.
//!
//! As for Mosquitto's tools `-h` is the host, so a command that has these must turn off its own help flag.

use std::{
    ffi::OsString,
    fs,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

use clap::{ArgAction, Args, ValueEnum};
use spinetail_core::Password;

use crate::{
    client::{QoS, Version},
    config::Connection,
    error::Error,
    transport::{ClientTls, ClientTransport, Identity, Roots, Store, Target as WebSocketTarget},
};

const TLS_PORT: u16 = 8883;
const WEBSOCKET_PATH: &str = "/mqtt";

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Connection")]
pub(super) struct Target {
    /// The broker's host [default: the home broker of --config, or else localhost]
    #[arg(short = 'h', long, conflicts_with_all = ["connection", "url"])]
    host: Option<String>,
    /// Its port [default: 1883, or 8883 with TLS]
    #[arg(short, long, conflicts_with = "url", value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// mqtt://[USER[:PASSWORD]@]HOST[:PORT]/TOPIC, or the same with mqtts, ws or wss
    #[arg(short = 'L', long, conflicts_with = "connection")]
    url: Option<String>,
    /// A configuration file, whose home broker is used
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Another of its connections to use
    #[arg(long, value_name = "NAME", requires = "config")]
    connection: Option<String>,
    /// The user name
    #[arg(short, long)]
    username: Option<String>,
    /// The password, which other users of this machine can see; --config hides it
    #[arg(short = 'P', long, value_name = "PASSWORD", allow_hyphen_values = true)]
    pw: Option<OsString>,
    /// The version of MQTT [default: 5, falling back to 3.1.1]
    #[arg(short = 'V', long, value_name = "VERSION")]
    protocol_version: Option<Protocol>,
    /// The keepalive, or 0 for none [default: 60]
    #[arg(short, long, value_name = "SECONDS")]
    keepalive: Option<u16>,
    /// Use TLS, and trust the authorities in this file
    #[arg(long, value_name = "FILE")]
    cafile: Option<PathBuf>,
    /// Use TLS, and trust the system's authorities, as port 8883 also does
    #[arg(long, conflicts_with = "cafile")]
    tls_use_os_certs: bool,
    /// A client certificate
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// An application protocol to offer in TLS
    #[arg(long, value_name = "PROTOCOL")]
    tls_alpn: Option<String>,
    /// Use WebSocket [default path: /mqtt]
    #[arg(long, value_name = "PATH", num_args = 0..=1, default_missing_value = WEBSOCKET_PATH)]
    websocket: Option<String>,
    /// Print help
    #[arg(long, action = ArgAction::Help)]
    help: Option<bool>,
}

/// A second broker, for a command that copies to it.
#[derive(Debug, Args)]
#[command(next_help_heading = "Destination")]
pub(super) struct Destination {
    /// mqtt://[USER[:PASSWORD]@]HOST[:PORT], or the same with mqtts, ws or wss
    #[arg(long, value_name = "URL", required_unless_present = "to_config", conflicts_with = "to_config")]
    to: Option<String>,
    /// In its place, a configuration file whose home broker is used, which hides the password
    #[arg(long, value_name = "FILE")]
    to_config: Option<PathBuf>,
    /// Another of its connections to use
    #[arg(long, value_name = "NAME", requires = "to_config", conflicts_with = "to")]
    to_connection: Option<String>,
    /// Use TLS, and trust the authorities in this file
    #[arg(long, value_name = "FILE", conflicts_with = "to_config")]
    to_cafile: Option<PathBuf>,
}

impl Destination {
    pub(super) fn connection(&self) -> Result<Connection, Error> {
        if self.to.as_deref().is_some_and(|url| Address::of_url(url).is_none_or(|url| !url.topic.is_empty())) {
            return Err(usage("--to must be mqtt://[USER[:PASSWORD]@]HOST[:PORT], or the same with mqtts, ws or wss"));
        }
        let (url, config) = (self.to.clone(), self.to_config.clone());
        let (connection, cafile) = (self.to_connection.clone(), self.to_cafile.clone());
        Target { url, config, connection, cafile, ..Target::default() }.connection()
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Protocol {
    #[value(name = "5", alias = "mqttv5")]
    V5,
    #[value(name = "311", aliases = ["mqttv311", "3.1.1"])]
    V311,
    #[value(name = "31", aliases = ["mqttv31", "3.1"])]
    V31,
}

pub(super) fn qos(text: &str) -> Result<QoS, &'static str> {
    text.parse().ok().and_then(QoS::from_bits).ok_or("must be 0, 1 or 2")
}

/// A broker as flags or a URL give it.
#[derive(Debug, Default, PartialEq)]
struct Address<'a> {
    host: &'a str,
    port: Option<u16>,
    has_tls: bool,
    has_websocket: bool,
    user: Option<&'a str>,
    password: Option<&'a str>,
    topic: &'a str,
}

impl<'a> Address<'a> {
    /// As for Mosquitto's tools, nothing is percent-decoded, and a `#` belongs to the topic.
    fn of_url(url: &'a str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://")?;
        let kind = ["mqtt", "mqtts", "ws", "wss"].iter().position(|known| known.eq_ignore_ascii_case(scheme))?;
        let (authority, topic) = rest.split_once('/').unwrap_or((rest, ""));
        let (login, place) =
            authority.rsplit_once('@').map_or((None, authority), |(login, place)| (Some(login), place));
        let (user, password) = login.and_then(|login| login.split_once(':')).unzip();
        let (host, port) = match place.strip_prefix('[') {
            Some(place) => place.split_once(']')?,
            None => place.split_at(place.find(':').unwrap_or(place.len())),
        };
        let port = if port.is_empty() { None } else { Some(port.strip_prefix(':')?.parse().ok()?) };
        let (has_tls, has_websocket) = (kind % 2 == 1, kind >= 2);
        (!host.is_empty()).then_some(Self { host, port, has_tls, has_websocket, user: user.or(login), password, topic })
    }
}

impl Target {
    fn url(&self) -> Result<Option<Address<'_>>, Error> {
        // The URL is not repeated, as it may hold a password.
        let wrong =
            || usage("--url must be mqtt://[USER[:PASSWORD]@]HOST[:PORT]/TOPIC, or the same with mqtts, ws or wss");
        self.url.as_deref().map(|url| Address::of_url(url).ok_or_else(wrong)).transpose()
    }

    pub(super) fn topic_of_url(&self) -> Result<Option<String>, Error> {
        Ok(self.url()?.map(|url| url.topic.to_owned()).filter(|topic| !topic.is_empty()))
    }

    /// The same flags, for another host.
    pub(super) fn on_host(&self, host: &str) -> Self {
        Self { host: Some(host.into()), ..self.clone() }
    }

    pub(super) fn connection(&self) -> Result<Connection, Error> {
        self.connection_as(None)
    }

    /// Refuses a `client_id` that would take over the session of the connection's bridge.
    pub(super) fn connection_as(&self, client_id: Option<&String>) -> Result<Connection, Error> {
        let mut connection = self.choose(client_id)?;
        if let Some(user) = &self.username {
            // One user's password is not tried for another.
            connection.password.take_if(|_| connection.user.as_ref() != Some(user));
            connection.user = Some(user.clone());
        }
        connection.password = self.pw.clone().map(|password| Password(password.into_vec())).or(connection.password);
        connection.keep_alive = self.keepalive.unwrap_or(connection.keep_alive);
        connection.version = match self.protocol_version {
            Some(Protocol::V5) => Some(Version::V5),
            Some(Protocol::V311) => Some(Version::V311),
            Some(Protocol::V31) => Some(Version::V31),
            None => connection.version,
        };
        if connection.password.is_some() && connection.user.is_none() && connection.version != Some(Version::V5) {
            return Err(usage("only MQTT 5 has a password without a user; give -u, or -V 5"));
        }
        Ok(connection)
    }

    /// A host on the command line gets nothing from the configuration, and so none of another broker's credentials.
    fn choose(&self, client_id: Option<&String>) -> Result<Connection, Error> {
        let stated = self.url()?.or(self.host.as_deref().map(|host| Address { host, ..Address::default() }));
        let (None, Some(path)) = (&stated, &self.config) else {
            return self.direct(stated.unwrap_or(Address { host: "localhost", ..Address::default() }));
        };
        if self.asks_for_tls() || self.websocket.is_some() {
            return Err(usage(
                "a connection from --config has its own TLS and WebSocket settings; give -h to use flags",
            ));
        }
        let config = super::load(path)?;
        let connection = match &self.connection {
            None => config.home_connection().cloned().unwrap_or_else(|| config.local_connection()),
            Some(name) => config.connection(name).cloned().ok_or_else(|| {
                let names = Vec::from_iter(config.connections.iter().map(|connection| &connection.name));
                usage(format!("{path:?} has no connection {name:?}; it has {names:?}"))
            })?,
        };
        let is_bridge = config.router.bridges.iter().any(|bridge| bridge.name == connection.name);
        if is_bridge && client_id == Some(&connection.client_id) {
            return Err(usage("this id is that of the connection's bridge, whose session would be lost; give another"));
        }
        Ok(Connection { port: self.port.unwrap_or(connection.port), ..connection })
    }

    fn asks_for_tls(&self) -> bool {
        self.cafile.is_some() || self.cert.is_some() || self.tls_use_os_certs || self.tls_alpn.is_some()
    }

    fn direct(
        &self,
        Address { host, port, has_tls, has_websocket, user, password, .. }: Address<'_>,
    ) -> Result<Connection, Error> {
        let default = Connection::default();
        let has_tls = has_tls || self.asks_for_tls() || self.port == Some(TLS_PORT);
        let has_websocket = has_websocket || self.websocket.is_some();
        let port = self.port.or(port).unwrap_or(match (has_websocket, has_tls) {
            (false, false) => default.port,
            (false, true) => TLS_PORT,
            (true, false) => 80,
            (true, true) => 443,
        });
        let target = || {
            WebSocketTarget::new(host, port, has_tls, self.websocket.as_deref().unwrap_or(WEBSOCKET_PATH)).ok_or_else(
                || usage("a WebSocket's path must start with /, and it and the host be ASCII with no spaces"),
            )
        };
        Ok(Connection {
            host: host.into(),
            port,
            transport: ClientTransport {
                tls: has_tls.then(|| self.tls(host)).transpose()?,
                websocket: has_websocket.then(target).transpose()?,
            },
            user: user.map(Into::into),
            password: password.map(|password| Password(password.into())),
            ..default
        })
    }

    fn tls(&self, host: &str) -> Result<ClientTls, Error> {
        let roots = match &self.cafile {
            Some(path) => Roots::new(&store(path)?).map_err(|error| usage(format!("--cafile {path:?}: {error}")))?,
            None => {
                Roots::of_the_system().ok_or_else(|| usage("the system has no trusted certificates; give --cafile"))?
            }
        };
        let identity = self.cert.as_ref().zip(self.key.as_ref()).map(|(cert, key)| {
            Identity::new(&store(cert)?, &store(key)?).map_err(|error| usage(format!("--cert and --key: {error}")))
        });
        let tls = ClientTls::new(host, roots, identity.transpose()?).map_err(|error| usage(error.to_string()))?;
        match self.tls_alpn.as_deref() {
            None => Ok(tls),
            Some(protocol) if (1..=255).contains(&protocol.len()) => Ok(tls.alpn(&[protocol])),
            Some(_) => Err(usage("--tls-alpn must have 1 to 255 bytes")),
        }
    }
}

fn store(path: &Path) -> Result<Store, Error> {
    let bytes = fs::read(path).map_err(|error| usage(format!("cannot read {path:?}: {error}")))?;
    Store::read(&bytes, "").map_err(|error| usage(format!("{path:?}: {error}")))
}

pub(super) fn usage(problem: impl Into<String>) -> Error {
    Error::Config(problem.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_its_login_host_port_and_topic() {
        let (user, password) = (Some("ann"), Some("p:@w"));
        let full =
            Address { host: "::1", port: Some(9), has_tls: true, has_websocket: true, user, password, topic: "a/#" };
        assert_eq!(Address::of_url("WSS://ann:p:@w@[::1]:9/a/#"), Some(full));
        assert_eq!(
            Address::of_url("mqtt://ann@hub//a@b"),
            Some(Address { host: "hub", user, topic: "/a@b", ..Address::default() })
        );
        for wrong in ["hub/a", "http://hub/a", "mqtt:///a", "mqtt://hub:x/a", "mqtt://[::1/a", "mqtt://hub:65536/a"] {
            assert_eq!(Address::of_url(wrong), None, "{wrong}");
        }
    }
}
