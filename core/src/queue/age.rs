//! The age of a queue's oldest message, without a read and with nothing kept for each message.
//!
//! A span knows when its first message was published. Once that is gone, a timeline tells about when any number was
//! given out. Both can only err towards an earlier time.

use alloc::vec::Vec;
use core::time::Duration;

use super::{Place, QueueKey, Queues};
use crate::{
    clock::{Time, earlier},
    message::Number,
};

const STEP: Duration = Duration::from_secs(1);
const MAX_POINTS: usize = 4096;
/// A full timeline keeps points that are this part of their age apart, and a checkpoint fewer still.
const THINNING: u32 = 128;
const STORED_THINNING: u32 = 32;

fn thin(points: &mut Vec<(Number, Time)>, now: Time, part: u32) {
    points.dedup_by(|(_, time), (_, kept)| time.since(*kept) < now.since(*time) / part);
}

/// Stored messages with the times at which they were published, both rising.
#[derive(Debug, Default)]
pub(super) struct Timeline {
    points: Vec<(Number, Time)>,
    next: Time,
}

impl Timeline {
    #[inline]
    pub(super) fn note(&mut self, number: Number, published: Time) {
        if self.next <= published {
            self.push(number, published);
        }
    }

    #[cold]
    fn push(&mut self, number: Number, now: Time) {
        if self.points.len() >= MAX_POINTS {
            thin(&mut self.points, now, THINNING);
        }
        self.points.push((number, now));
        self.next = now + STEP;
    }

    /// No message from this number on was published before.
    fn at(&self, number: Number) -> Time {
        let known = self.points.partition_point(|(first, _)| *first <= number);
        known.checked_sub(1).map(|index| self.points[index].1).unwrap_or_default()
    }
}

impl Queues {
    /// The part of the timeline that a checkpoint holds.
    pub(crate) fn stored_timeline(&self) -> Vec<(Number, Time)> {
        let durable = self.iter().filter(|(_, queue)| queue.durable);
        let oldest = durable.filter_map(|(_, queue)| queue.backlog.spans.front()).map(|span| span.since).min();
        let needed = self.timeline.points.iter().filter(|(_, time)| oldest.is_some_and(|oldest| oldest < *time));
        let mut points = needed.copied().collect();
        thin(&mut points, self.timeline.next, STORED_THINNING);
        points
    }

    pub(crate) fn restore_timeline(&mut self, points: &[(Number, Time)]) {
        points.iter().for_each(|(number, published)| self.timeline.note(*number, *published));
    }

    /// When the oldest of the queue's stored messages was published.
    pub(crate) fn oldest_stored(&self, key: QueueKey) -> Option<Time> {
        let backlog = &self[key].backlog;
        let (span, (mut number, _)) = backlog.spans.front().zip(backlog.bounds())?;
        // After a pause, the next message is much later than the cursor. Its extent was written at one time.
        if let Place::Listed { extents } = &span.place
            && let next @ 1.. = extents.0.partition_point(|extent| extent.last < number)
            && self.segments.all.last().is_some_and(|segment| segment.file.first <= number)
        {
            number = extents.0.get(next).map_or(number, |extent| extent.last);
        }
        Some(span.since.max(self.timeline.at(number)))
    }

    /// The same for all its QoS 1 and 2 messages.
    pub(crate) fn oldest(&self, key: QueueKey) -> Option<Time> {
        let line = self[key].line.as_ref().filter(|line| line.load().unstored_messages > 0);
        earlier(self.oldest_stored(key), line.and_then(|line| line.kept().next()).map(|item| item.message.received))
    }
}
