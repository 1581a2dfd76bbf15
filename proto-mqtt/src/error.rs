//! What can be wrong with a peer's bytes. Errors are small and hold none of those bytes, so they are safe to log.

use core::fmt;

use crate::ReasonCode;
use crate::packet::{PacketType, Sender};
use crate::property::{Place, PropertyId};

/// A breach of the protocol. The connection must be closed, with [`reason_code`](Self::reason_code) in MQTT 5.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message is its description")]
pub enum Error {
    #[error("packet type {0} is reserved")]
    ReservedPacketType(u8),
    #[error("{0} has forbidden header flags {1:#06b}")]
    HeaderFlags(PacketType, u8),
    #[error("a {1} may not send {0}")]
    WrongDirection(PacketType, Sender),
    #[error("the first packet is not CONNECT: it starts with byte {0:#04X}")]
    NotConnect(u8),
    #[error("a second CONNECT on one connection")]
    SecondConnect,
    /// A server sent a packet, which starts with this byte, before its CONNACK or where it has no place.
    #[error("a packet of type {} came out of turn", .0 >> 4)]
    OutOfTurn(u8),
    #[error("AUTH without an agreed authentication method")]
    UnexpectedAuth,
    #[error("a packet of {size} bytes is too large: the limit is {limit}")]
    PacketTooLarge { size: u32, limit: u32 },
    #[error("{0} cannot have a remaining length of {1}")]
    ImpossibleLength(PacketType, u32),
    #[error("a variable byte integer is longer than four bytes")]
    VariableIntegerTooLong,
    #[error("a variable byte integer is not in its shortest form")]
    VariableIntegerPadded,
    #[error("a field is missing or runs past the end of its packet or property list")]
    Truncated,
    #[error("{0} has bytes after its last field")]
    TrailingBytes(PacketType),
    #[error("the {0} is not valid UTF-8")]
    NotUtf8(Field),
    #[error("the {0} contains a NUL character")]
    Nul(Field),
    #[error("a string or binary field is longer than 65535 bytes, or a number is too large for its field")]
    FieldTooLarge,
    #[error("the protocol name is neither MQTT nor MQIsdp")]
    ProtocolName,
    #[error("protocol level {0} is not supported under this protocol name: use MQTT 3.1, 3.1.1 or 5")]
    ProtocolLevel(u8),
    #[error("{0} sets a reserved flag")]
    ReservedFlag(PacketType),
    #[error("CONNECT sets will QoS or will retain without a will")]
    WillFlagsWithoutWill,
    #[error("CONNECT has a password without a user name")]
    PasswordWithoutUserName,
    #[error("CONNACK refuses the connection but reports a session")]
    SessionPresentInRefusal,
    #[error("{0} has QoS 3")]
    InvalidQoS(PacketType),
    #[error("PUBLISH sets DUP at QoS 0")]
    DupAtQoS0,
    #[error("{0} has packet identifier 0")]
    ZeroPacketId(PacketType),
    #[error("{0} may not carry reason code {1:#04X}")]
    InvalidReasonCode(PacketType, u8),
    #[error("property {0:#04X} is unknown")]
    UnknownProperty(u8),
    #[error("property {0} is not allowed in {1}")]
    MisplacedProperty(PropertyId, Place),
    #[error("property {0} is repeated")]
    RepeatedProperty(PropertyId),
    #[error("property {0} may not be {1}")]
    PropertyValue(PropertyId, u8),
    #[error("a {1} may not send property {0} in this packet")]
    PropertyDirection(PropertyId, Sender),
    #[error("property Authentication Method is missing")]
    MissingAuthenticationMethod,
    #[error("DISCONNECT sets a Session Expiry Interval, which was 0 in CONNECT")]
    LateSessionExpiry,
    #[error("the {0} is empty")]
    EmptyTopic(Field),
    #[error("the {0} contains a wildcard")]
    Wildcard(Field),
    #[error("topic alias {alias} is above the Topic Alias Maximum of {maximum}")]
    AliasOutOfRange { alias: u16, maximum: u16 },
    #[error("topic alias {0} is used before it was given a topic")]
    UnknownAlias(u16),
    #[error("{0} lists nothing: it needs at least one entry")]
    EmptyList(PacketType),
    #[error("a topic filter has a misplaced wildcard: + and # must fill a level, and # must come last")]
    MisplacedWildcard,
    #[error("a shared topic filter is not $share/GROUP/FILTER with a group free of wildcards")]
    SharedFilter,
    #[error("subscription options {0:#04X} have a QoS or retain handling of 3")]
    SubscriptionOptions(u8),
    #[error("No Local is set on a shared subscription")]
    SharedNoLocal,
}

