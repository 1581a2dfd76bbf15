//! Turns a message into what an operator sees of it.

use alloc::{string::String, vec::Vec};

use base64::{Engine, engine::general_purpose::STANDARD};
use spinetail_proto_mqtt::{
    packet::{PacketType, Sender},
    property::{Place, Properties, Property},
};

use super::{Data, Message};
use crate::{
    broker::Parts,
    message::{self, Number},
};

impl Data {
    /// Text that `is_cut` may end within a character, which is then left out.
    fn new(bytes: &[u8], is_cut: bool) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => Self::Text(text.into()),
            Err(error) if is_cut && error.error_len().is_none() => Self::new(&bytes[..error.valid_up_to()], false),
            Err(_) => Self::Base64(STANDARD.encode(bytes)),
        }
    }

    /// The bytes that it stands for. `None` for base64 that is not valid, which the router never gives.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        match self {
            Self::Text(text) => Some(text.as_bytes().into()),
            Self::Base64(text) => STANDARD.decode(text).ok(),
        }
    }
}

/// `message` may have only the start of its `payload_bytes`, and no more than `most` of them are shown.
pub(super) fn show(
    parts: &Parts,
    number: Number,
    message: &message::Message<'_>,
    payload_bytes: usize,
    most: usize,
) -> Message {
    let (age_ms, payload) = (parts.age_ms(message.received), &message.payload[..message.payload.len().min(most)]);
    let truncated = payload.len() < payload_bytes;
    let mut shown = Message {
        number: number.into(),
        topic: String::from_utf8_lossy(message.topic).into(),
        qos: message.qos as u8,
        retain: message.retain,
        age_ms,
        published_at_ms: parts.store.journal.stamp().moment.wall_ms().map(|now| now.saturating_sub(age_ms)),
        expires_in_s: message.expiry_left(parts.now()),
        payload: Data::new(payload, truncated),
        payload_bytes: payload_bytes as u64,
        truncated,
        utf8: false,
        content_type: None,
        response_topic: None,
        correlation_data: None,
        user_properties: Vec::new(),
        in_flight: false,
        reason: None,
    };
    let properties = Properties::new(message.properties, Place::Packet(PacketType::Publish), Sender::Client);
    for property in properties.unwrap_or_default().iter() {
        match property {
            Property::PayloadIsUtf8(utf8) => shown.utf8 = utf8,
            Property::ContentType(text) => shown.content_type = Some(text.into()),
            Property::ResponseTopic(topic) => shown.response_topic = Some(topic.into()),
            Property::CorrelationData(bytes) => shown.correlation_data = Some(Data::new(bytes, false)),
            Property::User((name, value)) => shown.user_properties.push((name.into(), value.into())),
            _ => {}
        }
    }
    shown
}
