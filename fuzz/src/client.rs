//! The far end of one socket. It reads with the tests' own codec, and holds the router to what the CONNECT declared.

use std::collections::BTreeSet;

use spinetail_core::ConnectionId;
use spinetail_proto_mqtt::server::Inbound;
use spinetail_wire::{Ack, AckKind, Connect, Decoder, ServerPacket, Version, find_property};

#[derive(Debug)]
pub(crate) struct Client {
    pub(crate) connection: ConnectionId,
    pub(crate) version: Version,
    /// Sent, and not yet read by the router.
    pub(crate) unread: Vec<u8>,
    pub(crate) piece_bytes: u8,
    pub(crate) stalled: bool,
    pub(crate) input_ended: bool,
    pub(crate) accepted: bool,
    /// The answers that it has yet to send.
    pub(crate) owed: Vec<Ack>,
    /// Everything sent before the first answer, which decides the version of that answer.
    opening: Vec<u8>,
    decoder: Option<Decoder>,
    max_packet_bytes: usize,
    max_alias: u16,
    aliases: BTreeSet<u16>,
}

impl Client {
    pub(crate) fn new(connection: ConnectionId) -> Self {
        Self {
            connection,
            version: Version::V5,
            unread: Vec::new(),
            piece_bytes: 0,
            stalled: false,
            input_ended: false,
            accepted: false,
            owed: Vec::new(),
            opening: Vec::new(),
            decoder: None,
            max_packet_bytes: usize::MAX,
            max_alias: u16::MAX,
            aliases: BTreeSet::new(),
        }
    }

    pub(crate) fn declare(&mut self, version: Version, connect: &Connect) {
        self.version = version;
        if version == Version::V5 {
            self.max_packet_bytes = find_property!(connect, MaximumPacketSize).unwrap_or(u32::MAX) as usize;
            self.max_alias = find_property!(connect, TopicAliasMaximum).unwrap_or(0);
        }
    }

    pub(crate) fn send(&mut self, bytes: &[u8]) {
        if self.decoder.is_none() {
            self.opening.extend_from_slice(bytes);
        }
        if !self.input_ended {
            self.unread.extend_from_slice(bytes);
        }
    }

    /// Takes whole packets from the router, and says what is wrong with them.
    pub(crate) fn receive(&mut self, bytes: &[u8]) -> Result<(), String> {
        if self.decoder.is_none() {
            self.version = version_of(&self.opening);
        }
        let decoder = self.decoder.get_or_insert_with(|| Decoder::new(self.version));
        decoder.push(bytes);
        while let Some(packet) = decoder.pop().map_err(|violation| format!("{violation:?}"))? {
            if decoder.last_size() > self.max_packet_bytes {
                return Err(format!("{packet:?} is too large"));
            }
            match packet {
                ServerPacket::ConnAck(connack) => self.accepted = connack.reason == 0,
                ServerPacket::Publish(publish) => {
                    if let Some(alias) = find_property!(publish, TopicAlias) {
                        let is_new = self.aliases.insert(alias);
                        if alias > self.max_alias || is_new && publish.topic.is_empty() {
                            return Err(format!("{publish:?} has a wrong alias"));
                        }
                    }
                    let kind = [None, Some(AckKind::PubAck), Some(AckKind::PubRec)][usize::from(publish.qos)];
                    self.owed.extend(kind.map(|kind| Ack::new(kind, publish.id)));
                }
                ServerPacket::Ack(Ack { kind: AckKind::PubRec, id, reason: ..0x80, .. }) => {
                    self.owed.push(Ack::new(AckKind::PubRel, id));
                }
                ServerPacket::Ack(Ack { kind: AckKind::PubRel, id, .. }) => {
                    self.owed.push(Ack::new(AckKind::PubComp, id));
                }
                _ => {}
            }
        }
        if decoder.pending() == 0 { Ok(()) } else { Err("the output ends inside a packet".into()) }
    }
}

/// Raw bytes may name any version, or none that exists.
fn version_of(opening: &[u8]) -> Version {
    let mut inbound = Inbound::default();
    let _ = inbound.decode(opening, &mut Vec::new());
    match inbound.version() {
        Some(spinetail_proto_mqtt::Version::V5) => Version::V5,
        Some(spinetail_proto_mqtt::Version::V31) => Version::V31,
        _ => Version::V311,
    }
}
