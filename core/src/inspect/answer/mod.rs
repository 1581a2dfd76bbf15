//! What the router answers. The names of the fields are those that scripts see in JSON.

mod clients;
mod explanation;
mod map;
mod messages;
mod neighbours;
mod status;

use alloc::{boxed::Box, string::String, vec::Vec};

pub use clients::{Connection, Session, Subscription};
pub use explanation::{Explanation, Permission, Recipient, RecipientKind};
pub use map::{MapLink, MapLinkEnd, MapLinkState, MapRouter, MapRouterState, NetworkMap};
pub use messages::{Data, Message, Messages, Queue, QueueKind, TopicLevel};
pub use neighbours::{Backlog, Bridge, Forwarder, Link, LinkState, Route};
use serde::{Deserialize, Serialize};
pub use status::{Status, StoreState, StoreStatus};

macro_rules! answers {
    ($($(#[$doc:meta])* $name:ident($type:ty),)*) => {
        /// The result of a [`Request`](super::Request). `try_into` gives what is inside.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum Answer {
            $($(#[$doc])* $name($type),)*
        }

        $(impl TryFrom<Answer> for $type {
            type Error = Answer;

            fn try_from(answer: Answer) -> Result<Self, Answer> {
                if let Answer::$name(inner) = answer { Ok(inner) } else { Err(answer) }
            }
        })*
    };
}

answers! {
    /// The router as a whole.
    Status(Box<Status>),
    /// Connected clients.
    Connections(Page<Connection>),
    /// Sessions.
    Sessions(Page<Session>),
    /// Subscriptions.
    Subscriptions(Page<Subscription>),
    /// Queues.
    Queues(Page<Queue>),
    /// One queue.
    Queue(Queue),
    /// Retained values, with their payloads cut to [`PREVIEW_BYTES`].
    Retained(Page<Message>),
    /// One level of the topic tree.
    Topics(Page<TopicLevel>),
    /// Links.
    Links(Vec<Link>),
    /// Routes, by destination and then shortest first.
    Routes(Vec<Route>),
    /// The map of the network.
    Map(NetworkMap),
    /// Bridges.
    Bridges(Vec<Bridge>),
    /// Forwarders.
    Forwarders(Vec<Forwarder>),
    /// Part of a queue.
    Browse(Messages),
    /// Where a message would go.
    Explain(Explanation),
    /// A command has been carried out.
    Done(Done),
}

/// How much of a payload the retained listing and the topic tree show.
pub const PREVIEW_BYTES: usize = 1024;

/// Part of a long list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "{T}Page"))]
pub struct Page<T> {
    /// Its rows.
    pub items: Vec<T>,
    /// How many rows match in all, where that is known without more work. It is for every sorted list of clients or
    /// queues.
    pub total: Option<u64>,
    /// The `after` of the next page, unless this is the last. That page may turn out to be empty.
    pub next: Option<String>,
}

/// What a command has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Done {
    /// The messages that it has discarded, has replayed, or has begun to replay.
    pub messages: u64,
    /// The replay goes on, and its queue says `replaying` until it has ended.
    pub running: bool,
}

/// Something that is counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Figure {
    /// Since the router started, or since what it belongs to began.
    pub total: u64,
    /// Per second, over the last whole collect interval. 0 if there is no interval.
    pub rate: f64,
}

/// What has gone each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Traffic {
    /// Messages to this router.
    pub received: Figure,
    /// Messages from this router, resends included.
    pub sent: Figure,
    /// Bytes read, without those of TLS or WebSocket.
    pub bytes_received: Figure,
    /// Bytes written, likewise.
    pub bytes_sent: Figure,
}
