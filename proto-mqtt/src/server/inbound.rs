//! The reading half: the rules that span a client's packets, on top of the codec's rules for each one.

use alloc::boxed::Box;
use alloc::vec::Vec;

use super::alias::ReceivedAliases;
use super::request::Sorted;
use super::{Incoming, Request, Subscribe, Unsubscribe};
use crate::packet::{Ack, Decoder, Framed, Header, Notice, Packet, PacketType, Publish, Sender, connect};
use crate::property::Property;
use crate::{Error, MAX_PACKET_BYTES, Version};

/// What the start of a client's input holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decoded<'a> {
    /// A whole packet.
    Packet {
        /// What it asks for.
        request: Request<'a>,
        /// The bytes that it takes.
        length: usize,
    },
    /// The start of a packet, with no fault so far.
    Incomplete {
        /// The packet's length if its header is complete, else one more than the input's.
        needed: usize,
    },
}

/// Reads what one client sends. The default accepts packets of any size and no topic aliases.
#[derive(Debug)]
pub struct Inbound {
    aliases: Option<Box<ReceivedAliases>>,
    max_packet_bytes: u32,
    alias_maximum: u16,
    version: Option<Version>,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    AwaitingConnect,
    Connected { session_outlives_connection: bool },
}

impl Default for Inbound {
    fn default() -> Self {
        Self::new(MAX_PACKET_BYTES, 0)
    }
}

impl Inbound {
    /// For a new connection, with the limits that its CONNACK will announce. The size includes the fixed header.
    pub const fn new(max_packet_bytes: u32, alias_maximum: u16) -> Self {
        Self { aliases: None, max_packet_bytes, alias_maximum, version: None, state: State::AwaitingConnect }
    }

    /// The memory in the topics of the client's aliases.
    pub fn alias_bytes(&self) -> usize {
        self.aliases.as_ref().map_or(0, |aliases| aliases.bytes())
    }

    /// The version to answer in. It is known once a CONNECT's protocol level has been seen, even if the packet is
    /// faulty. An unsupported level counts as MQTT 3.1.1, whose refusal clients of every version know, unless it is a
    /// variant of 5.
    #[inline]
    pub const fn version(&self) -> Option<Version> {
        self.version
    }

    /// Reads the first packet of `input`. Nothing is buffered: after [`Decoded::Incomplete`], pass the same bytes again
    /// with more behind them. After an error, close the connection.
    ///
    /// `scratch` is overwritten, and holds a message's properties if one had to be cut out of their middle. One buffer
    /// serves any number of connections.
    #[inline(always)]
    pub fn decode<'a>(&'a mut self, input: &'a [u8], scratch: &'a mut Vec<u8>) -> Result<Decoded<'a>, Error> {
        if let Some(&first) = input.first() {
            self.check_order(first, input)?;
        }
        // A CONNECT's header is the same in every version, so any will do until one is known.
        let version = self.version.unwrap_or(Version::V311);
        let decoder = Decoder { version, sender: Sender::Client, max_packet_bytes: self.max_packet_bytes };
        let (header, body) = match decoder.frame(input)? {
            Framed::Whole(header, body) => (header, body),
            Framed::Incomplete { needed } => return Ok(Decoded::Incomplete { needed }),
        };
        let length = header.length();
        // The hot packets skip `Packet`. Each arm builds its own result, so that a small request is not moved as if it
        // were the largest.
        match header.kind {
            PacketType::Publish => {
                let message = self.publish(Publish::decode(decoder, header, body)?, scratch)?;
                Ok(Decoded::Packet { request: Request::Publish(message), length })
            }
            kind @ (PacketType::PubAck | PacketType::PubRec | PacketType::PubRel | PacketType::PubComp) => {
                let Ack { packet_id, reason, .. } = Ack::decode(decoder, kind, body)?;
                Ok(match kind {
                    PacketType::PubAck => Decoded::Packet { request: Request::PubAck { packet_id, reason }, length },
                    PacketType::PubRec => Decoded::Packet { request: Request::PubRec { packet_id, reason }, length },
                    PacketType::PubRel => Decoded::Packet { request: Request::PubRel { packet_id }, length },
                    _ => Decoded::Packet { request: Request::PubComp { packet_id }, length },
                })
            }
            _ => Ok(Decoded::Packet { request: self.control(decoder, header, body)?, length }),
        }
    }

    #[inline(always)]
    fn check_order(&mut self, first: u8, input: &[u8]) -> Result<(), Error> {
        match (self.state, PacketType::from_first_byte(first)) {
            (State::AwaitingConnect, Some(PacketType::Connect)) => {
                self.version = connect::peek_version(input);
                Ok(())
            }
            (State::AwaitingConnect, _) => Err(Error::NotConnect(first)),
            (_, Some(PacketType::Connect)) => Err(Error::SecondConnect),
            (_, Some(PacketType::Auth)) if self.version == Some(Version::V5) => Err(Error::UnexpectedAuth),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn publish<'a>(&'a mut self, packet: Publish<'a>, scratch: &'a mut Vec<u8>) -> Result<Incoming<'a>, Error> {
        let Publish { topic, payload, properties, qos, retain, packet_id, dup: _ } = packet;
        let Sorted { forwarded, expiry, alias, .. } = Sorted::new(properties, scratch);
        let topic = match alias {
            None => topic,
            Some(alias) if alias <= self.alias_maximum => self.aliases.get_or_insert_default().resolve(alias, topic)?,
            Some(alias) => return Err(Error::AliasOutOfRange { alias, maximum: self.alias_maximum }),
        };
        Ok(Incoming { topic, payload, properties: forwarded, expiry, qos, retain, packet_id })
    }

    #[cold]
    fn control<'a>(&mut self, decoder: Decoder, header: Header, body: &'a [u8]) -> Result<Request<'a>, Error> {
        match decoder.body(header, body)? {
            Packet::Connect(connect) => {
                self.state = State::Connected { session_outlives_connection: connect.session_expiry() != 0 };
                Ok(Request::Connect(connect))
            }
            Packet::Subscribe(packet) => Ok(Request::Subscribe(Subscribe::new(packet))),
            Packet::Unsubscribe(packet) => Ok(Request::Unsubscribe(Unsubscribe::new(packet))),
            Packet::PingReq => Ok(Request::PingReq),
            Packet::Disconnect(notice) => self.disconnect(notice),
            // Every other type was handled or refused before its body came here.
            _ => Err(Error::WrongDirection(header.kind, Sender::Client)),
        }
    }

    fn disconnect(&self, notice: Notice<'_>) -> Result<Request<'static>, Error> {
        let session_expiry = notice.properties.iter().find_map(|property| match property {
            Property::SessionExpiry(seconds) => Some(seconds),
            _ => None,
        });
        match (session_expiry, self.state) {
            (Some(1..), State::Connected { session_outlives_connection: false }) => Err(Error::LateSessionExpiry),
            _ => Ok(Request::Disconnect { reason: notice.reason, session_expiry }),
        }
    }
}
