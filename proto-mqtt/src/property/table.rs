//! Every property of MQTT 5: its identifier, its type, where it may stand and which values it may have.

use alloc::vec::Vec;
use core::fmt;

use super::{Place, put_checked_variable_integer};
use crate::packet::{PacketType, Sender};
use crate::wire::{self, Parsed};
use crate::{Error, Field, TooLarge, topic};

/// The Rust type, reader and writer of each data type that a property can have.
macro_rules! value {
    (type $a:lifetime flag) => { bool };
    (type $a:lifetime two_bytes) => { u16 };
    (type $a:lifetime four_bytes) => { u32 };
    (type $a:lifetime variable_integer) => { u32 };
    (type $a:lifetime text) => { &$a str };
    (type $a:lifetime binary) => { &$a [u8] };
    (type $a:lifetime pair) => { (&$a str, &$a str) };

    (read flag $input:ident $id:expr) => { flag($input, $id) };
    (read text $input:ident $id:expr) => { wire::text($input, Field::Property($id)) };
    (read pair $input:ident $id:expr) => { pair($input, Field::Property($id)) };
    (read $kind:ident $input:ident $id:expr) => { wire::$kind($input) };

    (write flag $out:ident $value:ident) => { $out.push(u8::from($value)) };
    (write two_bytes $out:ident $value:ident) => { $out.extend_from_slice(&$value.to_be_bytes()) };
    (write four_bytes $out:ident $value:ident) => { $out.extend_from_slice(&$value.to_be_bytes()) };
    (write variable_integer $out:ident $value:ident) => { put_checked_variable_integer($out, $value)? };
    (write text $out:ident $value:ident) => { wire::put_binary($out, $value)? };
    (write binary $out:ident $value:ident) => { wire::put_binary($out, $value)? };
    (write pair $out:ident $value:ident) => {{
        wire::put_binary($out, $value.0)?;
        wire::put_binary($out, $value.1)?
    }};
}

macro_rules! place {
    (Will) => {
        Place::Will
    };
    ($packet:ident) => {
        Place::Packet(PacketType::$packet)
    };
}

macro_rules! properties {
    ($($id:literal $variant:ident $name:literal $kind:ident [$($place:ident)*])*) => {
        /// Which property, without its value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub enum PropertyId {
            $(#[doc = concat!($name, ".")] $variant = $id,)*
        }

        /// A property with its value. Intervals are in seconds and sizes in bytes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Property<'a> {
            $(#[doc = concat!($name, ".")] $variant(value!(type 'a $kind)),)*
        }

        impl PropertyId {
            const fn places(self) -> u16 {
                match self {
                    $(Self::$variant => $(place!($place).bit())|*,)*
                }
            }
        }

        impl fmt::Display for PropertyId {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$variant => $name,)*
                })
            }
        }

        impl<'a> Property<'a> {
            /// Which property this is.
            #[inline]
            pub const fn id(&self) -> PropertyId {
                match self {
                    $(Self::$variant(_) => PropertyId::$variant,)*
                }
            }

            /// Appends the identifier and the value, or nothing if the value does not fit its type.
            #[inline]
            pub fn encode(&self, out: &mut Vec<u8>) -> Result<(), TooLarge> {
                wire::put_whole(out, |out| {
                    out.push(self.id() as u8);
                    match *self {
                        $(Self::$variant(value) => value!(write $kind out value),)*
                    }
                    Ok(())
                })
            }

            // An identifier is a variable byte integer, but every one that exists fits in the first byte.
            #[inline]
            pub(super) fn decode(input: &'a [u8]) -> Parsed<'a, Self> {
                let (input, id) = wire::byte(input)?;
                match id {
                    $($id => {
                        let (rest, value) = value!(read $kind input PropertyId::$variant)?;
                        Ok((rest, Self::$variant(value)))
                    })*
                    _ => Err(Error::UnknownProperty(id).into()),
                }
            }
        }
    };
}

