//! A session with its connection: sends it one message, and follows that exchange to its end.
//!
//! For QoS 2 on a durable session, the packet id is synced before the PUBLISH leaves, and the PUBREC before the PUBREL.

use spinetail_proto_mqtt::{QoS, ReasonCode, server::Reply};

use super::Parts;
use crate::{
    DropReason,
    access::Access,
    connection::{Connections, Port},
    journal::{Carried, Entry, Journal},
    queue::{Head, Item, QueueId, QueueKey, Queues},
    report::Report,
    session::{Awaiting, Cargo, Loan, Parcel, Session, Sessions},
};

/// Where a message for a session comes from.
#[derive(Clone, Copy, Debug)]
pub(super) enum Origin {
    OwnQueue,
    Retained,
    Group { group: QueueId, durable: bool },
}

#[derive(Debug)]
pub(super) struct Outlet<'a> {
    key: QueueKey,
    /// Set for a durable session.
    durable: Option<QueueId>,
    pub(super) session: &'a mut Session,
    pub(super) port: Port<'a>,
    pub(super) journal: &'a mut Journal,
    pub(super) report: &'a mut Report,
}

impl<'a> Outlet<'a> {
    /// `None` unless `key` is the queue of a connected session.
    #[inline(always)]
    pub(super) fn new(
        key: QueueKey,
        sessions: &'a mut Sessions,
        queues: &Queues,
        connections: &'a mut Connections,
        journal: &'a mut Journal,
        report: &'a mut Report,
    ) -> Option<Self> {
        let session = sessions.get_mut(key)?;
        let port = connections.port(session.connection?);
        let durable = Some(&queues[key]).filter(|queue| queue.durable).map(|queue| queue.id);
        Some(Self { key, durable, session, port, journal, report })
    }

    #[inline(always)]
    pub(super) fn with<T>(
        parts: &mut Parts,
        key: QueueKey,
        then: impl FnOnce(&mut Outlet<'_>, &mut Queues) -> T,
    ) -> Option<T> {
        let Parts { state, store, connections, report, .. } = parts;
        let mut outlet = Outlet::new(key, &mut state.sessions, &state.queues, connections, &mut store.journal, report)?;
        Some(then(&mut outlet, &mut state.queues))
    }

    /// Adds a note about the session to the journal, if it is durable.
    #[inline(always)]
    pub(super) fn note<'e>(&mut self, entry: impl FnOnce(QueueId) -> Entry<'e>) {
        if let Some(queue) = self.durable {
            self.journal.note(&entry(queue));
        }
    }

    #[inline]
    pub(super) fn can_take(&self, qos: QoS) -> bool {
        self.port.has_credit()
            && (qos == QoS::AtMostOnce || self.session.window.has_room(self.port.connection.window_limit))
    }

    /// Sends a message that it [can take](Self::can_take), or counts it as dropped. Tells whether its origin must keep
    /// it until the client has acknowledged it.
    #[inline(always)]
    pub(super) fn send(&mut self, item: &Item<'_>, origin: Origin) -> bool {
        let (qos, now) = (item.delivery.qos, self.journal.now());
        if item.message.is_expired(now) {
            self.report.dropped(DropReason::Expired, 1);
            return false;
        }
        let packet_id = if qos == QoS::AtMostOnce { 0 } else { self.session.window.free_id() };
        let mut gate = item.gate;
        if qos == QoS::ExactlyOnce && (self.durable.is_some() || matches!(origin, Origin::Group { durable: true, .. }))
        {
            gate = self.journal.next_gate();
            self.session.gate = gate;
        }
        if self.port.publish(gate, item, packet_id, false, now).is_err() {
            self.report.dropped(DropReason::TooLarge, 1);
            return false;
        }
        self.report.counters.sent += 1;
        qos > QoS::AtMostOnce && self.follow(item, origin, packet_id)
    }

    /// The same for a message that has waited, while the grant for it may have been withdrawn.
    #[inline]
    pub(super) fn send_if_allowed(&mut self, item: &Item<'_>, origin: Origin, access: &Access) -> bool {
        if access.may_receive(self.session, item.message.topic) {
            return self.send(item, origin);
        }
        self.report.dropped(DropReason::NotAllowed, matches!(origin, Origin::OwnQueue).into());
        false
    }

    #[inline(always)]
    fn follow(&mut self, item: &Item<'_>, origin: Origin, packet_id: u16) -> bool {
        let Item { number, stored, gate, delivery, ref message } = *item;
        let qos = delivery.qos;
        let (cargo, keep) = match (origin, self.durable) {
            (Origin::Group { group, .. }, _) if qos == QoS::AtLeastOnce => {
                (Cargo::Parcel(Parcel::new(delivery, message, gate, Some(Loan { group, number, stored }))), true)
            }
            // A session that ends with its connection sends nothing twice.
            (_, None) => (Cargo::Nothing, false),
            (Origin::OwnQueue, Some(queue)) => {
                self.journal.note(&Entry::Send {
                    queue,
                    packet_id,
                    qos,
                    carried: Carried::Queued { number, weight: message.weight() },
                });
                (Cargo::Queued(number), true)
            }
            (_, Some(queue)) => {
                self.journal.note(&Entry::Send { queue, packet_id, qos, carried: (*item).into() });
                if self.journal.is_backed_up() {
                    self.port.stall();
                }
                (Cargo::Parcel(Parcel::new(delivery, message, gate, None)), false)
            }
        };
        self.session.window.push(packet_id, qos, cargo);
        keep
    }

