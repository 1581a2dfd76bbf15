//! The latest message of each topic, retained or not, while an operator watches the topic tree.

use alloc::{
    boxed::Box,
    collections::{BTreeMap, VecDeque},
};
use core::{ops::Bound, time::Duration};

use crate::{
    clock::Time,
    inspect::PREVIEW_BYTES,
    message::{Message, Number, OwnedMessage},
};

const MAX_TOPICS: usize = 10_000;
const MAX_BYTES: usize = 8 << 20;
/// Any more in one second are passed over, so that watching takes little from a busy router.
const MAX_PER_SECOND: u32 = 20_000;

/// A message with the start of its payload.
#[derive(Debug)]
pub(crate) struct Glimpse {
    pub(crate) number: Number,
    pub(crate) message: OwnedMessage,
    pub(crate) payload_bytes: usize,
}

impl Glimpse {
    /// Its topic is held three times.
    fn bytes(&self) -> usize {
        self.message.view().weight() as usize + 2 * self.message.topic().len()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Recent {
    latest: BTreeMap<Box<[u8]>, Glimpse>,
    /// In the order in which they were first seen, which is the one in which they make way.
    topics: VecDeque<Box<[u8]>>,
    bytes: usize,
    second_ends: Time,
    allowance: u32,
}

impl Recent {
    #[cold]
    pub(crate) fn note(&mut self, number: Number, message: &Message<'_>) {
        if self.second_ends <= message.received {
            (self.second_ends, self.allowance) = (message.received + Duration::from_secs(1), MAX_PER_SECOND);
        }
        let Some(allowance) = self.allowance.checked_sub(1) else { return };
        self.allowance = allowance;

        let payload_bytes = message.payload.len();
        let properties = if message.properties.len() <= PREVIEW_BYTES { message.properties } else { &[] };
        let payload = &message.payload[..payload_bytes.min(PREVIEW_BYTES)];
        let start = OwnedMessage::new(&Message { properties, payload, shared: None, ..*message });
        let glimpse = Glimpse { number, message: start, payload_bytes };
        self.bytes += glimpse.bytes();
        if let Some(known) = self.latest.get_mut(message.topic) {
            self.bytes -= core::mem::replace(known, glimpse).bytes();
        } else {
            self.latest.insert(message.topic.into(), glimpse);
            self.topics.push_back(message.topic.into());
        }
        while (self.topics.len() > MAX_TOPICS || self.bytes > MAX_BYTES)
            && let Some(oldest) = self.topics.pop_front().and_then(|topic| self.latest.remove(&topic))
        {
            self.bytes -= oldest.bytes();
        }
    }

    pub(crate) fn get(&self, topic: &[u8]) -> Option<&Glimpse> {
        self.latest.get(topic)
    }

    pub(crate) fn first_topic(&self, from: Bound<&[u8]>) -> Option<&[u8]> {
        self.latest.range::<[u8], _>((from, Bound::Unbounded)).next().map(|(topic, _)| &**topic)
    }
}
