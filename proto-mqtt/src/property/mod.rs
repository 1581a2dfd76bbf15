//! MQTT 5 properties. A list of them stays in its encoded form, checked once and read in place.

mod table;

use alloc::vec::Vec;
use core::{fmt, iter};

use nom::Parser;
use nom::multi::length_data;
pub use table::{Property, PropertyId};

use crate::packet::{PacketType, Sender};
use crate::wire::{self, MAX_VARIABLE_INTEGER, Parsed};
use crate::{Error, TooLarge, Version};

/// Where a list of properties stands, which decides what it may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In the variable header of this packet.
    Packet(PacketType),
    /// In the will of a CONNECT.
    Will,
}

impl Place {
    /// A will takes the bit of packet type 0, which does not exist.
    const fn bit(self) -> u16 {
        match self {
            Self::Packet(packet) => packet.bit(),
            Self::Will => 1,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Packet(packet) => packet.fmt(f),
            Self::Will => f.write_str("a will"),
        }
    }
}

/// A valid list of properties. It is empty in MQTT 3.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Properties<'a> {
    bytes: &'a [u8],
    /// One bit for each identifier in the list, so that asking for an absent property takes no walk.
    present: u64,
}

impl<'a> Properties<'a> {
    /// No properties.
    pub const EMPTY: Self = Self { bytes: &[], present: 0 };

    /// Checks encoded properties, given without their length prefix.
    pub fn new(bytes: &'a [u8], place: Place, sender: Sender) -> Result<Self, Error> {
        let mut list = Self { bytes, present: 0 };
        let mut rest = bytes;
        while !rest.is_empty() {
            let property;
            (rest, property) = Property::decode(rest)?;
            let id = property.id();
            id.check_place(place, sender)?;
            if list.contains(id) && !id.may_repeat(place) {
                return Err(Error::RepeatedProperty(id));
            }
            property.check_value()?;
            list.present |= 1 << id as u8;
        }
        if list.contains(PropertyId::AuthenticationData) && !list.contains(PropertyId::AuthenticationMethod) {
            return Err(Error::MissingAuthenticationMethod);
        }
        Ok(list)
    }

    /// Encodes and checks `properties`, replacing the contents of `buffer`.
    pub fn build(
        properties: &[Property<'_>],
        place: Place,
        sender: Sender,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Self, Error> {
        buffer.clear();
        properties.iter().try_for_each(|property| property.encode(buffer))?;
        Self::new(buffer, place, sender)
    }

    /// The encoded properties, without their length prefix.
    #[inline]
    pub const fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Whether there are none.
    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Whether the list has this property.
    #[inline]
    pub const fn contains(&self, id: PropertyId) -> bool {
        self.present & 1 << id as u8 != 0
    }

    /// The properties, in their order.
    pub fn iter(&self) -> impl Iterator<Item = Property<'a>> + use<'a> {
        self.with_sizes().map(|(property, _)| property)
    }

    /// Each property with the number of bytes that it takes.
    #[inline]
    pub(crate) fn with_sizes(&self) -> impl Iterator<Item = (Property<'a>, usize)> + use<'a> {
        let mut rest = self.bytes;
        iter::from_fn(move || {
            if rest.is_empty() {
                return None;
            }
            let (after, property) = Property::decode(rest).ok()?;
            let size = rest.len() - after.len();
            rest = after;
            Some((property, size))
        })
    }

    /// Reads a list with its length prefix, where the version has one.
    #[inline]
    pub(crate) fn decode(input: &'a [u8], version: Version, place: Place, sender: Sender) -> Parsed<'a, Self> {
        match (version, input) {
            (Version::V31 | Version::V311, rest) | (Version::V5, [0, rest @ ..]) => Ok((rest, Self::EMPTY)),
            (Version::V5, _) => {
                let (rest, bytes) = unchecked(input)?;
                Ok((rest, Self::new(bytes, place, sender)?))
            }
        }
    }

    /// Writes the list with its length prefix, where the version has one. The packet's encoder checks the size.
    pub(crate) fn encode(&self, out: &mut Vec<u8>, version: Version) {
        if version == Version::V5 {
            wire::put_variable_integer(out, self.bytes.len());
            out.extend_from_slice(self.bytes);
        }
    }
}

impl fmt::Debug for Properties<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// The bytes of a length-prefixed list, whatever they hold.
pub(crate) fn unchecked(input: &[u8]) -> Parsed<'_, &[u8]> {
    length_data(wire::variable_integer).parse(input)
}

/// Appends a Subscription Identifier property. `id` is from 1 to 268,435,455, as every decoded one is; for any other
/// value nothing is written.
#[inline]
pub fn put_subscription_id(out: &mut Vec<u8>, id: u32) {
    if id != 0 {
        let (Ok(()) | Err(TooLarge)) = Property::SubscriptionIdentifier(id).encode(out);
    }
}

fn put_checked_variable_integer(out: &mut Vec<u8>, value: u32) -> Result<(), TooLarge> {
    if value as usize > MAX_VARIABLE_INTEGER {
        return Err(TooLarge);
    }
    wire::put_variable_integer(out, value as usize);
    Ok(())
}
