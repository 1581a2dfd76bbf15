//! SUBSCRIBE, UNSUBSCRIBE and their answers. Lists of filters stay encoded, and are checked whole before any is used.

use alloc::vec::Vec;
use core::{fmt, iter};

use nom::Parser;

use super::{Decoder, PacketType};
use crate::property::Properties;
use crate::wire::{self, Parsed};
use crate::{Error, Field, ReasonCode, SubscriptionOptions, TooLarge, Version, topic};

/// A SUBSCRIBE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subscribe<'a> {
    /// The packet identifier.
    pub packet_id: u16,
    /// The properties.
    pub properties: Properties<'a>,
    /// What to subscribe to.
    pub subscriptions: Subscriptions<'a>,
}

impl<'a> Subscribe<'a> {
    pub(super) fn decode(decoder: Decoder, body: &'a [u8]) -> Result<Self, Error> {
        let (list, (packet_id, properties)) = start(decoder, PacketType::Subscribe, body)?;
        Ok(Self { packet_id, properties, subscriptions: Subscriptions::new(list, decoder.version)? })
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>, version: Version) -> Result<(), TooLarge> {
        wire::put_packet(out, PacketType::Subscribe, |out| {
            put_start(out, version, self.packet_id, self.properties);
            self.subscriptions.iter().try_for_each(|entry| put_subscription(out, version, entry))
        })
    }
}

/// One or more valid topic filters with their options.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Subscriptions<'a>(&'a [u8]);

impl<'a> Subscriptions<'a> {
    /// Encodes and checks `entries`, replacing the contents of `buffer`.
    pub fn build(entries: &[(&str, SubscriptionOptions)], buffer: &'a mut Vec<u8>) -> Result<Self, Error> {
        buffer.clear();
        entries.iter().try_for_each(|&entry| put_subscription(buffer, Version::V5, entry))?;
        Self::new(buffer, Version::V5)
    }

    /// The filters with their options, in their order.
    pub fn iter(&self) -> impl Iterator<Item = (&'a str, SubscriptionOptions)> + use<'a> {
        // An options byte of MQTT 3 means the same in 5.
        entries(self.0, |input| subscription(input, Version::V5)).map_while(Result::ok)
    }

    fn new(list: &'a [u8], version: Version) -> Result<Self, Error> {
        check_list(list, PacketType::Subscribe, |input| subscription(input, version)).map(|()| Self(list))
    }
}

impl fmt::Debug for Subscriptions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// An UNSUBSCRIBE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unsubscribe<'a> {
    /// The packet identifier.
    pub packet_id: u16,
    /// The properties.
    pub properties: Properties<'a>,
    /// What to unsubscribe from.
    pub filters: Filters<'a>,
}

impl<'a> Unsubscribe<'a> {
    pub(super) fn decode(decoder: Decoder, body: &'a [u8]) -> Result<Self, Error> {
        let (list, (packet_id, properties)) = start(decoder, PacketType::Unsubscribe, body)?;
        Ok(Self { packet_id, properties, filters: Filters::new(list)? })
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>, version: Version) -> Result<(), TooLarge> {
        wire::put_packet(out, PacketType::Unsubscribe, |out| {
            put_start(out, version, self.packet_id, self.properties);
            out.extend_from_slice(self.filters.0);
            Ok(())
        })
    }
}

/// One or more valid topic filters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Filters<'a>(&'a [u8]);

impl<'a> Filters<'a> {
    /// Encodes and checks `filters`, replacing the contents of `buffer`.
    pub fn build(filters: &[&str], buffer: &'a mut Vec<u8>) -> Result<Self, Error> {
        buffer.clear();
        filters.iter().try_for_each(|filter| wire::put_binary(buffer, filter))?;
        Self::new(buffer)
    }

    /// The filters, in their order.
    pub fn iter(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        entries(self.0, filter).map_while(Result::ok)
    }

    fn new(list: &'a [u8]) -> Result<Self, Error> {
        check_list(list, PacketType::Unsubscribe, filter).map(|()| Self(list))
    }
}

