//! `sys$bridge`: named connections to other brokers. One that has topics is also a bridge.

mod topics;
mod transport;

use std::str::FromStr;

use serde::Deserialize;
use spinetail_core::{BridgeSettings, Password};
use spinetail_proto_mqtt::Version;

use self::topics::TopicElement;
use super::{Draft, Swiftlet, sockets, tls::with_tls};
use crate::config::{
    ConfigError, Connection, Note, PoolSettings, Sources,
    de::At,
    error::{nearest, quoted},
    values::{Host, INTEGER, LONG, Name, Number, Parsed, milliseconds},
};

pub(in crate::config) const MAX_CONNECTIONS: usize = 1024;
/// Leaves room in an MQTT string for what the pool appends to a client id.
const MAX_TEXT_BYTES: usize = 65_000;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Bridge {
    home_broker: Option<At<Name>>,
    #[serde(default)]
    connections: Vec<ConnectionElement>,
}

with_tls! {
    #[derive(Deserialize)]
    #[serde(rename = "connection", rename_all = "kebab-case")]
    struct ConnectionElement {
        name: At<Name>,
        hostname: Parsed<Host>,
        port: Number<1, 65535>,
        client_id: Option<Parsed<Text>>,
        protocol_version: Option<Parsed<Protocol>>,
        keepalive: Option<Number<0, 65535>>,
        connections_pooled: Option<bool>,
        pool_size: Option<Number<0, INTEGER>>,
        pool_expiry_time: Option<Number<0, LONG>>,
        delivery_timeout: Option<Number<1, LONG>>,
        tls: Option<At<bool>>,
        alpn: Option<At<String>>,
        websocket: Option<At<bool>>,
        websocket_path: Option<At<String>>,
        bridge_state: Option<State>,
        max_in_flight: Option<Number<1, 65535>>,
        retry_time: Option<Number<1000, LONG>>,
        bridge_credentials: Option<Credentials>,
        #[serde(default)]
        topics: Vec<TopicElement>,
    }
}

#[derive(Deserialize)]
struct Credentials {
    userid: Option<Parsed<Text>>,
    password: Option<At<String>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum State {
    Normal,
    Quiesced,
}

/// What a CONNECT can carry.
struct Text(String);

impl FromStr for Text {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if (1..=MAX_TEXT_BYTES).contains(&text.len()) && !text.contains(char::is_control) {
            return Ok(Self(text.into()));
        }
        Err(format!("must have 1 to {MAX_TEXT_BYTES} bytes, and no control character"))
    }
}

struct Protocol(Option<Version>);

impl FromStr for Protocol {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self(None)),
            "5" | "5.0" => Ok(Self(Some(Version::V5))),
            "3.1.1" => Ok(Self(Some(Version::V311))),
            "3.1" => Ok(Self(Some(Version::V31))),
            _ => Err("must be auto, 5, 3.1.1 or 3.1"),
        }
    }
}

pub(super) fn apply(swiftlet: Swiftlet<'_>, draft: &mut Draft) -> Result<(), ConfigError> {
    let Some(bridge) = swiftlet.read::<Bridge>()? else { return Ok(()) };
    if let Some(extra) = bridge.connections.get(MAX_CONNECTIONS) {
        return Err(extra.name.error(format!("there may be {MAX_CONNECTIONS} connections at most")));
    }
    for element in &bridge.connections {
        let connection = element.connection(swiftlet.context.sources(), draft)?;
        if !element.topics.is_empty() {
            let settings = element.bridge(&connection, draft)?;
            draft.config.router.bridges.push(settings);
        } else if element.bridge_state.is_some() {
            let text = format!("{} has a bridge-state, but is no bridge until it has <topics>", element.describe());
            draft.config.notes.push(Note::info(&text));
        }
        draft.config.connections.push(connection);
    }
    if let Some(home) = bridge.home_broker {
        if draft.config.connection(&home.value.0).is_none() {
            let names = bridge.connections.iter().map(|connection| connection.name.written.as_str());
            return Err(home.error(format!("there is no such connection; {}", nearest(&home.written, names))));
        }
        draft.config.home_broker = Some(home.value.0);
    }
    Ok(())
}

