//! An application message, borrowed from wherever it lies: a socket's bytes, a queue or the journal.

use alloc::boxed::Box;

use bytes::Bytes;
use spinetail_proto_mqtt::{QoS, server::Incoming};

use crate::{
    clock::{Time, seconds},
    codec::{as_fields, as_number},
};

/// A payload of this size or more has a buffer of its own, which its recipients share. A smaller one is copied.
pub(crate) const SHARE_FROM_BYTES: usize = 4096;

/// A message's place in the router's one order. Numbers rise, and a stored one is never given out again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Number(u64);

// Numbers must have room to rise.
as_number!(Number, |number| number.0, |number| (number < 1 << 62).then_some(Number(number)));

impl From<u64> for Number {
    fn from(number: u64) -> Self {
        Self(number)
    }
}

impl From<Number> for u64 {
    fn from(number: Number) -> Self {
        number.0
    }
}

impl Number {
    pub(crate) const ZERO: Self = Self(0);
    pub(crate) const MAX: Self = Self(u64::MAX);

    #[inline]
    pub(crate) fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    #[inline]
    pub(crate) fn to_bytes(self) -> [u8; 8] {
        self.0.to_le_bytes()
    }

    #[inline]
    pub(crate) fn from_bytes(bytes: [u8; 8]) -> Self {
        Self(u64::from_le_bytes(bytes))
    }
}

/// A message as it was published.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Message<'a> {
    pub(crate) qos: QoS,
    pub(crate) retain: bool,
    pub(crate) received: Time,
    /// Seconds from `received`.
    pub(crate) expiry: Option<u32>,
    pub(crate) topic: &'a [u8],
    /// The MQTT 5 properties that are passed on unchanged, encoded.
    pub(crate) properties: &'a [u8],
    pub(crate) payload: &'a [u8],
    /// The same bytes as `payload`, where they can be shared.
    pub(crate) shared: Option<&'a Bytes>,
}

as_fields!(Message<'a> { qos, retain, received, expiry, topic, properties, payload; shared });

impl<'a> Message<'a> {
    #[inline]
    pub(crate) fn new(incoming: &Incoming<'a>, received: Time) -> Self {
        let Incoming { qos, retain, expiry, topic, properties, payload, .. } = *incoming;
        Self { qos, retain, received, expiry, topic, properties, payload, shared: None }
    }

    /// One that is not retained, does not expire and has no properties.
    #[inline]
    pub(crate) fn bare(qos: QoS, received: Time, topic: &'a [u8], payload: &'a [u8]) -> Self {
        Self { qos, retain: false, received, expiry: None, topic, properties: &[], payload, shared: None }
    }

    /// The bytes that it counts for against limits: about its size as a packet, and the same wherever it lies.
    #[inline]
    pub(crate) fn weight(&self) -> u32 {
        (self.topic.len() + self.properties.len() + self.payload.len() + 16) as u32
    }

    #[inline]
    pub(crate) fn expires(&self) -> Option<Time> {
        self.expiry.map(|expiry| self.received + seconds(expiry))
    }

    /// A message lasts through its final millisecond, so one with an interval of 0 reaches those who are waiting.
    #[inline]
    pub(crate) fn is_expired(&self, now: Time) -> bool {
        self.expires().is_some_and(|expires| expires < now)
    }

    /// The expiry interval to pass on: the publisher's, less the whole seconds that the message has waited.
    #[inline]
    pub(crate) fn expiry_left(&self, now: Time) -> Option<u32> {
        self.expiry.map(|expiry| u64::from(expiry).saturating_sub(now.since(self.received).as_secs()) as u32)
    }

    pub(crate) fn payload_bytes(&self) -> Bytes {
        self.shared.map_or_else(|| Bytes::copy_from_slice(self.payload), Bytes::clone)
    }
}

/// How one recipient gets a message.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Delivery<'a> {
    pub(crate) qos: QoS,
    pub(crate) retain: bool,
    /// What the queue's consumer keeps with it: a session its encoded Subscription Identifier properties, another router
    /// a [`Tag`](crate::network::Tag), and `unroutable` the reason.
    pub(crate) tag: &'a [u8],
}

as_fields!(Delivery<'a> { qos, retain, tag });

/// A message that is kept outside any queue.
#[derive(Debug)]
pub(crate) struct OwnedMessage {
    qos: QoS,
    retain: bool,
    received: Time,
    expiry: Option<u32>,
    topic_len: u32,
    properties_len: u32,
    /// The topic, the properties, and the payload unless it is shared.
    bytes: Box<[u8]>,
    shared: Option<Box<Bytes>>,
}

impl OwnedMessage {
    pub(crate) fn new(message: &Message<'_>) -> Self {
        let Message { qos, retain, received, expiry, topic, properties, payload, .. } = *message;
        let shared = (payload.len() >= SHARE_FROM_BYTES).then(|| Box::new(message.payload_bytes()));
        let bytes = [topic, properties, if shared.is_some() { &[] } else { payload }].concat().into();
        let (topic_len, properties_len) = (topic.len() as u32, properties.len() as u32);
        Self { qos, retain, received, expiry, topic_len, properties_len, bytes, shared }
    }

    pub(crate) fn topic(&self) -> &[u8] {
        &self.bytes[..self.topic_len as usize]
    }

    pub(crate) fn view(&self) -> Message<'_> {
        let Self { qos, retain, received, expiry, .. } = *self;
        let (topic, rest) = self.bytes.split_at(self.topic_len as usize);
        let (properties, inline) = rest.split_at(self.properties_len as usize);
        let shared = self.shared.as_deref();
        Message {
            qos,
            retain,
            received,
            expiry,
            topic,
            properties,
            payload: shared.map_or(inline, |bytes| bytes),
            shared,
        }
    }
}
