//! Where a message would go, and who may send and get it.

use alloc::{string::String, vec::Vec};

use serde::{Deserialize, Serialize};

/// What would become of a message on one topic.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Explanation {
    /// As it was asked.
    pub topic: String,
    /// The topic has a retained value.
    pub retained: bool,
    /// Whoever has a matching filter, up to [`MAX_PAGE`](crate::inspect::MAX_PAGE). Sessions come last.
    pub recipients: Vec<Recipient>,
    /// How many there are in all.
    pub total: u64,
    /// For the user that was asked about: one each for `publish`, `subscribe` and `subscribe-durably`.
    pub permissions: Vec<Permission>,
}

/// One that has asked for a topic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Recipient {
    /// What it is.
    pub kind: RecipientKind,
    /// The client id, or the name of the shared subscription, router, bridge or forwarder.
    pub name: String,
    /// Where the message would wait.
    pub queue: String,
    /// Its filters that match.
    pub filters: Vec<String>,
    /// The highest QoS that it gets.
    pub qos: u8,
    /// It could be sent the message now. Otherwise QoS 1 and 2 wait, and QoS 0 is dropped.
    pub online: bool,
    /// For a router, the routers on the way, ending with it.
    pub path: Vec<String>,
    /// Why it would not get the message after all.
    pub withheld: Option<String>,
}

/// What a recipient is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum RecipientKind {
    /// Another router.
    Router,
    /// A bridge.
    Bridge,
    /// A forwarder.
    Forwarder,
    /// A shared subscription, one of whose members gets it.
    Shared,
    /// A client's session.
    Session,
}

/// Whether a user has one right on a topic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Permission {
    /// `publish`, `subscribe` or `subscribe-durably`.
    pub right: String,
    /// Whether the user has it.
    pub allowed: bool,
    /// The grant or rule that decides, in words.
    pub reason: String,
}