impl fmt::Debug for Filters<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// A SUBACK or UNSUBACK.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FilterAck<'a> {
    /// The identifier of the packet that this answers.
    pub packet_id: u16,
    /// The properties.
    pub properties: Properties<'a>,
    /// A reason code for each filter. MQTT 3 has none in UNSUBACK, and `0x80` for every failure in SUBACK.
    pub codes: &'a [u8],
}

impl<'a> FilterAck<'a> {
    pub(super) fn decode(decoder: Decoder, kind: PacketType, body: &'a [u8]) -> Result<Self, Error> {
        let (codes, (packet_id, properties)) = start(decoder, kind, body)?;
        if codes.is_empty() && has_codes(kind, decoder.version) {
            return Err(Error::EmptyList(kind));
        }
        for &code in codes {
            if code_in(decoder.version, decoder.reason(code, kind)?.0) != code {
                return Err(Error::InvalidReasonCode(kind, code));
            }
        }
        Ok(Self { packet_id, properties, codes })
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>, version: Version, kind: PacketType) -> Result<(), TooLarge> {
        wire::put_packet(out, kind, |out| {
            put_start(out, version, self.packet_id, self.properties);
            if has_codes(kind, version) {
                out.extend(self.codes.iter().map(|&code| code_in(version, code)));
            }
            Ok(())
        })
    }
}

fn has_codes(kind: PacketType, version: Version) -> bool {
    kind == PacketType::SubAck || version == Version::V5
}

/// MQTT 3.1 defines no failure at all, but its clients have long been sent the one of 3.1.1.
fn code_in(version: Version, code: u8) -> u8 {
    if version == Version::V5 { code } else { code.min(ReasonCode::UNSPECIFIED_ERROR.0) }
}

/// All four packets start with an identifier and properties.
fn start(decoder: Decoder, kind: PacketType, body: &[u8]) -> Parsed<'_, (u16, Properties<'_>)> {
    let (input, packet_id) = wire::packet_id(body, kind)?;
    let (rest, properties) = decoder.properties(input, kind)?;
    Ok((rest, (packet_id, properties)))
}

fn put_start(out: &mut Vec<u8>, version: Version, packet_id: u16, properties: Properties<'_>) {
    out.extend_from_slice(&packet_id.to_be_bytes());
    properties.encode(out, version);
}

fn filter(input: &[u8]) -> Parsed<'_, &str> {
    let (rest, filter) = wire::text(input, Field::TopicFilter)?;
    topic::validate_filter(filter)?;
    Ok((rest, filter))
}

fn subscription(input: &[u8], version: Version) -> Parsed<'_, (&str, SubscriptionOptions)> {
    let (rest, (filter, byte)) = (filter, wire::byte).parse(input)?;
    if byte & if version == Version::V5 { 0xC0 } else { 0xFC } != 0 {
        return Err(Error::ReservedFlag(PacketType::Subscribe).into());
    }
    let options = SubscriptionOptions::from_byte(byte).ok_or(Error::SubscriptionOptions(byte))?;
    if options.no_local && topic::split_shared(filter).is_some() {
        return Err(Error::SharedNoLocal.into());
    }
    Ok((rest, (filter, options)))
}

fn put_subscription(
    out: &mut Vec<u8>,
    version: Version,
    (filter, options): (&str, SubscriptionOptions),
) -> Result<(), TooLarge> {
    wire::put_binary(out, filter)?;
    out.push(if version == Version::V5 { options.to_byte() } else { options.qos as u8 });
    Ok(())
}

fn check_list<'a, T>(list: &'a [u8], kind: PacketType, entry: impl Fn(&'a [u8]) -> Parsed<'a, T>) -> Result<(), Error> {
    if list.is_empty() {
        return Err(Error::EmptyList(kind));
    }
    entries(list, entry).try_for_each(|entry| entry.map(drop))
}

/// The entries of a list, up to and including the first faulty one.
fn entries<'a, T>(
    mut list: &'a [u8],
    entry: impl Fn(&'a [u8]) -> Parsed<'a, T>,
) -> impl Iterator<Item = Result<T, Error>> {
    iter::from_fn(move || {
        (!list.is_empty()).then(|| {
            let (rest, value) = entry(core::mem::take(&mut list))?;
            list = rest;
            Ok(value)
        })
    })
}
