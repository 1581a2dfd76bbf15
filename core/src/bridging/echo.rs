//! Recognises a bridge's own messages when an MQTT 3 remote sends them back: one matching echo for each that was sent.

use alloc::collections::{BTreeMap, VecDeque};
use core::{hash::BuildHasher, time::Duration};

use crate::{clock::Time, random::SeededHash};

/// An echo that takes longer on an open connection is not coming, and must not cost a message that only looks like it.
const PATIENCE: Duration = Duration::from_secs(60);
const MOST: usize = 1 << 18;

#[derive(Debug)]
pub(super) struct Echoes {
    hash: SeededHash,
    /// For each message, how many echoes are expected and how many of its sends are in `sent`.
    expected: BTreeMap<u64, (u32, u32)>,
    sent: VecDeque<(Time, u64)>,
}

impl Echoes {
    pub(super) fn new(hash: SeededHash) -> Self {
        Self { hash, expected: BTreeMap::new(), sent: VecDeque::new() }
    }

    fn forget_old(&mut self, now: Time) {
        while self.sent.front().is_some_and(|(at, _)| *at + PATIENCE < now || self.sent.len() > MOST)
            && let Some((_, message)) = self.sent.pop_front()
        {
            if let Some((expected, sends)) = self.expected.remove(&message).filter(|(_, sends)| *sends > 1) {
                self.expected.insert(message, (expected.min(sends - 1), sends - 1));
            }
        }
    }

    pub(super) fn expect(&mut self, topic: &[u8], payload: &[u8], now: Time) {
        self.forget_old(now);
        let message = self.hash.hash_one((topic, payload));
        let (expected, sends) = self.expected.entry(message).or_default();
        (*expected, *sends) = (*expected + 1, *sends + 1);
        self.sent.push_back((now, message));
    }

    /// Whether an incoming message is an echo, which is then no longer expected.
    pub(super) fn take(&mut self, topic: &[u8], payload: &[u8], now: Time) -> bool {
        self.forget_old(now);
        let entry =
            (!self.sent.is_empty()).then(|| self.expected.get_mut(&self.hash.hash_one((topic, payload)))).flatten();
        entry.filter(|(expected, _)| *expected > 0).map(|(expected, _)| *expected -= 1).is_some()
    }

    /// A new connection has begun. A remote that has kept the session has kept the echoes too.
    pub(super) fn reconnected(&mut self, session_present: bool, now: Time) {
        if session_present {
            self.sent.iter_mut().for_each(|(at, _)| *at = now);
        } else {
            (self.expected, self.sent) = Default::default();
        }
    }
}