    /// Records in its own queue that a message has been [sent](Self::send).
    #[inline(always)]
    pub(super) fn account(&mut self, number: crate::message::Number, weight: u32, keep: bool, queues: &mut Queues) {
        if keep {
            queues.take(self.key, number, weight);
        } else {
            queues.consume(self.key, number, weight, self.journal);
        }
    }

    /// Sends again what an earlier connection left unfinished, in order, and tells whether all of that is out.
    pub(super) fn resend(&mut self, queues: &mut Queues, access: &Access) -> bool {
        while let Some(flight) = self.session.window.next_unsent() {
            let (packet_id, awaiting, index) = (flight.packet_id, flight.awaiting, self.session.window.sent());
            let (gate, now) = (self.session.gate, self.journal.now());
            if awaiting == Awaiting::Comp {
                self.port.reply(gate, &Reply::PubRel { packet_id, reason: ReasonCode::SUCCESS });
                self.session.window.mark_sent();
                continue;
            }
            if !self.port.has_credit() || index >= self.port.connection.window_limit.into() {
                return false;
            }
            let mut send = |item: Item<'_>| {
                access.may_receive(self.session, item.message.topic).then_some(()).ok_or(DropReason::NotAllowed)?;
                self.port.publish(gate, &item, packet_id, true, now).map_err(|_| DropReason::TooLarge)
            };
            let is_purged = matches!(flight.cargo, Cargo::Nothing);
            let sent = match flight.cargo {
                Cargo::Parcel(ref parcel) => Some(send(parcel.item())),
                Cargo::Queued(number) => match queues.head(self.key, self.journal) {
                    Head::OnDisk(first) if first <= number => return false,
                    Head::Ready(first) if first < number => {
                        // Only damage to the journal leaves a message taken without a packet id.
                        queues.pop(self.key, first);
                        queues.consume(self.key, first, 0, self.journal);
                        queues.lost.push((queues[self.key].id, 1));
                        continue;
                    }
                    Head::Ready(first) if first == number => {
                        let sent = queues.item(self.key, number).map(send);
                        queues.pop(self.key, number);
                        sent
                    }
                    _ => None,
                },
                Cargo::Nothing => None,
            };
            match sent {
                Some(Ok(())) => {
                    self.report.counters.sent += 1;
                    self.session.window.mark_sent();
                    continue;
                }
                Some(Err(reason)) => self.report.dropped(reason, 1),
                None if is_purged => {}
                None => queues.lost.push((queues[self.key].id, 1)),
            }
            // The client may hold the id of a QoS 2 message, and must be told to release it.
            if awaiting == Awaiting::Rec {
                self.unload(index, packet_id, queues);
            } else {
                self.finish(index, packet_id, queues);
            }
        }
        true
    }

    /// Handles a PUBACK. Like the next two, it gives the loan that this has ended.
    #[inline]
    pub(super) fn acknowledged(&mut self, packet_id: u16, reason: ReasonCode, queues: &mut Queues) -> Option<Loan> {
        let (index, Awaiting::Ack) = self.session.window.find(packet_id)? else { return None };
        if reason.is_failure() {
            self.report.dropped(DropReason::Rejected, 1);
        }
        self.finish(index, packet_id, queues)
    }

    /// Handles a PUBREC.
    #[inline]
    pub(super) fn received(&mut self, packet_id: u16, reason: ReasonCode, queues: &mut Queues) -> Option<Loan> {
        let answer = match self.session.window.find(packet_id) {
            Some((index, Awaiting::Rec)) if reason.is_failure() => {
                self.report.dropped(DropReason::Rejected, 1);
                return self.finish(index, packet_id, queues);
            }
            _ if reason.is_failure() => return None,
            Some((index, Awaiting::Rec)) => {
                self.unload(index, packet_id, queues);
                ReasonCode::SUCCESS
            }
            Some((_, Awaiting::Comp)) => ReasonCode::SUCCESS,
            Some((_, Awaiting::Ack)) | None => ReasonCode::PACKET_IDENTIFIER_NOT_FOUND,
        };
        self.port.reply(self.session.gate, &Reply::PubRel { packet_id, reason: answer });
        None
    }

    /// Handles a PUBCOMP.
    #[inline]
    pub(super) fn completed(&mut self, packet_id: u16, queues: &mut Queues) -> Option<Loan> {
        let (index, Awaiting::Comp) = self.session.window.find(packet_id)? else { return None };
        self.finish(index, packet_id, queues)
    }

    #[inline]
    fn unload(&mut self, index: usize, packet_id: u16, queues: &mut Queues) {
        if let Cargo::Queued(number) = self.session.window.unload(index) {
            queues.settle(self.key, number);
        }
        if let Some(queue) = self.durable {
            self.journal.note(&Entry::Received { queue, packet_id });
            self.session.gate = self.journal.gate();
        }
        self.port.wake();
    }

    #[inline]
    fn finish(&mut self, index: usize, packet_id: u16, queues: &mut Queues) -> Option<Loan> {
        let cargo = self.session.window.remove(index);
        if !(queues[self.key].is_drained() && self.session.is_caught_up()) || self.session.passed_over {
            self.port.wake();
        }
        if let Some(loan) = cargo.loan() {
            return Some(loan);
        }
        self.note(|queue| Entry::Done { queue, packet_id });
        if let Cargo::Queued(number) = cargo {
            queues.settle(self.key, number);
        }
        None
    }
}
