//! Reads backlogs back for their consumers: only the extents that hold a queue's own messages, a few at a time.

use alloc::{collections::BTreeMap, vec, vec::Vec};
use core::{ops::Range, time::Duration};

use crate::{
    DiskOp, FileName,
    clock::Time,
    codec::fields,
    journal::{Batch, Entry, Found, Journal, Recipient, Scan},
    message::Number,
    queue::{Extent, Health, Item, Place, QueueKey, Queues, READ_BYTES, Reading},
    report::Report,
};

const MAX_JOBS: usize = 64;
const MAX_BYTES_OUT: usize = 4 << 20;
const MAX_EXTENTS_PER_JOB: usize = 128;
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
enum Goal {
    /// The queue's index record. Without it, `whole_file` is searched.
    Index { whole_file: Extent },
    /// The queue's messages up to `last`.
    Messages { last: Number },
}

#[derive(Debug)]
struct Read {
    queue: QueueKey,
    file: FileName,
    goal: Goal,
    bytes: usize,
}

enum Plan {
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
        if self.has_capacity() && !queues.wanted.is_empty() { Some(now) } else { self.retry_at }
    }

    pub(super) fn after_commit(&mut self, queues: &mut Queues) {
        queues.wanted.extend(self.unwritten.drain(..));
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
        while self.has_capacity() {
            let key = queues.wanted.pop_front()?;
            if queues.get_mut(key).is_none_or(|queue| queue.reading != Reading::Wanted) {
                continue;
            }
            match plan(queues, key, journal.now()) {
                Some(Plan::Read(file, goal, extents)) => {
                    let bytes = extents.iter().map(|extent| extent.length as usize).sum();
                    self.last_ticket = self.last_ticket.checked_add(1).unwrap_or(1);
                    self.bytes_out += bytes;
                    self.out.insert(self.last_ticket, Read { queue: key, file, goal, bytes });
                    queues[key].reading = Reading::Out(self.last_ticket);
                    let read = |Extent { offset, length, .. }| DiskOp::read(file, offset, length);
                    return Some((self.last_ticket, extents.into_iter().map(read).collect()));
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

    /// Takes the result of a read, and gives the queue that can now go on.
    pub(super) fn finish(
        &mut self,
        ticket: u32,
        ops: Option<&[DiskOp]>,
        queues: &mut Queues,
        now: Time,
        report: &mut Report,
    ) -> Option<QueueKey> {
        let Read { queue: key, file, goal, bytes } = self.out.remove(&ticket)?;
        self.bytes_out -= bytes;
        let queue = queues.get_mut(key).filter(|queue| queue.reading == Reading::Out(ticket))?;
        let Some(ops) = ops else {
            queue.reading = Reading::Wanted;
            self.failed.push(key);
            self.retry_at.get_or_insert(now + RETRY_AFTER);
            return None;
        };
        queue.reading = Reading::No;
        let id = queue.id;

        let mut damage: Option<Range<u32>> = None;
        let mut entries = ops.iter().filter_map(Scan::of_read).flatten().filter_map(|found| match found {
            Found::Record(record) => record.entry(),
            Found::Damage(range) => {
                damage.get_or_insert(range);
                None
            }
        });
        match goal {
            Goal::Index { whole_file } => {
                let extents = match entries.next() {
                    Some(Entry::Index { queue, extents }) if queue == id => extents,
                    _ => vec![whole_file],
                };
                if let Some(line) = &mut queue.line {
                    line.index = Some((file, extents));
                }
            }
            Goal::Messages { last } => {
                let items = entries.filter_map(|entry| {
                    let Entry::Message { number, recipients, message } = entry else { return None };
                    let delivery = fields(recipients).find(|recipient: &Recipient<'_>| recipient.queue == id)?.delivery;
                    (number <= last).then_some(Item { number, stored: true, gate: Batch::NONE, delivery, message })
                });
                queues.put_back(key, items, last);
            }
        }
        if let Some(range) = damage
            && queues.segments.named(file).is_some_and(|segment| segment.health != Health::Damaged)
        {
            queues.segments.found_damage(file, range, report);
        }
        Some(key)
    }
}

/// What to read next for a queue, if it still has a gap.
fn plan(queues: &mut Queues, key: QueueKey, now: Time) -> Option<Plan> {
    let (first, last) = queues[key].line.as_ref()?.gap()?;
    let backlog = &queues[key].backlog;
    let span_index = backlog.span_index(first);
    let Some(span_last) = backlog.spans.get(span_index).map(|span| span.last) else { return Some(Plan::Skip(last)) };
    let Some(segment) = queues.segments.holding(span_last) else { return Some(Plan::Skip(span_last)) };
    segment.used = now;
    let (file, readable, length) = (segment.file.name(), segment.readable, segment.file.length);
    // What a crash or damage has cut from a file will never be written.
    let will_grow = segment.growing;

    let queue = &queues[key];
    let one;
    let extents = match (&queue.backlog.spans[span_index].place, &queue.line.as_ref()?.index) {
        (Place::One { offset, length }, _) => {
            one = [Extent { last: span_last, offset: *offset, length: *length }];
            &one[..]
        }
        (Place::Listed { extents }, _) => &extents.0[..],
        (Place::Indexed { .. }, Some((indexed, extents))) if *indexed == file => &extents[..],
        (Place::Indexed { .. }, _) if will_grow => return Some(Plan::Wait),
        (Place::Indexed { offset, length: index_length }, _) => {
            let index = Extent { last: span_last, offset: *offset, length: length.min(*index_length) };
            return Some(Plan::Read(
                file,
                Goal::Index { whole_file: Extent { last: span_last, offset: 0, length } },
                vec![index],
            ));
        }
    };
    let ahead = &extents[extents.partition_point(|extent| extent.last < first)..];
    if ahead.first().is_none_or(|extent| extent.length == 0 || !will_grow && extent.end() > readable) {
        return Some(Plan::Skip(span_last));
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
    Some(match chosen.last() {
        Some(&Extent { last, .. }) => Plan::Read(file, Goal::Messages { last }, chosen),
        None => Plan::Wait,
    })
}
