//! The client's side of one connection: its CONNECT, the order of the server's packets, and the server's limits.
//!
//! PUBLISH and its acknowledgements are the same in both directions, so they are written with the [`Outbound`] that
//! comes with the server's [`Terms`].
//!
//! ```
//! use spinetail_proto_mqtt::client::{Client, Decoded, Dialect, Hello, Response};
//!
//! let mut out = Vec::new();
//! let mut client = Client::connect(&Hello { dialect: Dialect::V311, client_id: "a", ..Hello::default() }, &mut out)?;
//! assert_eq!(out[0], 0x10);
//! let mut scratch = Vec::new();
//! let answer = client.decode(b"\x20\x02\x01\x00", &mut scratch)?;
//! assert!(matches!(answer, Decoded::Packet { response: Response::Accepted(terms), .. } if terms.session_present));
//! # Ok::<(), spinetail_proto_mqtt::Error>(())
//! ```

use alloc::vec::Vec;

use crate::packet::{self, ConnAck, Decoder, Filters, Frame, Notice, Packet, PacketType, Sender, Subscriptions};
use crate::property::{Place, Properties, Property};
use crate::server::{Incoming, Outbound, Sorted};
use crate::{Error, MAX_PACKET_BYTES, QoS, ReasonCode, SubscriptionOptions, Version};

/// The version that a client speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// MQTT 5.
    #[default]
    V5,
    /// MQTT 3.1.1 with the top bit of its protocol level set. Brokers that know this unofficial flag do not send a
    /// client's messages back to it, and pass the retain flag on.
    V311Bridge,
    /// MQTT 3.1.1.
    V311,
    /// MQTT 3.1.
    V31,
}

impl Dialect {
    /// The version of its packets.
    pub const fn version(self) -> Version {
        match self {
            Self::V5 => Version::V5,
            Self::V311Bridge | Self::V311 => Version::V311,
            Self::V31 => Version::V31,
        }
    }
}

/// What a client says in its CONNECT. MQTT 3 leaves out what it has no place for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hello<'a> {
    /// The version.
    pub dialect: Dialect,
    /// May be empty, for the server to choose.
    pub client_id: &'a str,
    /// Whether an earlier session is thrown away.
    pub clean_start: bool,
    /// Seconds, or 0 for none.
    pub keep_alive: u16,
    /// Seconds that the session outlives the connection.
    pub session_expiry: u32,
    /// The most unacknowledged messages that it takes.
    pub receive_maximum: Option<u16>,
    /// The largest packet that it takes.
    pub max_packet_bytes: Option<u32>,
    /// How many topic aliases the server may use. They are not resolved, so a message's topic may then be empty.
    pub alias_maximum: u16,
    /// Its user name.
    pub user_name: Option<&'a str>,
    /// Its password.
    pub password: Option<&'a [u8]>,
    /// Its will.
    pub will: Option<packet::Will<'a>>,
}

/// What a server has granted, with the standard's defaults for what it left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terms {
    /// The connection's version.
    pub version: Version,
    /// It has the client's earlier session.
    pub session_present: bool,
    /// The most unacknowledged messages that it takes.
    pub receive_maximum: u16,
    /// The highest QoS that it takes.
    pub max_qos: QoS,
    /// Whether it takes retained messages.
    pub retain_available: bool,
    /// The largest packet that it takes.
    pub max_packet_bytes: u32,
    /// The most topic aliases that it takes.
    pub alias_maximum: u16,
    /// The keepalive to keep, in seconds.
    pub keep_alive: u16,
}

