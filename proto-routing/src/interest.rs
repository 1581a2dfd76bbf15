//! One router's interest: its set of topic filters, versioned, and passed on as changes.
//!
//! ```
//! use spinetail_proto_routing::Wish;
//! use spinetail_proto_routing::interest::{Fit, Interest};
//!
//! let (mut own, mut copy) = (Interest::default(), Interest::default());
//! own.begin(1, 42);
//! own.set("sensors/#", Wish::Filter);
//!
//! // Each update would cross a link in a frame.
//! own.updates(copy.version(), |update, _more| {
//!     assert_eq!(copy.fit(&update), Fit::Fits);
//!     copy.apply(&update, |_filter, _before, _after| {});
//! });
//! assert_eq!((copy.version(), copy.get("sensors/#")), (own.version(), Wish::Filter));
//! ```

use alloc::{collections::BTreeMap, sync::Arc, vec::Vec};

use crate::{Frame, Update, Version, Wish};

const ENTRY_BYTES: usize = 13;
const FRAME_BYTES: usize = 32 << 10;
/// Withdrawn entries are remembered up to this many, or as many as are wanted. Who is further behind gets the whole set.
const MIN_WITHDRAWN: usize = 64;

/// What an update is to the interest that a router holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// It brings nothing new.
    Stale,
    /// It can be applied.
    Fits,
    /// It builds on changes that have not come.
    Gap,
}

/// A router's own interest, or its copy of another's.
#[derive(Debug, Default)]
pub struct Interest {
    version: Version,
    /// Each entry's latest change, and its state.
    entries: BTreeMap<Arc<str>, (u64, Wish)>,
    by_change: BTreeMap<u64, Arc<str>>,
    withdrawn: usize,
    bytes: usize,
    /// Every change after this one is known.
    horizon: u64,
}

impl Interest {
    /// The version that it is at.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The size of its entries, each with its fixed fields.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Starts a generation of the router's own interest.
    pub fn begin(&mut self, generation: u64, epoch: u64) {
        (self.version.generation, self.version.epoch) = (generation, epoch);
    }

    /// The state of an entry.
    pub fn get(&self, entry: &str) -> Wish {
        self.entries.get(entry).map_or(Wish::Withdrawn, |(_, wish)| *wish)
    }

    /// The entries that are not withdrawn, in the order of their text.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Wish)> {
        self.entries.iter().map(|(entry, (_, wish))| (&**entry, *wish)).filter(|(_, wish)| *wish != Wish::Withdrawn)
    }

    /// Changes an entry of the router's own interest, and tells whether that is a change.
    pub fn set(&mut self, entry: &str, wish: Wish) -> bool {
        let is_change = self.get(entry) != wish;
        if is_change {
            self.version.change += 1;
            self.put(self.version.change, wish, entry);
            self.prune();
        }
        is_change
    }

    fn put(&mut self, change: u64, wish: Wish, entry: &str) {
        let old = self.entries.remove_entry(entry);
        if let Some((_, (old_change, old_wish))) = old {
            self.by_change.remove(&old_change);
            self.withdrawn -= usize::from(old_wish == Wish::Withdrawn);
        }
        self.bytes += if old.is_none() { entry.len() + ENTRY_BYTES } else { 0 };
        let entry = old.map_or_else(|| entry.into(), |(entry, _)| entry);
        self.withdrawn += usize::from(wish == Wish::Withdrawn);
        self.by_change.insert(change, Arc::clone(&entry));
        self.entries.insert(entry, (change, wish));
    }

    fn prune(&mut self) {
        if self.withdrawn <= MIN_WITHDRAWN.max(self.entries.len() / 2) {
            return;
        }
        self.entries.retain(|entry, (change, wish)| {
            if *wish == Wish::Withdrawn {
                self.horizon = self.horizon.max(*change);
                self.by_change.remove(change);
                self.bytes -= entry.len() + ENTRY_BYTES;
            }
            *wish != Wish::Withdrawn
        });
        self.withdrawn = 0;
    }

    /// Whether an update can be applied.
    pub fn fit(&self, update: &Update<'_>) -> Fit {
        match update.since {
            _ if update.version <= self.version => Fit::Stale,
            Some(since) if !update.version.continues(self.version) || since > self.version.change => Fit::Gap,
            _ => Fit::Fits,
        }
    }

    /// Applies an update that fits, and calls `changed` with each entry that it touches, its old state and its new one.
    /// Both are the same for an entry that was withdrawn and wanted again, and for all that a restart has kept.
    pub fn apply(&mut self, update: &Update<'_>, mut changed: impl FnMut(&str, Wish, Wish)) {
        let known = if update.version.continues(self.version) { self.version.change } else { 0 };
        let mut old = update.since.is_none().then(|| core::mem::take(self).entries);
        for (change, wish, entry) in update.entries() {
            let before = match &mut old {
                Some(old) => old.remove(entry).map_or_else(|| self.get(entry), |(_, wish)| wish),
                None if change <= known => continue,
                None => self.get(entry),
            };
            self.put(change, wish, entry);
            if change > known || before != wish {
                changed(entry, before, wish);
            }
        }
        if let Some(old) = old {
            self.horizon = update.version.change;
            old.iter()
                .filter(|(_, (_, wish))| *wish != Wish::Withdrawn)
                .for_each(|(entry, (_, wish))| changed(entry, *wish, Wish::Withdrawn));
        }
        self.version = update.version;
        self.prune();
    }

    /// Calls `piece` with the parts of the update that brings a copy at version `have` up to date, and with whether
    /// more follow.
    pub fn updates(&self, have: Version, mut piece: impl FnMut(Update<'_>, bool)) {
        let since = (have.continues(self.version) && have.change >= self.horizon).then_some(have.change);
        let mut changes = Vec::new();
        for (change, entry) in self.by_change.range(since.map_or(0, |since| since.saturating_add(1))..) {
            let wish = self.get(entry);
            if changes.len() >= FRAME_BYTES {
                piece(Update { version: self.version, since, changes: &changes }, true);
                changes.clear();
            }
            if since.is_some() || wish != Wish::Withdrawn {
                Update::put_entry(&mut changes, *change, wish, entry);
            }
        }
        piece(Update { version: self.version, since, changes: &changes }, false);
    }

    /// Writes those parts as frames.
    pub fn encode(&self, router: &str, have: Version, out: &mut Vec<u8>) {
        self.updates(have, |update, more| Frame::Interest { router, update, more }.encode(out));
    }
}
