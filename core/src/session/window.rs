//! The QoS 1 and 2 messages on their way to one client, in the order in which they were first sent.

use alloc::{boxed::Box, collections::VecDeque};

use spinetail_proto_mqtt::QoS;

use crate::{
    journal::Batch,
    message::{Delivery, Message, Number, OwnedMessage},
    queue::{Item, QueueId},
    sparse::Blank,
};

/// A window that holds this many bytes of parcels is full.
const MAX_PARCEL_BYTES: usize = 1 << 20;

/// The packet that an exchange waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Awaiting {
    Ack,
    Rec,
    Comp,
}

/// A shared subscription's message. It is settled there when the client acknowledges it, or else goes back.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Loan {
    pub(crate) group: QueueId,
    pub(crate) number: Number,
    pub(crate) stored: bool,
}

/// A message that is not in the session's own queue, kept for sending again.
#[derive(Debug)]
pub(crate) struct Parcel {
    qos: QoS,
    retain: bool,
    subscription_ids: Box<[u8]>,
    message: OwnedMessage,
    gate: Batch,
    pub(crate) loan: Option<Loan>,
}

impl Parcel {
    pub(crate) fn new(delivery: Delivery<'_>, message: &Message<'_>, gate: Batch, loan: Option<Loan>) -> Box<Self> {
        let Delivery { qos, retain, tag: subscription_ids } = delivery;
        Box::new(Self {
            qos,
            retain,
            subscription_ids: subscription_ids.into(),
            message: OwnedMessage::new(message),
            gate,
            loan,
        })
    }

    pub(crate) fn item(&self) -> Item<'_> {
        let delivery = Delivery { qos: self.qos, retain: self.retain, tag: &self.subscription_ids };
        let (number, stored) = self.loan.map(|loan| (loan.number, loan.stored)).unwrap_or_default();
        Item { number, stored, gate: self.gate, delivery, message: self.message.view() }
    }
}

#[derive(Debug, Default)]
pub(crate) enum Cargo {
    /// It will never be sent again.
    #[default]
    Nothing,
    /// It is taken in the session's queue, and is read from the journal to be sent again.
    Queued(Number),
    Parcel(Box<Parcel>),
}

impl Cargo {
    #[inline]
    fn parcel_bytes(&self) -> usize {
        if let Self::Parcel(parcel) = self { parcel.message.view().weight() as usize } else { 0 }
    }

    pub(crate) fn loan(&self) -> Option<Loan> {
        if let Self::Parcel(parcel) = self { parcel.loan } else { None }
    }
}

#[derive(Debug)]
pub(crate) struct Flight {
    pub(crate) packet_id: u16,
    pub(crate) awaiting: Awaiting,
    pub(crate) cargo: Cargo,
}

#[derive(Debug, Default)]
pub(crate) struct Window {
    flights: VecDeque<Flight>,
    /// This many at the back have not been sent on this connection.
    unsent: u32,
    next_id: u16,
    /// This many ids from `next_id` on are known to be free.
    free_ids: u16,
    parcel_bytes: usize,
}

impl Blank for Window {
    const BLANK: &Self = &Self { flights: VecDeque::new(), unsent: 0, next_id: 0, free_ids: 0, parcel_bytes: 0 };
}

impl Window {
    pub(crate) fn flights(&self) -> impl Iterator<Item = &Flight> {
        self.flights.iter()
    }

    pub(crate) fn parcel_bytes(&self) -> usize {
        self.parcel_bytes
    }

    /// Whether a new message may be sent to a client that takes `limit` at a time.
    #[inline]
    pub(crate) fn has_room(&self, limit: u16) -> bool {
        self.flights.len() < limit.into() && self.parcel_bytes < MAX_PARCEL_BYTES
    }

    /// After a crash the ids last used are not all known, so new ones start somewhere unlikely to be among them.
    pub(crate) fn restart_ids(&mut self, from: u16) {
        (self.next_id, self.free_ids) = (from, 0);
    }

    /// The id for the next message. The window must have room.
    #[inline]
    pub(crate) fn free_id(&mut self) -> u16 {
        if self.free_ids == 0 {
            self.find_free_ids();
        }
        self.next_id
    }

    /// An id for a packet that is not a PUBLISH. It comes round again only after all others.
    pub(crate) fn spend_id(&mut self) -> u16 {
        let id = self.free_id();
        (self.next_id, self.free_ids) = (id.wrapping_add(1), self.free_ids - 1);
        id
    }

