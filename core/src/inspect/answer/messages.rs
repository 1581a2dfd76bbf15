//! Queues and messages, as an operator sees them.

use alloc::{string::String, vec::Vec};

use serde::{Deserialize, Serialize};

/// One queue. What a relay holds for a router counts with its own messages for that router.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Queue {
    /// `<client id>$mqtt`, `tmp$<client id>`, `$share/…`, `rt$<destination>@<local>`, `bridge$…`, `route$…`, `dead$…`
    /// or `unroutable`.
    pub name: String,
    /// Who it is for.
    pub kind: QueueKind,
    /// The QoS 1 and 2 messages that wait in it, or are not yet acknowledged.
    pub messages: u64,
    /// Their size.
    pub bytes: u64,
    /// The age of the oldest.
    pub oldest_ms: Option<u64>,
    /// Its messages are being moved to another queue.
    pub replaying: bool,
}

/// Who a queue is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum QueueKind {
    /// A persistent session.
    Session,
    /// A clean session.
    Temporary,
    /// A shared subscription.
    Shared,
    /// Another router.
    Router,
    /// A bridge.
    Bridge,
    /// A forwarder.
    Forwarder,
    /// Nobody: it holds dead letters, or is `unroutable`.
    DeadLetters,
}

/// Bytes: `{"text": …}` if they are UTF-8, and otherwise `{"base64": …}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Data {
    /// As they are. This may hold control characters.
    Text(String),
    /// In the standard alphabet, with padding.
    Base64(String),
}

/// A message, with all its properties.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Message {
    /// Its place in this router's order. Messages that are relayed in one envelope share it.
    pub number: u64,
    /// Its topic.
    pub topic: String,
    /// As it was published.
    pub qos: u8,
    /// It was published as retained.
    pub retain: bool,
    /// Since it was published.
    pub age_ms: u64,
    /// When it was published, in milliseconds since 1970, if the clock is set.
    pub published_at_ms: Option<u64>,
    /// The seconds that are left of its expiry interval.
    pub expires_in_s: Option<u32>,
    /// Its payload, or the start of it.
    pub payload: Data,
    /// The size of the whole payload.
    pub payload_bytes: u64,
    /// `payload` is only the start.
    pub truncated: bool,
    /// The publisher has marked the payload as UTF-8.
    pub utf8: bool,
    /// The MQTT 5 property.
    pub content_type: Option<String>,
    /// The MQTT 5 property.
    pub response_topic: Option<String>,
    /// The MQTT 5 property.
    pub correlation_data: Option<Data>,
    /// Names and values, in their order.
    pub user_properties: Vec<(String, String)>,
    /// It has been sent, and is not yet acknowledged.
    pub in_flight: bool,
    /// Why it is a dead letter, if that is known.
    pub reason: Option<String>,
}

/// Part of a queue.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Messages {
    /// Oldest first.
    pub items: Vec<Message>,
    /// The `from` of the next page, unless this is the last. That page may turn out to be empty.
    pub next: Option<u64>,
    /// No message had this number or a higher one when the page was asked for. An export of a queue that keeps
    /// growing can stop at the first page's.
    pub end: u64,
}

impl Messages {
    /// Leaves out what came after an earlier page's `end`, so that the export of a busy queue comes to an end.
    pub fn stop_at(&mut self, end: u64) {
        self.items.retain(|message| message.number < end);
        self.next = self.next.filter(|&next| next < end);
    }
}

/// One name on one level of the topic tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TopicLevel {
    /// The level alone, which may be empty.
    pub name: String,
    /// The topic up to and with this level, to give as a `parent`.
    pub topic: String,
    /// There are topics below it.
    pub has_children: bool,
    /// The topic has a retained value.
    pub retained: bool,
    /// Its latest message, whether retained or not.
    pub value: Option<Message>,
}
