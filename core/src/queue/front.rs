//! The consumer's end of each queue: what waits in memory, within the cache's limit, and when more is read from disk.

use alloc::boxed::Box;

use super::{Backlog, Head, Item, Line, QueueKey, Queues, Reading};
use crate::{
    journal::{Entry, Journal},
    message::Number,
};

/// A consumer with room in the cache reads this much at a time, and reads ahead when half of it is left.
pub(crate) const READ_BYTES: usize = 256 << 10;

impl Queues {
    /// Every change to a line goes through here, which keeps the cache's total and frees a line that is empty.
    #[inline]
    pub(super) fn change_line<T>(&mut self, key: QueueKey, change: impl FnOnce(&mut Line, &Backlog) -> T) -> T {
        let queue = &mut self.slots[key.index()];
        let line = queue.line.get_or_insert_default();
        let before = line.cached_bytes();
        let result = change(line, &queue.backlog);
        self.cached_bytes = self.cached_bytes + line.cached_bytes() - before;
        if line.is_empty() {
            queue.line = None;
        }
        result
    }

    /// Whether a QoS 1 or 2 message may wait in memory.
    #[inline]
    pub(crate) fn has_cache_room(&self, key: QueueKey, weight: usize) -> bool {
        let own = self[key].line.as_ref().map_or(0, |line| line.cached_bytes());
        self.cached_bytes + weight <= self.cache_limit && own + weight <= self.cache_limit / 4
    }

    /// Adds a message that its consumer cannot take now.
    pub(crate) fn push(&mut self, key: QueueKey, item: &Item<'_>) {
        let keep = !item.stored || self[key].attached && self.has_cache_room(key, item.message.weight() as usize);
        self.change_line(key, |line, _| if keep { line.keep(item) } else { line.leave_on_disk(item.number) });
    }

    /// Takes what was read back, which is all that there is up to `last`.
    pub(crate) fn put_back<'a>(&mut self, key: QueueKey, items: impl Iterator<Item = Item<'a>>, last: Number) {
        self.change_line(key, |line, backlog| {
            items.filter(|item| backlog.is_live(item.number)).for_each(|item| line.put_back(&item));
            line.read_to(last);
        });
    }

    /// Forgets all that is in memory, and starts again from the first unsettled message on disk.
    pub(crate) fn rewind(&mut self, key: QueueKey) {
        if self[key].line.is_some() || !self[key].backlog.spans.is_empty() {
            self.change_line(key, |line, backlog| *line = Line::on_disk(backlog).unwrap_or_default());
        }
        let queue = &mut self[key];
        let unclaimed = (!queue.backlog.taken.is_empty()).then(|| Box::new(Number::default()..queue.backlog.cursor));
        (queue.reading, queue.unclaimed) = (Reading::No, unclaimed);
    }

    /// The same for a queue that has been purged.
    pub(crate) fn start_afresh(&mut self, key: QueueKey) {
        self.rewind(key);
        self[key].overdue = false;
    }

    /// The same, leaving out the messages before `from`.
    pub(crate) fn rewind_to(&mut self, key: QueueKey, from: Number) {
        self.rewind(key);
        if let Some(before) = u64::from(from).checked_sub(1) {
            self.change_line(key, |line, _| line.read_to(before.into()));
        }
    }

    /// Forgets what a durable queue has in memory, and keeps its consumer's place.
    pub(crate) fn free_memory(&mut self, key: QueueKey) {
        if let Some(first) = self[key].line.as_ref().and_then(|line| line.first()) {
            let unclaimed = self[key].unclaimed.take();
            self.rewind_to(key, first);
            self[key].unclaimed = unclaimed;
        }
    }

    /// Looks at the front of the queue, and asks for a read where one is needed.
    #[inline]
    pub(crate) fn head(&mut self, key: QueueKey, journal: &mut Journal) -> Head {
        let head = if self[key].is_drained() { Head::Empty } else { self.change_line(key, Line::head) };
        let queue = &self[key];
        match (head, &queue.line) {
            (Head::Empty, _) => {
                let unread =
                    queue.backlog.spans.back().filter(|span| queue.backlog.cursor <= span.last && !queue.cumulative);
                if let Some(cursor) = unread.map(|span| span.last.next()) {
                    if queue.durable {
                        journal.note(&Entry::Skip { queue: queue.id, cursor });
                    }
                    self.skip(key, cursor);
                }
            }
            (_, Some(line)) if line.gap().is_some() && queue.reading == Reading::No => {
                let read_ahead =
                    || queue.attached && line.loaded_bytes() < READ_BYTES / 2 && self.has_cache_room(key, READ_BYTES);
                if matches!(head, Head::OnDisk(_)) || read_ahead() {
                    self[key].reading = Reading::Wanted;
                    self.wanted.push_back(key);
                }
            }
            _ => {}
        }
        head
    }

    /// The same for a consumer that has no list of what it took before a rewind. Where such a message has been lost to
    /// damage, nothing else would ever settle it.
    #[inline]
    pub(crate) fn head_without_window(&mut self, key: QueueKey, journal: &mut Journal) -> Head {
        let head = self.head(key, journal);
        while let Some(unclaimed) = &self[key].unclaimed {
            match self[key].backlog.first_taken(unclaimed) {
                Some(number) if head.number().is_none_or(|next| number < next) => {
                    self.finish(key, number, journal);
                    self.lost.push((self[key].id, 1));
                }
                Some(_) => break,
                None => self[key].unclaimed = None,
            }
        }
        head
    }

    /// The message that [`Self::head`] found ready.
    #[inline]
    pub(crate) fn item(&self, key: QueueKey, number: Number) -> Option<Item<'_>> {
        self[key].line.as_ref()?.item(number)
    }

    /// Removes that message from the line. One that is stored must also be taken.
    #[inline]
    pub(crate) fn pop(&mut self, key: QueueKey, number: Number) {
        self.change_line(key, |line, _| line.pop(number));
        let queue = &mut self[key];
        queue.recheck_age();
        if let Some(unclaimed) = queue.unclaimed.as_mut().filter(|unclaimed| unclaimed.contains(&number)) {
            unclaimed.start = number.next();
        }
    }
}
