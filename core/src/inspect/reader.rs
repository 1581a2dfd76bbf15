//! One page of the QoS 1 and 2 messages of some queues, in order, from the disk and from memory alike.

use alloc::{boxed::Box, vec::Vec};
use core::ops::Range;

use spinetail_proto_mqtt::QoS;

use super::MAX_PAGE_BYTES;
use crate::{
    broker::Parts,
    journal::Batch,
    message::Number,
    queue::{Item, QueueId},
    session::Parcel,
    store::PeekId,
};

/// A copy of a message that is in a queue.
#[derive(Debug)]
pub(super) struct Found {
    pub(super) queue: QueueId,
    pub(super) number: Number,
    pub(super) parcel: Box<Parcel>,
}

#[derive(Debug)]
pub(super) struct Reader {
    peeks: Vec<PeekId>,
    numbers: Range<Number>,
    most: usize,
}

impl Reader {
    pub(super) fn begin(parts: &mut Parts, queues: &[QueueId], numbers: Range<Number>, most: usize) -> Self {
        let peeks = queues.iter().map(|queue| parts.store.peeks_mut().begin(*queue, numbers.clone(), most)).collect();
        Self { peeks, numbers, most }
    }

    pub(super) fn is_ready(&self, parts: &Parts) -> bool {
        self.peeks.iter().all(|id| parts.store.peeks().is_over(*id))
    }

    /// The page, and the numbers that are left. `None` if it was not ready, or a read has failed.
    pub(super) fn end(self, parts: &mut Parts) -> Option<(Vec<Found>, Range<Number>)> {
        let is_ready = self.is_ready(parts);
        let peeks: Vec<_> = self.peeks.iter().filter_map(|id| parts.store.peeks_mut().end(*id)).collect();
        if !is_ready || peeks.iter().any(|peek| peek.has_failed()) {
            return None;
        }
        // All queues are known up to here.
        let mut horizon = peeks.iter().map(|peek| peek.rest.start).fold(self.numbers.end, Number::min);
        let mut page = Vec::new();
        for peek in peeks {
            let queue = peek.queue;
            page.extend(peek.found.into_iter().map(|(number, parcel)| Found { queue, number, parcel }));
            let line = parts.state.queues.find(queue).and_then(|key| parts.state.queues[key].line.as_ref());
            let is_wanted = |item: &Item<'_>| {
                !item.stored && item.delivery.qos > QoS::AtMostOnce && self.numbers.contains(&item.number)
            };
            let (mut count, mut bytes) = (0, 0);
            let line = line.filter(|line| line.load().unstored_messages > 0);
            for Item { number, delivery, message, .. } in line.into_iter().flat_map(|it| it.kept()).filter(is_wanted) {
                if self.is_full(count, bytes) {
                    horizon = horizon.min(number);
                    break;
                }
                (count, bytes) = (count + 1, bytes + message.weight() as usize);
                page.push(Found { queue, number, parcel: Parcel::new(delivery, &message, Batch::NONE, None) });
            }
        }
        page.sort_by_key(|found| found.number);

        let mut bytes = 0;
        for (count, found) in page.iter().enumerate() {
            if self.is_full(count, bytes) && page[0].number < found.number {
                horizon = horizon.min(found.number);
                break;
            }
            bytes += found.parcel.item().message.weight() as usize;
        }
        page.retain(|found| found.number < horizon);
        Some((page, horizon..self.numbers.end))
    }

    fn is_full(&self, count: usize, bytes: usize) -> bool {
        count >= self.most || bytes >= MAX_PAGE_BYTES
    }
}
