//! The two names of a queue: one in the journal, and one in memory.

use crate::codec::as_number;

/// Names a queue in the journal. Ids rise, and a stored one is never given out again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct QueueId(u64);

as_number!(QueueId, |id| id.0, |number| Some(QueueId(number)));

impl QueueId {
    pub(crate) fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    pub(crate) fn number(self) -> u64 {
        self.0
    }
}

/// Finds a queue, and its consumer, in memory. Keys are small, and are reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct QueueKey(pub(super) u32);

impl QueueKey {
    /// It need not be the key of a queue.
    pub(crate) fn from_index(index: u32) -> Self {
        Self(index)
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}
