//! A message's MQTT properties as Kafka headers.

use rdkafka::message::{Header, OwnedHeaders};
use spinetail_core::Consignment;
use spinetail_proto_mqtt::property::Property;

use crate::forward::convert::Message;

const OWN_PREFIXES: [&str; 2] = ["spinetail-", "mqtt-"];

pub(super) fn headers(consignment: &Consignment, message: &Message<'_>) -> OwnedHeaders {
    let add = |headers: OwnedHeaders, key: &str, value: &[u8]| headers.insert(Header { key, value: Some(value) });
    let headers = add(OwnedHeaders::new_with_capacity(2), "spinetail-id", message.id.as_bytes());
    let headers = add(headers, "mqtt-topic", message.topic.as_bytes());
    consignment.properties().iter().fold(headers, |headers, property| match property {
        Property::PayloadIsUtf8(is_text) => add(headers, "mqtt-payload-format", if is_text { b"1" } else { b"0" }),
        Property::ContentType(text) => add(headers, "mqtt-content-type", text.as_bytes()),
        Property::ResponseTopic(topic) => add(headers, "mqtt-response-topic", topic.as_bytes()),
        Property::CorrelationData(bytes) => add(headers, "mqtt-correlation-data", bytes),
        // A publisher must not pass its own values off as the router's.
        Property::User((name, value)) if OWN_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => {
            add(headers, &format!("user-{name}"), value.as_bytes())
        }
        Property::User((name, value)) => add(headers, name, value.as_bytes()),
        _ => headers,
    })
}
