//! The fixed header: where a packet ends, and every fault that shows before its body has come.

use core::fmt;

use super::Decoder;
use crate::{Error, Version, wire};

pub(super) const DUP: u8 = 0b1000;

/// The side of a connection that wrote a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sender {
    /// The side that sends CONNECT.
    Client,
    /// The side that answers it.
    Server,
}

impl fmt::Display for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Client => "client",
            Self::Server => "server",
        })
    }
}

macro_rules! packet_types {
    ($($number:literal $variant:ident $name:literal)*) => {
        /// The type of a packet, with its number on the wire.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub enum PacketType {
            $(#[doc = concat!($name, ".")] $variant = $number,)*
        }

        impl PacketType {
            /// The type of the packet that starts with this byte.
            #[inline]
            pub const fn from_first_byte(byte: u8) -> Option<Self> {
                match byte >> 4 {
                    $($number => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl fmt::Display for PacketType {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$variant => $name,)*
                })
            }
        }
    };
}

packet_types! {
    1 Connect "CONNECT"
    2 ConnAck "CONNACK"
    3 Publish "PUBLISH"
    4 PubAck "PUBACK"
    5 PubRec "PUBREC"
    6 PubRel "PUBREL"
    7 PubComp "PUBCOMP"
    8 Subscribe "SUBSCRIBE"
    9 SubAck "SUBACK"
    10 Unsubscribe "UNSUBSCRIBE"
    11 UnsubAck "UNSUBACK"
    12 PingReq "PINGREQ"
    13 PingResp "PINGRESP"
    14 Disconnect "DISCONNECT"
    15 Auth "AUTH"
}

impl PacketType {
    /// This type's place in a set of types.
    pub(crate) const fn bit(self) -> u16 {
        1 << self as u8
    }

    /// The type with its fixed flags.
    #[inline]
    pub(crate) const fn first_byte(self) -> u8 {
        (self as u8) << 4 | if self.has_qos_1_flags() { 0b0010 } else { 0 }
    }

    /// MQTT 3.1 sent these at QoS 1, with DUP on a retry. Later versions fixed the flags at that QoS.
    #[inline]
    const fn has_qos_1_flags(self) -> bool {
        matches!(self, Self::PubRel | Self::Subscribe | Self::Unsubscribe)
    }

    #[inline]
    fn may_come_from(self, sender: Sender, version: Version) -> bool {
        match self {
            Self::Connect | Self::Subscribe | Self::Unsubscribe | Self::PingReq => sender == Sender::Client,
            Self::ConnAck | Self::SubAck | Self::UnsubAck | Self::PingResp => sender == Sender::Server,
            Self::Disconnect => sender == Sender::Client || version == Version::V5,
            _ => true,
        }
    }

    #[inline]
    fn may_have_length(self, remaining: u32, version: Version) -> bool {
        match self {
            Self::PingReq | Self::PingResp => remaining == 0,
            Self::Disconnect => remaining == 0 || version == Version::V5,
            Self::ConnAck | Self::PubAck | Self::PubRec | Self::PubRel | Self::PubComp | Self::UnsubAck => {
                remaining == 2 || remaining > 2 && version == Version::V5
            }
            _ => true,
        }
    }
}

/// A fixed header that has passed its checks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Header {
    pub(crate) kind: PacketType,
    pub(super) flags: u8,
    size: u8,
    remaining: u32,
}

impl Header {
    /// The size of the whole packet.
    #[inline]
    pub(crate) fn length(self) -> usize {
        usize::from(self.size) + self.remaining as usize
    }

    /// MQTT 5 forbids a remaining length with more bytes than it needs.
    #[inline]
    pub(super) fn check_padding(self, version: Version) -> Result<(), Error> {
        let padded =
            self.size > 2 && usize::from(self.size) != 1 + wire::variable_integer_size(self.remaining as usize);
        if padded && version == Version::V5 { Err(Error::VariableIntegerPadded) } else { Ok(()) }
    }
}

pub(crate) enum Framed<'a> {
    Whole(Header, &'a [u8]),
    Incomplete { needed: usize },
}

impl Decoder {
    /// Finds the header and body of the first packet.
    #[inline(always)]
    pub(crate) fn frame(self, input: &[u8]) -> Result<Framed<'_>, Error> {
        let more = Framed::Incomplete { needed: input.len() + 1 };
        let Some((&first, rest)) = input.split_first() else { return Ok(more) };
        let kind = self.check_first_byte(first)?;
        let Some((remaining, size)) = wire::peek_variable_integer(rest)? else { return Ok(more) };
        let header = Header { kind, flags: first & 0x0F, size: 1 + size as u8, remaining };
        // A CONNECT's version is in its body.
        if kind != PacketType::Connect {
            header.check_padding(self.version)?;
        }
        if kind != PacketType::Publish && !kind.may_have_length(remaining, self.version) {
            return Err(Error::ImpossibleLength(kind, remaining));
        }
        let length = header.length();
        if length as u32 > self.max_packet_bytes {
            return Err(Error::PacketTooLarge { size: length as u32, limit: self.max_packet_bytes });
        }
        Ok(match input.get(1 + size..length) {
            Some(body) => Framed::Whole(header, body),
            None => Framed::Incomplete { needed: length },
        })
    }

    #[inline(always)]
    fn check_first_byte(self, byte: u8) -> Result<PacketType, Error> {
        if byte >> 4 == PacketType::Publish as u8 {
            return super::publish::qos(byte).map(|_| PacketType::Publish);
        }
        let kind = PacketType::from_first_byte(byte)
            .filter(|&kind| kind != PacketType::Auth || self.version == Version::V5)
            .ok_or(Error::ReservedPacketType(byte >> 4))?;
        if byte != kind.first_byte()
            && !(self.version == Version::V31 && kind.has_qos_1_flags() && byte == kind.first_byte() | DUP)
        {
            return Err(Error::HeaderFlags(kind, byte & 0x0F));
        }
        if kind.may_come_from(self.sender, self.version) {
            Ok(kind)
        } else {
            Err(Error::WrongDirection(kind, self.sender))
        }
    }
}