impl ConnectionElement {
    fn describe(&self) -> String {
        sockets::describe("connection", &self.name)
    }

    fn connection(&self, sources: &dyn Sources, draft: &mut Draft) -> Result<Connection, ConfigError> {
        let name = &self.name.value.0;
        if !spinetail_core::is_router_name(name) {
            return Err(self.name.error("must have 1 to 255 bytes, and no /, +, # or control character"));
        }
        let (default, pool) = (Connection::default(), PoolSettings::default());
        let credentials = self.bridge_credentials.as_ref();
        let (user, stated) =
            (credentials.and_then(|c| c.userid.as_ref()), credentials.and_then(|c| c.password.as_ref()));
        let version = self.protocol_version.as_ref().and_then(|Parsed(protocol)| protocol.0);
        Ok(Connection {
            name: name.clone(),
            host: self.hostname.0.0.clone(),
            port: self.port.0 as u16,
            client_id: match &self.client_id {
                Some(Parsed(Text(id))) => id.clone(),
                None => format!("{}.{name}", draft.config.router.name),
            },
            version,
            keep_alive: self.keepalive.map_or(default.keep_alive, |seconds| seconds.0 as u16),
            user: user.map(|Parsed(Text(user))| user.clone()),
            password: stated.map(|stated| self.password(stated, user.is_some(), version, draft)).transpose()?.flatten(),
            delivery_timeout: self.delivery_timeout.map_or(default.delivery_timeout, |time| milliseconds(time.0)),
            transport: self.transport(sources)?,
            pool: self.connections_pooled.unwrap_or(true).then_some(PoolSettings {
                size: self.pool_size.map_or(pool.size, |size| size.0 as usize),
                expiry: self.pool_expiry_time.map_or(pool.expiry, |time| milliseconds(time.0)),
            }),
        })
    }

    fn password(
        &self,
        stated: &At<String>,
        has_user: bool,
        version: Option<Version>,
        draft: &mut Draft,
    ) -> Result<Option<Password>, ConfigError> {
        if stated.value.len() > usize::from(u16::MAX) {
            return Err(stated.error("MQTT allows 65535 bytes at most"));
        }
        if stated.value.is_empty() {
            if !stated.written.is_empty() {
                let text = "has no password, because the variable or file that should hold it is empty";
                draft.config.notes.push(Note::warning(&format!("{} {text}", self.describe())));
            }
            return Ok(None);
        }
        if !has_user && version != Some(Version::V5) {
            return Err(
                stated.error("only MQTT 5 has a password without a user; add userid, or protocol-version=\"5\"")
            );
        }
        Ok(Some(Password(stated.value.clone().into())))
    }

    fn bridge(&self, connection: &Connection, draft: &mut Draft) -> Result<BridgeSettings, ConfigError> {
        let Connection { name, host, port, client_id, version, keep_alive, user, password, delivery_timeout, .. } =
            connection.clone();
        let shares_session = |other: &BridgeSettings| {
            other.host.eq_ignore_ascii_case(&host) && other.port == port && other.client_id == client_id
        };
        if draft.config.router.bridges.iter().any(shares_session) {
            let problem = "an earlier bridge has the same hostname, port and client-id, so each would disconnect the \
                           other; change one client-id";
            return Err(self.name.error(problem));
        }
        if self.client_id.is_none() && !draft.is_named {
            draft.config.notes.push(Note::warning(&format!(
                "bridge {} has the client id that every router without a name would have, and two of those would take \
                 each other's session; write <router name=\"…\">, or give it a client-id",
                quoted(&self.name.written)
            )));
        }
        let default = BridgeSettings::default();
        Ok(BridgeSettings {
            name,
            host,
            port,
            client_id,
            version,
            keep_alive,
            user,
            password,
            delivery_timeout,
            max_retry: self.retry_time.map_or(default.max_retry, |time| milliseconds(time.0)),
            max_in_flight: self.max_in_flight.map_or(default.max_in_flight, |most| most.0 as u16),
            quiesced: self.bridge_state == Some(State::Quiesced),
            topics: topics::read(&self.topics)?,
        })
    }
}
