//! Owned packets and their builders. Fields are public, and hold what is on the wire.

use std::fmt;

use crate::Property;

/// A version of the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Version {
    /// MQTT 3.1.
    V31,
    /// MQTT 3.1.1.
    V311,
    /// MQTT 5.
    V5,
}

impl Version {
    /// Oldest first.
    pub const ALL: [Self; 3] = [Self::V31, Self::V311, Self::V5];
}

macro_rules! with_properties {
    ($($packet:ty),+) => {$(
        impl $packet {
            /// Adds a property. It is sent only in MQTT 5.
            pub fn with(mut self, property: Property) -> Self {
                self.properties.push(property);
                self
            }
        }
    )+};
}
with_properties!(Connect, Will, Publish, Ack, Subscribe, Unsubscribe, Disconnect, Auth);

/// CONNECT.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Connect {
    /// May be empty.
    pub client_id: String,
    /// Clean Session, or in MQTT 5 Clean Start.
    pub clean: bool,
    /// In seconds; 0 turns it off.
    pub keep_alive: u16,
    /// What to publish if the connection is lost.
    pub will: Option<Will>,
    /// The user name.
    pub username: Option<String>,
    /// The password.
    pub password: Option<Vec<u8>>,
    /// MQTT 5 only.
    pub properties: Vec<Property>,
}

impl Connect {
    /// A clean session with no keepalive.
    pub fn new(client_id: impl Into<String>) -> Self {
        Self { client_id: client_id.into(), clean: true, ..Self::default() }
    }

    /// Resumes or starts a session that never expires, in any version.
    pub fn persistent(self) -> Self {
        self.expiring(u32::MAX)
    }

    /// Resumes or starts a session that, in MQTT 5, outlives the connection by `seconds`.
    pub fn expiring(self, seconds: u32) -> Self {
        self.clean(false).with(Property::SessionExpiry(seconds))
    }

    /// Sets the clean flag.
    pub fn clean(self, clean: bool) -> Self {
        Self { clean, ..self }
    }

    /// Sets the keepalive.
    pub fn keep_alive(self, seconds: u16) -> Self {
        Self { keep_alive: seconds, ..self }
    }

    /// Sets the will.
    pub fn will(self, will: Will) -> Self {
        Self { will: Some(will), ..self }
    }

    /// Sets the user name and the password.
    pub fn login(self, username: &str, password: impl Into<Vec<u8>>) -> Self {
        Self { username: Some(username.into()), password: Some(password.into()), ..self }
    }
}

/// The will in a CONNECT.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Will {
    /// Where it is published.
    pub topic: String,
    /// What is published.
    pub payload: Vec<u8>,
    /// 0, 1 or 2.
    pub qos: u8,
    /// Whether it is retained.
    pub retain: bool,
    /// MQTT 5 only.
    pub properties: Vec<Property>,
}

impl Will {
    /// A will at QoS 0.
    pub fn new(topic: impl Into<String>, payload: impl Into<Vec<u8>>) -> Self {
        Self { topic: topic.into(), payload: payload.into(), ..Self::default() }
    }

    /// Sets the QoS.
    pub fn qos(self, qos: u8) -> Self {
        Self { qos, ..self }
    }

    /// Sets the retain flag.
    pub fn retain(self) -> Self {
        Self { retain: true, ..self }
    }
}

/// PUBLISH, in either direction.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Publish {
    /// Empty where a topic alias stands for it.
    pub topic: String,
    /// The message.
    pub payload: Vec<u8>,
    /// 0, 1 or 2.
    pub qos: u8,
    /// The packet identifier; 0 at QoS 0.
    pub id: u16,
    /// The RETAIN flag.
    pub retain: bool,
    /// The DUP flag.
    pub dup: bool,
    /// MQTT 5 only.
    pub properties: Vec<Property>,
}

impl Publish {
    /// A message at QoS 0.
    pub fn new(topic: impl Into<String>, payload: impl Into<Vec<u8>>) -> Self {
        Self { topic: topic.into(), payload: payload.into(), ..Self::default() }
    }

    /// Sets the QoS.
    pub fn qos(self, qos: u8) -> Self {
        Self { qos, ..self }
    }

    /// Sets the packet identifier.
    pub fn id(self, id: u16) -> Self {
        Self { id, ..self }
    }

    /// Sets the RETAIN flag.
    pub fn retain(self) -> Self {
        Self { retain: true, ..self }
    }

    /// Sets the DUP flag.
    pub fn dup(self) -> Self {
        Self { dup: true, ..self }
    }

    /// The payload as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.payload).into_owned()
    }
}

