//! The limit on open files. Clients get only what the broker does not need, so a flood cannot stop the store.

use std::{fs, sync::Arc};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::error::Error;

/// For what libraries open in passing, and for the connection that is accepted only to be refused.
const MARGIN: usize = 8;

/// Tried where the hard limit is refused as a soft one: Linux's default ceiling, and that of macOS.
const FALLBACK_LIMITS: [u64; 2] = [1 << 20, 10_240];

/// Raises the soft limit as far as it goes.
pub(crate) fn raise_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.unwrap_or(u64::MAX);
    let mut higher = maximum.into_iter().chain(FALLBACK_LIMITS).filter(|limit| *limit > current);
    higher.any(|limit| setrlimit(Resource::Nofile, Rlimit { current: Some(limit), maximum }).is_ok());
}

/// The soft limit.
pub(crate) fn limit() -> usize {
    getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
}

/// How many sockets clients may have. It is asked by one thread, and permits come back from any.
#[derive(Debug)]
pub(crate) struct SocketBudget {
    capacity: usize,
    /// Each permit is one reference to this.
    permits: Arc<()>,
}

/// The right to keep one socket open, until dropped.
#[derive(Debug)]
pub(crate) struct Permit {
    counted: Arc<()>,
}

impl Permit {
    /// How many there are, with this one.
    pub(crate) fn open_sockets(&self) -> usize {
        Arc::strong_count(&self.counted) - 1
    }
}

impl SocketBudget {
    /// What is left of `limit` after the files that are open now, and `reserved` more.
    pub(crate) fn new(limit: usize, reserved: usize) -> Result<Self, Error> {
        let listing = fs::read_dir("/proc/self/fd").or_else(|_| fs::read_dir("/dev/fd"));
        let needed = listing.map_or(2 * MARGIN, Iterator::count) + reserved + MARGIN;
        match limit.saturating_sub(needed) {
            0 => Err(Error::TooFewFiles { limit, needed }),
            capacity => Ok(Self { capacity, permits: Arc::default() }),
        }
    }

    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    /// Keeps `after` descriptors from clients where it has kept `before`. Sockets that are open stay so.
    pub(crate) fn reserve(&mut self, before: usize, after: usize) {
        self.capacity = self.capacity.saturating_add(before).saturating_sub(after);
    }

    pub(crate) fn take(&mut self) -> Option<Permit> {
        (Arc::strong_count(&self.permits) <= self.capacity).then(|| Permit { counted: Arc::clone(&self.permits) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_permit_can_be_taken_again() {
        let mut budget = SocketBudget { capacity: 2, permits: Arc::default() };
        let mut permits: Vec<_> = std::iter::from_fn(|| budget.take()).collect();
        assert_eq!(permits.len(), 2);
        permits.pop();
        assert!(budget.take().is_some());
    }

    #[test]
    fn a_limit_that_leaves_nothing_for_clients_is_an_error() {
        assert!(matches!(SocketBudget::new(20, 20), Err(Error::TooFewFiles { limit: 20, .. })));
    }
}
