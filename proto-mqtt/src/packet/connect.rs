//! CONNECT and CONNACK, where the versions differ most.

use alloc::vec::Vec;

use nom::Parser;
use nom::combinator::cond;

use super::{Decoder, Header, PacketType, Sender};
use crate::property::{self, Place, Properties, Property};
use crate::wire::{self, Parsed};
use crate::{Error, Field, QoS, ReasonCode, TooLarge, Version, topic};

/// In the protocol level.
const BRIDGE: u8 = 0x80;

const RESERVED: u8 = 0x01;
const CLEAN_START: u8 = 0x02;
const WILL: u8 = 0x04;
const WILL_QOS: u8 = 0x18;
const WILL_RETAIN: u8 = 0x20;
const PASSWORD: u8 = 0x40;
const USER_NAME: u8 = 0x80;

/// A CONNECT. Its methods read out its properties, with the defaults for what it leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Connect<'a> {
    /// The version of this packet and of all that follow.
    pub version: Version,
    /// The unofficial flag with which a broker's bridge asks for No Local and Retain As Published. MQTT 3 only.
    pub bridge: bool,
    /// The client identifier, of any length. Whether an empty one will do is for the server to say.
    pub client_id: &'a str,
    /// Clean Start, or MQTT 3's Clean Session.
    pub clean_start: bool,
    /// The keep alive in seconds, 0 for none.
    pub keep_alive: u16,
    /// The properties.
    pub properties: Properties<'a>,
    /// The will.
    pub will: Option<Will<'a>>,
    /// The user name.
    pub user_name: Option<&'a str>,
    /// The password. In MQTT 3 it needs a user name.
    pub password: Option<&'a [u8]>,
}

/// The message to publish if a connection is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Will<'a> {
    /// A valid topic name.
    pub topic: &'a [u8],
    /// The payload.
    pub payload: &'a [u8],
    /// The will's properties.
    pub properties: Properties<'a>,
    /// The quality of service.
    pub qos: QoS,
    /// Whether to retain it.
    pub retain: bool,
}

/// The value of the first property of one kind.
macro_rules! find {
    ($properties:expr, $kind:ident) => {
        $properties.iter().find_map(|property| if let Property::$kind(value) = property { Some(value) } else { None })
    };
}

impl<'a> Connect<'a> {
    /// The Session Expiry Interval in seconds. In MQTT 3 it is 0 for a clean session, else `u32::MAX`, meaning never.
    pub fn session_expiry(&self) -> u32 {
        let is_kept = self.version != Version::V5 && !self.clean_start;
        find!(self.properties, SessionExpiry).unwrap_or(if is_kept { u32::MAX } else { 0 })
    }

    /// How many unacknowledged messages the client takes, 65535 if it does not say.
    pub fn receive_maximum(&self) -> u16 {
        find!(self.properties, ReceiveMaximum).unwrap_or(u16::MAX)
    }

    /// The largest packet that the client takes, `u32::MAX` if it does not say.
    pub fn max_packet_bytes(&self) -> u32 {
        find!(self.properties, MaximumPacketSize).unwrap_or(u32::MAX)
    }

    /// How many topic aliases the client takes.
    pub fn alias_maximum(&self) -> u16 {
        find!(self.properties, TopicAliasMaximum).unwrap_or(0)
    }

    /// The method of enhanced authentication that the client asks for.
    pub fn authentication_method(&self) -> Option<&'a str> {
        find!(self.properties, AuthenticationMethod)
    }

    pub(super) fn decode(header: Header, body: &'a [u8]) -> Result<Self, Error> {
        let (input, (version, bridge)) = protocol(body)?;
        header.check_padding(version)?;
        let (input, (flags, keep_alive)) = (wire::byte, wire::two_bytes).parse(input)?;
        check_flags(flags, version)?;
        let (input, properties) = Decoder::new(version, Sender::Client).properties(input, header.kind)?;
        let (input, client_id) = wire::text(input, Field::ClientId)?;
        let (input, will) = cond(flags & WILL != 0, |input| Will::decode(input, flags, version)).parse(input)?;
        // In MQTT 3.1 the packet's length overrules these two flags.
        let has = |flag: u8, input: &[u8]| flags & flag != 0 && !(version == Version::V31 && input.is_empty());
        let (input, user_name) =
            cond(has(USER_NAME, input), |input| wire::text(input, Field::UserName)).parse(input)?;
        let (input, password) = cond(has(PASSWORD, input), wire::binary).parse(input)?;
        wire::end(input, header.kind)?;
        let clean_start = flags & CLEAN_START != 0;
        Ok(Self { version, bridge, client_id, clean_start, keep_alive, properties, will, user_name, password })
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) -> Result<(), TooLarge> {
        let flag = |set: bool, flag: u8| if set { flag } else { 0 };
        let flags = flag(self.clean_start, CLEAN_START)
            | self.will.map_or(0, |will| WILL | (will.qos as u8) << 3 | flag(will.retain, WILL_RETAIN))
            | flag(self.user_name.is_some(), USER_NAME)
            | flag(self.password.is_some(), PASSWORD);
        wire::put_packet(out, PacketType::Connect, |out| {
            wire::put_binary(out, self.version.protocol_name())?;
            out.extend_from_slice(&[self.version.protocol_level() | flag(self.bridge, BRIDGE), flags]);
            out.extend_from_slice(&self.keep_alive.to_be_bytes());
            self.properties.encode(out, self.version);
            wire::put_binary(out, self.client_id)?;
            if let Some(will) = &self.will {
                will.properties.encode(out, self.version);
                wire::put_binary(out, will.topic)?;
                wire::put_binary(out, will.payload)?;
            }
            let mut credentials = self.user_name.map(str::as_bytes).into_iter().chain(self.password);
            credentials.try_for_each(|field| wire::put_binary(out, field))
        })
    }
}

