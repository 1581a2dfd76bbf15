//! The stream to one router, as its origin sees it. Messages stay in the queue until a receipt covers them.
//!
//! Nothing is kept for each message that is under way, since a relay may hold millions.

use alloc::collections::{BTreeSet, VecDeque};
use core::time::Duration;

use spinetail_proto_routing::Position;

use crate::{clock::Time, message::Number};

/// A longer log is halved, which only makes the queue's counts lag behind its receipts.
const MAX_LOG: usize = 4096;

/// What one transfer, or several, took from the queue.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sent {
    pub(crate) last: Number,
    pub(crate) messages: u64,
    pub(crate) bytes: u64,
    /// When the last of them was published.
    pub(crate) newest: Time,
}

impl Sent {
    fn and(self, later: Self) -> Self {
        Self { messages: self.messages + later.messages, bytes: self.bytes + later.bytes, ..later }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Outbound {
    /// The latest receipt. Stored.
    pub(crate) receipted: Option<Position>,
    /// A neighbour has confirmed everything up to here. Stored.
    pub(crate) handed: Option<Position>,
    /// Rises each time that the stream starts again from its receipt. Stored.
    pub(crate) round: u32,
    /// Messages that were too large for their path, and are in `unroutable`. Stored.
    pub(crate) diverted: BTreeSet<Number>,
    /// The end of the last transfer, while no receipt covers it.
    pub(crate) sent: Option<Position>,
    log: VecDeque<Sent>,
    log_bytes: u64,
    /// The destination is to be asked what it has.
    pub(crate) ask: bool,
    /// Nothing more is sent until it has answered.
    pub(crate) holding: bool,
    /// How long the next receipt may take.
    pub(crate) patience: Duration,
}

impl Outbound {
    /// The bytes under way, as far as this start knows.
    pub(crate) fn unreceipted_bytes(&self) -> u64 {
        self.log_bytes
    }

    /// The part of the queue that a neighbour has confirmed, as far as this start knows.
    pub(crate) fn handed_on(&self) -> Sent {
        let is_handed = |sent: &&Sent| self.handed.is_some_and(|handed| sent.last <= handed.number.into());
        self.log.iter().take_while(is_handed).copied().fold(Sent::default(), Sent::and)
    }

    pub(crate) fn oldest_sent(&self) -> Option<Sent> {
        self.log.front().copied()
    }

    pub(crate) fn note_sent(&mut self, last: Position, sent: Sent) {
        if self.log.len() >= MAX_LOG {
            let merge = |pair: &[Sent]| pair.iter().copied().fold(Sent::default(), Sent::and);
            self.log = self.log.make_contiguous().chunks(2).map(merge).collect();
        }
        self.sent = Some(last);
        self.log_bytes += sent.bytes;
        self.log.push_back(sent);
    }

    /// Forgets all before `cursor`, and gives what is known to have been there.
    pub(crate) fn settle_before(&mut self, cursor: Number) -> Sent {
        let count = self.log.partition_point(|sent| sent.last < cursor);
        let settled = self.log.drain(..count).fold(Sent::default(), Sent::and);
        self.log_bytes -= settled.bytes;
        let is_settled = |position: &mut Position| Number::from(position.number) < cursor;
        self.sent.take_if(is_settled);
        self.handed.take_if(is_settled);
        while self.diverted.first().is_some_and(|number| *number < cursor) {
            self.diverted.pop_first();
        }
        if self.sent.is_none() {
            (self.ask, self.holding) = (false, false);
            self.log.shrink_to(8);
        }
        settled
    }

    /// Goes back to the end of what was handed on, and gives the first number to send again.
    pub(crate) fn rewind(&mut self, now: Time) -> Number {
        let from = self.handed.map(|handed| Number::from(handed.number).next()).unwrap_or_default();
        self.log.retain(|sent| sent.last < from);
        self.log_bytes = self.log.iter().map(|sent| sent.bytes).sum();
        (self.sent, self.holding) = (None, false);
        if let Some(handed) = self.handed {
            let newest = self.log.back().map_or(now, |sent| sent.newest);
            self.note_sent(handed, Sent { last: handed.number.into(), newest, ..Sent::default() });
        }
        from
    }
}
