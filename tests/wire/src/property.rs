//! MQTT 5 properties: their identifiers, their encodings and the values a server may give them.

use crate::encode::{prefixed, variable_integer};
use crate::reader::{Reader, Result, Violation, require};

macro_rules! properties {
    ($($(#[doc = $doc:literal])+ $id:literal $name:ident($type:ty) as $kind:ident,)+) => {
        /// One MQTT 5 property. Packets hold them in wire order, and earlier versions leave them out.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Property {
            $($(#[doc = $doc])+ $name($type),)+
            /// A name and a value.
            User(String, String),
            /// Bytes to send as they are, identifier included. Never decoded.
            Raw(Vec<u8>),
        }

        impl Property {
            /// The identifier on the wire.
            pub fn id(&self) -> u8 {
                match self {
                    $(Self::$name(_) => $id,)+
                    Self::User(..) => USER,
                    Self::Raw(bytes) => bytes.first().copied().unwrap_or(0),
                }
            }

            fn encode(&self) -> Vec<u8> {
                let value = match self {
                    $(Self::$name(value) => properties!(@encode $kind value),)+
                    Self::User(name, value) => [prefixed(name), prefixed(value)].concat(),
                    Self::Raw(bytes) => return bytes.clone(),
                };
                [vec![self.id()], value].concat()
            }

            fn decode(reader: &mut Reader<'_>) -> Result<Self> {
                Ok(match reader.u8()? {
                    $($id => Self::$name(reader.$kind()?),)+
                    USER => Self::User(reader.string()?, reader.string()?),
                    id => return Err(Violation(format!("{id:#04x} is not a property"))),
                })
            }
        }
    };
    (@encode string $value:ident) => { prefixed($value) };
    (@encode binary $value:ident) => { prefixed($value) };
    (@encode variable $value:ident) => { variable_integer(*$value as usize) };
    (@encode $integer:ident $value:ident) => { $value.to_be_bytes().to_vec() };
}

const USER: u8 = 0x26;

properties! {
    /// 1 if the payload is UTF-8.
    0x01 PayloadFormat(u8) as u8,
    /// Seconds that a message may still live.
    0x02 MessageExpiry(u32) as u32,
    /// What the payload is.
    0x03 ContentType(String) as string,
    /// Where to answer a request.
    0x08 ResponseTopic(String) as string,
    /// Ties a response to its request.
    0x09 CorrelationData(Vec<u8>) as binary,
    /// Names the subscription that a message matched.
    0x0b SubscriptionId(u32) as variable,
    /// Seconds that a session outlives its connection.
    0x11 SessionExpiry(u32) as u32,
    /// The client id that the server chose.
    0x12 AssignedClientId(String) as string,
    /// The keepalive that the server imposes, in seconds.
    0x13 ServerKeepAlive(u16) as u16,
    /// Names an enhanced authentication method.
    0x15 AuthenticationMethod(String) as string,
    /// Data for that method.
    0x16 AuthenticationData(Vec<u8>) as binary,
    /// 0 asks for no reason strings or user properties on acknowledgements.
    0x17 RequestProblemInformation(u8) as u8,
    /// Seconds before a will is published.
    0x18 WillDelay(u32) as u32,
    /// 1 allows response information in CONNACK.
    0x19 RequestResponseInformation(u8) as u8,
    /// A basis for response topics.
    0x1a ResponseInformation(String) as string,
    /// Another server to use.
    0x1c ServerReference(String) as string,
    /// A reason for people to read.
    0x1f ReasonString(String) as string,
    /// How many unacknowledged messages the sender of this property accepts.
    0x21 ReceiveMaximum(u16) as u16,
    /// The highest topic alias that the sender of this property accepts.
    0x22 TopicAliasMaximum(u16) as u16,
    /// Stands for a topic.
    0x23 TopicAlias(u16) as u16,
    /// The highest QoS, where that is not 2.
    0x24 MaximumQos(u8) as u8,
    /// 0 if nothing can be retained.
    0x25 RetainAvailable(u8) as u8,
    /// The largest packet that the sender of this property accepts, in bytes.
    0x27 MaximumPacketSize(u32) as u32,
    /// 0 if there are no wildcards.
    0x28 WildcardsAvailable(u8) as u8,
    /// 0 if there are no subscription identifiers.
    0x29 SubscriptionIdsAvailable(u8) as u8,
    /// 0 if there are no shared subscriptions.
    0x2a SharedAvailable(u8) as u8,
}

/// The identifiers that a server may use in each packet, beside user properties.
pub(crate) mod allowed {
    pub(crate) const CONNACK: &[u8] =
        &[0x11, 0x12, 0x13, 0x15, 0x16, 0x1a, 0x1c, 0x1f, 0x21, 0x22, 0x24, 0x25, 0x27, 0x28, 0x29, 0x2a];
    pub(crate) const PUBLISH: &[u8] = &[0x01, 0x02, 0x03, 0x08, 0x09, 0x0b, 0x23];
    pub(crate) const ACK: &[u8] = &[0x1f];
    pub(crate) const DISCONNECT: &[u8] = &[0x1c, 0x1f];
}

impl Property {
    /// A user property.
    pub fn user(name: &str, value: &str) -> Self {
        Self::User(name.into(), value.into())
    }

    fn has_valid_value(&self) -> bool {
        match self {
            Self::PayloadFormat(flag)
            | Self::MaximumQos(flag)
            | Self::RetainAvailable(flag)
            | Self::WildcardsAvailable(flag)
            | Self::SubscriptionIdsAvailable(flag)
            | Self::SharedAvailable(flag) => *flag <= 1,
            Self::ReceiveMaximum(number) | Self::TopicAlias(number) => *number != 0,
            Self::SubscriptionId(number) | Self::MaximumPacketSize(number) => *number != 0,
            Self::ResponseTopic(topic) => !topic.contains(['+', '#']),
            _ => true,
        }
    }
}

pub(crate) fn encode_all(properties: &[Property]) -> Vec<u8> {
    let body: Vec<u8> = properties.iter().flat_map(Property::encode).collect();
    [variable_integer(body.len()), body].concat()
}

pub(crate) fn decode_all(reader: &mut Reader<'_>, allowed: &[u8]) -> Result<Vec<Property>> {
    let length = reader.variable()?;
    let mut reader = Reader(reader.take(length as usize)?);
    let mut properties: Vec<Property> = Vec::new();
    while !reader.is_empty() {
        let property = Property::decode(&mut reader)?;
        let id = property.id();
        let may_repeat = matches!(property, Property::User(..) | Property::SubscriptionId(_));
        require!(id == USER || allowed.contains(&id), "{property:?} does not belong in this packet");
        require!(may_repeat || properties.iter().all(|earlier| earlier.id() != id), "{property:?} is repeated");
        require!(property.has_valid_value(), "{property:?} has a forbidden value");
        properties.push(property);
    }
    Ok(properties)
}

/// The value of the first property of a kind in a packet: `find_property!(connack, ReceiveMaximum)`.
#[macro_export]
macro_rules! find_property {
    ($packet:expr, $name:ident) => {
        $packet.properties.iter().find_map(|property| match property {
            $crate::Property::$name(value) => Some(value.to_owned()),
            _ => None,
        })
    };
}
