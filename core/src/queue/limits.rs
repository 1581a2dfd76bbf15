//! A queue's limits, and the dropping of its oldest messages where they have expired or the limits say so.

use core::time::Duration;

use spinetail_proto_mqtt::QoS;

use super::{Head, Line, QueueKey, Queues, Reading};
use crate::{
    DropReason, Overflow,
    clock::{Time, earlier},
    journal::Journal,
    message::Message,
    report::Report,
};

/// How a look at a queue's oldest messages ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trimmed {
    /// It must go on when messages have been read, or sent again.
    NotYet,
    /// Look again at this time, if any.
    Until(Option<Time>),
}

impl Queues {
    /// Whether the queue would be past a limit with `more` bytes. The store has `room` bytes left.
    #[inline]
    pub(crate) fn is_over_limit(&self, key: QueueKey, more: u64, room: u64) -> bool {
        let queue = &self[key];
        let totals = &queue.backlog.totals;
        // Four times what is still free is 80% of what the other queues leave.
        let crowds_others = totals.bytes.max(totals.share) + more > room.saturating_sub(more).saturating_mul(4);
        let over_size =
            || self.limits(key).and_then(|limits| limits.max_bytes).is_some_and(|most| queue.bytes() + more > most);
        crowds_others && (queue.durable || totals.messages > 0)
            || over_size()
            || queue.overdue && (queue.cumulative || !queue.is_drained())
    }

    #[inline]
    pub(crate) fn drops_oldest(&self, key: QueueKey) -> bool {
        self.limits(key).is_some_and(|limits| limits.overflow == Overflow::DropOldest)
    }

    fn too_old_at(&self, key: QueueKey, message: &Message<'_>) -> Option<Time> {
        self.limits(key)?.max_age.map(|age| message.received + age)
    }

    /// Whether the queue would drop the message at once, for its age.
    pub(crate) fn drops_as_too_old(&self, key: QueueKey, message: &Message<'_>, now: Time) -> bool {
        self.drops_oldest(key) && self.too_old_at(key, message).is_some_and(|at| at < now)
    }

    /// When a waiting message will have expired or grown too old.
    #[inline]
    pub(crate) fn deadline(&self, key: QueueKey, message: &Message<'_>) -> Option<Time> {
        earlier(message.expires(), self.too_old_at(key, message)).map(|last| last + Duration::from_millis(1))
    }

    /// When to look at a queue whose messages are all on disk.
    pub(crate) fn first_look(&self, key: QueueKey, now: Time) -> Option<Time> {
        let ages = self.limits(key).is_some_and(|limits| limits.max_age.is_some());
        earlier(self[key].backlog.totals.expires, ages.then_some(now)).filter(|_| !self[key].backlog.spans.is_empty())
    }

    /// Drops messages from the front while they are expired or past the limits. With `keep_taken`, those that the
    /// consumer has begun with are left for it to finish.
    pub(crate) fn trim(
        &mut self,
        key: QueueKey,
        keep_taken: bool,
        room: u64,
        journal: &mut Journal,
        report: &mut Report,
    ) -> Trimmed {
        let now = journal.now();
        let drops_oldest = self.drops_oldest(key);
        let (expires, next) = loop {
            let number = match if keep_taken { self.head(key, journal) } else { self.head_without_window(key, journal) }
            {
                Head::Ready(number) => number,
                Head::OnDisk(_) => return Trimmed::NotYet,
                Head::Empty => {
                    self[key].overdue = false;
                    break (None, None);
                }
            };
            let Some(item) = self.item(key, number) else { return Trimmed::NotYet };
            let (stored, weight) = (item.stored, item.message.weight());
            if stored && keep_taken && number < self[key].backlog.cursor {
                if self[key].attached {
                    return Trimmed::NotYet;
                }
                // The queue is rewound when its consumer returns.
                self.change_line(key, |line, _| line.pop(number));
                continue;
            }
            let too_old = self.too_old_at(key, &item.message).is_some_and(|at| at < now);
            let reason = if item.message.is_expired(now) {
                DropReason::Expired
            } else if drops_oldest && (too_old || self.is_over_limit(key, 0, room)) {
                DropReason::QueueLimit
            } else {
                let (expires, deadline) = (item.message.expires(), self.deadline(key, &item.message));
                let next = if too_old { expires.map(|last| last + Duration::from_millis(1)) } else { deadline };
                self[key].overdue = too_old && (stored || item.delivery.qos > QoS::AtMostOnce);
                break (expires, next);
            };
            report.dropped(reason, 1);
            self.pop(key, number);
            if stored {
                self.consume(key, number, weight, journal);
            }
        };
        let queue = &mut self[key];
        (queue.trim_due, queue.backlog.totals.expires) = (false, expires);
        // A queue that drops for every new message keeps what it has read, while the cache can spare it.
        let idle = !queue.attached && !queue.is_drained() && queue.reading == Reading::No;
        if idle && !(drops_oldest && self.has_cache_room(key, 0)) {
            self.change_line(key, Line::unload);
        }
        Trimmed::Until(next)
    }
}
