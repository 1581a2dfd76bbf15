//! Reads backlogs back for their consumers: only the extents that hold a queue's own messages, a few at a time.

use alloc::{collections::BTreeMap, vec, vec::Vec};
use core::{ops::Range, time::Duration};

use super::peek::{PeekId, Peeks};
use crate::{
    DiskOp, FileName,
    clock::Time,
    codec::fields,
    journal::{Batch, Entry, Found, Journal, Recipient, Scan},
    message::Number,
    queue::{Extent, Health, Item, Place, QueueId, QueueKey, Queues, READ_BYTES, Reading},
    report::Report,
};

const MAX_JOBS: usize = 64;
const MAX_BYTES_OUT: usize = 4 << 20;
const MAX_EXTENTS_PER_JOB: usize = 128;
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub(super) enum Goal {
    /// The queue's index record. Without it, `whole_file` is searched.
    Index { whole_file: Extent },
    /// The queue's messages up to `last`.
    Messages { last: Number },
}

/// Whom a read is for.
#[derive(Clone, Copy, Debug)]
enum Reader {
    Consumer(QueueKey),
    Peek(PeekId),
}

#[derive(Debug)]
struct Read {
    reader: Reader,
    file: FileName,
    goal: Goal,
    bytes: usize,
}

pub(super) enum Plan {
    Read(FileName, Goal, Vec<Extent>),
    /// The next messages are not written yet.
    Wait,
    /// There is nothing more up to this number.
    Skip(Number),
}

#[derive(Debug, Default)]
pub(super) struct Loader {
    out: BTreeMap<u32, Read>,
    bytes_out: usize,
    last_ticket: u32,
    /// Queues that wait for a commit.
    unwritten: Vec<QueueKey>,
    /// Queues whose read failed, and when to try again.
    failed: Vec<QueueKey>,
    retry_at: Option<Time>,
    pub(super) peeks: Peeks,
}

impl Loader {
    pub(super) fn is_reading(&self, file: FileName) -> bool {
        self.out.values().any(|read| read.file == file)
    }

    pub(super) fn is_idle(&self) -> bool {
        self.out.is_empty()
    }

    fn has_capacity(&self) -> bool {
        self.out.len() < MAX_JOBS && self.bytes_out < MAX_BYTES_OUT
    }

    pub(super) fn deadline(&self, queues: &Queues, now: Time) -> Option<Time> {
        let is_wanted = !queues.wanted.is_empty() || self.peeks.want_a_read();
        if self.has_capacity() && is_wanted { Some(now) } else { self.retry_at }
    }

    pub(super) fn after_commit(&mut self, queues: &mut Queues) {
        queues.wanted.extend(self.unwritten.drain(..));
        self.peeks.after_commit();
    }

    /// The ticket and steps of the next read. Queues that turn out to need none go into `woken`.
    pub(super) fn poll(
        &mut self,
        queues: &mut Queues,
        journal: &mut Journal,
        woken: &mut Vec<QueueKey>,
    ) -> Option<(u32, Vec<DiskOp>)> {
        if self.retry_at.take_if(|at| *at <= journal.now()).is_some() {
            queues.wanted.extend(self.failed.drain(..));
        }
        if self.has_capacity()
            && let Some((id, (file, goal, extents))) = self.peeks.next_read(queues, journal)
        {
            return Some(self.begin(Reader::Peek(id), file, goal, extents));
        }
        while self.has_capacity() {
            let key = queues.wanted.pop_front()?;
            if queues.get_mut(key).is_none_or(|queue| queue.reading != Reading::Wanted) {
                continue;
            }
            let gap = queues[key].line.as_ref().and_then(|line| line.gap());
            match gap.map(|gap| plan(queues, key, gap, None, journal.now())) {
                Some(Plan::Read(file, goal, extents)) => {
                    let (ticket, ops) = self.begin(Reader::Consumer(key), file, goal, extents);
                    queues[key].reading = Reading::Out(ticket);
                    return Some((ticket, ops));
                }
                Some(Plan::Wait) => {
                    journal.gate();
                    self.unwritten.push(key);
                    continue;
                }
                Some(Plan::Skip(last)) => queues.put_back(key, core::iter::empty(), last),
                None => {}
            }
            queues[key].reading = Reading::No;
            woken.push(key);
        }
        None
    }

    fn begin(&mut self, reader: Reader, file: FileName, goal: Goal, extents: Vec<Extent>) -> (u32, Vec<DiskOp>) {
        let bytes = extents.iter().map(|extent| extent.length as usize).sum();
        self.last_ticket = self.last_ticket.checked_add(1).unwrap_or(1);
        self.bytes_out += bytes;
        self.out.insert(self.last_ticket, Read { reader, file, goal, bytes });
        let read = |Extent { offset, length, .. }| DiskOp::read(file, offset, length);
        (self.last_ticket, extents.into_iter().map(read).collect())
    }

