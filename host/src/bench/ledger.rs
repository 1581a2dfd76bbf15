//! Accounts for every delivery. It keeps a counter for each stream and an entry for each gap, and none for a message.

use std::{collections::BTreeMap, time::Duration};

use hdrhistogram::Histogram;

use super::{Plan, Shape, stamp::Stamp};

/// The result of a run. All but `sent` and `unsent` count deliveries, of which one message may have many.
#[derive(Clone, Debug)]
pub(crate) struct Tally {
    pub(crate) sent: u64,
    /// Due at a fixed rate, and never taken by the broker.
    pub(crate) unsent: u64,
    pub(crate) unacknowledged: u64,
    /// Without duplicates.
    pub(crate) delivered: u64,
    pub(crate) lost: u64,
    pub(crate) duplicated: u64,
    pub(crate) reordered: u64,
    /// Until the last delivery, and at least the planned duration.
    pub(crate) elapsed: Duration,
    pub(crate) latency_nanos: Histogram<u64>,
}

pub(super) struct Ledger<'a> {
    plan: &'a Plan,
    pub(super) run: u32,
    /// For each publisher.
    sent: Vec<u64>,
    /// For each publisher, the deliveries that have come or been overtaken, so that a loss does not narrow its window.
    passed: Vec<u64>,
    /// For each stream, the place that should come next.
    next: Vec<u64>,
    /// From a stream and the first missing place, to the place after the gap.
    gaps: BTreeMap<(usize, u64), u64>,
    pub(super) tally: Tally,
}

impl<'a> Ledger<'a> {
    pub(super) fn new(plan: &'a Plan, run: u32) -> Self {
        let tally = Tally {
            sent: 0,
            unsent: 0,
            unacknowledged: 0,
            delivered: 0,
            lost: 0,
            duplicated: 0,
            reordered: 0,
            elapsed: plan.duration,
            latency_nanos: Histogram::new_with_max(u64::MAX, 3).expect("these bounds are valid"),
        };
        let (sent, next) = (vec![0; plan.publishers], vec![0; plan.streams()]);
        Self { plan, run, passed: sent.clone(), sent, next, gaps: BTreeMap::new(), tally }
    }

    pub(super) fn sent_by(&self, publisher: usize) -> u64 {
        self.sent[publisher]
    }

    /// How many of the publisher's messages have reached its subscribers, on average.
    pub(super) fn passed_of(&self, publisher: usize) -> u64 {
        self.passed[publisher] / self.plan.audience() as u64
    }

    pub(super) fn outstanding(&self) -> u64 {
        self.tally.sent * self.plan.audience() as u64 - self.tally.delivered
    }

    pub(super) fn count_sent(&mut self, publisher: usize) {
        self.sent[publisher] += 1;
        self.tally.sent += 1;
    }

    /// Gives the publisher, if this is the first arrival of a message that was meant for the subscriber.
    pub(super) fn count_arrival(&mut self, subscriber: usize, payload: &[u8], now: Duration) -> Option<usize> {
        let stamp = Stamp::read(payload).filter(|_| payload.len() == self.plan.payload_bytes)?;
        let publisher = stamp.publisher as usize;
        if stamp.run != self.run || stamp.sequence >= *self.sent.get(publisher)? {
            return None;
        }
        let pair = match self.plan.shape {
            Shape::Pairs => (subscriber == publisher).then_some(publisher)?,
            Shape::All => subscriber * self.plan.publishers + publisher,
        };
        let topics = self.plan.topics as u64;
        let (stream, place) = (pair * self.plan.topics + (stamp.sequence % topics) as usize, stamp.sequence / topics);
        let next = self.next[stream];
        if place >= next {
            if place > next {
                self.gaps.insert((stream, next), place);
            }
            self.passed[publisher] += place + 1 - next;
            self.next[stream] = place + 1;
        } else if self.fill_gap(stream, place) {
            self.tally.reordered += 1;
        } else {
            self.tally.duplicated += 1;
            return None;
        }
        self.tally.delivered += 1;
        self.tally.elapsed = self.tally.elapsed.max(now);
        self.tally.latency_nanos.saturating_record((now.as_nanos() as u64).saturating_sub(stamp.nanos));
        Some(publisher)
    }

    fn fill_gap(&mut self, stream: usize, place: u64) -> bool {
        let before = self.gaps.range((stream, 0)..=(stream, place)).next_back();
        let Some((&(_, start), &end)) = before.filter(|(_, end)| place < **end) else { return false };
        self.gaps.remove(&(stream, start));
        let rest = [(start, place), (place + 1, end)].into_iter().filter(|(start, end)| start < end);
        self.gaps.extend(rest.map(|(start, end)| ((stream, start), end)));
        true
    }
}
