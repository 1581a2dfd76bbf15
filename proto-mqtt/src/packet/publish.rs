//! PUBLISH. This is the hot path, so it is read by hand, and its size is known before anything is written.

use alloc::vec::Vec;

use super::header::DUP;
use super::{Decoder, Header, PacketType};
use crate::property::{Properties, PropertyId};
use crate::wire::{self, MAX_VARIABLE_INTEGER};
use crate::{Error, Field, QoS, TooLarge, Version, topic};

const RETAIN: u8 = 0b0001;

/// A PUBLISH.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Publish<'a> {
    /// A valid topic name, or empty where a Topic Alias stands for it.
    pub topic: &'a [u8],
    /// The payload. It is not checked against the Payload Format Indicator.
    pub payload: &'a [u8],
    /// The properties.
    pub properties: Properties<'a>,
    /// The quality of service.
    pub qos: QoS,
    /// The RETAIN flag.
    pub retain: bool,
    /// Whether this may have been sent before. Never set at QoS 0.
    pub dup: bool,
    /// The packet identifier, 0 at QoS 0.
    pub packet_id: u16,
}

/// The QoS in a PUBLISH's flags, if they are valid.
#[inline]
pub(super) fn qos(flags: u8) -> Result<QoS, Error> {
    match QoS::from_bits(flags >> 1 & 0b11) {
        None => Err(Error::InvalidQoS(PacketType::Publish)),
        Some(QoS::AtMostOnce) if flags & DUP != 0 => Err(Error::DupAtQoS0),
        Some(qos) => Ok(qos),
    }
}

impl<'a> Publish<'a> {
    #[inline(always)]
    pub(crate) fn decode(decoder: Decoder, header: Header, body: &'a [u8]) -> Result<Self, Error> {
        let qos = qos(header.flags)?;
        let (length, rest) = body.split_first_chunk().ok_or(Error::Truncated)?;
        let (topic, rest) = rest.split_at_checked(u16::from_be_bytes(*length).into()).ok_or(Error::Truncated)?;
        let (rest, packet_id) = if qos == QoS::AtMostOnce { (rest, 0) } else { wire::packet_id(rest, header.kind)? };
        let (payload, properties) = decoder.properties(rest, PacketType::Publish)?;
        if !(topic.is_empty() && properties.contains(PropertyId::TopicAlias)) {
            topic::check_name(topic, Field::TopicName)?;
        }
        let (retain, dup) = (header.flags & RETAIN != 0, header.flags & DUP != 0);
        Ok(Self { topic, payload, properties, qos, retain, dup, packet_id })
    }

    #[inline]
    pub(super) fn encode(&self, out: &mut Vec<u8>, version: Version) -> Result<(), TooLarge> {
        let Self { topic, payload, properties, qos, retain, dup, packet_id } = *self;
        let properties_len = (version == Version::V5).then_some(properties.as_bytes().len());
        let layout = PublishLayout { topic, properties_len, payload_len: payload.len(), qos, retain, dup, packet_id };
        layout.put(out, layout.remaining_length(u32::MAX)?);
        if version == Version::V5 {
            out.extend_from_slice(properties.as_bytes());
        }
        out.extend_from_slice(payload);
        Ok(())
    }
}

/// A PUBLISH up to the length of its properties, for writers whose properties and payload lie in several places.
#[derive(Clone, Copy)]
pub(crate) struct PublishLayout<'a> {
    pub(crate) topic: &'a [u8],
    /// `None` in MQTT 3.
    pub(crate) properties_len: Option<usize>,
    pub(crate) payload_len: usize,
    pub(crate) qos: QoS,
    pub(crate) retain: bool,
    pub(crate) dup: bool,
    pub(crate) packet_id: u16,
}

impl PublishLayout<'_> {
    /// The packet's remaining length, if all of it fits both MQTT and `max_packet_bytes`.
    #[inline]
    pub(crate) fn remaining_length(&self, max_packet_bytes: u32) -> Result<usize, TooLarge> {
        let id = if self.qos == QoS::AtMostOnce { 0 } else { 2 };
        let properties = self.properties_len.map_or(0, |length| wire::variable_integer_size(length) + length);
        let remaining = (2 + self.topic.len() + id + properties).saturating_add(self.payload_len);
        let fits = self.topic.len() <= usize::from(u16::MAX)
            && remaining <= MAX_VARIABLE_INTEGER
            && (1 + wire::variable_integer_size(remaining) + remaining) as u32 <= max_packet_bytes;
        if fits { Ok(remaining) } else { Err(TooLarge) }
    }

    #[inline(always)]
    pub(crate) fn put(&self, out: &mut Vec<u8>, remaining_length: usize) {
        let acknowledged = self.qos != QoS::AtMostOnce;
        let dup = if self.dup && acknowledged { DUP } else { 0 };
        let first = PacketType::Publish.first_byte() | dup | (self.qos as u8) << 1 | u8::from(self.retain);
        let [high, low] = (self.topic.len() as u16).to_be_bytes();
        if remaining_length < 0x80 {
            out.extend_from_slice(&[first, remaining_length as u8, high, low]);
        } else {
            out.push(first);
            wire::put_variable_integer(out, remaining_length);
            out.extend_from_slice(&[high, low]);
        }
        out.extend_from_slice(self.topic);
        if acknowledged {
            out.extend_from_slice(&self.packet_id.to_be_bytes());
        }
        if let Some(length) = self.properties_len {
            wire::put_variable_integer(out, length);
        }
    }
}
