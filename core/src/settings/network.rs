//! What an operator can choose about the router network.

use alloc::{string::String, sync::Arc, vec::Vec};
use core::time::Duration;

use spinetail_proto_routing::{
    challenge::{HmacSha256, Mechanism, Password},
    compression::Compressor,
};

use crate::{LikePattern, RouteFilter};

/// The router's links, and the rules for its routes.
#[derive(Clone, Debug, PartialEq)]
pub struct NetworkSettings {
    /// [`Router::handle_link_accept`](crate::Router::handle_link_accept) takes an index into this list.
    pub listeners: Vec<LinkSettings>,
    /// [`DialTarget::Connector`](crate::DialTarget::Connector) has an index into this list.
    pub connectors: Vec<ConnectorSettings>,
    /// Routers for which addressed messages wait, even if they have never been seen.
    pub static_routes: Vec<String>,
    /// Topics that wait for a router whatever it has announced.
    pub static_subscriptions: Vec<StaticSubscription>,
    /// Topics that are kept from other routers. The first entry that matches a router's name applies.
    pub announce_filters: Vec<AnnounceFilter>,
    /// Routes that are kept from neighbours.
    pub route_filters: Vec<RouteFilter>,
    /// The longest route that is announced or taken.
    pub hop_limit: Option<usize>,
    /// Spread transfers over all shortest routes.
    pub round_robin: bool,
    /// Slow a sender while the queues that it feeds are growing.
    pub inbound_flow_control: bool,
    /// How long a dial, and then a handshake, may take.
    pub stage_timeout: Duration,
    /// How long the socket of a refused or ended link may linger for the peer to read why.
    pub linger: Duration,
    /// The largest message that is taken from a link.
    pub max_message_bytes: Option<u32>,
    /// How passwords are proved.
    pub mechanism: SharedMechanism,
    /// Without one, no link is compressed.
    pub compressor: Option<Arc<dyn Compressor>>,
}

impl Default for NetworkSettings {
    fn default() -> Self {
        Self {
            listeners: Vec::new(),
            connectors: Vec::new(),
            static_routes: Vec::new(),
            static_subscriptions: Vec::new(),
            announce_filters: Vec::new(),
            route_filters: Vec::new(),
            hop_limit: Some(3),
            round_robin: false,
            inbound_flow_control: false,
            stage_timeout: Duration::from_secs(15),
            linger: Duration::from_secs(5),
            max_message_bytes: None,
            mechanism: SharedMechanism(Arc::new(HmacSha256)),
            compressor: None,
        }
    }
}

impl NetworkSettings {
    /// Whether the router can have links at all.
    pub fn has_links(&self) -> bool {
        !(self.listeners.is_empty() && self.connectors.is_empty())
    }
}

/// A challenge/response mechanism. Two are equal if their names are.
#[derive(Clone, Debug)]
pub struct SharedMechanism(pub Arc<dyn Mechanism>);

impl PartialEq for SharedMechanism {
    fn eq(&self, other: &Self) -> bool {
        self.0.name() == other.0.name()
    }
}

/// The rules for the links of one listener or connector.
#[derive(Clone, Debug, PartialEq)]
pub struct LinkSettings {
    /// Names the listener or connector in logs.
    pub name: String,
    /// With one, only a peer that proves the same is accepted.
    pub password: Option<Password>,
    /// For a listener: what holds for routers by their name. The first that matches applies. If there are any, a router
    /// that matches none is accepted only by the listener's own password.
    pub neighbours: Vec<NeighbourSettings>,
    /// Five of these without a byte from the peer close the link. `None` never does.
    pub keepalive: Option<Duration>,
    /// The most messages that the peer may put into one transfer. `None` lets it choose.
    pub transaction_size: Option<u32>,
    /// The most transfers that the peer may have unconfirmed. `None` lets it adapt to the link.
    pub window_size: Option<u32>,
    /// Ask for compression.
    pub compression: bool,
    /// Ask that transfers are synced before they are confirmed.
    pub xa: bool,
    /// The most bytes per second in each direction.
    pub bandwidth: Option<u64>,
    /// The most that an event loop reads from the link in a turn.
    pub input_bytes_per_turn: usize,
    /// The step by which the buffer of an unfinished frame grows, unless the frame needs less.
    pub input_step_bytes: usize,
    /// The link's byte credit: transfers are moved to its output until it holds this much.
    pub output_bytes_per_turn: usize,
    /// The largest step by which the link's output grows, unless one frame needs more.
    pub output_step_bytes: usize,
}

impl Default for LinkSettings {
    fn default() -> Self {
        Self {
            name: "link".into(),
            password: None,
            neighbours: Vec::new(),
            keepalive: Some(Duration::from_secs(10)),
            transaction_size: None,
            window_size: None,
            compression: false,
            xa: true,
            bandwidth: None,
            input_bytes_per_turn: 128 << 10,
            input_step_bytes: 64 << 10,
            output_bytes_per_turn: 128 << 10,
            output_step_bytes: 128 << 10,
        }
    }
}

impl LinkSettings {
    pub(crate) fn neighbour(&self, router: &str) -> Option<&NeighbourSettings> {
        self.neighbours.iter().find(|neighbour| neighbour.routers.matches(router))
    }
}

/// What a listener allows the routers whose names match.
#[derive(Clone, Debug, PartialEq)]
pub struct NeighbourSettings {
    /// Their names.
    pub routers: LikePattern,
    /// In place of the listener's.
    pub password: Option<Password>,
    /// The [group](crate::GroupSettings) whose grants bound what they send and receive. `None` bounds nothing.
    pub group: Option<String>,
    /// LIKE patterns, which may hold `${router}`, for the routers behind one of them. It speaks for no others.
    pub speaks_for: Vec<String>,
}

/// A link that this router opens, and opens again when it is lost.
#[derive(Clone, Debug, PartialEq)]
pub struct ConnectorSettings {
    /// The rules for its link.
    pub link: LinkSettings,
    /// A name or an address. The host resolves it for each dial.
    pub host: String,
    /// The port of the other router's listener.
    pub port: u16,
    /// Whether it dials from the start. See [`Router::set_connector`](crate::Router::set_connector).
    pub enabled: bool,
    /// The pause between dials doubles from one second up to this.
    pub max_retry: Duration,
}

impl ConnectorSettings {
    /// Whether a link of the one is as good as a link of the other.
    pub(crate) fn dials_as(&self, other: &Self) -> bool {
        (&self.link, &self.host, self.port, self.enabled) == (&other.link, &other.host, other.port, other.enabled)
    }
}

impl Default for ConnectorSettings {
    fn default() -> Self {
        Self {
            link: LinkSettings::default(),
            host: "localhost".into(),
            port: 4100,
            enabled: true,
            max_retry: Duration::from_secs(60),
        }
    }
}

/// Interest that is assumed for a router.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StaticSubscription {
    /// Its name.
    pub router: String,
    /// MQTT topic filters.
    pub filters: Vec<String>,
}

/// Keeps topics from the routers whose names match: messages on them cross in neither direction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AnnounceFilter {
    /// The routers.
    pub routers: LikePattern,
    /// Whether only the `topics` cross, or all but them.
    pub include: bool,
    /// Each is an MQTT filter if it has a `/`, `+` or `#`, and otherwise a LIKE pattern for a topic's first level.
    pub topics: Vec<String>,
}
