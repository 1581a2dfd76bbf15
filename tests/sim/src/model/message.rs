//! The messages that clients publish. A payload follows from its message's number, so any change to it shows.

use std::{fmt, ops::Range};

use super::{Tick, history::Moment};
use crate::random::Random;

/// Starts every payload, so that payloads can be found on a disk.
const MARK: [u8; 4] = *b"\xf5MSG";

/// The mark and the number.
pub(crate) const SMALLEST_PAYLOAD: usize = 8;

/// Numbers rise in the order of first sending.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MessageId(pub(super) u32);

impl MessageId {
    /// The message whose payload starts `bytes`.
    pub(crate) fn at(bytes: &[u8]) -> Option<Self> {
        Some(Self(u32::from_be_bytes(*bytes.strip_prefix(&MARK)?.first_chunk()?)))
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "message {}", self.0)
    }
}

/// What a client chooses about a message.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Content {
    pub(crate) topic: &'static str,
    pub(crate) qos: u8,
    pub(crate) retain: bool,
    /// Zero deletes a retained value.
    pub(crate) length: usize,
    pub(crate) expiry_seconds: Option<u32>,
    /// It carries its number as MQTT 5 Correlation Data too.
    pub(crate) correlated: bool,
}

impl Content {
    pub(crate) fn plain(topic: &'static str, qos: u8) -> Self {
        Self { topic, qos, retain: false, length: SMALLEST_PAYLOAD, expiry_seconds: None, correlated: false }
    }
}

#[derive(Debug)]
pub(crate) struct Message {
    pub(crate) id: MessageId,
    pub(crate) content: Content,
    pub(super) publisher: usize,
    /// For a will, the pipe of its connection.
    pub(super) will_of: Option<usize>,
    pub(super) first_sent: Tick,
    pub(super) last_sent: Tick,
    pub(super) transmissions: u32,
    /// When it was acknowledged. For QoS 0, when a later message on the same connection was.
    pub(super) accepted: Option<Moment>,
    /// From when the router can no longer take it in.
    pub(super) settled: Option<Tick>,
    /// The router said that it took no copy of it.
    pub(super) refused: bool,
    /// A copy of it on disk was damaged.
    pub(super) damaged: bool,
}

impl Message {
    pub(crate) fn payload(&self) -> Vec<u8> {
        let mut payload = vec![0; self.content.length];
        if let Some((head, rest)) = payload.split_at_mut_checked(SMALLEST_PAYLOAD) {
            head[..4].copy_from_slice(&MARK);
            head[4..].copy_from_slice(&self.id.0.to_be_bytes());
            Random::new(self.id.0.into()).fill(rest);
        }
        payload
    }

    pub(crate) fn correlation(&self) -> Option<Vec<u8>> {
        self.content.correlated.then(|| self.id.0.to_be_bytes().to_vec())
    }

    /// The router matched it against subscriptions at some time in here.
    pub(super) fn routed(&self) -> Range<Tick> {
        self.first_sent..self.settled.unwrap_or(Tick::MAX)
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.will_of.is_some() { "will of" } else { "from" };
        write!(f, "{} ({kind} c{}, {}, QoS {})", self.id, self.publisher, self.content.topic, self.content.qos)
    }
}
