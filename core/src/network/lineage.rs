//! The router's starts. Each draws a random epoch, and a stored message keeps the epoch and the number that it got.
//!
//! So a router that is wiped, or put back to a copy of its disk, may use numbers again and is still not misunderstood.

use alloc::vec::Vec;

use spinetail_proto_routing::{Position, handshake::MAX_ANCESTORS};

use crate::message::Number;

#[derive(Debug, Default)]
pub(crate) struct Lineage {
    /// Each epoch with its first number, oldest first.
    pub(crate) epochs: Vec<(u64, Number)>,
    /// Orders the versions of this router's interest across its starts.
    pub(crate) generation: u64,
}

impl Lineage {
    /// Starts an epoch, and forgets old ones that end before the `oldest` message that may still be sent.
    pub(crate) fn begin(&mut self, epoch: u64, first: Number, oldest: Number, wall_seconds: u64) {
        let needed = self.epochs.partition_point(|(_, first)| *first <= oldest).saturating_sub(1);
        self.epochs.drain(..needed.min(self.epochs.len().saturating_sub(MAX_ANCESTORS)));
        self.epochs.push((epoch, first));
        // The wall clock usually puts a wiped router ahead of what others remember, and saves being told.
        self.generation = self.generation.saturating_add(1).max(wall_seconds);
    }

    pub(crate) fn epoch(&self) -> u64 {
        self.epochs.last().map_or(0, |(epoch, _)| *epoch)
    }

    /// The first number of this start.
    pub(crate) fn first(&self) -> Number {
        self.epochs.last().map(|(_, first)| *first).unwrap_or_default()
    }

    /// Latest first.
    pub(crate) fn ancestors(&self) -> impl Iterator<Item = u64> {
        self.epochs.iter().rev().skip(1).take(MAX_ANCESTORS).map(|(epoch, _)| *epoch)
    }

    /// The message's place in any stream, and the first number of the next epoch.
    pub(crate) fn position(&self, number: Number) -> (Position, Number) {
        let next = self.epochs.partition_point(|(_, first)| *first <= number);
        let epoch = self.epochs.get(next.saturating_sub(1)).map_or(0, |(epoch, _)| *epoch);
        (Position { epoch, number: number.into() }, self.epochs.get(next).map_or(Number::MAX, |(_, first)| *first))
    }

    /// The number before which a receipt covers all. A copy of this store may have gone on further in that epoch.
    pub(crate) fn covered_by(&self, receipt: Position) -> Option<Number> {
        let index = self.epochs.iter().rposition(|(epoch, _)| *epoch == receipt.epoch)?;
        Some(
            Number::from(receipt.number)
                .next()
                .min(self.epochs.get(index + 1).map_or(Number::MAX, |(_, first)| *first)),
        )
    }
}
