//! The map of the router network, as an operator gets it.

use alloc::{string::String, vec::Vec};

use serde::{Deserialize, Serialize};

/// Every router that this one knows, and the links between them.
///
/// Asking for it has the other routers surveyed. So their figures are missing from the first answer, and stay fresh
/// for as long as it is asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct NetworkMap {
    /// The router that answers, and then the others by name.
    pub routers: Vec<MapRouter>,
    /// One for each pair of neighbours, however many connections join them.
    pub links: Vec<MapLink>,
}

/// One router on the map.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct MapRouter {
    /// Its name.
    pub name: String,
    /// Whether it can be reached.
    pub state: MapRouterState,
    /// The routers on the way to it, ending with itself. For one that is away, the last path that worked. Empty for
    /// the router that answers, and for one that was never reached.
    pub path: Vec<String>,
    /// For a router that is away: the milliseconds since it was last heard, or since its route was last up.
    pub last_contact_ms: Option<u64>,
    /// The messages that the answering router holds for it.
    pub backlog_messages: u64,
    /// Their size.
    pub backlog_bytes: u64,
    /// The age in milliseconds of its report, which has its ends of its links. Unset while there is none.
    pub surveyed_ms: Option<u64>,
}

/// Whether a router can be reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum MapRouterState {
    /// It is the router that answers.
    Local,
    /// A route to it is up.
    Live,
    /// No route to it is up.
    Away,
    /// It is named in the configuration, and has never been reached.
    Expected,
}

/// The link between two routers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct MapLink {
    /// The end that is fewer hops from the answering router, or else the first by name.
    pub near: MapLinkEnd,
    /// The other end.
    pub far: MapLinkEnd,
    /// Whether it carries anything.
    pub state: MapLinkState,
    /// The latest round trip in milliseconds, if it is up and an end has reported.
    pub round_trip_ms: Option<u64>,
}

/// Whether a link carries anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum MapLinkState {
    /// It is connected.
    Up,
    /// It is connected, and an end is full and has paused the other.
    Paused,
    /// It is not connected.
    Down,
    /// Both ends are out of reach.
    Unknown,
}

/// One end of a link, with what goes from it to the other end. A figure is unset until reports have given it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct MapLinkEnd {
    /// The router at this end.
    pub router: String,
    /// The messages that it sends a second, relayed ones included.
    pub messages_per_second: Option<u64>,
    /// The bytes that it sends a second, after compression.
    pub bytes_per_second: Option<u64>,
    /// The messages that it holds for this link, and that the other end has yet to confirm.
    pub backlog_messages: Option<u64>,
    /// Their size.
    pub backlog_bytes: Option<u64>,
}