impl<'a> Will<'a> {
    fn decode(input: &'a [u8], flags: u8, version: Version) -> Parsed<'a, Self> {
        let qos = QoS::from_bits((flags & WILL_QOS) >> 3).ok_or(Error::InvalidQoS(PacketType::Connect))?;
        let (input, properties) = Properties::decode(input, version, Place::Will, Sender::Client)?;
        let (input, (topic, payload)) = (wire::binary, wire::binary).parse(input)?;
        topic::check_name(topic, Field::WillTopic)?;
        Ok((input, Self { topic, payload, properties, qos, retain: flags & WILL_RETAIN != 0 }))
    }
}

fn protocol(input: &[u8]) -> Parsed<'_, (Version, bool)> {
    let (rest, (name, level)) = (wire::binary, wire::byte).parse(input)?;
    let mut named = Version::ALL.into_iter().filter(|version| version.protocol_name().as_bytes() == name).peekable();
    named.peek().ok_or(Error::ProtocolName)?;
    let bridge = level & BRIDGE != 0;
    let is_it = |version: &Version| version.protocol_level() == level & !BRIDGE && !(bridge && *version == Version::V5);
    Ok((rest, (named.find(is_it).ok_or(Error::ProtocolLevel(level))?, bridge)))
}

fn check_flags(flags: u8, version: Version) -> Result<(), Error> {
    if flags & RESERVED != 0 {
        Err(Error::ReservedFlag(PacketType::Connect))
    } else if flags & WILL == 0 && flags & (WILL_QOS | WILL_RETAIN) != 0 && version != Version::V31 {
        // MQTT 3.1 disregards them.
        Err(Error::WillFlagsWithoutWill)
    } else if flags & (USER_NAME | PASSWORD) == PASSWORD && version != Version::V5 {
        Err(Error::PasswordWithoutUserName)
    } else {
        Ok(())
    }
}

/// As much of its body as there is, if `input` starts like a CONNECT.
fn peek_body(input: &[u8]) -> Option<&[u8]> {
    let (&first, rest) = input.split_first()?;
    let (remaining, size) = wire::peek_variable_integer(rest).ok()??;
    let body = &rest[size..];
    (PacketType::from_first_byte(first)? == PacketType::Connect).then(|| body.get(..remaining as usize).unwrap_or(body))
}

/// The version to answer a CONNECT in, even if it is faulty or unfinished.
pub(crate) fn peek_version(input: &[u8]) -> Option<Version> {
    match protocol(peek_body(input)?).map_err(Error::from) {
        Ok((_, (version, _))) => Some(version),
        // Some bridges set the top bit of their level, and try again without it when they are refused.
        Err(Error::ProtocolLevel(level)) if level & 0x7F == Version::V5.protocol_level() => Some(Version::V5),
        // MQTT 3.1.1 demands its refusal and 5 only permits its own. Newer clients know the old one from old servers.
        Err(Error::ProtocolLevel(_)) => Some(Version::V311),
        Err(_) => None,
    }
}

/// The client identifier of a faulty or unfinished CONNECT, for a log line. `None` if it is empty or unreadable.
pub fn client_id_hint(input: &[u8]) -> Option<&str> {
    let fields = (wire::binary, wire::byte, wire::byte, wire::two_bytes).parse(peek_body(input)?);
    let (input, (_name, level, _flags, _keep_alive)) = fields.ok()?;
    let (input, _) = cond(level & 0x7F >= Version::V5.protocol_level(), property::unchecked).parse(input).ok()?;
    wire::text(input, Field::ClientId).ok().map(|(_, id)| id).filter(|id| !id.is_empty())
}

/// A CONNACK.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ConnAck<'a> {
    /// Whether an earlier session goes on. MQTT 3.1 cannot say.
    pub session_present: bool,
    /// The outcome. In MQTT 3 it is translated from and to the nearest return code.
    pub reason: ReasonCode,
    /// The properties.
    pub properties: Properties<'a>,
}

impl<'a> ConnAck<'a> {
    pub(super) fn decode(decoder: Decoder, body: &'a [u8]) -> Result<Self, Error> {
        const KIND: PacketType = PacketType::ConnAck;
        let (input, (flags, code)) = (wire::byte, wire::byte).parse(body)?;
        let session_present = match flags {
            _ if decoder.version == Version::V31 => false,
            0 | 1 => flags == 1,
            _ => return Err(Error::ReservedFlag(KIND)),
        };
        // An older server refuses MQTT 5 in its own form, and the client needs to understand that to fall back.
        let decoder = if body == [0, 1] { Decoder { version: Version::V311, ..decoder } } else { decoder };
        let reason = match decoder.version {
            Version::V5 => decoder.reason(code, KIND)?,
            _ => ReasonCode::from_return_code(code).ok_or(Error::InvalidReasonCode(KIND, code))?,
        };
        if session_present && reason.is_failure() {
            return Err(Error::SessionPresentInRefusal);
        }
        let (input, properties) = decoder.properties(input, KIND)?;
        wire::end(input, KIND)?;
        Ok(Self { session_present, reason, properties })
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>, version: Version) -> Result<(), TooLarge> {
        wire::put_packet(out, PacketType::ConnAck, |out| {
            out.push(u8::from(self.session_present && version != Version::V31));
            out.push(if version == Version::V5 { self.reason.0 } else { self.reason.to_return_code() });
            self.properties.encode(out, version);
            Ok(())
        })
    }
}
