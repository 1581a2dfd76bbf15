//! A message, as it is published or received.

use spinetail_proto_mqtt::QoS;

/// What an application publishes or receives.
///
/// ```
/// use spinetail_host::client::{Message, QoS};
///
/// let message = Message::new("state/door", "open").qos(QoS::ExactlyOnce).retain(true);
/// assert_eq!(message.payload, b"open");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// A topic name, without wildcards.
    pub topic: String,
    /// Any bytes.
    pub payload: Vec<u8>,
    /// How it is acknowledged.
    pub qos: QoS,
    /// The broker is to keep it for later subscribers. On a received message: it was kept so.
    pub retain: bool,
    /// In MQTT 5, the seconds after which the broker drops it.
    pub expiry: Option<u32>,
    /// Its other properties in MQTT 5.
    pub properties: Properties,
}

/// The user properties, content type and so on of a received message. They cannot be read, but go with it if it is
/// published again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Properties(pub(super) Vec<u8>);

impl Message {
    /// At QoS 0, and not retained.
    pub fn new(topic: impl Into<String>, payload: impl Into<Vec<u8>>) -> Self {
        let (expiry, properties) = Default::default();
        Self { topic: topic.into(), payload: payload.into(), qos: QoS::AtMostOnce, retain: false, expiry, properties }
    }

    /// The same, at another QoS.
    pub fn qos(self, qos: QoS) -> Self {
        Self { qos, ..self }
    }

    /// The same, retained or not.
    pub fn retain(self, retain: bool) -> Self {
        Self { retain, ..self }
    }
}
