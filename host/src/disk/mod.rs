//! The data directory: its lock, the router's disk jobs as system calls, and the threads that run them.

mod copy;
mod descriptors;
mod directory;
mod lanes;
mod memory;
mod read;
#[cfg(test)]
mod tests;
mod volume;

pub(crate) use copy::{CopyError, StoreCopy};
pub use volume::Storage;
pub(crate) use {directory::Directory, lanes::Lanes, volume::Volume};

/// The most files that disk work has open: the cache, and for each lane one evicted file in use and one copy.
pub(crate) const MAX_OPEN_FILES: usize = descriptors::CAPACITY + 2 * lanes::COUNT;
