//! True time, and what is due when. Things due at the same moment happen in the order they were planned.

use std::{cmp::Reverse, collections::BinaryHeap, fmt, time::Duration};

use super::{NodeId, Socket};
use crate::Trace;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Due {
    /// Something has reached a socket.
    Socket(Socket),
    /// A node's event loop wakes.
    Turn(NodeId),
    /// A router's timeout may have come.
    Timeout(NodeId),
    /// The next step of a disk job ends.
    DiskStep(NodeId, u64),
    /// One of a node's dials ends.
    Dial(NodeId, u64),
    Alarm(u64),
}

#[derive(Debug)]
pub(crate) struct Agenda {
    pub(crate) now: Duration,
    pub(crate) trace: Trace,
    entries: BinaryHeap<Reverse<(Duration, u64, Due)>>,
    planned: u64,
}

impl Agenda {
    pub(crate) fn new(trace: Trace) -> Self {
        Self { now: Duration::ZERO, trace, entries: BinaryHeap::new(), planned: 0 }
    }

    pub(crate) fn plan(&mut self, time: Duration, due: Due) {
        self.planned += 1;
        self.entries.push(Reverse((time.max(self.now), self.planned, due)));
    }

    /// Moves time to the next entry, or to `limit` if there is none by then.
    pub(crate) fn next(&mut self, limit: Duration) -> Option<Due> {
        if self.entries.peek().is_none_or(|Reverse((time, ..))| *time > limit) {
            self.now = self.now.max(limit);
            return None;
        }
        let Reverse((time, _, due)) = self.entries.pop()?;
        self.now = time;
        Some(due)
    }

    pub(crate) fn note(&mut self, what: fmt::Arguments<'_>) {
        self.trace.note(self.now, what);
    }
}
