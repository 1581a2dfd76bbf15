//! What a queue gives its consumer next. It merges, by number, what was kept in memory with what is read back.
//!
//! Messages that found no room in memory lie in one range of numbers, the gap. New messages are kept in memory again as
//! soon as there is room, also behind the gap, so a consumer that fell behind can catch up under steady traffic.

use alloc::vec::Vec;

use super::{
    Backlog, Extent, Item,
    shelf::{Load, Shelf},
};
use crate::{FileName, message::Number};

/// The state of the front of a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Head {
    Empty,
    /// The message with this number is in memory.
    Ready(Number),
    /// A message with this number or a later one must be read first.
    OnDisk(Number),
}

impl Head {
    /// No message before this number is left.
    #[inline]
    pub(crate) fn number(self) -> Option<Number> {
        match self {
            Self::Empty => None,
            Self::Ready(number) | Self::OnDisk(number) => Some(number),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Line {
    /// Kept as they were published.
    fresh: Shelf,
    /// Read back from the journal. Some may be in `fresh` as well.
    loaded: Shelf,
    /// The first and last numbers that may be only on disk.
    gap: Option<(Number, Number)>,
    /// The queue's index record in the file that is being read.
    pub(crate) index: Option<(FileName, Vec<Extent>)>,
}

impl Line {
    /// A line with all of `backlog` still to be read, if there is anything in it.
    pub(super) fn on_disk(backlog: &Backlog) -> Option<Self> {
        Some(Self { gap: Some(backlog.bounds()?), ..Self::default() })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.fresh.is_empty() && self.loaded.is_empty() && self.gap.is_none()
    }

    /// No message before this number is in it.
    pub(super) fn first(&self) -> Option<Number> {
        [self.fresh.front_number(), self.loaded.front_number(), self.gap.map(|(first, _)| first)]
            .into_iter()
            .flatten()
            .min()
    }

    /// What was kept as it was published.
    pub(crate) fn load(&self) -> Load {
        self.fresh.load
    }

    /// Those messages, in order.
    pub(crate) fn kept(&self) -> impl Iterator<Item = Item<'_>> {
        self.fresh.iter()
    }

    /// The memory that it holds. `shared` tells how much of a shared payload counts.
    pub(crate) fn memory(&self, shared: &mut impl FnMut(&[u8]) -> usize) -> usize {
        self.fresh.memory(shared) + self.loaded.memory(shared)
    }

    pub(super) fn loaded_bytes(&self) -> usize {
        self.loaded.load.cached_bytes
    }

    #[inline]
    pub(super) fn cached_bytes(&self) -> usize {
        self.fresh.load.cached_bytes + self.loaded.load.cached_bytes
    }

    pub(crate) fn gap(&self) -> Option<(Number, Number)> {
        self.gap
    }

    #[inline]
    pub(super) fn keep(&mut self, item: &Item<'_>) {
        self.fresh.push(item);
    }

    #[inline]
    pub(super) fn leave_on_disk(&mut self, number: Number) {
        self.gap = Some((self.gap.map_or(number, |(first, _)| first), number));
    }

    /// Takes a message that was read back, unless it is outside the gap.
    pub(super) fn put_back(&mut self, item: &Item<'_>) {
        if self.gap.is_some_and(|(first, last)| (first..=last).contains(&item.number)) {
            self.loaded.push(item);
        }
    }

    /// Notes that everything up to `number` has been read.
    pub(super) fn read_to(&mut self, number: Number) {
        self.gap = self.gap.filter(|(_, last)| number < *last).map(|(first, last)| (first.max(number.next()), last));
    }

    /// Forgets what was read back, to read it again when it is needed.
    pub(super) fn unload(&mut self, backlog: &Backlog) {
        if let Some((first, (_, last))) = self.loaded.front_number().zip(backlog.bounds()) {
            (self.gap, self.loaded, self.index) = (Some((first, last)), Shelf::default(), None);
        }
    }

    #[inline]
    pub(super) fn head(&mut self, backlog: &Backlog) -> Head {
        let fresh = self.fresh.front_number();
        while let Some(loaded) = self.loaded.front_number() {
            // A client can acknowledge a message of its last connection before it has been sent again.
            if fresh != Some(loaded) && backlog.is_live(loaded) {
                return Head::Ready(fresh.map_or(loaded, |fresh| fresh.min(loaded)));
            }
            self.loaded.pop();
        }
        match (fresh, self.gap) {
            (Some(fresh), Some((first, _))) if fresh < first => Head::Ready(fresh),
            (_, Some((first, _))) => Head::OnDisk(first),
            (fresh, None) => fresh.map_or(Head::Empty, Head::Ready),
        }
    }

    /// The message that [`Self::head`] found ready.
    #[inline]
    pub(super) fn item(&self, number: Number) -> Option<Item<'_>> {
        if self.fresh.front_number() == Some(number) { self.fresh.front() } else { self.loaded.front() }
    }

    #[inline]
    pub(super) fn pop(&mut self, number: Number) {
        if self.fresh.front_number() == Some(number) { self.fresh.pop() } else { self.loaded.pop() }
    }
}
