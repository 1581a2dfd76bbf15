//! How much more the store may hold, given its size limit and the free space of its volume.
//!
//! Freeing space takes writes, so room is always held back for acknowledgements, a checkpoint and a compaction.

use core::time::Duration;

use crate::{StoreSettings, clock::Time, journal::SECTOR};

const DEFAULT_RESERVE_BYTES: u64 = 256 << 20;
const MAX_PASSAGE_BYTES: u64 = 32 << 20;
/// Two envelopes.
const MIN_PASSAGE_BYTES: u64 = 128 << 10;
const MEASURE_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Space {
    pub(super) settings: StoreSettings,
    has_links: bool,
    /// What the store's files may add up to.
    capacity: u64,
    /// The journal's total at which the store is full, if nothing is freed.
    full_at: i64,
    /// Dead letters give way to any other message.
    pub(super) dead_letter_bytes: u64,
    /// Those that have given way, until their files are gone.
    pub(super) evicted_bytes: u64,
    /// So do the files that only a backup needs.
    pub(super) backup_bytes: u64,
    /// When the volume was last measured, and the journal's total then.
    measured: (Time, u64),
    is_stale: bool,
    pub(super) measuring: bool,
}

impl Space {
    pub(super) fn new(settings: StoreSettings, has_links: bool) -> Self {
        Self {
            settings,
            has_links,
            capacity: 0,
            full_at: 0,
            dead_letter_bytes: 0,
            evicted_bytes: 0,
            backup_bytes: 0,
            measured: Default::default(),
            is_stale: false,
            measuring: false,
        }
    }

    pub(super) fn capacity(&self) -> u64 {
        self.capacity
    }

    /// The volume has `free` of `total` bytes left, with `ours` in the store's files.
    pub(super) fn set_volume(&mut self, total: u64, free: u64, ours: u64) {
        let reserve = self.settings.reserve_bytes.unwrap_or(DEFAULT_RESERVE_BYTES.min(total / 20));
        let on_volume = ours.saturating_add(free).saturating_sub(reserve);
        self.capacity = on_volume.min(self.settings.max_bytes.unwrap_or(u64::MAX)).min(1 << 60);
    }

    /// Small enough that what is held back, and what waits to be freed, is a small part of the capacity.
    pub(super) fn segment_bytes(&self) -> u32 {
        let bytes = u64::from(self.settings.segment_bytes.min(1 << 28)).min(self.capacity / 64) as u32;
        (bytes / SECTOR).max(4) * SECTOR
    }

    /// Sets what is in use, or is held back for checkpoints, at the journal's current total.
    pub(super) fn set_used(&mut self, used: u64, journal_total: u64) {
        let held_back = 4 * u64::from(self.segment_bytes()) + self.passage_bytes();
        self.full_at = (journal_total + self.capacity) as i64 - used.saturating_add(held_back).min(1 << 61) as i64;
    }

    /// The bytes left for new messages.
    #[inline]
    pub(super) fn room(&self, journal_total: u64) -> u64 {
        (self.full_at - journal_total as i64).max(0) as u64
    }

    /// What is held back for messages that are on the move through the network. Without it, two neighbours that are
    /// full of messages for each other would wait for ever.
    fn passage_bytes(&self) -> u64 {
        let bytes = (self.capacity / 16).clamp(MIN_PASSAGE_BYTES, MAX_PASSAGE_BYTES).min(self.capacity / 4);
        if self.has_links { bytes } else { 0 }
    }

    /// The bytes left for those messages.
    pub(super) fn passage_room(&self, journal_total: u64) -> u64 {
        (self.full_at + self.passage_bytes() as i64 - journal_total as i64).max(0) as u64
    }

    /// Whether acknowledgements have used up their part of what is held back.
    pub(super) fn is_overdrawn(&self, journal_total: u64) -> bool {
        journal_total as i64 - self.full_at > i64::from(self.segment_bytes()) + self.passage_bytes() as i64
    }

    /// Whether space is short enough that freeing it is worth more work than usual.
    pub(super) fn is_tight(&self, journal_total: u64) -> bool {
        self.room(journal_total) <= self.capacity / 4
    }

    /// When to measure the volume again. Others fill and empty it too, but that matters only to a store that is
    /// writing or `waiting` for space.
    pub(super) fn next_measure(&self, journal_total: u64, waiting: bool) -> Option<Time> {
        let (at, total_then) = self.measured;
        match journal_total - total_then {
            _ if self.measuring => None,
            written if self.is_stale || written >= self.segment_bytes().into() => Some(at),
            0 if !waiting && !self.is_tight(journal_total) => None,
            _ => Some(at + MEASURE_EVERY),
        }
    }

    /// Has the volume measured at once.
    pub(super) fn forget_measure(&mut self) {
        self.is_stale = true;
    }

    pub(super) fn set_measured(&mut self, now: Time, journal_total: u64) {
        (self.measured, self.is_stale) = ((now, journal_total), false);
    }
}
