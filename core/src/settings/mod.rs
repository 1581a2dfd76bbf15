//! What an operator can choose. The defaults are the product's defaults.

mod access;
mod exits;
mod network;

use alloc::{string::String, vec, vec::Vec};
use core::time::Duration;

pub use access::{AccessSettings, AccountSettings, Grant, GroupSettings, ResourceLimits, UserSettings};
pub use exits::{BridgeSettings, BridgeTopic, Direction, Domain, ForwarderSettings, RetryPolicy};
pub use network::{
    AnnounceFilter, ConnectorSettings, LinkSettings, NeighbourSettings, NetworkSettings, SharedMechanism,
    StaticSubscription,
};

use crate::like::LikePattern;

/// Everything that a [`Router`](crate::Router) is told at its start.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The router's name, which must be unique in its network, and pass [`is_router_name`](crate::is_router_name).
    pub name: String,
    /// The MQTT listeners. [`Router::handle_accept`](crate::Router::handle_accept) takes an index into this list.
    pub listeners: Vec<ListenerSettings>,
    /// How long a new connection may take to send its CONNECT. `None` is for ever.
    pub connect_timeout: Option<Duration>,
    /// How long the session of an absent client is kept.
    pub session_timeout: SessionTimeout,
    /// How often rates are worked out and discarded messages are reported. `None` turns the rates off.
    pub collect_interval: Option<Duration>,
    /// The bytes of QoS 0 messages that may wait for one slow subscriber. Later ones are dropped and counted.
    pub qos0_backlog_bytes: usize,
    /// The most QoS 1 and 2 messages that one client is sent before it acknowledges any.
    pub max_in_flight: u16,
    /// The Receive Maximum that MQTT 5 clients are told, and held to.
    pub receive_maximum: u16,
    /// Limits for queues. The first rule that matches a queue's name applies.
    pub queue_rules: Vec<QueueRule>,
    /// The journal.
    pub store: StoreSettings,
    /// The links to other routers.
    pub network: NetworkSettings,
    /// The bridges to other MQTT brokers.
    pub bridges: Vec<BridgeSettings>,
    /// The forwarders to Kafka and REST.
    pub forwarders: Vec<ForwarderSettings>,
    /// Who may do what.
    pub access: AccessSettings,
    /// How much clients may make the router hold.
    pub limits: ResourceLimits,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            name: "router".into(),
            listeners: vec![ListenerSettings::default()],
            connect_timeout: Some(Duration::from_secs(10)),
            session_timeout: SessionTimeout::Default,
            collect_interval: Some(Duration::from_secs(1)),
            qos0_backlog_bytes: 16 << 20,
            max_in_flight: 1024,
            receive_maximum: 1024,
            queue_rules: Vec::new(),
            store: StoreSettings::default(),
            network: NetworkSettings::default(),
            bridges: Vec::new(),
            forwarders: Vec::new(),
            access: AccessSettings::default(),
            limits: ResourceLimits::default(),
        }
    }
}

/// The rules for the connections of one listener.
#[derive(Clone, Debug, PartialEq)]
pub struct ListenerSettings {
    /// Names the listener in logs, and tells it from others when the settings change.
    pub name: String,
    /// Clients beyond this many are refused with a CONNACK.
    pub max_connections: Option<usize>,
    /// The largest packet taken, fixed header included. A larger one is refused from its header.
    pub max_packet_bytes: u32,
    /// Closes a silent connection, also where the client's keepalive would allow a longer silence.
    pub idle_timeout: Option<Duration>,
    /// How long the socket of a refused or ended connection may linger for the client to read its last packet.
    pub linger: Duration,
    /// The most that an event loop reads from one connection in a turn.
    pub input_bytes_per_turn: usize,
    /// The smallest step by which the buffer of an unfinished packet grows, unless the packet needs less.
    pub input_step_bytes: usize,
    /// A connection's byte credit: messages are moved to its output until it holds this much.
    pub output_bytes_per_turn: usize,
    /// The largest step by which a connection's output grows, unless one packet needs more.
    pub output_step_bytes: usize,
}

impl Default for ListenerSettings {
    fn default() -> Self {
        Self {
            name: "mqtt".into(),
            max_connections: None,
            max_packet_bytes: 10 << 20,
            idle_timeout: None,
            linger: Duration::from_secs(5),
            input_bytes_per_turn: 256 << 10,
            input_step_bytes: 64 << 10,
            output_bytes_per_turn: 256 << 10,
            output_step_bytes: 64 << 10,
        }
    }
}

/// When the broker gives up on an absent client. The session's waiting messages then become a dead-letter queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionTimeout {
    /// 168 hours for MQTT 3 clients. An MQTT 5 client's own expiry rules.
    Default,
    /// This long for MQTT 3 clients, and at most this long for MQTT 5 clients.
    After(Duration),
    /// MQTT 3 sessions are kept for ever. An MQTT 5 client's own expiry rules.
    Never,
}

/// Limits for the queues whose names match.
#[derive(Clone, Debug, PartialEq)]
pub struct QueueRule {
    /// Matched against `<client id>$mqtt`, `tmp$<client id>`, `$share/<group>/<filter>`, `dead$<client id>`,
    /// `rt$<destination>@<local>`, `bridge$<name>`, `route$<name>` or `unroutable`.
    pub name: LikePattern,
    /// What holds for those queues.
    pub limits: QueueLimits,
}

/// How much one queue may hold. Every queue is also held to 80% of the space that the others leave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueueLimits {
    /// The most bytes of QoS 1 and 2 messages.
    pub max_bytes: Option<u64>,
    /// The greatest age of the oldest waiting message.
    pub max_age: Option<Duration>,
    /// What happens at a limit.
    pub overflow: Overflow,
}

/// What a queue does at its limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overflow {
    /// Publishes that match the queue are refused, so nothing acknowledged is lost.
    #[default]
    Refuse,
    /// The oldest waiting messages are dropped and counted.
    DropOldest,
}

/// The size and syncing of the journal.
#[derive(Clone, Debug, PartialEq)]
pub struct StoreSettings {
    /// Whether an acknowledgement waits for a sync. If not, it survives `kill -9` but not a power cut.
    pub sync: bool,
    /// The most bytes in the data directory.
    pub max_bytes: Option<u64>,
    /// The free space to leave on the volume. `None` is 5% of the volume, and at most 256 MiB.
    pub reserve_bytes: Option<u64>,
    /// The size at which a segment is closed. A small store uses smaller segments by itself.
    pub segment_bytes: u32,
    /// The bytes of waiting QoS 1 and 2 messages kept in memory over all queues. One queue may use a quarter.
    pub cache_bytes: usize,
}

impl Default for StoreSettings {
    fn default() -> Self {
        Self { sync: true, max_bytes: None, reserve_bytes: None, segment_bytes: 8 << 20, cache_bytes: 8 << 20 }
    }
}
