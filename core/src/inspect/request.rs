//! What an operator can ask for, and why it may be refused.

use alloc::string::String;

use serde::{Deserialize, Serialize};

/// A query or a command, for [`Router::handle_request`](crate::Router::handle_request).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Request {
    /// Changes nothing.
    Query(Query),
    /// Changes something. Where that is stored, the answer waits for its sync.
    Command(Command),
}

impl From<Query> for Request {
    fn from(query: Query) -> Self {
        Self::Query(query)
    }
}

impl From<Command> for Request {
    fn from(command: Command) -> Self {
        Self::Command(command)
    }
}

/// A question. Each is answered by the [`Answer`](super::Answer) of the same name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Query {
    /// The router as a whole.
    Status,
    /// Clients that are connected. The search looks at the client id, the user and the address.
    Connections(Listing),
    /// Clients' sessions. The search looks at the client id and the user.
    Sessions(Listing),
    /// Clients' subscriptions. The search looks at the client id and the filter.
    Subscriptions {
        /// Only those of this client.
        client_id: Option<String>,
        /// Which of them.
        #[serde(default)]
        listing: Listing,
    },
    /// Queues. The search looks at the name.
    Queues(Listing),
    /// One queue, by its exact name.
    Queue {
        /// Its name.
        name: String,
    },
    /// Retained values, always in the order of their topics. The search looks at the topic.
    Retained {
        /// Only those that match this topic filter.
        filter: Option<String>,
        /// Which of them.
        #[serde(default)]
        listing: Listing,
    },
    /// One level of the topic tree, always in the order of its names. For a minute from here, the router also notes
    /// the latest message of topics that are not retained.
    Topics {
        /// The topic whose next levels are wanted, or nothing for the first levels.
        parent: Option<String>,
        /// Which of them.
        #[serde(default)]
        listing: Listing,
    },
    /// Links, with the connectors and known neighbours that have none now.
    Links,
    /// Every live route, and the last path of each other router that is known.
    Routes,
    /// The whole router network. Asking has the other routers surveyed, which costs a little traffic on each link.
    Map,
    /// Bridges, in the order of the settings.
    Bridges,
    /// Forwarders, in the order of the settings.
    Forwarders,
    /// A queue's messages, oldest first, which stay in it.
    Browse {
        /// Its name.
        queue: String,
        /// The number to begin at: 0, or the `next` of the page before.
        #[serde(default)]
        from: u64,
        /// The most messages to give, from 1 to [`MAX_PAGE`]. A page also ends once it has [`MAX_PAGE_BYTES`].
        limit: usize,
        /// Payloads are cut to this size. An export leaves it out.
        payload_bytes: Option<usize>,
    },
    /// Who would get a message, and by which path.
    Explain {
        /// Its topic.
        topic: String,
        /// Also tell which of this user's grants allow or deny it.
        user: Option<String>,
        /// For grants that depend on the client id.
        client_id: Option<String>,
    },
}

/// An order. Each is answered by [`Answer::Done`](super::Answer::Done).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Command {
    /// Replays what a queue holds now. Dead letters move back to the queue that they came from, and `unroutable`
    /// messages to their routers, unless they go `into` another. Any other queue keeps its messages for its consumer, and
    /// is copied `into` another.
    Replay {
        /// Its name.
        queue: String,
        /// The queue that is to get them.
        into: Option<String>,
    },
    /// Discards what a queue holds now.
    Purge {
        /// Its name.
        queue: String,
    },
    /// Closes a client's connection, which publishes its will. Its session stays if it is persistent.
    Disconnect {
        /// As the listings show it.
        client_id: String,
    },
    /// Disconnects a client, and ends its session with its subscriptions and messages.
    DeleteSession {
        /// As the listings show it.
        client_id: String,
    },
    /// Turns a connector on, so that it dials at once, or off, until its schedule or a reload says otherwise.
    SetConnector {
        /// Its name.
        name: String,
        /// Whether it is to be on.
        enabled: bool,
    },
    /// Lets a bridge resume, or quiesces it, until the next reload.
    SetBridge {
        /// Its name.
        name: String,
        /// Whether it is to be on.
        enabled: bool,
    },
    /// Turns a forwarder on or off, until the next reload.
    SetForwarder {
        /// Its name.
        name: String,
        /// Whether it is to be on.
        enabled: bool,
    },
    /// Drops a router's interest, its last path and the messages that wait for it. It is learnt again when it is next
    /// heard of.
    Forget {
        /// Its name.
        router: String,
    },
}

/// The most rows on one page.
pub const MAX_PAGE: usize = 1000;
/// A page of messages ends with the one that takes it past this size.
pub const MAX_PAGE_BYTES: usize = 1 << 20;

/// Which rows of a long list are wanted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Listing {
    /// Only rows that contain this text, in either ASCII case.
    pub search: String,
    /// Each sorted page takes a walk of the whole list. Without an order it takes only its own rows, so that is the way
    /// to fetch everything.
    pub sort: Option<Sort>,
    /// Largest first.
    pub descending: bool,
    /// The `next` of the page before, which must have had the same search and order.
    pub after: Option<String>,
    /// The most rows to give, from 1 to [`MAX_PAGE`].
    pub limit: usize,
}

impl Default for Listing {
    fn default() -> Self {
        Self { search: String::new(), sort: None, descending: false, after: None, limit: 100 }
    }
}

/// What to sort by. Rows that are equal in it, or have no such figure, go by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Sort {
    /// The client id or the queue's name.
    Name,
    /// The messages that wait.
    Messages,
    /// Their size.
    Bytes,
    /// Of a connection, a session's absence, or a queue's oldest message.
    Age,
    /// The total of messages from the client.
    Received,
    /// The total of messages to the client, or that a subscription has matched.
    Sent,
    /// Messages per second, both ways together.
    Rate,
}

/// Why a request did nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum Refusal {
    /// What it names does not exist.
    #[error("{0}")]
    NotFound(String),
    /// It makes no sense as it is written.
    #[error("{0}")]
    Invalid(String),
    /// It cannot be done as things stand.
    #[error("{0}")]
    Conflict(String),
    /// The router is stopping or busy, or its disk has failed. A command may still take effect once the disk works.
    #[error("{0}")]
    Unavailable(String),
}
