//! What an operator can ask a running router.

use alloc::{string::String, vec::Vec};

/// One way to another router, from [`Router::routes`](crate::Router::routes).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RouteStatus {
    /// The router that it leads to.
    pub destination: String,
    /// The routers on the way, ending with the destination. Empty for a router that has only been configured.
    pub path: Vec<String>,
    /// Every link of the path is up. Otherwise this is the last path that was.
    pub live: bool,
    /// Messages take this route now.
    pub in_use: bool,
    /// The destination has a static route.
    pub is_static: bool,
    /// The number of topic filters and shared subscriptions that are stored for the destination.
    pub interest: usize,
}

/// One queue, from [`Router::queues`](crate::Router::queues).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueStatus {
    /// `<client id>$mqtt`, `tmp$<client id>`, `$share/…`, `rt$<destination>@<local>`, `dead$…` or `unroutable`.
    pub name: String,
    /// The QoS 1 and 2 messages that wait in it, or are not yet acknowledged.
    pub messages: u64,
    /// Their size.
    pub bytes: u64,
}

/// Why [`Router::forget_router`](crate::Router::forget_router) did nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ForgetError {
    /// No router has that name.
    #[error("no router of that name is known")]
    Unknown,
    /// It would be learnt again at once.
    #[error("a route to that router is up, so it would be learnt again at once")]
    Live,
}

/// One bridge, from [`Router::bridges`](crate::Router::bridges).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BridgeStatus {
    /// Its name. Its queue is `bridge$<name>`, and its dead letters are in `dead$bridge$<name>`.
    pub name: String,
    /// The version of its connection, if the remote has accepted one.
    pub connected: Option<spinetail_proto_mqtt::Version>,
    /// It is disconnected on purpose, or is finishing what is in flight.
    pub quiesced: bool,
    /// What has gone wrong since it last connected.
    pub last_error: Option<String>,
}

/// One forwarder, from [`Router::forwarders`](crate::Router::forwarders).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ForwarderStatus {
    /// Its name. Its queue is `route$<name>`, and its dead letters are in `dead$<name>`.
    pub name: String,
    /// Whether it sends.
    pub enabled: bool,
    /// Why it is failing, if it is.
    pub last_error: Option<String>,
    /// The messages that its destination has confirmed since the start.
    pub delivered: u64,
    /// The failures since the start after which a message was to be tried again.
    pub retries: u64,
}

/// Why [`Router::replay`](crate::Router::replay) did nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplayError {
    /// No such queue has messages.
    #[error("there is no dead-letter queue of that name")]
    Unknown,
    /// They have nowhere to go back to.
    #[error("the route, bridge, shared subscription or persistent session that they were for does not exist now")]
    NoConsumer,
}
