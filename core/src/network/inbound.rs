//! The stream from one router, as its destination sees it: each number is applied once, and in order.

use alloc::{boxed::Box, collections::BTreeMap, vec::Vec};

use spinetail_proto_routing::{Position, Stretch};

/// An origin that is put back to a copy from more starts ago than this may repeat what that copy held.
const MAX_EPOCHS: usize = 1024;

#[derive(Debug, Default)]
pub(crate) struct Inbound {
    /// How far each epoch is applied, the latest to move last. Stored.
    pub(crate) applied: Vec<Position>,
    /// Transfers that came before their turn, by the position that each waits for, and then by its own end.
    early: BTreeMap<(Position, Position), Box<[u8]>>,
    early_bytes: usize,
    /// The end and the round of the latest transfer that came early, until all up to it is applied.
    pub(crate) gap: Option<(Position, u32)>,
    /// The relays by which that one came.
    pub(crate) gap_trail: Box<str>,
    /// The last QoS 0 message.
    pub(crate) datagram: Option<Position>,
}

impl Inbound {
    pub(crate) fn position(&self, epoch: u64) -> Option<Position> {
        self.applied.iter().rfind(|position| position.epoch == epoch).copied()
    }

    pub(crate) fn has(&self, position: Position) -> bool {
        self.position(position.epoch).is_some_and(|applied| applied.number >= position.number)
    }

    /// Whether nothing that comes before the transfer is missing.
    pub(crate) fn is_turn_of(&self, stretch: &Stretch) -> bool {
        stretch.is_first || stretch.after.is_none_or(|after| self.has(after))
    }

    pub(crate) fn advance(&mut self, to: Position) {
        if !self.has(to) {
            let known = self.applied.iter().rposition(|position| position.epoch == to.epoch);
            if let Some(index) = known.or((self.applied.len() >= MAX_EPOCHS).then_some(0)) {
                self.applied.remove(index);
            }
            self.applied.push(to);
        }
        if self.gap.is_some_and(|(last, _)| self.has(last)) {
            self.gap = None;
        }
    }

    pub(crate) fn early_bytes(&self) -> usize {
        self.early_bytes
    }

    /// Keeps the frame of a transfer that came early.
    pub(crate) fn keep(&mut self, after: Position, last: Position, frame: &[u8]) {
        let replaced = self.early.insert((after, last), frame.into());
        self.early_bytes = self.early_bytes + frame.len() - replaced.map_or(0, |frame| frame.len());
    }

    /// A kept frame whose turn has come in this epoch.
    pub(crate) fn take_due(&mut self, epoch: u64) -> Option<Box<[u8]>> {
        let lowest = (Position { epoch, number: 0 }, Position { epoch: 0, number: 0 });
        let key = *self
            .early
            .range(lowest..)
            .next()
            .map(|(key, _)| key)
            .filter(|(after, _)| after.epoch == epoch && self.has(*after))?;
        self.early.remove(&key).inspect(|frame| self.early_bytes -= frame.len())
    }

    pub(crate) fn drop_early(&mut self) {
        (self.early, self.early_bytes) = Default::default();
    }
}
