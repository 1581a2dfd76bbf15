//! Accounts for every delivery. It keeps a counter for each stream and an entry for each gap, and none for a message.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use hdrhistogram::Histogram;

use super::{Extent, Plan, STAMP_BYTES, Shape, stamp::Stamp};

/// The result of a run. All but `sent` and `unsent` count deliveries, of which one message may have many.
#[derive(Clone, Debug)]
pub(crate) struct Tally {
    pub(crate) sent: u64,
    /// Due, and never taken by the broker.
    pub(crate) unsent: u64,
    pub(crate) unacknowledged: u64,
    /// Without duplicates.
    pub(crate) delivered: u64,
    pub(crate) lost: u64,
    pub(crate) duplicated: u64,
    pub(crate) reordered: u64,
    /// Subscriptions that were made and ended meanwhile.
    pub(crate) churned: u64,
    /// From the start of the phase in which messages arrive until the last does, and at least any planned time.
    pub(crate) elapsed: Duration,
    /// Empty where payloads have no stamp, or subscribers are late.
    pub(crate) latency_nanos: Histogram<u64>,
}

/// The first of a message.
struct Arrival {
    /// How many deliveries it has made or overtaken.
    passed: u64,
    is_in_order: bool,
}

/// A set of places that is full up to a point, and has a bit for each from there on.
#[derive(Clone, Default)]
struct Seen {
    full_words: u64,
    words: VecDeque<u64>,
}

impl Seen {
    /// Tells whether the place is new.
    fn insert(&mut self, place: u64) -> bool {
        let Some(index) = (place / 64).checked_sub(self.full_words).map(|index| index as usize) else { return false };
        if index >= self.words.len() {
            self.words.resize(index + 1, 0);
        }
        let bit = 1 << (place % 64);
        let is_new = self.words[index] & bit == 0;
        self.words[index] |= bit;
        while self.words.front() == Some(&u64::MAX) {
            self.words.pop_front();
            self.full_words += 1;
        }
        is_new
    }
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
    /// For each topic of a shared subscription, the places that any member has had.
    shared: Vec<Seen>,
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
            churned: 0,
            elapsed: match plan.extent {
                Extent::Time(time) if !plan.is_late => time,
                _ => Duration::ZERO,
            },
            latency_nanos: Histogram::new_with_max(u64::MAX, 3).expect("these bounds are valid"),
        };
        let (sent, next) = (vec![0; plan.publishers], vec![0; plan.streams()]);
        let shared = vec![Seen::default(); if plan.shape == Shape::Shared { plan.publishers * plan.topics } else { 0 }];
        Self { plan, run, passed: sent.clone(), sent, next, shared, gaps: BTreeMap::new(), tally }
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
        let publisher = match payload.len() {
            length if length != self.plan.payload_bytes => return None,
            STAMP_BYTES.. => self.count_stamped(subscriber, Stamp::read(payload)?, now)?,
            _ => self.count_unstamped(subscriber)?,
        };
        self.tally.delivered += 1;
        self.tally.elapsed = self.tally.elapsed.max(now);
        Some(publisher)
    }

    /// Only pairs may go without stamps, so the publisher is known, and its messages can be counted.
    fn count_unstamped(&mut self, pair: usize) -> Option<usize> {
        if self.passed[pair] == self.sent[pair] {
            self.tally.duplicated += 1;
            return None;
        }
        self.passed[pair] += 1;
        Some(pair)
    }

    fn count_stamped(&mut self, subscriber: usize, stamp: Stamp, now: Duration) -> Option<usize> {
        let (plan, publisher) = (self.plan, stamp.publisher as usize);
        if stamp.run != self.run || stamp.sequence >= *self.sent.get(publisher)? {
            return None;
        }
        let pair = match plan.shape {
            Shape::Pairs => (subscriber == publisher).then_some(publisher)?,
            Shape::All => subscriber * plan.publishers + publisher,
            Shape::Shared => publisher,
        };
        let topics = plan.topics as u64;
        let (stream, place) = (pair * plan.topics + (stamp.sequence % topics) as usize, stamp.sequence / topics);
        let arrival = match plan.shape {
            Shape::Shared => self.arrive_in_share(subscriber, stream, place),
            _ => self.arrive(stream, place),
        };
        let Some(Arrival { passed, is_in_order }) = arrival else {
            self.tally.duplicated += 1;
            return None;
        };
        self.passed[publisher] += passed;
        self.tally.reordered += u64::from(!is_in_order);
        if !plan.is_late {
            self.tally.latency_nanos.saturating_record((now.as_nanos() as u64).saturating_sub(stamp.nanos));
        }
        Some(publisher)
    }

    fn arrive(&mut self, stream: usize, place: u64) -> Option<Arrival> {
        let next = self.next[stream];
        if place < next {
            return self.fill_gap(stream, place).then_some(Arrival { passed: 0, is_in_order: false });
        }
        if place > next {
            self.gaps.insert((stream, next), place);
        }
        self.next[stream] = place + 1;
        Some(Arrival { passed: place + 1 - next, is_in_order: true })
    }

    /// Members overtake each other all the time, so order holds only within the share of each.
    fn arrive_in_share(&mut self, member: usize, stream: usize, place: u64) -> Option<Arrival> {
        let next = &mut self.next[member * self.shared.len() + stream];
        self.shared[stream].insert(place).then(|| {
            let is_in_order = place >= *next;
            *next = (place + 1).max(*next);
            Arrival { passed: 1, is_in_order }
        })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_new_only_once_whether_it_is_ahead_of_a_gap_or_long_past() {
        let mut seen = Seen::default();
        assert!((0..200).rev().filter(|&place| place != 130).all(|place| seen.insert(place)));
        assert_eq!((seen.full_words, seen.words.len()), (2, 2));
        assert_eq!(
            [0, 127, 129, 199, 130, 130, 200].map(|place| seen.insert(place)),
            [false, false, false, false, true, false, true]
        );
        assert_eq!((seen.full_words, seen.words.len()), (3, 1));
    }
}
