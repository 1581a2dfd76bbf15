//! The one queue. A session, a shared subscription and a dead-letter queue differ only in their consumer.
//!
//! A queue is a [`Backlog`] of positions in the journal, and a [`Line`] of what its consumer gets next. A consumer that
//! keeps up is handed each message as it is published, and its queue has no line at all.
//!
//! This file keeps the set of queues and their backlogs, and `front` keeps their lines.

mod age;
mod backlog;
mod front;
mod key;
mod limits;
mod line;
mod segments;
mod shelf;
mod span;

use alloc::{boxed::Box, collections::VecDeque, vec::Vec};
use core::{
    hash::BuildHasher,
    ops::{Index, IndexMut, Range},
};

pub(crate) use backlog::{Backlog, Taken};
pub(crate) use front::READ_BYTES;
use hashbrown::HashTable;
pub(crate) use key::{QueueId, QueueKey};
pub(crate) use limits::Trimmed;
pub(crate) use line::{Head, Line};
pub(crate) use segments::{Health, ListedFile, Segment, Segments};
pub(crate) use shelf::{Item, Load};
use slab::Slab;
pub(crate) use span::{Extent, Place, Span, Spot};

use crate::{
    QueueLimits, QueueRule, Settings,
    clock::{Time, earlier},
    codec::fields,
    journal::{Entry, Journal, Recipient},
    message::{Message, Number},
    network::PeerKey,
    random::SeededHash,
    sparse::Sparse,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reading {
    No,
    /// It is in [`Queues::wanted`], or waits for a commit.
    Wanted,
    /// The job with this ticket reads for it.
    Out(u32),
}

/// An index into the settings' bridges or forwarders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Bridge(u32),
    Forwarder(u32),
}

#[derive(Debug)]
pub(crate) struct Queue {
    pub(crate) id: QueueId,
    /// It outlives the process, so every QoS 1 and 2 message for it is stored.
    pub(crate) durable: bool,
    /// A consumer is connected, so messages are worth keeping in memory.
    pub(crate) attached: bool,
    pub(crate) backlog: Sparse<Backlog>,
    /// Unset while nothing waits.
    pub(crate) line: Option<Box<Line>>,
    pub(crate) reading: Reading,
    /// Its oldest messages must be looked at for expiry and limits.
    pub(crate) trim_due: bool,
    /// Its oldest message is past the age limit.
    pub(crate) overdue: bool,
    /// Until then, the log need not say again that it refuses messages.
    pub(crate) quiet_until: Time,
    /// The taken messages within these numbers have not been met since the queue was rewound.
    unclaimed: Option<Box<Range<Number>>>,
    /// The router whose queue it is.
    pub(crate) peer: Option<PeerKey>,
    /// The bridge or forwarder that consumes it.
    pub(crate) exit: Option<Exit>,
    /// Its consumer takes nothing, and [discards](Queues::discard) all up to some message at once.
    pub(crate) cumulative: bool,
    /// An operator is having its messages put elsewhere.
    pub(crate) replaying: bool,
    rule: Option<u32>,
}

impl Queue {
    #[inline]
    pub(crate) fn is_drained(&self) -> bool {
        self.line.is_none()
    }

    #[inline]
    pub(crate) fn load(&self) -> Load {
        self.line.as_ref().map(|line| line.load()).unwrap_or_default()
    }

    /// Its oldest message has gone, so it may be within its age limit again.
    #[inline]
    pub(crate) fn recheck_age(&mut self) {
        self.trim_due |= self.overdue;
    }

    /// The QoS 1 and 2 messages that it holds.
    pub(crate) fn messages(&self) -> u64 {
        self.backlog.totals.messages + self.load().unstored_messages
    }

    /// Their weight.
    #[inline]
    pub(crate) fn bytes(&self) -> u64 {
        self.backlog.totals.bytes + self.load().unstored_bytes as u64
    }
}

