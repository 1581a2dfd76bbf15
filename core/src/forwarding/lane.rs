//! One ordered line of messages on their way out, and when it may send which of them.

use alloc::{collections::VecDeque, vec::Vec};

use super::Consignment;
use crate::{ForwarderSettings, clock::Time};

const MAX_SHIPMENT_BYTES: usize = 2 << 20;

#[derive(Debug, Default)]
pub(super) struct Lane {
    /// In the order of their numbers.
    pub(super) waiting: VecDeque<Consignment>,
    /// The shipments that the host has.
    pub(super) out: usize,
    /// Nothing more goes until all that is out has come back, so that what is sent again keeps its place.
    regroups: bool,
    /// The shipments in a row that have failed. While there are any, one message goes at a time.
    pub(super) streak: u32,
    pub(super) not_before: Time,
}

impl Lane {
    /// The messages of the next shipment, if one may go.
    pub(super) fn take(&mut self, settings: &ForwarderSettings) -> Option<Vec<Consignment>> {
        let goes_alone = self.waiting.front()?.is_suspect || self.streak > 0;
        let most_out = if goes_alone || self.regroups { 1 } else { settings.shipments_per_lane.max(1) };
        if self.out >= most_out {
            return None;
        }
        let mut bytes = 0;
        let fits = |consignment: &&Consignment| {
            let fits = bytes < MAX_SHIPMENT_BYTES && !consignment.is_suspect;
            bytes += consignment.weight();
            fits
        };
        let most = if goes_alone { 1 } else { settings.shipment_messages };
        let count = self.waiting.iter().take(most).take_while(fits).count().max(1);
        (self.out, self.regroups) = (self.out + 1, goes_alone);
        Some(self.waiting.drain(..count).collect())
    }

    /// A shipment has come back, and these of its messages are to be sent again.
    pub(super) fn take_back(&mut self, again: Vec<Consignment>) {
        self.out -= 1;
        if !again.is_empty() {
            self.regroups = true;
            self.waiting.extend(again);
            self.waiting.make_contiguous().sort_by_key(|consignment| consignment.number);
        }
    }
}