    #[cold]
    fn find_free_ids(&mut self) {
        let mut used: alloc::vec::Vec<_> = self.flights.iter().map(|flight| flight.packet_id).chain([0]).collect();
        used.sort_unstable();
        while used.binary_search(&self.next_id).is_ok() {
            self.next_id = self.next_id.wrapping_add(1);
        }
        let next_used = used.get(used.partition_point(|id| *id < self.next_id)).copied().unwrap_or(0);
        self.free_ids = next_used.wrapping_sub(self.next_id);
    }

    #[inline]
    pub(crate) fn push(&mut self, packet_id: u16, qos: QoS, cargo: Cargo) {
        (self.next_id, self.free_ids) = (packet_id.wrapping_add(1), self.free_ids.saturating_sub(1));
        self.parcel_bytes += cargo.parcel_bytes();
        let awaiting = if qos == QoS::ExactlyOnce { Awaiting::Rec } else { Awaiting::Ack };
        self.flights.push_back(Flight { packet_id, awaiting, cargo });
    }

    /// The flight's index, and what it waits for.
    #[inline]
    pub(crate) fn find(&self, packet_id: u16) -> Option<(usize, Awaiting)> {
        // Ids are given out in order, and mostly come back so.
        let likely = usize::from(packet_id.wrapping_sub(self.flights.front()?.packet_id));
        let is_it = |flight: &Flight| flight.packet_id == packet_id;
        let index =
            if self.flights.get(likely).is_some_and(is_it) { likely } else { self.flights.iter().position(is_it)? };
        Some((index, self.flights[index].awaiting))
    }

    /// The client has a QoS 2 message, so only its id is kept.
    #[inline]
    pub(crate) fn unload(&mut self, index: usize) -> Cargo {
        let flight = &mut self.flights[index];
        flight.awaiting = Awaiting::Comp;
        self.parcel_bytes -= flight.cargo.parcel_bytes();
        core::mem::take(&mut flight.cargo)
    }

    #[inline]
    pub(crate) fn remove(&mut self, index: usize) -> Cargo {
        if index >= self.sent() {
            self.unsent -= 1;
        }
        let flight = if index == 0 { self.flights.pop_front() } else { self.flights.remove(index) };
        let cargo = flight.map(|flight| flight.cargo).unwrap_or_default();
        self.parcel_bytes -= cargo.parcel_bytes();
        cargo
    }

    /// The connection is gone: gives back the loans, and has everything else sent again on the next.
    pub(crate) fn interrupt(&mut self, mut give_back: impl FnMut(Box<Parcel>)) {
        self.flights.retain_mut(|flight| {
            let lent = flight.cargo.loan().is_some();
            if lent {
                self.parcel_bytes -= flight.cargo.parcel_bytes();
                if let Cargo::Parcel(parcel) = core::mem::take(&mut flight.cargo) {
                    give_back(parcel);
                }
            }
            !lent
        });
        self.flights.shrink_to_fit();
        self.unsent = self.flights.len() as u32;
    }

    /// The session's queue is purged. The ids stay in use until the client has answered for them.
    pub(crate) fn forget_queued(&mut self) {
        let queued = self.flights.iter_mut().filter(|flight| matches!(flight.cargo, Cargo::Queued(_)));
        queued.for_each(|flight| flight.cargo = Cargo::Nothing);
    }

    /// The parcels on loan from `group`, with their packet ids.
    pub(crate) fn loans(&mut self, group: QueueId) -> impl Iterator<Item = (u16, &mut Parcel)> {
        self.flights.iter_mut().filter_map(move |flight| match &mut flight.cargo {
            Cargo::Parcel(parcel) if parcel.loan.is_some_and(|loan| loan.group == group) => {
                Some((flight.packet_id, &mut **parcel))
            }
            _ => None,
        })
    }

    /// How many have been sent on this connection, which is also the index of the next to send again.
    #[inline]
    pub(crate) fn sent(&self) -> usize {
        self.flights.len() - self.unsent as usize
    }

    #[inline]
    pub(crate) fn next_unsent(&self) -> Option<&Flight> {
        if self.unsent == 0 { None } else { self.flights.get(self.sent()) }
    }

    pub(crate) fn mark_sent(&mut self) {
        self.unsent -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_go_round_and_skip_zero_and_those_in_use() {
        let mut window = Window::default();
        for stuck in [1, 2, 700, 65535] {
            window.push(stuck, QoS::AtLeastOnce, Cargo::Nothing);
        }
        let free = (3..65535).filter(|id| *id != 700);
        for expected in free.clone().chain(free) {
            assert_eq!(window.free_id(), expected);
            window.push(expected, QoS::AtLeastOnce, Cargo::Nothing);
            assert_eq!(window.find(expected), Some((4, Awaiting::Ack)));
            window.remove(4);
        }
    }
}
