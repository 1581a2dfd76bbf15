//! Reads a server's packets, and refuses any that the standard does not allow it to send.

use crate::property::{allowed, decode_all};
use crate::reader::{Reader, Result, Violation, peek_variable_integer, require};
use crate::{Ack, AckKind, ConnAck, Disconnect, Property, Publish, ServerPacket, SubAck, Version, find_property};

const CONNACK_REASONS: &[u8] = &[
    0x00, 0x80, 0x81, 0x82, 0x83, 0x84, 0x85, 0x86, 0x87, 0x88, 0x89, 0x8a, 0x8c, 0x90, 0x95, 0x97, 0x99, 0x9a, 0x9b,
    0x9c, 0x9d, 0x9f,
];
const PUBLISH_REASONS: &[u8] = &[0x00, 0x10, 0x80, 0x83, 0x87, 0x90, 0x91, 0x97, 0x99];
const RELEASE_REASONS: &[u8] = &[0x00, 0x92];
const SUBACK_REASONS: &[u8] = &[0x00, 0x01, 0x02, 0x80, 0x83, 0x87, 0x8f, 0x91, 0x97, 0x9e, 0xa1, 0xa2];
const UNSUBACK_REASONS: &[u8] = &[0x00, 0x11, 0x80, 0x83, 0x87, 0x8f, 0x91];
const DISCONNECT_REASONS: &[u8] = &[
    0x00, 0x80, 0x81, 0x82, 0x83, 0x87, 0x89, 0x8b, 0x8c, 0x8d, 0x8e, 0x8f, 0x90, 0x93, 0x94, 0x95, 0x96, 0x97, 0x98,
    0x99, 0x9a, 0x9b, 0x9c, 0x9d, 0x9e, 0x9f, 0xa0, 0xa1, 0xa2,
];

/// Splits the stream from a server into packets. Beyond [`decode`], it checks that CONNACK comes first and once, and
/// that nothing follows a refusal or a DISCONNECT.
#[derive(Clone, Debug)]
pub struct Decoder {
    version: Version,
    stage: Stage,
    buffer: Vec<u8>,
    consumed: usize,
    last_size: usize,
}

#[derive(Clone, Copy, Debug)]
enum Stage {
    Connecting,
    Connected,
    Ended,
}

impl Decoder {
    /// For a new connection.
    pub fn new(version: Version) -> Self {
        Self { version, stage: Stage::Connecting, buffer: Vec::new(), consumed: 0, last_size: 0 }
    }

    /// Takes bytes from the server, split anywhere.
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.consumed));
        self.buffer.extend_from_slice(bytes);
    }

    /// The next whole packet.
    pub fn pop(&mut self) -> std::result::Result<Option<ServerPacket>, Violation> {
        let Some((packet, size)) = decode(self.version, &self.buffer[self.consumed..])? else { return Ok(None) };
        self.stage = match (self.stage, &packet) {
            (Stage::Connecting, ServerPacket::ConnAck(ConnAck { reason: 0, .. })) => Stage::Connected,
            (Stage::Connecting, ServerPacket::ConnAck(_)) | (Stage::Connected, ServerPacket::Disconnect(_)) => {
                Stage::Ended
            }
            (Stage::Connecting | Stage::Ended, _) | (_, ServerPacket::ConnAck(_)) => {
                return Err(Violation(format!("{packet:?} on a connection that is {:?}", self.stage)));
            }
            (Stage::Connected, _) => Stage::Connected,
        };
        self.consumed += size;
        self.last_size = size;
        Ok(Some(packet))
    }

    /// The size on the wire of the packet that `pop` last returned.
    pub fn last_size(&self) -> usize {
        self.last_size
    }

    /// How many bytes were pushed and have not come out as packets.
    pub fn pending(&self) -> usize {
        self.buffer.len() - self.consumed
    }
}

/// The packet at the start of `bytes` and its size, or `None` if it is unfinished.
pub fn decode(version: Version, bytes: &[u8]) -> std::result::Result<Option<(ServerPacket, usize)>, Violation> {
    let Some((&first, rest)) = bytes.split_first() else { return Ok(None) };
    let Some((length, width)) = peek_variable_integer(rest)? else { return Ok(None) };
    let Some(body) = rest[width..].get(..length as usize) else { return Ok(None) };
    let mut body = Body { version, reader: Reader(body) };
    let packet = match (first, version) {
        (0x20, _) => ServerPacket::ConnAck(body.connack()?),
        (0x30..=0x3f, _) => ServerPacket::Publish(body.publish(first)?),
        (0x40, _) => ServerPacket::Ack(body.ack(AckKind::PubAck, PUBLISH_REASONS)?),
        (0x50, _) => ServerPacket::Ack(body.ack(AckKind::PubRec, PUBLISH_REASONS)?),
        // MQTT 3.1 sets DUP on a repeated PUBREL.
        (0x62, _) | (0x6a, Version::V31) => ServerPacket::Ack(body.ack(AckKind::PubRel, RELEASE_REASONS)?),
        (0x70, _) => ServerPacket::Ack(body.ack(AckKind::PubComp, RELEASE_REASONS)?),
        (0x90, Version::V5) => ServerPacket::SubAck(body.suback(SUBACK_REASONS)?),
        (0x90, _) => ServerPacket::SubAck(body.suback(&[0, 1, 2, 0x80])?),
        (0xb0, Version::V5) => ServerPacket::UnsubAck(body.suback(UNSUBACK_REASONS)?),
        (0xb0, _) => ServerPacket::UnsubAck(body.suback(&[])?),
        (0xd0, _) => ServerPacket::PingResp,
        (0xe0, Version::V5) => {
            let (reason, properties) = body.outcome(DISCONNECT_REASONS, allowed::DISCONNECT)?;
            ServerPacket::Disconnect(Disconnect { reason, properties })
        }
        _ => return Err(Violation(format!("no packet from a {version:?} server starts with {first:#04x}"))),
    };
    require!(body.reader.is_empty(), "bytes are left over after {packet:?}");
    Ok(Some((packet, 1 + width + length as usize)))
}