impl Terms {
    fn new(version: Version, keep_alive: u16, packet: &ConnAck<'_>) -> Self {
        let mut terms = Self {
            version,
            session_present: packet.session_present,
            receive_maximum: u16::MAX,
            max_qos: QoS::ExactlyOnce,
            retain_available: true,
            max_packet_bytes: u32::MAX,
            alias_maximum: 0,
            keep_alive,
        };
        for property in packet.properties.iter() {
            match property {
                Property::ReceiveMaximum(most) => terms.receive_maximum = most,
                Property::MaximumQoSIs1(is_1) => terms.max_qos = if is_1 { QoS::AtLeastOnce } else { QoS::AtMostOnce },
                Property::RetainAvailable(available) => terms.retain_available = available,
                Property::MaximumPacketSize(most) => terms.max_packet_bytes = most,
                Property::TopicAliasMaximum(most) => terms.alias_maximum = most,
                Property::ServerKeepAlive(seconds) => terms.keep_alive = seconds,
                _ => {}
            }
        }
        terms
    }

    /// Writes publishes and acknowledgements within these terms, with at most `alias_limit` topic aliases.
    pub fn outbound(&self, alias_limit: u16) -> Outbound {
        Outbound::with_limits(self.version, self.max_packet_bytes, self.alias_maximum.min(alias_limit))
    }
}

