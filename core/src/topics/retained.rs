//! The retained values, in the order of their topics, so that a subscriber can be sent them from where it left off.
//!
//! Values from all routers are ordered by a hybrid logical clock, and then by their router's name. In a network a
//! deletion is kept for a while, as a value with no payload, so that it can win against an older value from elsewhere.

use alloc::{boxed::Box, collections::BTreeSet, vec::Vec};
use core::{
    borrow::Borrow,
    cmp::Ordering,
    ops::Bound::{self, Excluded, Included, Unbounded},
};

use spinetail_proto_mqtt::{QoS, topic};

use crate::{
    clock::Time,
    codec::Field,
    journal::{Entry, Journal},
    message::{Message, Number, OwnedMessage},
};

const KEEP_DELETIONS_SECONDS: u32 = 7 * 24 * 3600;
/// The clock counts this many times in a millisecond of wall time.
const TICKS_PER_MS: u64 = 1 << 16;

/// Whose value it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Holder<Name = Box<str>> {
    /// It was published here, and goes to routers that want it.
    Own,
    /// It was addressed to this router, and stays here.
    Pinned,
    /// It was published on this other router, and is kept only while it is wanted.
    Copy(Name),
}

impl<'a> Field<'a> for Holder<&'a str> {
    fn put(&self, out: &mut Vec<u8>) {
        match self {
            Self::Own => None,
            Self::Pinned => Some(""),
            Self::Copy(name) => Some(*name),
        }
        .put(out);
    }

    fn take(input: &mut &'a [u8]) -> Option<Self> {
        Some(match Field::take(input)? {
            None => Self::Own,
            Some("") => Self::Pinned,
            Some(name) => Self::Copy(name),
        })
    }
}

impl<Name> Holder<Name> {
    pub(crate) fn map<'a, Other>(&'a self, name: impl FnOnce(&'a Name) -> Other) -> Holder<Other> {
        match self {
            Self::Own => Holder::Own,
            Self::Pinned => Holder::Pinned,
            Self::Copy(origin) => Holder::Copy(name(origin)),
        }
    }
}

/// Compares by its topic alone.
#[derive(Debug)]
pub(crate) struct Value {
    pub(crate) number: Number,
    pub(crate) clock: u64,
    pub(crate) holder: Holder,
    pub(crate) message: OwnedMessage,
}

impl Value {
    pub(crate) fn is_deletion(&self) -> bool {
        self.message.view().payload.is_empty()
    }

    fn entry(&self) -> Entry<'_> {
        Entry::Retain {
            number: self.number,
            clock: self.clock,
            holder: self.holder.map(|name| &**name),
            message: self.message.view(),
        }
    }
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
    /// Topics whose latest change is not in the journal yet.
    unsaved: BTreeSet<Box<[u8]>>,
    pub(crate) keeps_deletions: bool,
    bytes: u64,
    deletions: usize,
    copies: usize,
    clock: u64,
    last_qos0_change: Option<Number>,
}

impl Retained {
    pub(crate) fn new(keeps_deletions: bool) -> Self {
        Self { keeps_deletions, ..Self::default() }
    }

    pub(crate) fn len(&self) -> usize {
        self.values.len() - self.deletions
    }

    /// The weight of all values.
    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The weight of the topic's value, or 0.
    pub(crate) fn weight(&self, topic: &[u8]) -> u32 {
        self.values.get(topic).map_or(0, |value| value.message.view().weight())
    }

    pub(crate) fn get(&self, topic: &[u8]) -> Option<&Value> {
        self.values.get(topic)
    }

    pub(crate) fn holder(&self, topic: &[u8]) -> Option<&Holder> {
        self.get(topic).map(|value| &value.holder)
    }

    /// The number of this router's latest change at QoS 0.
    pub(crate) fn last_qos0_change(&self) -> Option<Number> {
        self.last_qos0_change
    }

    pub(crate) fn clock(&self) -> u64 {
        self.clock
    }

    /// Keeps the clock from being behind another router's.
    pub(crate) fn witness(&mut self, clock: u64) {
        self.clock = self.clock.max(clock);
    }

    /// The clock for a value that is published here now.
    pub(crate) fn tick(&mut self, wall_ms: Option<u64>) -> u64 {
        self.clock = self.clock.saturating_add(1).max(wall_ms.unwrap_or(0).saturating_mul(TICKS_PER_MS));
        self.clock
    }

    /// Whether a value from `origin` is later than the one held. This router's name is `own`.
    pub(crate) fn is_later(&self, topic: &[u8], clock: u64, origin: &str, own: &str) -> bool {
        self.get(topic).is_none_or(|held| {
            (clock, origin) > (held.clock, if let Holder::Copy(name) = &held.holder { name } else { own })
        })
    }

    /// Keeps the message as its topic's value, or as its deletion if the payload is empty. A deletion with a clock of
    /// 0 leaves no trace.
    pub(crate) fn set(&mut self, number: Number, clock: u64, holder: &Holder<&str>, message: &Message<'_>) {
        self.witness(clock);
        let mut message = *message;
        if message.payload.is_empty() {
            if clock == 0 || !self.keeps_deletions || *holder == Holder::Pinned {
                return self.remove(message.topic);
            }
            (message.expiry, message.properties) = (Some(KEEP_DELETIONS_SECONDS), &[]);
        }
        let value =
            Value { number, clock, holder: holder.map(|name| (*name).into()), message: OwnedMessage::new(&message) };
        let old = self.values.replace(value);
        self.forget(old);
        self.bytes += u64::from(message.weight());
        self.deletions += usize::from(message.payload.is_empty());
        self.copies += usize::from(matches!(holder, Holder::Copy(_)));
        self.expiring.extend(message.expires().map(|expires| (expires, message.topic.into())));
        if *holder == Holder::Own && message.qos == QoS::AtMostOnce {
            self.last_qos0_change = self.last_qos0_change.max(Some(number));
        }
    }

