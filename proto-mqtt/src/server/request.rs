//! What a client can ask of a broker, in one form for all versions, with the properties that matter read out.

use alloc::vec::Vec;

use crate::packet::{self, Connect, Filters, Subscriptions};
use crate::property::{Properties, Property, PropertyId};
use crate::{QoS, ReasonCode, SubscriptionOptions};

/// A valid packet from a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request<'a> {
    /// CONNECT: always the first, and never again.
    Connect(Connect<'a>),
    /// PUBLISH.
    Publish(Incoming<'a>),
    /// PUBACK.
    PubAck {
        /// The delivery that it answers.
        packet_id: u16,
        /// The outcome.
        reason: ReasonCode,
    },
    /// PUBREC.
    PubRec {
        /// The delivery that it answers.
        packet_id: u16,
        /// The outcome. A failure ends the exchange.
        reason: ReasonCode,
    },
    /// PUBREL.
    PubRel {
        /// The identifier to release.
        packet_id: u16,
    },
    /// PUBCOMP.
    PubComp {
        /// The delivery that it ends.
        packet_id: u16,
    },
    /// SUBSCRIBE.
    Subscribe(Subscribe<'a>),
    /// UNSUBSCRIBE.
    Unsubscribe(Unsubscribe<'a>),
    /// PINGREQ.
    PingReq,
    /// DISCONNECT.
    Disconnect {
        /// Why the client leaves. Only success cancels its will.
        reason: ReasonCode,
        /// A new Session Expiry Interval in seconds. Never above 0 if it was 0 in the CONNECT.
        session_expiry: Option<u32>,
    },
}

/// A message from a client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Incoming<'a> {
    /// A valid topic name, with any alias resolved.
    pub topic: &'a [u8],
    /// The payload.
    pub payload: &'a [u8],
    /// The encoded properties to forward, in their order, without length prefix, alias, expiry or will delay.
    pub properties: &'a [u8],
    /// The Message Expiry Interval in seconds.
    pub expiry: Option<u32>,
    /// The quality of service.
    pub qos: QoS,
    /// Whether to retain it.
    pub retain: bool,
    /// The packet identifier. It is 0 at QoS 0 and in a will.
    pub packet_id: u16,
}

/// The message to publish if the connection is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Will<'a> {
    /// The message.
    pub message: Incoming<'a>,
    /// The Will Delay Interval in seconds.
    pub delay: u32,
}

impl<'a> Will<'a> {
    /// Reads out the will of a [`Connect`]. `scratch` is overwritten, as by [`decode`](super::Inbound::decode).
    pub fn new(will: packet::Will<'a>, scratch: &'a mut Vec<u8>) -> Self {
        let packet::Will { topic, payload, properties, qos, retain } = will;
        let Sorted { forwarded, expiry, delay, .. } = Sorted::new(properties, scratch);
        Self { message: Incoming { topic, payload, properties: forwarded, expiry, qos, retain, packet_id: 0 }, delay }
    }
}

/// A SUBSCRIBE whose filters are all valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subscribe<'a> {
    /// The packet identifier.
    pub packet_id: u16,
    /// The Subscription Identifier, which holds for every filter.
    pub subscription_id: Option<u32>,
    subscriptions: Subscriptions<'a>,
}

impl<'a> Subscribe<'a> {
    pub(super) fn new(packet: packet::Subscribe<'a>) -> Self {
        let subscription_id = packet.properties.iter().find_map(|property| match property {
            Property::SubscriptionIdentifier(id) => Some(id),
            _ => None,
        });
        Self { packet_id: packet.packet_id, subscription_id, subscriptions: packet.subscriptions }
    }

    /// The filters with their options, in their order. There is at least one.
    pub fn filters(&self) -> impl Iterator<Item = (&'a str, SubscriptionOptions)> + use<'a> {
        self.subscriptions.iter()
    }
}

/// An UNSUBSCRIBE whose filters are all valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unsubscribe<'a> {
    /// The packet identifier.
    pub packet_id: u16,
    filters: Filters<'a>,
}

impl<'a> Unsubscribe<'a> {
    pub(super) fn new(packet: packet::Unsubscribe<'a>) -> Self {
        Self { packet_id: packet.packet_id, filters: packet.filters }
    }

    /// The filters, in their order. There is at least one.
    pub fn filters(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.filters.iter()
    }
}

/// A message's properties, sorted into those for the broker and those for the subscribers.
#[derive(Default)]
pub(crate) struct Sorted<'a> {
    pub(crate) forwarded: &'a [u8],
    pub(crate) expiry: Option<u32>,
    pub(crate) alias: Option<u16>,
    delay: u32,
}

impl<'a> Sorted<'a> {
    #[inline]
    pub(crate) fn new(properties: Properties<'a>, scratch: &'a mut Vec<u8>) -> Self {
        const OURS: [PropertyId; 4] = [
            PropertyId::SubscriptionIdentifier,
            PropertyId::MessageExpiry,
            PropertyId::TopicAlias,
            PropertyId::WillDelay,
        ];
        if OURS.into_iter().any(|id| properties.contains(id)) {
            Self::cut(properties, scratch)
        } else {
            Self { forwarded: properties.as_bytes(), ..Self::default() }
        }
    }

    /// What is forwarded stays in the packet unless a cut splits it. Then its runs are joined in `scratch`.
    fn cut(properties: Properties<'a>, scratch: &'a mut Vec<u8>) -> Self {
        let bytes = properties.as_bytes();
        let mut sorted = Self::default();
        let (mut run, mut offset) = (0..0, 0);
        scratch.clear();
        for (property, size) in properties.with_sizes() {
            match property {
                Property::MessageExpiry(seconds) => sorted.expiry = Some(seconds),
                Property::TopicAlias(alias) => sorted.alias = Some(alias),
                Property::WillDelay(seconds) => sorted.delay = seconds,
                Property::SubscriptionIdentifier(_) => {}
                _ if run.end == offset => run.end += size,
                _ => {
                    scratch.extend_from_slice(&bytes[run]);
                    run = offset..offset + size;
                }
            }
            offset += size;
        }
        sorted.forwarded = if scratch.is_empty() {
            &bytes[run]
        } else {
            scratch.extend_from_slice(&bytes[run]);
            scratch
        };
        sorted
    }
}
