//! The retained values, in the order of their topics, so that a subscriber can be sent them from where it left off.

use alloc::{boxed::Box, collections::BTreeSet, vec::Vec};
use core::{
    borrow::Borrow,
    cmp::Ordering,
    ops::Bound::{Excluded, Included, Unbounded},
};

use spinetail_proto_mqtt::{QoS, topic};

use crate::{
    clock::Time,
    journal::{Entry, Journal},
    message::{Message, Number, OwnedMessage},
};

/// Compares by its topic alone.
#[derive(Debug)]
struct Value {
    number: Number,
    message: OwnedMessage,
}

impl Borrow<[u8]> for Value {
    fn borrow(&self) -> &[u8] {
        self.message.topic()
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        self.message.topic().cmp(other.message.topic())
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

#[derive(Debug, Default)]
pub(crate) struct Retained {
    values: BTreeSet<Value>,
    expiring: BTreeSet<(Time, Box<[u8]>)>,
    /// Topics whose latest change, at QoS 0, is not in the journal yet.
    unsaved: BTreeSet<Box<[u8]>>,
    bytes: u64,
}

impl Retained {
    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    /// The weight of all values.
    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The weight of the topic's value, or 0.
    pub(crate) fn weight(&self, topic: &[u8]) -> u32 {
        self.values.get(topic).map_or(0, |value| value.message.view().weight())
    }

    /// Keeps the message as its topic's value, or deletes that value if the payload is empty.
    pub(crate) fn set(&mut self, number: Number, message: &Message<'_>) {
        let old = if message.payload.is_empty() {
            self.values.take(message.topic)
        } else {
            self.values.replace(Value { number, message: OwnedMessage::new(message) })
        };
        self.forget(old);
        if !message.payload.is_empty() {
            self.bytes += u64::from(message.weight());
            self.expiring.extend(message.expires().map(|expires| (expires, message.topic.into())));
        }
    }

    fn forget(&mut self, old: Option<Value>) {
        let Some(old) = old.as_ref().map(|old| old.message.view()) else { return };
        self.bytes -= u64::from(old.weight());
        if let Some(expires) = old.expires() {
            self.expiring.remove(&(expires, old.topic.into()));
        }
    }

    /// Has the next [`Self::save`] store the topic's value.
    pub(crate) fn save_later(&mut self, topic: &[u8]) {
        if !self.unsaved.contains(topic) {
            self.unsaved.insert(topic.into());
        }
    }

    /// Journals one change that is not stored yet, if there is any.
    pub(crate) fn save(&mut self, journal: &mut Journal) -> bool {
        let Some(topic) = self.unsaved.pop_first() else { return false };
        let (qos, received) = (QoS::AtMostOnce, journal.now());
        let deletion = Message {
            qos,
            retain: true,
            received,
            expiry: None,
            topic: &topic,
            properties: &[],
            payload: &[],
            shared: None,
        };
        let value = self.values.get(&*topic);
        let (number, message) =
            value.map_or((Number::default(), deletion), |value| (value.number, value.message.view()));
        journal.record(&Entry::Retain { number, message });
        true
    }

    /// The last moment of the value that expires first.
    pub(crate) fn next_expiry(&self) -> Option<Time> {
        self.expiring.first().map(|(expires, _)| *expires)
    }

    /// Deletes the values that have expired, and counts them.
    pub(crate) fn expire(&mut self, now: Time) -> u64 {
        let mut expired = 0;
        while self.next_expiry().is_some_and(|expires| expires < now) {
            let old = self.expiring.pop_first().and_then(|(_, topic)| self.values.take(&*topic));
            self.forget(old);
            expired += 1;
        }
        expired
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Number, Message<'_>)> {
        self.values.iter().map(|value| (value.number, value.message.view()))
    }

    /// The first value that matches `filter`, sorts behind the topic `after`, and was set before the number `before`.
    pub(crate) fn next_match(&self, filter: &[u8], after: &[u8], before: Number) -> Option<Message<'_>> {
        let mut values = self.values.range::<[u8], _>((Excluded(after), Unbounded));
        let mut target = Vec::new();
        loop {
            let value = values.next()?;
            if topic::matches(filter, value.message.topic()) {
                if value.number < before {
                    return Some(value.message.view());
                }
            } else if next_candidate(filter, value.message.topic(), &mut target)? {
                values = self.values.range::<[u8], _>((Included(&target[..]), Unbounded));
            }
        }
    }
}

/// After a `topic` that does not match, puts the lowest later one that still could into `target`. Gives false where
/// nothing can be skipped, and `None` where no later topic can match.
fn next_candidate(filter: &[u8], topic: &[u8], target: &mut Vec<u8>) -> Option<bool> {
    let mut aim = |parts: &[&[u8]]| {
        target.clear();
        parts.iter().for_each(|part| target.extend_from_slice(part));
        Some(true)
    };
    if matches!(filter.first(), Some(b'+' | b'#')) && topic.starts_with(b"$") {
        return aim(&[b"%"]);
    }
    let mut at = 0;
    for wanted in filter.split(|byte| *byte == b'/') {
        let Some(rest) = topic.get(at..) else { return Some(false) };
        let found = rest.split(|byte| *byte == b'/').next()?;
        if wanted != b"+" && wanted != found {
            match rest.strip_prefix(wanted) {
                None if rest < wanted => return aim(&[&topic[..at], wanted]),
                Some([next, ..]) if *next < b'/' => return aim(&[&topic[..at], wanted, b"/"]),
                _ => break,
            }
        }
        at += found.len() + 1;
    }
    // Nothing more under the levels that fitted can match, and `0` is the byte after `/`.
    aim(&[&topic[..at.checked_sub(1)?], b"0"])
}
