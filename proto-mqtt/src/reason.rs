//! Reason codes: their names, the packets that may carry each, and their MQTT 3 counterparts.

use core::fmt;

use crate::packet::{PacketType, Sender};

/// An MQTT 5 reason code. MQTT 3's return codes are translated to and from these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ReasonCode(pub u8);

macro_rules! reason_codes {
    ($($code:literal $constant:ident $name:literal [$($packet:ident)*])*) => {
        impl ReasonCode {
            $(#[doc = concat!("`", stringify!($code), "`: ", $name, ".")]
            pub const $constant: Self = Self($code);)*

            const fn name(self) -> &'static str {
                match self.0 {
                    $($code => $name,)*
                    _ => "unknown reason",
                }
            }

            const fn packets(self) -> u16 {
                match self.0 {
                    $($code => $(PacketType::$packet.bit())|*,)*
                    _ => 0,
                }
            }
        }
    };
}

reason_codes! {
    0x00 SUCCESS "success" [ConnAck PubAck PubRec PubRel PubComp SubAck UnsubAck Disconnect Auth]
    0x01 GRANTED_QOS_1 "granted QoS 1" [SubAck]
    0x02 GRANTED_QOS_2 "granted QoS 2" [SubAck]
    0x04 DISCONNECT_WITH_WILL "disconnect with will" [Disconnect]
    0x10 NO_MATCHING_SUBSCRIBERS "no matching subscribers" [PubAck PubRec]
    0x11 NO_SUBSCRIPTION_EXISTED "no subscription existed" [UnsubAck]
    0x18 CONTINUE_AUTHENTICATION "continue authentication" [Auth]
    0x19 REAUTHENTICATE "re-authenticate" [Auth]
    0x80 UNSPECIFIED_ERROR "unspecified error" [ConnAck PubAck PubRec SubAck UnsubAck Disconnect]
    0x81 MALFORMED_PACKET "malformed packet" [ConnAck Disconnect]
    0x82 PROTOCOL_ERROR "protocol error" [ConnAck Disconnect]
    0x83 IMPLEMENTATION_SPECIFIC_ERROR "implementation specific error"
        [ConnAck PubAck PubRec SubAck UnsubAck Disconnect]
    0x84 UNSUPPORTED_PROTOCOL_VERSION "unsupported protocol version" [ConnAck]
    0x85 CLIENT_IDENTIFIER_NOT_VALID "client identifier not valid" [ConnAck]
    0x86 BAD_USER_NAME_OR_PASSWORD "bad user name or password" [ConnAck]
    0x87 NOT_AUTHORIZED "not authorized" [ConnAck PubAck PubRec SubAck UnsubAck Disconnect]
    0x88 SERVER_UNAVAILABLE "server unavailable" [ConnAck]
    0x89 SERVER_BUSY "server busy" [ConnAck Disconnect]
    0x8A BANNED "banned" [ConnAck]
    0x8B SERVER_SHUTTING_DOWN "server shutting down" [Disconnect]
    0x8C BAD_AUTHENTICATION_METHOD "bad authentication method" [ConnAck Disconnect]
    0x8D KEEP_ALIVE_TIMEOUT "keep alive timeout" [Disconnect]
    0x8E SESSION_TAKEN_OVER "session taken over" [Disconnect]
    0x8F TOPIC_FILTER_INVALID "topic filter invalid" [SubAck UnsubAck Disconnect]
    0x90 TOPIC_NAME_INVALID "topic name invalid" [ConnAck PubAck PubRec Disconnect]
    0x91 PACKET_IDENTIFIER_IN_USE "packet identifier in use" [PubAck PubRec SubAck UnsubAck]
    0x92 PACKET_IDENTIFIER_NOT_FOUND "packet identifier not found" [PubRel PubComp]
    0x93 RECEIVE_MAXIMUM_EXCEEDED "receive maximum exceeded" [Disconnect]
    0x94 TOPIC_ALIAS_INVALID "topic alias invalid" [Disconnect]
    0x95 PACKET_TOO_LARGE "packet too large" [ConnAck Disconnect]
    0x96 MESSAGE_RATE_TOO_HIGH "message rate too high" [Disconnect]
    0x97 QUOTA_EXCEEDED "quota exceeded" [ConnAck PubAck PubRec SubAck Disconnect]
    0x98 ADMINISTRATIVE_ACTION "administrative action" [Disconnect]
    0x99 PAYLOAD_FORMAT_INVALID "payload format invalid" [ConnAck PubAck PubRec Disconnect]
    0x9A RETAIN_NOT_SUPPORTED "retain not supported" [ConnAck Disconnect]
    0x9B QOS_NOT_SUPPORTED "QoS not supported" [ConnAck Disconnect]
    0x9C USE_ANOTHER_SERVER "use another server" [ConnAck Disconnect]
    0x9D SERVER_MOVED "server moved" [ConnAck Disconnect]
    0x9E SHARED_SUBSCRIPTIONS_NOT_SUPPORTED "shared subscriptions not supported" [SubAck Disconnect]
    0x9F CONNECTION_RATE_EXCEEDED "connection rate exceeded" [ConnAck Disconnect]
    0xA0 MAXIMUM_CONNECT_TIME "maximum connect time" [Disconnect]
    0xA1 SUBSCRIPTION_IDENTIFIERS_NOT_SUPPORTED "subscription identifiers not supported" [SubAck Disconnect]
    0xA2 WILDCARD_SUBSCRIPTIONS_NOT_SUPPORTED "wildcard subscriptions not supported" [SubAck Disconnect]
}