#[derive(Debug)]
pub(crate) struct Queues {
    slots: Slab<Queue>,
    by_id: HashTable<QueueKey>,
    hash: SeededHash,
    rules: Vec<QueueRule>,
    cached_bytes: usize,
    cache_limit: usize,
    pub(crate) segments: Segments,
    timeline: age::Timeline,
    /// Queues whose next messages are on disk.
    pub(crate) wanted: VecDeque<QueueKey>,
    /// Queues that may need an index record when the segment ends.
    pub(crate) listed: Vec<QueueKey>,
    /// Queues that have found messages missing, and how many.
    pub(crate) lost: Vec<(QueueId, u64)>,
}

impl Queues {
    pub(crate) fn new(settings: &Settings, hash: SeededHash) -> Self {
        Self {
            slots: Slab::new(),
            by_id: HashTable::new(),
            hash,
            rules: settings.queue_rules.clone(),
            cached_bytes: 0,
            cache_limit: settings.store.cache_bytes,
            segments: Segments::default(),
            timeline: Default::default(),
            wanted: VecDeque::new(),
            listed: Vec::new(),
            lost: Vec::new(),
        }
    }

    /// Each queue must then be given its rule again.
    pub(crate) fn reconfigure(&mut self, settings: &Settings) {
        self.cache_limit = settings.store.cache_bytes;
        if self.rules != settings.queue_rules {
            self.rules.clone_from(&settings.queue_rules);
            self.iter_mut().for_each(|queue| (queue.rule, queue.overdue) = (None, false));
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub(crate) fn find(&self, id: QueueId) -> Option<QueueKey> {
        self.by_id.find(self.hash.hash_one(id), |key| self[*key].id == id).copied()
    }

    pub(crate) fn get_mut(&mut self, key: QueueKey) -> Option<&mut Queue> {
        self.slots.get_mut(key.index())
    }

    /// The indices that keys can have.
    pub(crate) fn slots(&self) -> Range<usize> {
        0..self.slots.capacity()
    }

    pub(crate) fn in_slot(&self, index: usize) -> Option<QueueKey> {
        self.slots.contains(index).then_some(QueueKey(index as u32))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (QueueKey, &Queue)> {
        self.slots.iter().map(|(index, queue)| (QueueKey(index as u32), queue))
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Queue> {
        self.slots.iter_mut().map(|(_, queue)| queue)
    }

    /// Finds the queue, or makes it.
    pub(crate) fn open(&mut self, id: QueueId, durable: bool) -> QueueKey {
        let key = self.find(id).unwrap_or_else(|| {
            let queue = Queue {
                id,
                durable,
                attached: false,
                backlog: Sparse::default(),
                line: None,
                reading: Reading::No,
                trim_due: false,
                overdue: false,
                quiet_until: Time::default(),
                unclaimed: None,
                peer: None,
                exit: None,
                cumulative: false,
                replaying: false,
                rule: None,
            };
            let key = QueueKey(self.slots.insert(queue) as u32);
            let rehash = |key: &QueueKey| self.hash.hash_one(self.slots[key.index()].id);
            *self.by_id.insert_unique(rehash(&key), key, rehash).get()
        });
        self[key].durable |= durable;
        key
    }

    pub(crate) fn has_rules(&self) -> bool {
        !self.rules.is_empty()
    }

    /// Gives the queue the limits of the first rule that matches its name.
    pub(crate) fn apply_rules(&mut self, key: QueueKey, name: &str) {
        self[key].rule = self.rules.iter().position(|rule| rule.name.matches(name)).map(|index| index as u32);
    }

    #[inline]
    pub(crate) fn limits(&self, key: QueueKey) -> Option<&QueueLimits> {
        self[key].rule.map(|index| &self.rules[index as usize].limits)
    }

    pub(crate) fn remove(&mut self, key: QueueKey) {
        self.change_line(key, |line, _| *line = Line::default());
        let mut queue = self.slots.remove(key.index());
        if let Ok(entry) = self.by_id.find_entry(self.hash.hash_one(queue.id), |found| *found == key) {
            entry.remove();
        }
        if let Some(backlog) = queue.backlog.if_used() {
            backlog.clear(&mut self.segments);
        }
    }

    /// Gives a queue the positions that a checkpoint holds for it.
    pub(crate) fn restore(
        &mut self,
        key: QueueKey,
        cursor: Number,
        expires: Option<Time>,
        taken: Vec<Taken>,
        spans: Vec<Span>,
    ) {
        let backlog = &mut *self.slots[key.index()].backlog;
        backlog.restore(cursor, taken);
        backlog.totals.expires = expires;
        backlog.spans.reserve_exact(spans.len());
        for span in spans {
            let segment = self.segments.holding(span.last);
            backlog.push_span(span, segment);
        }
    }

    /// Notes a message that is in the last segment.
    #[inline]
    pub(crate) fn store(&mut self, key: QueueKey, number: Number, message: &Message<'_>, spot: Spot) {
        let (backlog, Some(segment)) = (&mut *self.slots[key.index()].backlog, self.segments.all.last_mut()) else {
            return;
        };
        if message.expiry.is_some() {
            backlog.totals.expires = earlier(backlog.totals.expires, message.expires());
        }
        self.timeline.note(number, message.received);
        if backlog.push(number, message, spot, segment) {
            self.listed.push(key);
        }
    }

    /// Changes a backlog by one of its calls that can find messages lost.
    #[inline(always)]
    fn advance(&mut self, key: QueueKey, change: impl FnOnce(&mut Backlog, &mut Segments) -> u64) {
        let queue = &mut self.slots[key.index()];
        let lost = change(&mut queue.backlog, &mut self.segments);
        // After a restart, a cumulative queue's counts can lag behind its receipts, so a surplus is no loss.
        if lost > 0 && !queue.cumulative {
            self.lost.push((queue.id, lost));
        }
    }

    #[inline]
    pub(crate) fn take(&mut self, key: QueueKey, number: Number, weight: u32) {
        self.advance(key, |backlog, segments| backlog.take(number, weight, segments));
    }

    #[inline]
    pub(crate) fn settle(&mut self, key: QueueKey, number: Number) {
        self.advance(key, |backlog, segments| backlog.settle(number, segments));
    }

    pub(crate) fn skip(&mut self, key: QueueKey, cursor: Number) {
        self.advance(key, |backlog, segments| backlog.skip(cursor, segments));
    }

    pub(crate) fn discard(&mut self, key: QueueKey, cursor: Number, messages: u64, bytes: u64) {
        self.slots[key.index()].backlog.discard(cursor, messages, bytes, &mut self.segments);
    }

    /// Takes a stored message, and says so in the journal.
    pub(crate) fn lend(&mut self, key: QueueKey, number: Number, weight: u32, journal: &mut Journal) {
        if self[key].durable {
            journal.note(&Entry::Take { queue: self[key].id, number, weight });
        }
        self.take(key, number, weight);
    }

    /// Settles a stored message, and says so in the journal.
    pub(crate) fn finish(&mut self, key: QueueKey, number: Number, journal: &mut Journal) {
        if self[key].durable {
            journal.note(&Entry::Settle { queue: self[key].id, number });
        }
        self.settle(key, number);
    }

    /// Is done with a stored message that will never be sent again.
    pub(crate) fn consume(&mut self, key: QueueKey, number: Number, weight: u32, journal: &mut Journal) {
        self.lend(key, number, weight, journal);
        self.finish(key, number, journal);
    }

    /// Those of a message record's encoded `recipients` for which it is still live.
    pub(crate) fn waiting_for<'a>(&self, number: Number, recipients: &'a [u8]) -> impl Iterator<Item = Recipient<'a>> {
        let is_live = move |recipient: &Recipient<'_>| {
            self.find(recipient.queue).is_some_and(|key| self[key].backlog.is_live(number))
        };
        fields(recipients).filter(is_live)
    }

    /// The bytes of all messages in memory.
    pub(crate) fn buffered_bytes(&self) -> usize {
        self.cached_bytes + self.iter().map(|(_, queue)| queue.load().qos0_bytes).sum::<usize>()
    }
}

impl Index<QueueKey> for Queues {
    type Output = Queue;

    #[inline]
    fn index(&self, key: QueueKey) -> &Queue {
        &self.slots[key.index()]
    }
}

impl IndexMut<QueueKey> for Queues {
    #[inline]
    fn index_mut(&mut self, key: QueueKey) -> &mut Queue {
        &mut self.slots[key.index()]
    }
}