    pub(crate) fn remove(&mut self, topic: &[u8]) {
        let old = self.values.take(topic);
        self.forget(old);
    }

    fn forget(&mut self, old: Option<Value>) {
        let Some(old) = old else { return };
        let message = old.message.view();
        self.bytes -= u64::from(message.weight());
        self.deletions -= usize::from(old.is_deletion());
        self.copies -= usize::from(matches!(old.holder, Holder::Copy(_)));
        if let Some(expires) = message.expires() {
            self.expiring.remove(&(expires, message.topic.into()));
        }
    }

    /// Removes other routers' values under `filter`, or under any, unless they are still `wanted`.
    pub(crate) fn drop_copies(&mut self, filter: Option<&str>, mut wanted: impl FnMut(&[u8]) -> bool) {
        let (mut topic, is_copy) = (Vec::new(), |value: &Value| matches!(value.holder, Holder::Copy(_)));
        while self.copies > 0 {
            let next = match filter {
                Some(filter) => self.next_match(filter.as_bytes(), &topic, is_copy),
                None => self.values.range::<[u8], _>((Excluded(&topic[..]), Unbounded)).find(|value| is_copy(value)),
            };
            let Some(next) = next else { return };
            topic = next.message.topic().into();
            if !wanted(&topic) {
                self.remove(&topic);
                self.save_later(&topic);
            }
        }
    }

    /// Has [`Self::save`] store the topic's value.
    pub(crate) fn save_later(&mut self, topic: &[u8]) {
        if !self.unsaved.contains(topic) {
            self.unsaved.insert(topic.into());
        }
    }

    pub(crate) fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    /// Journals one change that is not stored yet, if there is any.
    pub(crate) fn save(&mut self, journal: &mut Journal) -> bool {
        let Some(topic) = self.unsaved.pop_first() else { return false };
        let message = Message::bare(QoS::AtMostOnce, journal.now(), &topic, &[]);
        let removal = Entry::Retain { number: Number::default(), clock: 0, holder: Holder::Own, message };
        journal.record(&self.get(&topic).map_or(removal, Value::entry));
        true
    }

    /// The last moment of the value that expires first.
    pub(crate) fn next_expiry(&self) -> Option<Time> {
        self.expiring.first().map(|(expires, _)| *expires)
    }

    /// Deletes the values that have expired, and counts them.
    pub(crate) fn expire(&mut self, now: Time) -> u64 {
        let before = self.len();
        while self.next_expiry().is_some_and(|expires| expires < now)
            && let Some((_, topic)) = self.expiring.pop_first()
        {
            self.remove(&topic);
        }
        (before - self.len()) as u64
    }

    /// The entries that a checkpoint needs.
    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.values.iter().map(Value::entry)
    }

    /// The first value that matches `filter`, sorts behind the topic `after`, and is `wanted`.
    pub(crate) fn next_match(&self, filter: &[u8], after: &[u8], wanted: impl Fn(&Value) -> bool) -> Option<&Value> {
        if let Search::Found(value) = self.search(filter, after, &mut { usize::MAX }, wanted) {
            Some(value)
        } else {
            None
        }
    }

    /// The same within a number of `steps`, since one filter may have to look at every value.
    pub(crate) fn search(
        &self,
        filter: &[u8],
        after: &[u8],
        steps: &mut usize,
        wanted: impl Fn(&Value) -> bool,
    ) -> Search<'_> {
        let mut values = self.values.range::<[u8], _>((Excluded(after), Unbounded));
        let mut target = Vec::new();
        while let Some(value) = values.next() {
            let is_match = topic::matches(filter, value.message.topic());
            *steps = steps.saturating_sub(1);
            if is_match && wanted(value) {
                return Search::Found(value);
            }
            if *steps == 0 {
                return Search::Unfinished(value.message.topic());
            }
            match if is_match { Some(false) } else { next_candidate(filter, value.message.topic(), &mut target) } {
                Some(true) => values = self.values.range::<[u8], _>((Included(&target[..]), Unbounded)),
                Some(false) => {}
                None => break,
            }
        }
        Search::Over
    }

    /// The same for all topics, which no one filter matches.
    pub(crate) fn search_all(&self, after: &[u8], steps: &mut usize, wanted: impl Fn(&Value) -> bool) -> Search<'_> {
        for value in self.from(Excluded(after)) {
            *steps = steps.saturating_sub(1);
            if wanted(value) {
                return Search::Found(value);
            }
            if *steps == 0 {
                return Search::Unfinished(value.message.topic());
            }
        }
        Search::Over
    }

    /// The values and deletions from a topic on.
    pub(crate) fn from(&self, topic: Bound<&[u8]>) -> impl Iterator<Item = &Value> + use<'_> {
        self.values.range::<[u8], _>((topic, Unbounded))
    }

    /// The next value that was set before the number `before`.
    pub(crate) fn next_for_client(&self, filter: &[u8], after: &[u8], before: Number) -> Option<Message<'_>> {
        self.next_match(filter, after, |value| value.number < before && !value.is_deletion())
            .map(|value| value.message.view())
    }
}

/// How a search for the next matching value has ended.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Search<'a> {
    Found(&'a Value),
    /// There is none up to this topic.
    Unfinished(&'a [u8]),
    Over,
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
