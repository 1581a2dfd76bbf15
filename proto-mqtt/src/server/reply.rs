//! Everything that a broker sends apart from messages, and what becomes of it in each version.

use alloc::vec::Vec;

use crate::packet::{Ack, ConnAck, FilterAck, Notice, Packet, PacketType, Sender};
use crate::property::{Place, Properties, Property};
use crate::{ReasonCode, TooLarge, Version, wire};

/// A packet for a client, other than PUBLISH.
///
/// MQTT 3 has no reason codes in acknowledgements, so there each one reads as success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply<'a> {
    /// A CONNACK that accepts the connection. Limits at the standard's default are not written. If the packet is too
    /// large for the client, fields are left out from the last upwards, but never an assigned identifier.
    Accept {
        /// Whether an earlier session goes on.
        session_present: bool,
        /// The identifier for a client that gave none.
        assigned_client_id: Option<&'a str>,
        /// The Session Expiry Interval in seconds, if it is not the one that the client asked for.
        session_expiry: Option<u32>,
        /// How many unacknowledged messages the client may send.
        receive_maximum: u16,
        /// The largest packet that the client may send.
        max_packet_bytes: u32,
        /// How many topic aliases the client may define.
        alias_maximum: u16,
    },
    /// A CONNACK that refuses it, with the nearest code that the version allows there. MQTT 3 gets nothing for a breach
    /// of the protocol or a packet that is too large.
    Refuse(ReasonCode),
    /// PUBACK.
    PubAck {
        /// The PUBLISH that it answers.
        packet_id: u16,
        /// The outcome.
        reason: ReasonCode,
    },
    /// PUBREC.
    PubRec {
        /// The PUBLISH that it answers.
        packet_id: u16,
        /// The outcome.
        reason: ReasonCode,
    },
    /// PUBREL.
    PubRel {
        /// The PUBREC that it answers.
        packet_id: u16,
        /// The outcome.
        reason: ReasonCode,
    },
    /// PUBCOMP.
    PubComp {
        /// The PUBREL that it answers.
        packet_id: u16,
        /// The outcome.
        reason: ReasonCode,
    },
    /// SUBACK.
    SubAck {
        /// The SUBSCRIBE that it answers.
        packet_id: u16,
        /// For each filter, the QoS granted or a failure, which is always `0x80` in MQTT 3.
        codes: &'a [u8],
    },
    /// UNSUBACK.
    UnsubAck {
        /// The UNSUBSCRIBE that it answers.
        packet_id: u16,
        /// A reason code for each filter. MQTT 3 gets none.
        codes: &'a [u8],
    },
    /// PINGRESP.
    PingResp,
    /// DISCONNECT, with the nearest code that is allowed there. MQTT 3 gets nothing.
    Disconnect(ReasonCode),
}