struct Body<'a> {
    version: Version,
    reader: Reader<'a>,
}

impl Body<'_> {
    fn properties(&mut self, allowed: &[u8]) -> Result<Vec<Property>> {
        if self.version == Version::V5 { decode_all(&mut self.reader, allowed) } else { Ok(Vec::new()) }
    }

    fn reason(&mut self, allowed: &[u8]) -> Result<u8> {
        let reason = self.reader.u8()?;
        require!(allowed.contains(&reason), "the reason code {reason:#04x} does not belong in this packet");
        Ok(reason)
    }

    /// A reason code and properties, of which the standard lets the second or both be left out.
    fn outcome(&mut self, reasons: &[u8], properties: &[u8]) -> Result<(u8, Vec<Property>)> {
        if self.version != Version::V5 || self.reader.is_empty() {
            return Ok((0, Vec::new()));
        }
        let reason = self.reason(reasons)?;
        Ok((reason, if self.reader.is_empty() { Vec::new() } else { self.properties(properties)? }))
    }

    fn connack(&mut self) -> Result<ConnAck> {
        let flags = self.reader.u8()?;
        let reason = self.reason(if self.version == Version::V5 { CONNACK_REASONS } else { &[0, 1, 2, 3, 4, 5] })?;
        let may_be_present = self.version != Version::V31 && reason == 0;
        require!(flags <= u8::from(may_be_present), "CONNACK {reason:#04x} has the flags {flags:#04x}");
        Ok(ConnAck { session_present: flags == 1, reason, properties: self.properties(allowed::CONNACK)? })
    }

    fn publish(&mut self, first: u8) -> Result<Publish> {
        let (dup, qos, retain) = (first & 0x08 != 0, first >> 1 & 3, first & 1 != 0);
        require!(qos < 3, "PUBLISH has QoS 3");
        require!(qos > 0 || !dup, "PUBLISH has DUP at QoS 0");
        let topic = self.reader.string()?;
        require!(!topic.contains(['+', '#']), "the topic {topic:?} has a wildcard");
        let id = if qos == 0 { 0 } else { self.reader.packet_id()? };
        let properties = self.properties(allowed::PUBLISH)?;
        let publish = Publish { topic, payload: self.reader.rest(), qos, id, retain, dup, properties };
        let has_topic = !publish.topic.is_empty() || find_property!(publish, TopicAlias).is_some();
        require!(has_topic, "PUBLISH has neither a topic nor an alias");
        Ok(publish)
    }

    fn ack(&mut self, kind: AckKind, reasons: &[u8]) -> Result<Ack> {
        let id = self.reader.packet_id()?;
        let (reason, properties) = self.outcome(reasons, allowed::ACK)?;
        Ok(Ack { kind, id, reason, properties })
    }

    fn suback(&mut self, allowed_reasons: &[u8]) -> Result<SubAck> {
        let id = self.reader.packet_id()?;
        let properties = self.properties(allowed::ACK)?;
        let mut reasons = Vec::new();
        while !self.reader.is_empty() {
            reasons.push(self.reason(allowed_reasons)?);
        }
        require!(reasons.is_empty() == allowed_reasons.is_empty(), "the answer to packet {id} has no reason code");
        Ok(SubAck { id, reasons, properties })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Encode;

    #[test]
    fn a_publish_split_anywhere_comes_out_whole() {
        let publish = Publish::new("a/b", vec![7; 200]).qos(2).id(9).retain().with(Property::user("k", "v"));
        let stream = [vec![0x20, 3, 0, 0, 0], publish.encode(Version::V5)].concat();
        let mut decoder = Decoder::new(Version::V5);
        let mut packets = Vec::new();
        for byte in stream {
            decoder.push(&[byte]);
            packets.extend(decoder.pop().unwrap());
        }
        assert_eq!(packets, [ServerPacket::ConnAck(ConnAck::default()), ServerPacket::Publish(publish)]);
    }

    #[test]
    fn what_a_server_must_not_send_is_refused() {
        let cases: [(Version, &[u8]); 9] = [
            (Version::V31, &[0x20, 2, 1, 0]),
            (Version::V311, &[0x20, 2, 1, 5]),
            (Version::V311, &[0xe0, 0]),
            (Version::V311, &[0x40, 3, 0, 1, 0]),
            (Version::V311, &[0xd0, 0x80, 0]),
            (Version::V311, &[0x38, 3, 0, 1, b'a']),
            (Version::V5, &[0x60, 2, 0, 1]),
            (Version::V5, &[0x30, 3, 0, 0, 0]),
            (Version::V5, &[0xe0, 7, 0, 5, 0x11, 0, 0, 0, 1]),
        ];
        for (version, bytes) in cases {
            assert!(decode(version, bytes).is_err(), "{version:?} {bytes:x?}");
        }
    }
}
