//! Other routers, brokers and services, as an operator sees them.

use alloc::{string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::{Figure, Traffic};

/// The state of a link, a bridge or a forwarder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum LinkState {
    /// It works.
    Up,
    /// It should work, and does not.
    Down,
    /// A bridge has been turned off, and finishes what is in flight.
    Quiescing,
    /// The settings, a schedule or an operator has turned it off.
    Disabled,
}

impl LinkState {
    /// As in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Up => "up",
            Self::Down => "down",
            Self::Quiescing => "quiescing",
            Self::Disabled => "disabled",
        }
    }
}

/// What waits for a link, a bridge or a forwarder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Backlog {
    /// QoS 1 and 2 messages that wait, or are not yet acknowledged.
    pub messages: u64,
    /// Their size.
    pub bytes: u64,
    /// The age of the oldest.
    pub oldest_ms: Option<u64>,
}

/// A link, or a connector or a known neighbour that has none now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Link {
    /// The neighbour. A connector does not know it until its first link since the start.
    pub router: Option<String>,
    /// The connector's name, if this router dials.
    pub connector: Option<String>,
    /// The listener's name, if the neighbour has dialled since the start.
    pub listener: Option<String>,
    /// The neighbour's host and port.
    pub address: Option<String>,
    /// Whether it is up.
    pub state: LinkState,
    /// How long it has been up.
    pub up_ms: Option<u64>,
    /// Since the neighbour was last heard, if that was since the start.
    pub last_contact_ms: Option<u64>,
    /// Why it is down.
    pub last_error: Option<String>,
    /// Of the latest ping.
    pub round_trip_ms: Option<u64>,
    /// It is up and compressed.
    pub compressed: bool,
    /// For all routers whose path begins with this neighbour.
    #[serde(flatten)]
    pub backlog: Backlog,
    /// With this neighbour since the start, relayed messages included. Bytes are counted after compression.
    #[serde(flatten)]
    pub traffic: Traffic,
    /// The total of `bytes_received` before compression.
    pub plain_bytes_received: u64,
    /// The total of `bytes_sent` before compression.
    pub plain_bytes_sent: u64,
}

/// One way to another router.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Route {
    /// The router that it leads to.
    pub destination: String,
    /// The length of `path`.
    pub hops: usize,
    /// The routers on the way, ending with the destination. Empty for a router that has only been configured.
    pub path: Vec<String>,
    /// Messages take this route now.
    pub in_use: bool,
    /// Every link of the path is up. Otherwise this is the last path that was.
    pub live: bool,
    /// The destination has a static route.
    #[serde(rename = "static")]
    pub is_static: bool,
    /// The number of topic filters and shared subscriptions that are stored for the destination.
    pub interest: usize,
    /// Since the last route to a destination that is away was up, if one ever was.
    pub last_contact_ms: Option<u64>,
    /// For the destination, whichever route it takes.
    #[serde(flatten)]
    pub backlog: Backlog,
}

/// One bridge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Bridge {
    /// Its name. Its queue is `bridge$<name>`, and its dead letters are in `dead$bridge$<name>`.
    pub name: String,
    /// The remote's host and port.
    pub address: String,
    /// Whether it is connected.
    pub state: LinkState,
    /// The MQTT version of its connection, if the remote has accepted one.
    pub version: Option<String>,
    /// Since the remote was last heard, if that was since the start.
    pub last_contact_ms: Option<u64>,
    /// What has gone wrong since it last connected.
    pub last_error: Option<String>,
    /// Of the latest CONNECT or ping.
    pub round_trip_ms: Option<u64>,
    /// In its queue.
    #[serde(flatten)]
    pub backlog: Backlog,
    /// What the remote has refused.
    pub dead_letters: u64,
    /// Since the start.
    #[serde(flatten)]
    pub traffic: Traffic,
}

/// One forwarder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Forwarder {
    /// Its name. Its queue is `route$<name>`, and its dead letters are in `dead$<name>`.
    pub name: String,
    /// It is down while it has an error.
    pub state: LinkState,
    /// Why it is failing, if it is.
    pub last_error: Option<String>,
    /// From handing out the latest shipment to getting it back.
    pub round_trip_ms: Option<u64>,
    /// In its queue.
    #[serde(flatten)]
    pub backlog: Backlog,
    /// What it has given up on.
    pub dead_letters: u64,
    /// The messages that its destination has confirmed.
    pub delivered: Figure,
    /// Their size, before any conversion or compression.
    pub bytes_delivered: Figure,
    /// The failures after which a message was to be tried again.
    pub retries: u64,
}