impl Error {
    /// The code for the CONNACK or DISCONNECT that reports this error.
    pub const fn reason_code(&self) -> ReasonCode {
        match self {
            Self::ReservedPacketType(_)
            | Self::HeaderFlags(..)
            | Self::ImpossibleLength(..)
            | Self::VariableIntegerTooLong
            | Self::VariableIntegerPadded
            | Self::Truncated
            | Self::TrailingBytes(_)
            | Self::NotUtf8(_)
            | Self::Nul(_)
            | Self::FieldTooLarge
            | Self::ReservedFlag(_)
            | Self::WillFlagsWithoutWill
            | Self::PasswordWithoutUserName
            | Self::InvalidQoS(_)
            | Self::DupAtQoS0
            | Self::UnknownProperty(_)
            | Self::MisplacedProperty(..) => ReasonCode::MALFORMED_PACKET,
            Self::ProtocolName | Self::ProtocolLevel(_) => ReasonCode::UNSUPPORTED_PROTOCOL_VERSION,
            Self::EmptyTopic(Field::TopicFilter) | Self::MisplacedWildcard | Self::SharedFilter => {
                ReasonCode::TOPIC_FILTER_INVALID
            }
            Self::EmptyTopic(Field::WillTopic) | Self::Wildcard(Field::TopicName | Field::WillTopic) => {
                ReasonCode::TOPIC_NAME_INVALID
            }
            Self::PropertyValue(PropertyId::TopicAlias, _) | Self::AliasOutOfRange { .. } => {
                ReasonCode::TOPIC_ALIAS_INVALID
            }
            Self::PacketTooLarge { .. } => ReasonCode::PACKET_TOO_LARGE,
            Self::WrongDirection(..)
            | Self::NotConnect(_)
            | Self::SecondConnect
            | Self::OutOfTurn(_)
            | Self::UnexpectedAuth
            | Self::SessionPresentInRefusal
            | Self::ZeroPacketId(_)
            | Self::InvalidReasonCode(..)
            | Self::RepeatedProperty(_)
            | Self::PropertyValue(..)
            | Self::PropertyDirection(..)
            | Self::MissingAuthenticationMethod
            | Self::LateSessionExpiry
            | Self::EmptyTopic(_)
            | Self::Wildcard(_)
            | Self::UnknownAlias(_)
            | Self::EmptyList(_)
            | Self::SubscriptionOptions(_)
            | Self::SharedNoLocal => ReasonCode::PROTOCOL_ERROR,
        }
    }
}

/// The string that an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Field {
    /// The client identifier of a CONNECT.
    ClientId,
    /// The user name of a CONNECT.
    UserName,
    /// The topic of a PUBLISH.
    TopicName,
    /// The topic of a will.
    WillTopic,
    /// A filter of a SUBSCRIBE or UNSUBSCRIBE.
    TopicFilter,
    /// The value of a property.
    Property(PropertyId),
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ClientId => f.write_str("client identifier"),
            Self::UserName => f.write_str("user name"),
            Self::TopicName => f.write_str("topic name"),
            Self::WillTopic => f.write_str("will topic"),
            Self::TopicFilter => f.write_str("topic filter"),
            Self::Property(id) => id.fmt(f),
        }
    }
}

/// A packet was not written, because it or one of its fields is larger than MQTT or the receiver allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the packet is larger than MQTT or its receiver allows")]
pub struct TooLarge;

impl From<TooLarge> for Error {
    fn from(_: TooLarge) -> Self {
        Self::FieldTooLarge
    }
}
