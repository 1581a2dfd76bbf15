//! Reads part of a backlog for an operator, beside its consumer and without moving it.

use alloc::{boxed::Box, collections::BTreeMap, vec::Vec};
use core::ops::Range;

use super::loader::{Goal, Plan, plan};
use crate::{
    FileName,
    inspect::MAX_PAGE_BYTES,
    journal::{Batch, Journal},
    message::Number,
    queue::{Extent, Item, QueueId, Queues},
    session::Parcel,
};

type Read = (FileName, Goal, Vec<Extent>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PeekId(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Wanted,
    Reading,
    /// Its next messages wait for a commit.
    Unwritten,
    Done,
    Failed,
}

#[derive(Debug)]
pub(crate) struct Peek {
    pub(crate) queue: QueueId,
    /// The numbers that it has not looked at.
    pub(crate) rest: Range<Number>,
    pub(crate) found: Vec<(Number, Box<Parcel>)>,
    most: usize,
    bytes: usize,
    pub(super) index: Option<(FileName, Vec<Extent>)>,
    stage: Stage,
}

impl Peek {
    pub(crate) fn has_failed(&self) -> bool {
        self.stage == Stage::Failed
    }

    fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Done | Stage::Failed)
    }

    fn is_full(&self) -> bool {
        self.found.len() >= self.most || self.bytes >= MAX_PAGE_BYTES
    }

    /// Takes what was read, which is all that there is up to `last`.
    pub(super) fn take<'a>(&mut self, items: impl Iterator<Item = Item<'a>>, last: Number, queues: &Queues) {
        let Some(key) = queues.find(self.queue) else { return };
        for item in items {
            if self.rest.contains(&item.number) && queues[key].backlog.is_live(item.number) {
                self.found.push((item.number, Parcel::new(item.delivery, &item.message, Batch::NONE, None)));
                (self.rest.start, self.bytes) = (item.number.next(), self.bytes + item.message.weight() as usize);
                if self.is_full() {
                    return;
                }
            }
        }
        self.rest.start = self.rest.start.max(last.next());
    }

    fn next_read(&mut self, queues: &mut Queues, journal: &mut Journal) -> Option<Read> {
        self.stage = Stage::Done;
        while !self.is_full() && !self.rest.is_empty() {
            let live = queues.find(self.queue).and_then(|key| Some((key, queues[key].backlog.bounds()?.0)));
            let Some((key, first)) = live.filter(|(_, first)| *first < self.rest.end) else {
                self.rest.start = self.rest.end;
                break;
            };
            let numbers = (first.max(self.rest.start), Number::from(u64::from(self.rest.end) - 1));
            match plan(queues, key, numbers, self.index.as_ref(), journal.now()) {
                Plan::Read(file, goal, extents) => {
                    self.stage = Stage::Reading;
                    return Some((file, goal, extents));
                }
                Plan::Wait => {
                    journal.gate();
                    self.stage = Stage::Unwritten;
                    break;
                }
                Plan::Skip(last) => self.rest.start = last.next(),
            }
        }
        None
    }
}

#[derive(Debug, Default)]
pub(crate) struct Peeks {
    all: BTreeMap<PeekId, Peek>,
    last: u64,
}

impl Peeks {
    /// Starts reading the first of a queue's stored messages within `numbers`, up to `most` or a page's size.
    pub(crate) fn begin(&mut self, queue: QueueId, numbers: Range<Number>, most: usize) -> PeekId {
        self.last += 1;
        let peek = Peek { queue, rest: numbers, found: Vec::new(), most, bytes: 0, index: None, stage: Stage::Wanted };
        self.all.insert(PeekId(self.last), peek);
        PeekId(self.last)
    }

    pub(crate) fn is_over(&self, id: PeekId) -> bool {
        self.all.get(&id).is_none_or(Peek::is_over)
    }

    /// Ends a peek, whether or not it is over.
    pub(crate) fn end(&mut self, id: PeekId) -> Option<Peek> {
        self.all.remove(&id)
    }

    pub(super) fn want_a_read(&self) -> bool {
        self.all.values().any(|peek| peek.stage == Stage::Wanted)
    }

    pub(super) fn after_commit(&mut self) {
        self.all.values_mut().filter(|peek| peek.stage == Stage::Unwritten).for_each(|peek| peek.stage = Stage::Wanted);
    }

    pub(super) fn next_read(&mut self, queues: &mut Queues, journal: &mut Journal) -> Option<(PeekId, Read)> {
        let mut wanted = self.all.iter_mut().filter(|(_, peek)| peek.stage == Stage::Wanted);
        wanted.find_map(|(id, peek)| Some((*id, peek.next_read(queues, journal)?)))
    }

    /// A read has ended. Gives the peek that is to take its result.
    pub(super) fn resume(&mut self, id: PeekId, succeeded: bool) -> Option<&mut Peek> {
        let peek = self.all.get_mut(&id)?;
        peek.stage = if succeeded { Stage::Wanted } else { Stage::Failed };
        succeeded.then_some(peek)
    }
}
