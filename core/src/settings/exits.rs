//! What an operator can choose about bridges to other brokers, and about forwarders to Kafka and REST.

use alloc::{string::String, vec::Vec};
use core::time::Duration;

use spinetail_proto_mqtt::{QoS, Version};

use crate::Password;

/// A bridge to another MQTT broker. Its queue is `bridge$<name>`.
#[derive(Clone, Debug, PartialEq)]
pub struct BridgeSettings {
    /// Tells it from others, also across restarts.
    pub name: String,
    /// A name or an address. The host resolves it for each dial.
    pub host: String,
    /// The remote's port.
    pub port: u16,
    /// Names its session at the remote.
    pub client_id: String,
    /// `None` is MQTT 5, falling back to 3.1.1.
    pub version: Option<Version>,
    /// Seconds, or 0 for none.
    pub keep_alive: u16,
    /// Its user name at the remote.
    pub user: Option<String>,
    /// That user's password.
    pub password: Option<Password>,
    /// An acknowledgement that takes longer ends the connection.
    pub delivery_timeout: Duration,
    /// The pause between dials doubles from one second up to this.
    pub max_retry: Duration,
    /// The most messages that the remote is sent before it acknowledges any, unless it asks for fewer.
    pub max_in_flight: u16,
    /// It stays disconnected, and keeps queueing.
    pub quiesced: bool,
    /// A message crosses by the first that matches it.
    pub topics: Vec<BridgeTopic>,
}

impl Default for BridgeSettings {
    fn default() -> Self {
        Self {
            name: "bridge".into(),
            host: "localhost".into(),
            port: 1883,
            client_id: "spinetail".into(),
            version: None,
            keep_alive: 60,
            user: None,
            password: None,
            delivery_timeout: Duration::from_secs(60),
            max_retry: Duration::from_secs(30),
            max_in_flight: 1024,
            quiesced: false,
            topics: Vec::new(),
        }
    }
}

/// Topics that cross a bridge. Either prefix with the filter behind it must be a valid filter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BridgeTopic {
    /// The part of the filter that is the same on both sides.
    pub filter: String,
    /// Which way they cross.
    pub direction: Direction,
    /// The highest QoS at which they cross.
    pub qos: QoS,
    /// Stands before the filter here.
    pub local_prefix: String,
    /// Stands before the filter at the remote.
    pub remote_prefix: String,
}

/// Which way topics cross a bridge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// To the remote.
    Out,
    /// From the remote.
    In,
    /// Either way, and never back.
    Both,
}

/// A forwarder, which the configuration calls a route. Its queue is `route$<name>`. The host knows its destination.
#[derive(Clone, Debug, PartialEq)]
pub struct ForwarderSettings {
    /// Tells it from others, also across restarts.
    pub name: String,
    /// If not, it sends nothing and keeps queueing.
    pub enabled: bool,
    /// The topics that it takes.
    pub filter: Option<String>,
    /// The kind of topics that it takes. With no filter either, that is telemetry.
    pub domain: Option<Domain>,
    /// Whose messages it takes. `None` is the root, which has every topic that is no other account's.
    pub account: Option<String>,
    /// It also takes those of each descendant whose route service is on.
    pub forwardable: bool,
    /// What happens when a message fails.
    pub retry: RetryPolicy,
    /// Topics are spread over this many lanes. Each keeps its order, and they go side by side.
    pub lanes: usize,
    /// The most messages in one shipment.
    pub shipment_messages: usize,
    /// The most shipments of one lane that are out at once. More than one needs a sender that keeps their order.
    pub shipments_per_lane: usize,
}

impl Default for ForwarderSettings {
    fn default() -> Self {
        Self {
            name: "route".into(),
            enabled: true,
            filter: None,
            domain: None,
            account: None,
            forwardable: false,
            retry: RetryPolicy::default(),
            lanes: 1,
            shipment_messages: 64,
            shipments_per_lane: 1,
        }
    }
}

/// A kind of topics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// `<account>/<device>/…`: every topic that does not start with `$`.
    Telemetry,
    /// `$LOG/<account>/…`.
    Log,
    /// `$EDC/<account>/<device>/MQTT/…`.
    Lifecycle,
}

/// When a forwarder tries a message again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RetryPolicy {
    /// The most tries after the first. `None` is for ever.
    pub max_redeliveries: Option<u32>,
    /// The first pause. It doubles with each failure.
    pub delay: Duration,
    /// The longest pause, unless the destination asks for a longer one.
    pub max_delay: Duration,
    /// Every failure uses up a try, and then the message is dropped. Otherwise only rejections do, and then it becomes
    /// a dead letter.
    pub discard: bool,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            max_redeliveries: Some(5),
            delay: Duration::from_millis(20),
            max_delay: Duration::from_secs(2),
            discard: false,
        }
    }
}