/// Shows only the start of the payload, which may be megabytes long.
impl fmt::Debug for Publish {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start = self.payload[..self.payload.len().min(48)].escape_ascii();
        f.debug_struct("Publish")
            .field("topic", &self.topic)
            .field("payload", &format_args!("\"{start}\" ({} bytes)", self.payload.len()))
            .field("qos", &self.qos)
            .field("id", &self.id)
            .field("retain", &self.retain)
            .field("dup", &self.dup)
            .field("properties", &self.properties)
            .finish()
    }
}

/// The four packets that answer a PUBLISH or each other. The values are their packet types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AckKind {
    /// Ends QoS 1.
    PubAck = 4,
    /// Answers a QoS 2 PUBLISH.
    PubRec = 5,
    /// Answers PUBREC.
    PubRel = 6,
    /// Ends QoS 2.
    PubComp = 7,
}

/// PUBACK, PUBREC, PUBREL or PUBCOMP, in either direction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ack {
    /// Which of the four.
    pub kind: AckKind,
    /// The packet identifier.
    pub id: u16,
    /// Always 0 before MQTT 5.
    pub reason: u8,
    /// MQTT 5 only.
    pub properties: Vec<Property>,
}

impl Ack {
    /// One that reports success.
    pub fn new(kind: AckKind, id: u16) -> Self {
        Self { kind, id, reason: 0, properties: Vec::new() }
    }

    /// Sets the reason code.
    pub fn reason(self, reason: u8) -> Self {
        Self { reason, ..self }
    }
}

/// A topic filter and its subscription options.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    /// The filter.
    pub filter: String,
    /// The options byte.
    pub options: u8,
}

impl Filter {
    /// A filter with only a QoS.
    pub fn new(filter: impl Into<String>, qos: u8) -> Self {
        Self { filter: filter.into(), options: qos }
    }

    /// Sets No Local.
    pub fn no_local(self) -> Self {
        Self { options: self.options | 0x04, ..self }
    }

    /// Sets Retain As Published.
    pub fn retain_as_published(self) -> Self {
        Self { options: self.options | 0x08, ..self }
    }

    /// Sets Retain Handling: 0 always, 1 only for a new subscription, 2 never.
    pub fn retain_handling(self, handling: u8) -> Self {
        Self { options: self.options & !0x30 | handling << 4, ..self }
    }
}

/// SUBSCRIBE.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscribe {
    /// The packet identifier.
    pub id: u16,
    /// What to subscribe to.
    pub filters: Vec<Filter>,
    /// MQTT 5 only.
    pub properties: Vec<Property>,
}

impl Subscribe {
    /// A request for these filters.
    pub fn new(id: u16, filters: impl IntoIterator<Item = Filter>) -> Self {
        Self { id, filters: filters.into_iter().collect(), properties: Vec::new() }
    }
}

/// UNSUBSCRIBE.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsubscribe {
    /// The packet identifier.
    pub id: u16,
    /// What to unsubscribe from.
    pub filters: Vec<String>,
    /// MQTT 5 only.
    pub properties: Vec<Property>,
}

impl Unsubscribe {
    /// A request for these filters.
    pub fn new(id: u16, filters: &[&str]) -> Self {
        Self { id, filters: filters.iter().map(|&filter| filter.into()).collect(), properties: Vec::new() }
    }
}

/// PINGREQ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PingReq;

/// DISCONNECT, in either direction. The default is a normal one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Disconnect {
    /// Always 0 before MQTT 5.
    pub reason: u8,
    /// MQTT 5 only.
    pub properties: Vec<Property>,
}

impl Disconnect {
    /// One with this reason code.
    pub fn new(reason: u8) -> Self {
        Self { reason, properties: Vec::new() }
    }
}

/// AUTH from a client.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Auth {
    /// The reason code.
    pub reason: u8,
    /// The method and its data.
    pub properties: Vec<Property>,
}

/// CONNACK.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConnAck {
    /// Always false in MQTT 3.1.
    pub session_present: bool,
    /// The return code or reason code; 0 accepts.
    pub reason: u8,
    /// MQTT 5 only.
    pub properties: Vec<Property>,
}

/// SUBACK or UNSUBACK.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubAck {
    /// The packet identifier.
    pub id: u16,
    /// One for each filter; none in an UNSUBACK before MQTT 5.
    pub reasons: Vec<u8>,
    /// MQTT 5 only.
    pub properties: Vec<Property>,
}

/// What a server may send to a client that uses no enhanced authentication.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ServerPacket {
    /// CONNACK.
    ConnAck(ConnAck),
    /// PUBLISH.
    Publish(Publish),
    /// PUBACK, PUBREC, PUBREL or PUBCOMP.
    Ack(Ack),
    /// SUBACK.
    SubAck(SubAck),
    /// UNSUBACK.
    UnsubAck(SubAck),
    /// PINGRESP.
    PingResp,
    /// DISCONNECT, in MQTT 5 only.
    Disconnect(Disconnect),
}