impl ReasonCode {
    /// What each return code of an MQTT 3 CONNACK means, in their order.
    const RETURN_CODES: [Self; 6] = [
        Self::SUCCESS,
        Self::UNSUPPORTED_PROTOCOL_VERSION,
        Self::CLIENT_IDENTIFIER_NOT_VALID,
        Self::SERVER_UNAVAILABLE,
        Self::BAD_USER_NAME_OR_PASSWORD,
        Self::NOT_AUTHORIZED,
    ];

    /// Whether the operation failed.
    #[inline]
    pub const fn is_failure(self) -> bool {
        self.0 >= 0x80
    }

    /// Whether MQTT 5 lets `sender` put this code in that packet.
    pub const fn is_allowed(self, packet: PacketType, sender: Sender) -> bool {
        self.packets() & packet.bit() != 0
            && match (packet, sender) {
                (PacketType::Disconnect, Sender::Client) => matches!(self.0, 0x00..=0x83 | 0x90..=0x99),
                (PacketType::Disconnect, Sender::Server) => self.0 != Self::DISCONNECT_WITH_WILL.0,
                (PacketType::Auth, Sender::Client) => self.0 != Self::SUCCESS.0,
                (PacketType::Auth, Sender::Server) => self.0 != Self::REAUTHENTICATE.0,
                _ => true,
            }
    }

    pub(crate) fn from_return_code(code: u8) -> Option<Self> {
        Self::RETURN_CODES.get(usize::from(code)).copied()
    }

    /// The nearest return code of an MQTT 3 CONNACK.
    pub(crate) fn to_return_code(self) -> u8 {
        match self {
            Self::SUCCESS => 0,
            Self::UNSUPPORTED_PROTOCOL_VERSION => 1,
            Self::CLIENT_IDENTIFIER_NOT_VALID => 2,
            Self::BAD_USER_NAME_OR_PASSWORD => 4,
            Self::NOT_AUTHORIZED | Self::BANNED | Self::BAD_AUTHENTICATION_METHOD => 5,
            _ => 3,
        }
    }
}

impl fmt::Display for ReasonCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({:#04X})", self.name(), self.0)
    }
}
