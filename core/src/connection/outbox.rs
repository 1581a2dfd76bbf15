//! One connection's output, and the part of it that must wait for a sync.
//!
//! Replies and deliveries wait in separate lines, each in its own order. So an acknowledgement that waits for the disk
//! holds up later acknowledgements, as the standard needs, and no message.

use alloc::{boxed::Box, collections::VecDeque};

use crate::{Output, journal::Batch};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Reply,
    Delivery,
}

/// A stretch of output that waits for one batch.
#[derive(Debug)]
struct Gate {
    batch: Batch,
    bytes: usize,
    acknowledgements: u32,
}

#[derive(Debug, Default)]
pub(super) struct Held {
    output: Output,
    gates: VecDeque<Gate>,
    acknowledgements: u32,
}

impl Held {
    /// The memory of both kinds, whatever they hold.
    pub(super) fn footprint(hold: &[Self; 2]) -> usize {
        let buffers = hold.iter().map(|held| held.output.capacity() + held.gates.capacity() * size_of::<Gate>());
        size_of_val(hold) + buffers.sum::<usize>()
    }

    /// Holds what `write` adds until `batch` is synced and all before it has left.
    #[inline]
    pub(super) fn add<T>(&mut self, batch: Batch, acknowledgements: u32, write: impl FnOnce(&mut Output) -> T) -> T {
        let before = self.output.len();
        let result = write(&mut self.output);
        let bytes = self.output.len() - before;
        self.acknowledgements += acknowledgements;
        match self.gates.back_mut().filter(|last| last.batch >= batch) {
            Some(last) => {
                (last.bytes, last.acknowledgements) = (last.bytes + bytes, last.acknowledgements + acknowledgements)
            }
            None => self.gates.push_back(Gate { batch, bytes, acknowledgements }),
        }
        result
    }
}

#[derive(Debug, Default)]
pub(super) struct Outbox {
    /// Free to leave.
    pub(super) wire: Output,
    /// By [`Kind`]. Unset while nothing waits.
    pub(super) held: Option<Box<[Held; 2]>>,
    /// The bytes of replies on the wire.
    pub(super) reply_bytes: u32,
}

impl Outbox {
    #[inline]
    fn held(&self, kind: Kind) -> Option<&Held> {
        self.held.as_ref().map(|held| &held[kind as usize])
    }

    #[inline]
    pub(super) fn held_bytes(&self, kind: Kind) -> usize {
        self.held(kind).map_or(0, |held| held.output.len())
    }

    /// The latest batch that output of this kind waits for.
    #[inline]
    pub(super) fn last_gate(&self, kind: Kind) -> Option<Batch> {
        Some(self.held(kind)?.gates.back()?.batch)
    }

    /// The number of PUBACKs that wait.
    #[inline]
    pub(super) fn held_acknowledgements(&self) -> u32 {
        self.held(Kind::Reply).map_or(0, |held| held.acknowledgements)
    }

    pub(super) fn memory(&self, shared: &mut impl FnMut(&[u8]) -> usize) -> usize {
        let held = self.held.iter().flat_map(|held| held.iter()).map(|held| &held.output);
        held.chain([&self.wire]).map(|output| output.memory(shared)).sum()
    }

    pub(super) fn len(&self) -> usize {
        self.wire.len() + self.held_bytes(Kind::Reply) + self.held_bytes(Kind::Delivery)
    }

    /// Moves what waited for batches up to `synced` to the wire, replies first, and tells whether there was any.
    pub(super) fn release(&mut self, synced: Batch) -> bool {
        let mut released = false;
        for (held, kind) in self.held.iter_mut().flat_map(|held| held.iter_mut()).zip([Kind::Reply, Kind::Delivery]) {
            while held.gates.front().is_some_and(|gate| gate.batch <= synced)
                && let Some(gate) = held.gates.pop_front()
            {
                held.output.move_to(&mut self.wire, gate.bytes);
                held.acknowledgements -= gate.acknowledgements;
                if kind == Kind::Reply {
                    self.reply_bytes = self.reply_bytes.saturating_add(gate.bytes as u32);
                }
                released = true;
            }
        }
        released
    }

    pub(super) fn drop_held(&mut self, kind: Kind) {
        if let Some(held) = &mut self.held {
            held[kind as usize] = Held::default();
        }
        self.take_spent_hold();
    }

    pub(super) fn take_spent_hold(&mut self) -> Option<Box<[Held; 2]>> {
        self.held.take_if(|held| held.iter().all(|held| held.gates.is_empty()))
    }
}
