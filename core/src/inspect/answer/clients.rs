//! Clients, as an operator sees them.

use alloc::string::String;

use serde::{Deserialize, Serialize};

use super::{Figure, Traffic};

/// A connected client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Connection {
    /// Its id, after its account and a slash if it has one.
    pub client_id: String,
    /// Who it has logged in as.
    pub user: Option<String>,
    /// Its IP address and port.
    pub address: String,
    /// The listener's name.
    pub listener: String,
    /// The MQTT version.
    pub version: String,
    /// How long it has been connected.
    pub connected_ms: u64,
    /// How long it has been silent.
    pub idle_ms: u64,
    /// The QoS 1 and 2 messages that wait for it, or that it has not acknowledged.
    pub messages: u64,
    /// On this connection.
    #[serde(flatten)]
    pub traffic: Traffic,
}

/// A client's session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Session {
    /// Its id, after its account and a slash if it has one.
    pub client_id: String,
    /// Who it belongs to.
    pub user: Option<String>,
    /// The name of its queue.
    pub queue: String,
    /// Its client is connected.
    pub connected: bool,
    /// It outlives its connection.
    pub persistent: bool,
    /// How long its client has been away.
    pub absent_ms: Option<u64>,
    /// How long until it ends, if its client stays away.
    pub expires_in_ms: Option<u64>,
    /// How many it has.
    pub subscriptions: u64,
    /// The QoS 1 and 2 messages that wait, or are not yet acknowledged.
    pub messages: u64,
    /// Their size.
    pub bytes: u64,
    /// Messages whose exchange with the client has begun and not ended.
    pub in_flight: u64,
    /// Messages from its client, on all connections since the router started.
    pub received: Figure,
    /// Messages to its client, likewise.
    pub sent: Figure,
}

/// One subscription of one client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Subscription {
    /// As in [`Session`].
    pub client_id: String,
    /// As the client gave it.
    pub filter: String,
    /// The highest QoS that it gets.
    pub qos: u8,
    /// The messages that have matched it. For a shared subscription, those of the whole group.
    pub matched: Figure,
}