    /// Takes the result of a read, and gives the queue that can now go on.
    pub(super) fn finish(
        &mut self,
        ticket: u32,
        ops: Option<&[DiskOp]>,
        queues: &mut Queues,
        now: Time,
        report: &mut Report,
    ) -> Option<QueueKey> {
        let Read { reader, file, goal, bytes } = self.out.remove(&ticket)?;
        self.bytes_out -= bytes;
        let mut damage = None;
        let woken = match reader {
            Reader::Consumer(key) => {
                let queue = queues.get_mut(key).filter(|queue| queue.reading == Reading::Out(ticket))?;
                let Some(ops) = ops else {
                    queue.reading = Reading::Wanted;
                    self.failed.push(key);
                    self.retry_at.get_or_insert(now + RETRY_AFTER);
                    return None;
                };
                queue.reading = Reading::No;
                let (id, entries) = (queue.id, entries(ops, &mut damage));
                match (goal, &mut queue.line) {
                    (Goal::Index { whole_file }, Some(line)) => {
                        line.index = Some((file, index(entries, id, whole_file)))
                    }
                    (Goal::Index { .. }, None) => {}
                    (Goal::Messages { last }, _) => queues.put_back(key, items(entries, id, last), last),
                }
                Some(key)
            }
            Reader::Peek(id) => {
                let (peek, entries) = (self.peeks.resume(id, ops.is_some())?, entries(ops?, &mut damage));
                match goal {
                    Goal::Index { whole_file } => peek.index = Some((file, index(entries, peek.queue, whole_file))),
                    Goal::Messages { last } => peek.take(items(entries, peek.queue, last), last, queues),
                }
                None
            }
        };
        if let Some(range) = damage
            && queues.segments.named(file).is_some_and(|segment| segment.health != Health::Damaged)
        {
            queues.segments.found_damage(file, range, report);
        }
        woken
    }
}

/// The entries that were read. The first `damage` among them is noted as it is passed.
fn entries<'a>(ops: &'a [DiskOp], damage: &mut Option<Range<u32>>) -> impl Iterator<Item = Entry<'a>> {
    ops.iter().filter_map(Scan::of_read).flatten().filter_map(|found| match found {
        Found::Record(record) => record.entry(),
        Found::Damage(range) => {
            damage.get_or_insert(range);
            None
        }
    })
}

fn index<'a>(mut entries: impl Iterator<Item = Entry<'a>>, id: QueueId, whole_file: Extent) -> Vec<Extent> {
    match entries.next() {
        Some(Entry::Index { queue, extents }) if queue == id => extents,
        _ => vec![whole_file],
    }
}

fn items<'a>(entries: impl Iterator<Item = Entry<'a>>, id: QueueId, last: Number) -> impl Iterator<Item = Item<'a>> {
    entries.filter_map(move |entry| {
        let Entry::Message { number, recipients, message } = entry else { return None };
        let delivery = fields(recipients).find(|recipient: &Recipient<'_>| recipient.queue == id)?.delivery;
        (number <= last).then_some(Item { number, stored: true, gate: Batch::NONE, delivery, message })
    })
}

/// What to read next of a queue's messages from `first` to `last`. A reader may have an `index` record of its own.
pub(super) fn plan(
    queues: &mut Queues,
    key: QueueKey,
    (first, last): (Number, Number),
    index: Option<&(FileName, Vec<Extent>)>,
    now: Time,
) -> Plan {
    let backlog = &queues[key].backlog;
    let span_index = backlog.span_index(first);
    let Some(span_last) = backlog.spans.get(span_index).map(|span| span.last) else { return Plan::Skip(last) };
    let Some(segment) = queues.segments.holding(span_last) else { return Plan::Skip(span_last) };
    segment.used = now;
    let (file, readable, length) = (segment.file.name(), segment.readable, segment.file.length);
    // What a crash or damage has cut from a file will never be written.
    let will_grow = segment.growing;

    let queue = &queues[key];
    let one;
    let extents = match (
        &queue.backlog.spans[span_index].place,
        index.or(queue.line.as_ref().and_then(|line| line.index.as_ref())),
    ) {
        (Place::One { offset, length }, _) => {
            one = [Extent { last: span_last, offset: *offset, length: *length }];
            &one[..]
        }
        (Place::Listed { extents }, _) => &extents.0[..],
        (Place::Indexed { .. }, Some((indexed, extents))) if *indexed == file => &extents[..],
        (Place::Indexed { .. }, _) if will_grow => return Plan::Wait,
        (Place::Indexed { offset, length: index_length }, _) => {
            let index = Extent { last: span_last, offset: *offset, length: length.min(*index_length) };
            return Plan::Read(
                file,
                Goal::Index { whole_file: Extent { last: span_last, offset: 0, length } },
                vec![index],
            );
        }
    };
    let ahead = &extents[extents.partition_point(|extent| extent.last < first)..];
    if ahead.first().is_none_or(|extent| extent.length == 0 || !will_grow && extent.end() > readable) {
        return Plan::Skip(span_last);
    }

    let mut budget = if queues.has_cache_room(key, READ_BYTES) { READ_BYTES } else { 0 };
    let mut chosen = Vec::new();
    for extent in ahead.iter().take(MAX_EXTENTS_PER_JOB).take_while(|extent| extent.end() <= readable) {
        chosen.push(*extent);
        budget = budget.saturating_sub(extent.length as usize);
        if budget == 0 || extent.last >= last {
            break;
        }
    }
    match chosen.last() {
        Some(&Extent { last, .. }) => Plan::Read(file, Goal::Messages { last }, chosen),
        None => Plan::Wait,
    }
}
