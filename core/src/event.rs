//! What the router has to tell an operator. Text from clients is quoted and escaped, so that it stays text in a log.

use alloc::string::String;
use core::{fmt, net::SocketAddr};

use spinetail_proto_mqtt::Version;

use crate::{DiskError, DropReason, FileName};

/// How much an [`Event`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Routine, and frequent.
    Debug,
    /// Routine.
    Info,
    /// A client misbehaved, or a limit was met.
    Warning,
    /// The disk failed, or stored data is gone.
    Error,
}

/// One line for the log, from [`Router::poll_event`](crate::Router::poll_event).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Event {
    /// A client was accepted, and `resumed` its session or got a new one.
    Connected { client: String, peer: SocketAddr, version: Version, resumed: bool },
    /// A connection ended, or was refused. `fault` is set where the broker ended it for a reason to look into.
    Disconnected { client: Option<String>, peer: SocketAddr, cause: String, fault: bool },
    /// A publish or a subscription was refused, and the client stays connected. This is said once for many.
    Refused { client: String, cause: String },
    /// `session-timeout` removed a session, and its `messages` stay in a dead-letter queue.
    SessionTimedOut { client: String, messages: u64 },
    /// Messages were discarded since the last such event.
    Dropped { reason: DropReason, messages: u64 },
    /// Publishes that match `queue` are being refused.
    QueueFull { queue: String, bytes: u64 },
    /// The store is at its limit, and refuses new durable messages.
    StoreFull { used_bytes: u64, limit_bytes: u64 },
    /// The store takes durable messages again.
    StoreRecovered,
    /// Disk work failed, and will be tried again.
    DiskFailed(DiskError),
    /// The end of the journal was never completed, so it was never acknowledged, and has been cut off.
    TornTail { file: FileName, offset: u64 },
    /// Stored bytes fail their checksum or are missing. The file is set aside, and its other records are used.
    Damage { file: FileName, offset: u64, bytes: u64 },
    /// Messages that waited in `queue` were in damaged records.
    Lost { queue: String, messages: u64 },
    /// This many messages were in the damaged records of `file`. Which queues they were for is lost with them.
    LostRecords { file: FileName, messages: u64 },
    /// The store has been opened, with this in it.
    Opened { sessions: usize, messages: u64, retained: usize },
    /// The link to `router` is up, on the listener or connector `endpoint`.
    LinkUp { router: String, peer: SocketAddr, endpoint: String },
    /// A link ended, or was refused. `router` is the name that the peer gave, if it gave one.
    LinkDown { router: Option<String>, peer: SocketAddr, endpoint: String, cause: String, fault: bool },
    /// A connector could not reach its listener, and tries again after `retry_ms`.
    DialFailed { connector: String, cause: String, retry_ms: u64 },
    /// The route in use to `router` has changed. Without a `path` it is withdrawn.
    RouteChanged { router: String, path: Option<String> },
    /// This router waited for messages that `origin` no longer holds, and goes on without them.
    StreamGap { origin: String },
    /// `destination` lacks messages that were sent to it, and they are sent again.
    Resending { destination: String },
    /// Messages for `router` go to the `unroutable` queue. This is said once for many.
    Unroutable { router: String, cause: String },
    /// A confined `neighbour` spoke for a `router` that its entry does not name. This is said once for a link.
    NotSpokenFor { neighbour: String, router: String },
    /// The network held a later state under this router's name, which it has now overtaken.
    Outdated,
    /// A bridge's remote has accepted it.
    BridgeUp { bridge: String, peer: SocketAddr, version: Version },
    /// A bridge could not connect, or its connection ended. It keeps queueing.
    BridgeDown { bridge: String, cause: String, fault: bool },
    /// A bridge's remote refused something, and it stays connected.
    BridgeRefused { bridge: String, cause: String },
    /// A forwarder's destination fails for a new cause. Its messages wait.
    ForwarderFailed { forwarder: String, cause: String },
    /// It delivers again.
    ForwarderRecovered { forwarder: String },
    /// A message was moved to the dead-letter queue `queue`.
    DeadLetter { queue: String, cause: String },
    /// A forwarder that discards has given up on the message with this `id`.
    Discarded { forwarder: String, id: String, topic: String, cause: String },
    /// An operator has done this.
    Operated { action: String },
    /// A replay has ended early. What it had not come to is still in its queue.
    ReplayFailed { cause: String },
    /// Messages per second over the last collect interval in which there were any.
    Rates { received: u64, sent: u64 },
}

