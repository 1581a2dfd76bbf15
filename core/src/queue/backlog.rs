//! A queue's positions in the journal: one span for each file that holds its messages, and nothing for each message.
//!
//! A stored message is live while it is at or past the cursor, or is among those taken. A span is given up only when
//! that holds for none of its messages. Its counts never decide that, so a damaged record that upsets them loses no other.

use alloc::{collections::VecDeque, vec::Vec};
use core::ops::Range;

use super::{Place, Segment, Segments, Span, Spot};
use crate::{
    clock::Time,
    codec::as_fields,
    message::{Message, Number},
    sparse::Blank,
};

/// A message that the consumer has, and has not finished with.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Taken {
    number: Number,
    weight: u32,
}

as_fields!(Taken { number, weight });

#[derive(Debug, Default)]
pub(crate) struct Backlog {
    pub(crate) spans: VecDeque<Span>,
    /// In order, and all before the cursor.
    pub(crate) taken: VecDeque<Taken>,
    pub(crate) cursor: Number,
    pub(crate) totals: Totals,
}

impl Blank for Backlog {
    const BLANK: &Self = &Self {
        spans: VecDeque::new(),
        taken: VecDeque::new(),
        cursor: Number::ZERO,
        totals: Totals { messages: 0, bytes: 0, share: 0, expires: None },
    };
}

/// The sums over a backlog's spans.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Totals {
    pub(crate) messages: u64,
    pub(crate) bytes: u64,
    pub(crate) share: u64,
    /// No message expires before this.
    pub(crate) expires: Option<Time>,
}

impl Totals {
    fn add(&mut self, span: &Span, segment: Option<&mut Segment>) {
        self.messages += u64::from(span.messages);
        self.bytes += u64::from(span.bytes);
        self.share += u64::from(span.share);
        if let Some(segment) = segment {
            segment.spans += 1;
            segment.live_bytes += u64::from(span.share);
        }
    }

    fn remove(&mut self, span: &Span, segments: &mut Segments) {
        self.messages -= u64::from(span.messages);
        self.bytes -= u64::from(span.bytes);
        self.share -= u64::from(span.share);
        if let Some(segment) = segments.holding(span.last) {
            segment.spans = segment.spans.saturating_sub(1);
            segment.live_bytes = segment.live_bytes.saturating_sub(span.share.into());
        }
        segments.changed = true;
    }
}

impl Backlog {
    /// Adds a message in the last segment, and tells whether its span has just come to need an index record.
    #[inline]
    pub(crate) fn push(&mut self, number: Number, message: &Message<'_>, spot: Spot, segment: &mut Segment) -> bool {
        let weight = message.weight();
        match self.spans.back_mut() {
            Some(span) if span.last >= segment.file.first => {
                self.totals.messages += 1;
                self.totals.bytes += u64::from(weight);
                self.totals.share += u64::from(spot.share);
                segment.live_bytes += u64::from(spot.share);
                span.add(number, weight, spot)
            }
            _ => {
                self.push_span(Span::new(number, message, spot), Some(segment));
                false
            }
        }
    }

    /// Takes a checkpoint's positions. One that is out of order could be found and never settled, so it is put right.
    pub(super) fn restore(&mut self, cursor: Number, mut taken: Vec<Taken>) {
        taken.retain(|taken| taken.number < cursor);
        taken.sort_unstable_by_key(|taken| taken.number);
        taken.dedup_by_key(|taken| taken.number);
        (self.cursor, self.taken) = (cursor, taken.into());
    }

    pub(crate) fn push_span(&mut self, span: Span, segment: Option<&mut Segment>) {
        self.totals.add(&span, segment);
        // Most queues never have a second span, and there may be a great many of them.
        if self.spans.capacity() == 0 {
            self.spans.reserve_exact(1);
        }
        self.spans.push_back(span);
    }

    pub(crate) fn is_live(&self, number: Number) -> bool {
        number >= self.cursor || self.taken_index(number).is_some()
    }

    /// The first and last numbers that can be live.
    pub(crate) fn bounds(&self) -> Option<(Number, Number)> {
        Some((self.taken.front().map_or(self.cursor, |taken| taken.number), self.spans.back()?.last))
    }

    /// The index of the span that holds the message, or else of the next span.
    #[inline]
    pub(crate) fn span_index(&self, number: Number) -> usize {
        match self.spans.front() {
            Some(span) if span.last < number => self.spans.partition_point(|span| span.last < number),
            _ => 0,
        }
    }

    /// The first taken message within `numbers`.
    pub(super) fn first_taken(&self, numbers: &Range<Number>) -> Option<Number> {
        let first = self.taken.get(self.taken.partition_point(|taken| taken.number < numbers.start))?;
        Some(first.number).filter(|number| *number < numbers.end)
    }

    #[inline]
    fn taken_index(&self, number: Number) -> Option<usize> {
        if self.taken.front()?.number == number {
            return Some(0);
        }
        self.taken.binary_search_by_key(&number, |taken| taken.number).ok()
    }

    /// Hands a message to the consumer. Like the next two, it gives the number of messages found to be lost.
    #[inline]
    pub(crate) fn take(&mut self, number: Number, weight: u32, segments: &mut Segments) -> u64 {
        if number < self.cursor {
            return 0;
        }
        self.taken.push_back(Taken { number, weight });
        let passed_a_span = self.spans.get(self.span_index(self.cursor)).is_some_and(|span| span.last < number);
        if passed_a_span {
            return self.skip(number.next(), segments);
        }
        self.cursor = number.next();
        0
    }