impl Reply<'_> {
    #[inline]
    pub(super) fn encode(&self, out: &mut Vec<u8>, version: Version, limit: u32) -> Result<(), TooLarge> {
        let (kind, packet_id, reason) = match *self {
            Self::PubAck { packet_id, reason } => (PacketType::PubAck, packet_id, reason),
            Self::PubRec { packet_id, reason } => (PacketType::PubRec, packet_id, reason),
            Self::PubRel { packet_id, reason } => (PacketType::PubRel, packet_id, reason),
            Self::PubComp { packet_id, reason } => (PacketType::PubComp, packet_id, reason),
            _ => return self.encode_control(out, version, limit),
        };
        put_within(out, limit, |out| Ack::new(packet_id, reason).encode(out, version, kind))
    }

    #[cold]
    fn encode_control(&self, out: &mut Vec<u8>, version: Version, limit: u32) -> Result<(), TooLarge> {
        let properties = Properties::EMPTY;
        let packet = match *self {
            Self::Accept {
                session_present,
                assigned_client_id,
                session_expiry,
                receive_maximum,
                max_packet_bytes,
                alias_maximum,
            } => {
                let offered = [
                    assigned_client_id.map(Property::AssignedClientIdentifier),
                    session_expiry.map(Property::SessionExpiry),
                    (1..u16::MAX).contains(&receive_maximum).then_some(Property::ReceiveMaximum(receive_maximum)),
                    (1..u32::MAX).contains(&max_packet_bytes).then_some(Property::MaximumPacketSize(max_packet_bytes)),
                    (alias_maximum != 0).then_some(Property::TopicAliasMaximum(alias_maximum)),
                ];
                return accept(out, version, limit, session_present, offered);
            }
            Self::Refuse(reason) if version != Version::V5 && is_breach(reason) => return Ok(()),
            Self::Refuse(reason) => {
                Packet::ConnAck(ConnAck { reason: nearest(reason, PacketType::ConnAck), ..ConnAck::default() })
            }
            Self::SubAck { packet_id, codes } => Packet::SubAck(FilterAck { packet_id, properties, codes }),
            Self::UnsubAck { packet_id, codes } => Packet::UnsubAck(FilterAck { packet_id, properties, codes }),
            Self::PingResp => Packet::PingResp,
            Self::Disconnect(_) if version != Version::V5 => return Ok(()),
            Self::Disconnect(reason) => {
                Packet::Disconnect(Notice { reason: nearest(reason, PacketType::Disconnect), properties })
            }
            Self::PubAck { .. } | Self::PubRec { .. } | Self::PubRel { .. } | Self::PubComp { .. } => {
                return self.encode(out, version, limit);
            }
        };
        put_within(out, limit, |out| packet.encode(out, version))
    }
}

fn accept<const N: usize>(
    out: &mut Vec<u8>,
    version: Version,
    limit: u32,
    session_present: bool,
    offered: [Option<Property<'_>>; N],
) -> Result<(), TooLarge> {
    let mut list: heapless::Vec<_, N> = offered.into_iter().flatten().filter(|_| version == Version::V5).collect();
    let mut buffer = Vec::new();
    loop {
        let properties = Properties::build(&list, Place::Packet(PacketType::ConnAck), Sender::Server, &mut buffer)
            .map_err(|_| TooLarge)?;
        let packet = Packet::ConnAck(ConnAck { session_present, reason: ReasonCode::SUCCESS, properties });
        let written = put_within(out, limit, |out| packet.encode(out, version));
        if written.is_ok() || matches!(list.pop(), None | Some(Property::AssignedClientIdentifier(_))) {
            return written;
        }
    }
}

#[inline]
fn put_within(
    out: &mut Vec<u8>,
    limit: u32,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), TooLarge>,
) -> Result<(), TooLarge> {
    let start = out.len();
    wire::put_whole(out, |out| {
        write(out)?;
        if out.len() - start <= limit as usize { Ok(()) } else { Err(TooLarge) }
    })
}

/// Whether the client broke the protocol or a limit of it, which MQTT 3 answers only by closing the connection.
fn is_breach(reason: ReasonCode) -> bool {
    matches!(
        reason,
        ReasonCode::MALFORMED_PACKET
            | ReasonCode::PROTOCOL_ERROR
            | ReasonCode::PACKET_TOO_LARGE
            | ReasonCode::TOPIC_NAME_INVALID
            | ReasonCode::TOPIC_FILTER_INVALID
            | ReasonCode::TOPIC_ALIAS_INVALID
            | ReasonCode::RECEIVE_MAXIMUM_EXCEEDED
    )
}

/// The closest code that a server may end a connection with in `packet`.
fn nearest(reason: ReasonCode, packet: PacketType) -> ReasonCode {
    match reason {
        ReasonCode::SUCCESS if packet == PacketType::ConnAck => ReasonCode::UNSPECIFIED_ERROR,
        _ if reason.is_allowed(packet, Sender::Server) => reason,
        _ if is_breach(reason) => ReasonCode::PROTOCOL_ERROR,
        ReasonCode::SERVER_SHUTTING_DOWN => ReasonCode::SERVER_UNAVAILABLE,
        _ => ReasonCode::UNSPECIFIED_ERROR,
    }
}
