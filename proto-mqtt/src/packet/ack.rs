//! PUBACK, PUBREC, PUBREL and PUBCOMP. Their usual four-byte form is on the hot path.

use alloc::vec::Vec;

use super::{Decoder, Notice, PacketType};
use crate::property::Properties;
use crate::{Error, ReasonCode, TooLarge, Version, wire};

/// A step in the acknowledgement of a PUBLISH.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ack<'a> {
    /// The identifier of that PUBLISH.
    pub packet_id: u16,
    /// The outcome. MQTT 3 can only say success.
    pub reason: ReasonCode,
    /// The properties.
    pub properties: Properties<'a>,
}

impl<'a> Ack<'a> {
    /// One without properties.
    #[inline]
    pub const fn new(packet_id: u16, reason: ReasonCode) -> Self {
        Self { packet_id, reason, properties: Properties::EMPTY }
    }

    #[inline(always)]
    pub(crate) fn decode(decoder: Decoder, kind: PacketType, body: &'a [u8]) -> Result<Self, Error> {
        let (rest, packet_id) = wire::packet_id(body, kind)?;
        if rest.is_empty() {
            return Ok(Self::new(packet_id, ReasonCode::SUCCESS));
        }
        let Notice { reason, properties } = Notice::decode(decoder, kind, rest)?;
        Ok(Self { packet_id, reason, properties })
    }

    #[inline(always)]
    pub(crate) fn encode(&self, out: &mut Vec<u8>, version: Version, kind: PacketType) -> Result<(), TooLarge> {
        let [high, low] = self.packet_id.to_be_bytes();
        let notice = Notice { reason: self.reason, properties: self.properties };
        if notice.is_implied(version) {
            out.extend_from_slice(&[kind.first_byte(), 2, high, low]);
            return Ok(());
        }
        wire::put_packet(out, kind, |out| {
            out.extend_from_slice(&[high, low]);
            notice.put(out, version);
            Ok(())
        })
    }
}
