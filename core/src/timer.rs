//! Deadlines, in order. Each timer is set at most once.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    vec::Vec,
};

use crate::{
    clock::Time,
    connection::ConnectionKey,
    linking::NetworkTimer,
    queue::{QueueId, QueueKey},
};

/// Timers that are due together fire in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    /// A connection may have been silent, or lingered, for too long.
    Connection(ConnectionKey),
    /// An absent client's session ends.
    Session(QueueKey),
    /// A will's delay has passed.
    Will(QueueId),
    /// A queue's oldest message may have expired or grown too old.
    Queue(QueueKey),
    /// Retained QoS 0 values are due to be stored.
    SaveRetained,
    /// A retained value expires.
    ExpireRetained,
    Network(NetworkTimer),
    /// A bridge dials.
    Bridge(u32),
    /// A forwarder tries again.
    Forwarder(u32),
    /// The `$SYS` topics are updated.
    System,
    /// Nobody has looked at the topic tree for a while.
    StopWatching,
    /// The spare buffers for large payloads are freed.
    Payloads,
}

#[derive(Debug, Default)]
pub(crate) struct Timers {
    by_time: BTreeSet<(Time, Timer)>,
    by_timer: BTreeMap<Timer, Time>,
    /// Nearly every connection has a timer, so these are kept more tightly.
    by_connection: Vec<Option<Time>>,
}

impl Timers {
    /// Sets, moves or clears a timer.
    pub(crate) fn set(&mut self, timer: Timer, at: Option<Time>) {
        let old = match (timer, at) {
            (Timer::Connection(key), _) => {
                self.by_connection.resize(self.by_connection.len().max(key.index() + 1), None);
                core::mem::replace(&mut self.by_connection[key.index()], at)
            }
            (_, Some(at)) => self.by_timer.insert(timer, at),
            (_, None) => self.by_timer.remove(&timer),
        };
        if let Some(old) = old {
            self.by_time.remove(&(old, timer));
        }
        self.by_time.extend(at.map(|at| (at, timer)));
    }

    /// Sets a timer, unless it is already set to fire no later.
    pub(crate) fn advance(&mut self, timer: Timer, at: Time) {
        let set = match timer {
            Timer::Connection(key) => self.by_connection.get(key.index()).copied().flatten(),
            _ => self.by_timer.get(&timer).copied(),
        };
        if set.is_none_or(|set| at < set) {
            self.set(timer, Some(at));
        }
    }

    pub(crate) fn next(&self) -> Option<Time> {
        self.by_time.first().map(|(at, _)| *at)
    }

    pub(crate) fn pop_due(&mut self, now: Time) -> Option<Timer> {
        let (_, timer) = *self.by_time.first().filter(|(at, _)| *at <= now)?;
        self.set(timer, None);
        Some(timer)
    }
}
