//! One message in an envelope.

use alloc::vec::Vec;

use bytes::BufMut;
use nom::{
    Parser,
    combinator::cond,
    multi::length_data,
    number::complete::{be_u32, be_u64},
};

use super::decode::{Parsed, fail};

const QOS: u8 = 0b11;
const KIND_SHIFT: u8 = 2;
const RETAINED: u8 = 1 << 4;
const EXPIRES: u8 = 1 << 5;
const HAS_PROPERTIES: u8 = 1 << 6;
const HAS_GROUPS: u8 = 1 << 7;

/// What the destination does with a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CargoKind {
    /// It goes to the matching subscribers, and to the shared subscriptions that it names.
    #[default]
    Published = 0,
    /// It was addressed to the destination alone, and goes to all matching subscriptions there.
    Addressed = 1,
    /// It is the origin's retained value, and matters only if the destination has none as new.
    Value = 2,
}

/// One message. This crate does not check its topic or its properties.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cargo<'a> {
    /// Its number in the envelope's epoch.
    pub number: u64,
    /// What to do with it.
    pub kind: CargoKind,
    /// The QoS that it was published with, 0 to 2.
    pub qos: u8,
    /// If it is retained, the origin's hybrid logical clock when it was published.
    pub retained: Option<u64>,
    /// The seconds that it had left when it left the origin.
    pub expiry: Option<u32>,
    /// Its topic.
    pub topic: &'a [u8],
    /// Its MQTT 5 properties, encoded, without expiry, alias and subscription identifiers.
    pub properties: &'a [u8],
    /// The shared subscriptions for which the origin chose this destination, each followed by a zero byte.
    pub groups: &'a [u8],
    /// Its payload.
    pub payload: &'a [u8],
}

impl<'a> Cargo<'a> {
    /// What counts against [`Limits::message_bytes`](crate::Limits::message_bytes).
    #[inline]
    pub fn size(&self) -> usize {
        self.topic.len() + self.properties.len() + self.groups.len() + self.payload.len()
    }

    /// Appends it to an envelope.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        let flag = |is_set: bool, flag: u8| if is_set { flag } else { 0 };
        let flags = self.qos & QOS
            | (self.kind as u8) << KIND_SHIFT
            | flag(self.retained.is_some(), RETAINED)
            | flag(self.expiry.is_some(), EXPIRES)
            | flag(!self.properties.is_empty(), HAS_PROPERTIES)
            | flag(!self.groups.is_empty(), HAS_GROUPS);
        let mut head = [flags; 15];
        head[1..9].copy_from_slice(&self.number.to_be_bytes());
        head[9..11].copy_from_slice(&(self.topic.len() as u16).to_be_bytes());
        head[11..].copy_from_slice(&(self.payload.len() as u32).to_be_bytes());
        out.extend_from_slice(&head);
        self.retained.into_iter().for_each(|clock| out.put_u64(clock));
        self.expiry.into_iter().for_each(|expiry| out.put_u32(expiry));
        for part in [self.properties, self.groups].into_iter().filter(|part| !part.is_empty()) {
            out.put_u32(part.len() as u32);
            out.extend_from_slice(part);
        }
        out.extend_from_slice(self.topic);
        out.extend_from_slice(self.payload);
    }

    #[inline]
    pub(super) fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        // The fixed part is read at one go, since this runs for every message.
        let Some((&[flags, n0, n1, n2, n3, n4, n5, n6, n7, t0, t1, p0, p1, p2, p3], mut input)) =
            input.split_first_chunk()
        else {
            return fail();
        };
        let kind = match (flags >> KIND_SHIFT & 0b11, flags & RETAINED != 0) {
            (0, _) => CargoKind::Published,
            (1, _) => CargoKind::Addressed,
            (2, true) => CargoKind::Value,
            _ => return fail(),
        };
        let number = u64::from_be_bytes([n0, n1, n2, n3, n4, n5, n6, n7]);
        let mut cargo = Self { number, kind, qos: flags & QOS, ..Self::default() };
        if flags >= RETAINED {
            let part = |flag| cond(flags & flag != 0, length_data(be_u32)).map(Option::unwrap_or_default);
            (input, (cargo.retained, cargo.expiry, cargo.properties, cargo.groups)) = (
                cond(flags & RETAINED != 0, be_u64),
                cond(flags & EXPIRES != 0, be_u32),
                part(HAS_PROPERTIES),
                part(HAS_GROUPS),
            )
                .parse(input)?;
        }
        let topic = input.split_off(..usize::from(u16::from_be_bytes([t0, t1])));
        match (topic, input.split_off(..u32::from_be_bytes([p0, p1, p2, p3]) as usize)) {
            (Some(topic), Some(payload)) if cargo.qos < 3 => Ok((input, Self { topic, payload, ..cargo })),
            _ => fail(),
        }
    }
}

impl<'a> super::Envelope<'a> {
    /// Its messages. An item is `None` where the rest of them is malformed, and is then the last.
    #[inline]
    pub fn messages(&self) -> impl Iterator<Item = Option<Cargo<'a>>> + use<'a> {
        let mut input = self.cargo;
        core::iter::from_fn(move || {
            let parsed = (!input.is_empty()).then(|| Cargo::parse(input).ok())?;
            input = parsed.map_or(&[], |(rest, _)| rest);
            Some(parsed.map(|(_, cargo)| cargo))
        })
    }
}