/// A packet from the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are the packets' own")]
pub enum Response<'a> {
    /// A CONNACK that accepts.
    Accepted(Terms),
    /// A CONNACK that refuses.
    Refused(ReasonCode),
    /// A message.
    Publish(Incoming<'a>),
    /// A PUBACK.
    PubAck { packet_id: u16, reason: ReasonCode },
    /// A PUBREC.
    PubRec { packet_id: u16, reason: ReasonCode },
    /// A PUBREL.
    PubRel { packet_id: u16 },
    /// A PUBCOMP.
    PubComp { packet_id: u16 },
    /// A SUBACK, with the QoS granted or a failure for each filter.
    SubAck { packet_id: u16, codes: &'a [u8] },
    /// An UNSUBACK.
    UnsubAck { packet_id: u16 },
    /// A PINGRESP.
    PingResp,
    /// A DISCONNECT.
    Disconnect(ReasonCode),
}

/// The result of [`Client::decode`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Decoded<'a> {
    /// A `response`, which took `length` bytes.
    Packet { response: Response<'a>, length: usize },
    /// The input must be `needed` bytes long before more can be said.
    Incomplete { needed: usize },
}

/// One connection to a server. It keeps no topic aliases, and buffers nothing.
#[derive(Clone, Copy, Debug)]
pub struct Client {
    decoder: Decoder,
    keep_alive: u16,
    alias_maximum: u16,
    is_accepted: bool,
}

impl Client {
    /// Writes the CONNECT.
    pub fn connect(hello: &Hello<'_>, out: &mut Vec<u8>) -> Result<Self, Error> {
        let Hello { dialect, client_id, clean_start, keep_alive, user_name, password, will, .. } = *hello;
        let expiry = (hello.session_expiry > 0).then_some(Property::SessionExpiry(hello.session_expiry));
        let listed = [
            expiry,
            hello.receive_maximum.map(Property::ReceiveMaximum),
            hello.max_packet_bytes.map(Property::MaximumPacketSize),
            (hello.alias_maximum > 0).then_some(Property::TopicAliasMaximum(hello.alias_maximum)),
        ];
        let (listed, mut buffer) = (Vec::from_iter(listed.into_iter().flatten()), Vec::new());
        let properties = Properties::build(&listed, Place::Packet(PacketType::Connect), Sender::Client, &mut buffer)?;
        let version = dialect.version();
        Packet::Connect(packet::Connect {
            version,
            bridge: dialect == Dialect::V311Bridge,
            client_id,
            clean_start,
            keep_alive,
            properties,
            will,
            user_name,
            password,
        })
        .encode(out, version)?;
        let max_packet_bytes = hello.max_packet_bytes.unwrap_or(MAX_PACKET_BYTES);
        Ok(Self {
            decoder: Decoder { version, sender: Sender::Server, max_packet_bytes },
            keep_alive,
            alias_maximum: hello.alias_maximum,
            is_accepted: false,
        })
    }

    /// Reads the packet at the start of `input`. After an error, the connection must be closed.
    pub fn decode<'a>(&mut self, input: &'a [u8], scratch: &'a mut Vec<u8>) -> Result<Decoded<'a>, Error> {
        // A server that does not know MQTT 5 refuses it in the form that it does know.
        let is_old_refusal = !self.is_accepted && matches!(input, [0x20, 2, _, 1..=5, ..] | [0x20, 2] | [0x20, 2, _]);
        let decoder = if is_old_refusal { Decoder { version: Version::V311, ..self.decoder } } else { self.decoder };
        let (packet, length) = match decoder.decode(input)? {
            Frame::Packet { packet, length } => (packet, length),
            Frame::Incomplete { needed } => return Ok(Decoded::Incomplete { needed }),
        };
        let response = match (packet, self.is_accepted) {
            (Packet::ConnAck(packet), false) if packet.reason.is_failure() => Response::Refused(packet.reason),
            (Packet::ConnAck(packet), false) => {
                self.is_accepted = true;
                Response::Accepted(Terms::new(decoder.version, self.keep_alive, &packet))
            }
            (Packet::Disconnect(notice), _) => Response::Disconnect(notice.reason),
            (Packet::Publish(packet::Publish { topic, payload, properties, qos, retain, packet_id, dup: _ }), true) => {
                let Sorted { forwarded, expiry, alias, .. } = Sorted::new(properties, scratch);
                if let Some(alias) = alias.filter(|&alias| alias > self.alias_maximum) {
                    return Err(Error::AliasOutOfRange { alias, maximum: self.alias_maximum });
                }
                Response::Publish(Incoming { topic, payload, properties: forwarded, expiry, qos, retain, packet_id })
            }
            (Packet::PubAck(ack), true) => Response::PubAck { packet_id: ack.packet_id, reason: ack.reason },
            (Packet::PubRec(ack), true) => Response::PubRec { packet_id: ack.packet_id, reason: ack.reason },
            (Packet::PubRel(ack), true) => Response::PubRel { packet_id: ack.packet_id },
            (Packet::PubComp(ack), true) => Response::PubComp { packet_id: ack.packet_id },
            (Packet::SubAck(ack), true) => Response::SubAck { packet_id: ack.packet_id, codes: ack.codes },
            (Packet::UnsubAck(ack), true) => Response::UnsubAck { packet_id: ack.packet_id },
            (Packet::PingResp, true) => Response::PingResp,
            _ => return Err(Error::OutOfTurn(input[0])),
        };
        Ok(Decoded::Packet { response, length })
    }

    /// Writes a SUBSCRIBE. MQTT 3 keeps only the QoS of the options.
    pub fn subscribe(
        &self,
        packet_id: u16,
        filters: &[(&str, SubscriptionOptions)],
        out: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let mut buffer = Vec::new();
        let subscriptions = Subscriptions::build(filters, &mut buffer)?;
        Ok(Packet::Subscribe(packet::Subscribe { packet_id, properties: Properties::EMPTY, subscriptions })
            .encode(out, self.decoder.version)?)
    }

    /// Writes an UNSUBSCRIBE.
    pub fn unsubscribe(&self, packet_id: u16, filters: &[&str], out: &mut Vec<u8>) -> Result<(), Error> {
        let mut buffer = Vec::new();
        let filters = Filters::build(filters, &mut buffer)?;
        Ok(Packet::Unsubscribe(packet::Unsubscribe { packet_id, properties: Properties::EMPTY, filters })
            .encode(out, self.decoder.version)?)
    }

    /// Writes a PINGREQ.
    pub fn ping(&self, out: &mut Vec<u8>) {
        // A packet with no body is never too large.
        let _ = Packet::PingReq.encode(out, self.decoder.version);
    }

    /// Writes a DISCONNECT that withdraws the will.
    pub fn disconnect(&self, out: &mut Vec<u8>) {
        let _ = Packet::Disconnect(Notice { reason: ReasonCode::SUCCESS, properties: Properties::EMPTY })
            .encode(out, self.decoder.version);
    }
}
