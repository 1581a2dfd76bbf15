//! Buffers for large payloads, used again once their last recipient is done with them.
//!
//! An allocator gives large blocks back to the system, and having their pages mapped again costs more than sending them.

use alloc::{collections::VecDeque, vec::Vec};
use core::time::Duration;

use bytes::Bytes;

use super::Parts;
use crate::timer::Timer;

const MAX_BYTES: usize = 24 << 20;
/// All are given up this long after the first was kept, so that a burst leaves nothing behind.
const LIFETIME: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(crate) struct Payloads {
    /// Oldest first, each with its capacity.
    shared: VecDeque<(Bytes, usize)>,
    bytes: usize,
}

impl Payloads {
    fn pop(&mut self) -> Option<(Bytes, usize)> {
        self.shared.pop_front().inspect(|(_, capacity)| self.bytes -= capacity)
    }

    /// An empty buffer, with room for `size` bytes if a used one fits. Limits count a message by its size, so it must
    /// not pin much more.
    pub(super) fn take(&mut self, size: usize) -> Vec<u8> {
        let is_free = self.shared.front().is_some_and(|(oldest, _)| oldest.is_unique());
        let fitting = is_free.then(|| self.pop()).flatten().filter(|(_, room)| (size..size + size / 4).contains(room));
        let mut buffer = fitting.map_or_else(Vec::new, |(bytes, _)| bytes.into());
        buffer.clear();
        buffer
    }
}

/// Makes a filled buffer shareable.
pub(super) fn share(parts: &mut Parts, buffer: Vec<u8>) -> Bytes {
    let (capacity, bytes) = (buffer.capacity(), Bytes::from(buffer));
    if parts.payloads.shared.is_empty() {
        parts.timers.advance(Timer::Payloads, parts.now() + LIFETIME);
    }
    let payloads = &mut parts.payloads;
    payloads.shared.push_back((bytes.clone(), capacity));
    payloads.bytes += capacity;
    while payloads.bytes > MAX_BYTES {
        payloads.pop();
    }
    bytes
}

/// A shareable copy.
pub(super) fn copy(parts: &mut Parts, payload: &[u8]) -> Bytes {
    let mut buffer = parts.payloads.take(payload.len());
    buffer.extend_from_slice(payload);
    share(parts, buffer)
}