impl Event {
    /// The level to log it at.
    pub fn severity(&self) -> Severity {
        match self {
            Self::Connected { .. } | Self::Disconnected { fault: false, .. } | Self::Rates { .. } => Severity::Debug,
            Self::Dropped { reason: DropReason::Absent, .. } => Severity::Debug,
            Self::Dropped { reason: DropReason::Expired | DropReason::SessionEnded, .. } => Severity::Info,
            Self::Opened { .. } | Self::StoreRecovered | Self::Operated { .. } => Severity::Info,
            Self::LinkUp { .. } | Self::LinkDown { fault: false, .. } | Self::Resending { .. } => Severity::Info,
            Self::BridgeUp { .. } | Self::BridgeDown { fault: false, .. } | Self::ForwarderRecovered { .. } => {
                Severity::Info
            }
            Self::RouteChanged { .. } => Severity::Debug,
            Self::DiskFailed(_) | Self::Damage { .. } | Self::Lost { .. } | Self::LostRecords { .. } => Severity::Error,
            _ => Severity::Warning,
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Connected { client, peer, version, resumed } => {
                let session = if *resumed { "resumed" } else { "new" };
                write!(f, "client {client:?} at {peer} connected with {version} and a {session} session")
            }
            Self::Disconnected { client: Some(client), peer, cause, .. } => {
                write!(f, "client {client:?} at {peer} closed: {cause}")
            }
            Self::Disconnected { client: None, peer, cause, .. } => write!(f, "client at {peer} closed: {cause}"),
            Self::Refused { client, cause } => write!(f, "client {client:?} was refused: {cause}"),
            Self::SessionTimedOut { client, messages } => write!(
                f,
                "session-timeout removed the session of client {client:?}; {messages} messages stay as dead letters"
            ),
            Self::Dropped { reason, messages } => write!(f, "dropped {messages} messages: {reason}"),
            Self::QueueFull { queue, bytes } => write!(
                f,
                "queue {queue:?} is full at {bytes} bytes: publishes that match it are refused until it is consumed"
            ),
            Self::StoreFull { used_bytes, limit_bytes } => write!(
                f,
                "the store is full ({used_bytes} of {limit_bytes} bytes): new durable messages are refused until \
                 some are consumed or disk space is freed"
            ),
            Self::StoreRecovered => write!(f, "the store accepts durable messages again"),
            Self::DiskFailed(error) => write!(f, "disk work failed and will be tried again: {error}"),
            Self::TornTail { file, offset } => {
                write!(f, "discarded the torn tail of {file} from byte {offset}: its write was never completed")
            }
            Self::Damage { file, offset, bytes } => write!(
                f,
                "{file} is damaged: {bytes} bytes from byte {offset} are lost; what there is of the file is kept as \
                 {file}.damaged"
            ),
            Self::Lost { queue, messages } => write!(f, "queue {queue:?} lost {messages} messages to damage"),
            Self::LostRecords { file, messages } => write!(f, "lost {messages} messages to the damage in {file}"),
            Self::Opened { sessions, messages, retained } => {
                write!(f, "store opened: {sessions} sessions, {messages} waiting messages, {retained} retained values")
            }
            Self::LinkUp { router, peer, endpoint } => {
                write!(f, "link {endpoint:?} to router {router:?} at {peer} is up")
            }
            Self::LinkDown { router: Some(router), peer, endpoint, cause, .. } => {
                write!(f, "link {endpoint:?} to router {router:?} at {peer} closed: {cause}")
            }
            Self::LinkDown { router: None, peer, endpoint, cause, .. } => {
                write!(f, "link {endpoint:?} to {peer} closed: {cause}")
            }
            Self::DialFailed { connector, cause, retry_ms } => {
                write!(f, "connector {connector:?} failed, and dials again in {retry_ms} ms: {cause}")
            }
            Self::RouteChanged { router, path: Some(path) } => write!(f, "the route to router {router:?} is {path:?}"),
            Self::RouteChanged { router, path: None } => write!(f, "the route to router {router:?} is withdrawn"),
            Self::StreamGap { origin } => write!(
                f,
                "skipped a gap in the stream from router {origin:?}: it no longer holds those messages, because this \
                 router had them before its store was wiped or restored"
            ),
            Self::Resending { destination } => write!(f, "router {destination:?} lacks messages, which are sent again"),
            Self::Unroutable { router, cause } => write!(f, "messages for router {router:?} are unroutable: {cause}"),
            Self::NotSpokenFor { neighbour, router } => write!(
                f,
                "router {router:?} is ignored behind router {neighbour:?}, whose entry on the listener has no speaks-for that names it"
            ),
            Self::Outdated => write!(
                f,
                "the network knew a later state under this router's name: that is normal after a wipe, a restore or a change of its grants, and \
                 otherwise means that two routers share the name"
            ),
            Self::BridgeUp { bridge, peer, version } => write!(f, "bridge {bridge:?} is up, to {peer} with {version}"),
            Self::BridgeDown { bridge, cause, .. } => {
                write!(f, "bridge {bridge:?} is down, and keeps queueing: {cause}")
            }
            Self::BridgeRefused { bridge, cause } => write!(f, "bridge {bridge:?}: {cause}"),
            Self::ForwarderFailed { forwarder, cause } => write!(f, "route {forwarder:?} failed: {cause:?}"),
            Self::ForwarderRecovered { forwarder } => write!(f, "route {forwarder:?} delivers again"),
            Self::DeadLetter { queue, cause } => {
                write!(f, "a message was moved to the dead-letter queue {queue:?}: {cause:?}")
            }
            Self::Discarded { forwarder, id, topic, cause } => {
                write!(f, "route {forwarder:?} discarded message {id} on {topic:?}: {cause:?}")
            }
            Self::Operated { action } => write!(f, "an operator {action}"),
            Self::ReplayFailed { cause } => f.write_str(cause),
            Self::Rates { received, sent } => write!(f, "{received} messages/s received, {sent} messages/s sent"),
        }
    }
}
