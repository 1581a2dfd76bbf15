//! Output buffers for reuse. An idle connection owns none, and a busy one allocates none.

use alloc::{boxed::Box, vec::Vec};

use super::outbox::Held;

const POOL_BYTES: usize = 4 << 20;
const POOLED_BUFFER_BYTES: usize = 512 << 10;
const POOLED_HOLD_BYTES: usize = 64 << 10;

#[derive(Debug, Default)]
pub(super) struct Pool {
    buffers: Vec<Vec<u8>>,
    /// Emptied, for the next connections whose output must wait.
    #[allow(clippy::vec_box, reason = "the box is what is used again")]
    holds: Vec<Box<[Held; 2]>>,
    /// In both.
    bytes: usize,
}

impl Pool {
    pub(super) fn grow(&mut self, buffer: &mut Vec<u8>, needed: usize, step: usize) {
        if buffer.capacity() == 0
            && let Some(pooled) = self.buffers.pop()
        {
            self.bytes -= pooled.capacity();
            *buffer = pooled;
        }
        if buffer.capacity() - buffer.len() < needed {
            buffer.reserve_exact(buffer.capacity().max(256).min(step).max(needed));
        }
    }

    pub(super) fn take_hold(&mut self) -> Box<[Held; 2]> {
        self.holds.pop().inspect(|hold| self.bytes -= Held::footprint(hold)).unwrap_or_default()
    }

    pub(super) fn recycle_hold(&mut self, hold: Box<[Held; 2]>) {
        let bytes = Held::footprint(&hold);
        if bytes <= POOLED_HOLD_BYTES && self.bytes + bytes <= POOL_BYTES / 2 {
            self.bytes += bytes;
            self.holds.push(hold);
        }
    }

    pub(super) fn recycle(&mut self, buffer: Vec<u8>) {
        if (1..=POOLED_BUFFER_BYTES).contains(&buffer.capacity()) && self.bytes + buffer.capacity() <= POOL_BYTES {
            self.bytes += buffer.capacity();
            self.buffers.push(buffer);
        }
    }
}