properties! {
    0x01 PayloadIsUtf8 "Payload Format Indicator" flag [Publish Will]
    0x02 MessageExpiry "Message Expiry Interval" four_bytes [Publish Will]
    0x03 ContentType "Content Type" text [Publish Will]
    0x08 ResponseTopic "Response Topic" text [Publish Will]
    0x09 CorrelationData "Correlation Data" binary [Publish Will]
    0x0B SubscriptionIdentifier "Subscription Identifier" variable_integer [Publish Subscribe]
    0x11 SessionExpiry "Session Expiry Interval" four_bytes [Connect ConnAck Disconnect]
    0x12 AssignedClientIdentifier "Assigned Client Identifier" text [ConnAck]
    0x13 ServerKeepAlive "Server Keep Alive" two_bytes [ConnAck]
    0x15 AuthenticationMethod "Authentication Method" text [Connect ConnAck Auth]
    0x16 AuthenticationData "Authentication Data" binary [Connect ConnAck Auth]
    0x17 RequestProblemInformation "Request Problem Information" flag [Connect]
    0x18 WillDelay "Will Delay Interval" four_bytes [Will]
    0x19 RequestResponseInformation "Request Response Information" flag [Connect]
    0x1A ResponseInformation "Response Information" text [ConnAck]
    0x1C ServerReference "Server Reference" text [ConnAck Disconnect]
    0x1F ReasonString "Reason String" text [ConnAck PubAck PubRec PubRel PubComp SubAck UnsubAck Disconnect Auth]
    0x21 ReceiveMaximum "Receive Maximum" two_bytes [Connect ConnAck]
    0x22 TopicAliasMaximum "Topic Alias Maximum" two_bytes [Connect ConnAck]
    0x23 TopicAlias "Topic Alias" two_bytes [Publish]
    0x24 MaximumQoSIs1 "Maximum QoS" flag [ConnAck]
    0x25 RetainAvailable "Retain Available" flag [ConnAck]
    0x26 User "User Property" pair
        [Connect ConnAck Publish Will PubAck PubRec PubRel PubComp
         Subscribe SubAck Unsubscribe UnsubAck Disconnect Auth]
    0x27 MaximumPacketSize "Maximum Packet Size" four_bytes [Connect ConnAck]
    0x28 WildcardSubscriptionAvailable "Wildcard Subscription Available" flag [ConnAck]
    0x29 SubscriptionIdentifierAvailable "Subscription Identifier Available" flag [ConnAck]
    0x2A SharedSubscriptionAvailable "Shared Subscription Available" flag [ConnAck]
}

impl PropertyId {
    pub(super) fn check_place(self, place: Place, sender: Sender) -> Result<(), Error> {
        match (self, place, sender) {
            _ if self.places() & place.bit() == 0 => Err(Error::MisplacedProperty(self, place)),
            (Self::SubscriptionIdentifier, place!(Publish), Sender::Client)
            | (Self::SessionExpiry, place!(Disconnect), Sender::Server) => Err(Error::PropertyDirection(self, sender)),
            _ => Ok(()),
        }
    }

    pub(super) fn may_repeat(self, place: Place) -> bool {
        matches!((self, place), (Self::User, _) | (Self::SubscriptionIdentifier, place!(Publish)))
    }
}

impl Property<'_> {
    pub(super) fn check_value(&self) -> Result<(), Error> {
        match self {
            Self::SubscriptionIdentifier(0)
            | Self::ReceiveMaximum(0)
            | Self::TopicAlias(0)
            | Self::MaximumPacketSize(0) => Err(Error::PropertyValue(self.id(), 0)),
            Self::ResponseTopic(name) => topic::check_name(name.as_bytes(), Field::Property(self.id())),
            _ => Ok(()),
        }
    }
}

fn flag(input: &[u8], id: PropertyId) -> Parsed<'_, bool> {
    match wire::byte(input)? {
        (rest, value @ (0 | 1)) => Ok((rest, value == 1)),
        (_, value) => Err(Error::PropertyValue(id, value).into()),
    }
}

fn pair(input: &[u8], field: Field) -> Parsed<'_, (&str, &str)> {
    let (input, name) = wire::text(input, field)?;
    let (rest, value) = wire::text(input, field)?;
    Ok((rest, (name, value)))
}