    /// Finishes with a taken message.
    #[inline]
    pub(crate) fn settle(&mut self, number: Number, segments: &mut Segments) -> u64 {
        let taken = match self.taken_index(number) {
            Some(0) => self.taken.pop_front(),
            Some(index) => self.taken.remove(index),
            None => None,
        };
        let index = self.span_index(number);
        let Some(taken) = taken else { return 0 };
        self.reduce(index, 1, taken.weight, segments);
        self.release_if_finished(index, segments).unwrap_or(0)
    }

    /// Takes messages off the counts of a span.
    #[inline]
    fn reduce(&mut self, index: usize, messages: u32, bytes: u32, segments: &mut Segments) {
        let Some(span) = self.spans.get_mut(index) else { return };
        let (messages, bytes) = (span.messages.min(messages), span.bytes.min(bytes));
        let share = (u64::from(span.share) * u64::from(bytes)).checked_div(span.bytes.into()).unwrap_or(0);
        span.messages -= messages;
        span.bytes -= bytes;
        span.share -= share as u32;
        self.totals.messages -= u64::from(messages);
        self.totals.bytes -= u64::from(bytes);
        self.totals.share -= share;
        if let Some(segment) = segments.holding(span.last) {
            segment.live_bytes = segment.live_bytes.saturating_sub(share);
        }
    }

    /// Moves the cursor past messages that could not be read.
    pub(crate) fn skip(&mut self, cursor: Number, segments: &mut Segments) -> u64 {
        let passed = self.span_index(self.cursor)..self.span_index(cursor);
        self.cursor = self.cursor.max(cursor);
        passed.rev().filter_map(|index| self.release_if_finished(index, segments)).sum()
    }

    /// Gives up a span that has no live message, and tells how many it never delivered.
    #[inline]
    fn release_if_finished(&mut self, index: usize, segments: &mut Segments) -> Option<u64> {
        let last = self.spans.get(index)?.last;
        let first_taken = match index.checked_sub(1) {
            Some(before) => self.taken.partition_point(|taken| taken.number <= self.spans[before].last),
            None => 0,
        };
        if self.cursor <= last || self.taken.get(first_taken).is_some_and(|taken| taken.number <= last) {
            return None;
        }
        let span = self.spans.remove(index)?;
        self.totals.remove(&span, segments);
        Some(span.messages.into())
    }

    /// Is done with every message before `cursor`, of which at least `messages` with the weight `bytes` were left.
    pub(crate) fn discard(&mut self, cursor: Number, mut messages: u64, mut bytes: u64, segments: &mut Segments) {
        self.cursor = self.cursor.max(cursor);
        self.taken.retain(|taken| taken.number >= cursor);
        for span in self.spans.drain(..self.span_index(cursor)) {
            (messages, bytes) =
                (messages.saturating_sub(span.messages.into()), bytes.saturating_sub(span.bytes.into()));
            self.totals.remove(&span, segments);
        }
        if let Some(span) = self.spans.front() {
            // Its last message is still to come.
            let messages = messages.min(span.messages.saturating_sub(1).into());
            self.reduce(0, messages as u32, bytes.min(u32::MAX.into()) as u32, segments);
        }
    }

    /// Gives up every span.
    pub(crate) fn clear(&mut self, segments: &mut Segments) {
        for span in self.spans.drain(..) {
            self.totals.remove(&span, segments);
        }
    }

    /// The spans in the files that hold `numbers`.
    pub(crate) fn spans_within(&self, numbers: &Range<Number>) -> Range<usize> {
        self.span_index(numbers.start)..self.span_index(numbers.end)
    }

    /// Replaces the spans within `numbers` by one in `pack`, where compaction put those messages that it `found`.
    pub(crate) fn repack(&mut self, numbers: &Range<Number>, found: Option<Span>, pack: &mut Segment) {
        let old = self.spans_within(numbers);
        if old.is_empty() {
            return;
        }
        let place = Place::One { offset: 0, length: 0 };
        let since = self.spans[old.start].since;
        let mut new = Span { last: numbers.start, since, messages: 0, bytes: 0, share: 0, place };
        for span in self.spans.drain(old.clone()) {
            self.totals.share -= u64::from(span.share);
            new.last = span.last;
            new.messages = new.messages.saturating_add(span.messages);
            new.bytes = new.bytes.saturating_add(span.bytes);
        }
        if let Some(found) = found {
            // Some may have been settled since they were found.
            new.share =
                (u64::from(found.share) * u64::from(new.bytes.min(found.bytes)) / u64::from(found.bytes)) as u32;
            (new.place, new.since) = (found.place, since.max(found.since));
        }
        self.totals.share += u64::from(new.share);
        pack.spans += 1;
        pack.live_bytes += u64::from(new.share);
        self.spans.insert(old.start, new);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_taken_message_of_a_disordered_checkpoint_is_settled_once() {
        let (mut backlog, mut segments) = (Backlog::default(), Segments::default());
        backlog.restore(10.into(), [7, 9, 2, 12, 7, 5].map(|number| Taken { number: number.into(), weight: 1 }).into());
        let settle_first = || {
            let first = backlog.first_taken(&(Number::ZERO..Number::MAX))?;
            backlog.settle(first, &mut segments);
            Some(u64::from(first))
        };
        assert_eq!(Vec::from_iter(core::iter::from_fn(settle_first).take(9)), [2, 5, 7, 9]);
    }
}
