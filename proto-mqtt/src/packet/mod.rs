//! The codec: all fifteen packets of every version, in both directions, with no memory from one to the next.
//!
//! Decoding checks every rule that one packet can break by itself. Encoding trusts its caller with those rules, writes
//! the shortest form, and leaves out what the version has no place for.
//!
//! ```
//! use spinetail_proto_mqtt::Version;
//! use spinetail_proto_mqtt::packet::{Decoder, Frame, Packet, Publish, Sender};
//!
//! let packet = Packet::Publish(Publish { topic: b"a/b", payload: b"hi", ..Publish::default() });
//! let mut bytes = Vec::new();
//! packet.encode(&mut bytes, Version::V5)?;
//! assert_eq!(Decoder::new(Version::V5, Sender::Client).decode(&bytes)?, Frame::Packet { packet, length: 10 });
//! # Ok::<(), spinetail_proto_mqtt::Error>(())
//! ```

mod ack;
pub(crate) mod connect;
mod header;
mod notice;
mod publish;
mod subscribe;

use alloc::vec::Vec;

pub use ack::Ack;
pub use connect::{ConnAck, Connect, Will};
pub(crate) use header::{Framed, Header};
pub use header::{PacketType, Sender};
pub use notice::Notice;
pub use publish::Publish;
pub(crate) use publish::PublishLayout;
pub use subscribe::{FilterAck, Filters, Subscribe, Subscriptions, Unsubscribe};

use crate::property::{Place, Properties};
use crate::wire::{self, Parsed};
use crate::{Error, MAX_PACKET_BYTES, ReasonCode, TooLarge, Version};

/// Any MQTT packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packet<'a> {
    /// A client opens its connection.
    Connect(Connect<'a>),
    /// The server accepts or refuses it.
    ConnAck(ConnAck<'a>),
    /// A message.
    Publish(Publish<'a>),
    /// The answer to a PUBLISH at QoS 1.
    PubAck(Ack<'a>),
    /// The answer to a PUBLISH at QoS 2.
    PubRec(Ack<'a>),
    /// The answer to a PUBREC.
    PubRel(Ack<'a>),
    /// The answer to a PUBREL.
    PubComp(Ack<'a>),
    /// A client adds subscriptions.
    Subscribe(Subscribe<'a>),
    /// The answer to a SUBSCRIBE.
    SubAck(FilterAck<'a>),
    /// A client removes subscriptions.
    Unsubscribe(Unsubscribe<'a>),
    /// The answer to an UNSUBSCRIBE.
    UnsubAck(FilterAck<'a>),
    /// A client's sign of life.
    PingReq,
    /// The answer to a PINGREQ.
    PingResp,
    /// The last packet of a connection. In MQTT 3 only a client sends it.
    Disconnect(Notice<'a>),
    /// A step of enhanced authentication, in MQTT 5 only.
    Auth(Notice<'a>),
}

impl Packet<'_> {
    /// Appends the packet, or nothing if it is too large for MQTT. A CONNECT is written in its own version.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>, version: Version) -> Result<(), TooLarge> {
        match self {
            Self::Connect(packet) => packet.encode(out),
            Self::ConnAck(packet) => packet.encode(out, version),
            Self::Publish(packet) => packet.encode(out, version),
            Self::PubAck(packet) => packet.encode(out, version, PacketType::PubAck),
            Self::PubRec(packet) => packet.encode(out, version, PacketType::PubRec),
            Self::PubRel(packet) => packet.encode(out, version, PacketType::PubRel),
            Self::PubComp(packet) => packet.encode(out, version, PacketType::PubComp),
            Self::Subscribe(packet) => packet.encode(out, version),
            Self::SubAck(packet) => packet.encode(out, version, PacketType::SubAck),
            Self::Unsubscribe(packet) => packet.encode(out, version),
            Self::UnsubAck(packet) => packet.encode(out, version, PacketType::UnsubAck),
            Self::PingReq => wire::put_packet(out, PacketType::PingReq, |_| Ok(())),
            Self::PingResp => wire::put_packet(out, PacketType::PingResp, |_| Ok(())),
            Self::Disconnect(packet) => packet.encode(out, version, PacketType::Disconnect),
            Self::Auth(packet) => packet.encode(out, version, PacketType::Auth),
        }
    }
}

/// What the start of some input holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame<'a> {
    /// A whole packet.
    Packet {
        /// The packet.
        packet: Packet<'a>,
        /// The bytes that it takes.
        length: usize,
    },
    /// The start of a packet, with no fault so far.
    Incomplete {
        /// The packet's length if its header is complete, else one more than the input's.
        needed: usize,
    },
}

/// Reads the packets of one direction of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoder {
    /// The connection's version. A CONNECT is read in the version that it names.
    pub version: Version,
    /// Who wrote the bytes.
    pub sender: Sender,
    /// The largest packet to accept, with its fixed header.
    pub max_packet_bytes: u32,
}

impl Decoder {
    /// A decoder that accepts packets of any size.
    pub const fn new(version: Version, sender: Sender) -> Self {
        Self { version, sender, max_packet_bytes: MAX_PACKET_BYTES }
    }

    /// Reads the first packet of `input`. A fault in the fixed header is reported without waiting for the rest.
    pub fn decode(self, input: &[u8]) -> Result<Frame<'_>, Error> {
        Ok(match self.frame(input)? {
            Framed::Whole(header, body) => Frame::Packet { packet: self.body(header, body)?, length: header.length() },
            Framed::Incomplete { needed } => Frame::Incomplete { needed },
        })
    }

    pub(crate) fn body(self, header: Header, body: &[u8]) -> Result<Packet<'_>, Error> {
        let kind = header.kind;
        Ok(match kind {
            PacketType::Connect => Packet::Connect(Connect::decode(header, body)?),
            PacketType::ConnAck => Packet::ConnAck(ConnAck::decode(self, body)?),
            PacketType::Publish => Packet::Publish(Publish::decode(self, header, body)?),
            PacketType::PubAck => Packet::PubAck(Ack::decode(self, kind, body)?),
            PacketType::PubRec => Packet::PubRec(Ack::decode(self, kind, body)?),
            PacketType::PubRel => Packet::PubRel(Ack::decode(self, kind, body)?),
            PacketType::PubComp => Packet::PubComp(Ack::decode(self, kind, body)?),
            PacketType::Subscribe => Packet::Subscribe(Subscribe::decode(self, body)?),
            PacketType::SubAck => Packet::SubAck(FilterAck::decode(self, kind, body)?),
            PacketType::Unsubscribe => Packet::Unsubscribe(Unsubscribe::decode(self, body)?),
            PacketType::UnsubAck => Packet::UnsubAck(FilterAck::decode(self, kind, body)?),
            PacketType::PingReq => Packet::PingReq,
            PacketType::PingResp => Packet::PingResp,
            PacketType::Disconnect => Packet::Disconnect(Notice::decode(self, kind, body)?),
            PacketType::Auth => Packet::Auth(Notice::decode(self, kind, body)?),
        })
    }

    #[inline]
    fn properties(self, input: &[u8], kind: PacketType) -> Parsed<'_, Properties<'_>> {
        Properties::decode(input, self.version, Place::Packet(kind), self.sender)
    }

    fn reason(self, code: u8, kind: PacketType) -> Result<ReasonCode, Error> {
        let reason = ReasonCode(code);
        if reason.is_allowed(kind, self.sender) { Ok(reason) } else { Err(Error::InvalidReasonCode(kind, code)) }
    }
}
