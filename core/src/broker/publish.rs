//! Takes a message in: finds its recipients, decides whether it can be accepted, journals it once, and offers it.
//!
//! A publish is accepted for all its recipients or refused for all. For QoS 2 from a durable session, the packet id is
//! synced with the message before the PUBREC or any delivery, and its release before the PUBCOMP.

use alloc::vec::Vec;
use core::time::Duration;

use spinetail_proto_mqtt::{
    QoS, ReasonCode, Version,
    server::{Incoming, Reply},
};

use super::{Broker, Cause, Parts, close, deliver};
use crate::{
    DropReason, Event,
    codec::Field,
    connection::ConnectionKey,
    journal::{Batch, Entry, Recipient},
    message::{Message, Number, SHARE_FROM_BYTES},
    queue::{Item, QueueId, QueueKey, Spot},
    timer::Timer,
    topics::Matches,
};

/// How long an MQTT 3 client can go on consuming after a publish that could only be refused by silence.
const GRACE: Duration = Duration::from_secs(5);
/// How long retained QoS 0 values gather before they are written.
const COALESCE: Duration = Duration::from_secs(1);
const LOG_FULL_QUEUE_EVERY: Duration = Duration::from_secs(10);
/// Each recipient reads a record's whole list of them, so a list longer than this, and than the message, is split.
const RECIPIENTS_PER_RECORD_BYTES: usize = 1024;

/// Who publishes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Source {
    /// A client, with the id to hold if it sends at QoS 2 from a durable session.
    Client { session: QueueKey, hold: Option<u16> },
    /// Nobody could be told of a refusal, so a will is never refused.
    Will { session: Option<QueueKey> },
}

/// Where a message goes for one recipient.
#[derive(Clone, Copy, Debug)]
enum Placement {
    Nowhere,
    Memory,
    /// The spot is known once the record is written.
    Journal(Option<Spot>),
}

/// The store or a queue is full.
#[derive(Clone, Copy, Debug)]
pub(super) struct Refused;

#[derive(Debug, Default)]
pub(super) struct Publisher {
    matches: Matches,
    /// One for each match.
    placements: Vec<Placement>,
    recipients: Vec<u8>,
    /// Clean sessions that are at their limit, and are to be disconnected.
    pub(super) overrun: Vec<QueueId>,
}

impl Publisher {
    /// Gives the batch for which the acknowledgement must wait.
    #[inline]
    pub(super) fn publish(
        &mut self,
        parts: &mut Parts,
        source: Source,
        message: &Message<'_>,
    ) -> Result<Batch, Refused> {
        let (session, hold, refusable) = match source {
            Source::Client { session, hold } => (Some(session), hold, true),
            Source::Will { session } => (session, None, false),
        };
        self.matches.update(&parts.state.subscriptions, message.topic, session);
        let shared =
            (message.payload.len() >= SHARE_FROM_BYTES && self.matches.len() > 1).then(|| message.payload_bytes());
        let message = Message { shared: shared.as_ref(), ..*message };

        if message.qos == QoS::AtMostOnce {
            let number = parts.store.journal.next_number();
            if message.retain {
                retain_unsynced(parts, number, &message);
            }
            for (key, delivery) in self.matches.deliveries(&message) {
                deliver::offer(parts, key, &Item { number, stored: false, gate: Batch::NONE, delivery, message });
            }
            return Ok(Batch::NONE);
        }

        if refusable && (message.retain || hold.is_some()) && !can_keep(parts, &message) {
            return Err(Refused);
        }
        let (stored, durable) = self.place(parts, &message, refusable)?;
        let number = parts.store.journal.next_number();
        if let Some((session, packet_id)) = session.zip(hold) {
            parts.store.journal.record(&Entry::Hold { queue: parts.state.queues[session].id, packet_id });
        }
        if message.retain {
            parts.commit(&Entry::Retain { number, message });
            arm_retained_expiry(parts, &message);
        }
        if stored {
            self.write(parts, number, &message);
        }
        let synced = if durable || message.retain || hold.is_some() { parts.store.journal.gate() } else { Batch::NONE };
        let gate = if hold.is_some() { synced } else { Batch::NONE };

        for ((key, delivery), placement) in self.matches.deliveries(&message).zip(&self.placements) {
            let stored = match *placement {
                Placement::Journal(Some(spot)) => {
                    parts.state.queues.store(key, number, &message, spot);
                    true
                }
                Placement::Memory => false,
                Placement::Nowhere | Placement::Journal(None) => {
                    parts.report.dropped(DropReason::QueueLimit, 1);
                    self.overrun.push(parts.state.queues[key].id);
                    continue;
                }
            };
            deliver::offer(parts, key, &Item { number, stored, gate, delivery, message });
        }
        Ok(synced)
    }

    /// Decides where the message goes for each recipient, and changes no queue. Tells whether it goes to the journal,
    /// and whether for a durable queue.
    #[inline]
    fn place(&mut self, parts: &mut Parts, message: &Message<'_>, refusable: bool) -> Result<(bool, bool), Refused> {
        let Parts { state, store, report, .. } = parts;
        let weight = u64::from(message.weight());
        let (mut stored, mut durable) = (false, false);
        self.placements.clear();
        for (key, delivery) in self.matches.deliveries(message) {
            let queue = &state.queues[key];
            if delivery.qos == QoS::AtMostOnce || !queue.durable && queue.is_drained() {
                self.placements.push(Placement::Memory);
                continue;
            }
            let to_journal = queue.durable || !state.queues.has_cache_room(key, weight as usize);
            let store_is_full = to_journal && !store.admits(weight, &state.queues, report);
            let queue_is_full =
                state.queues.is_over_limit(key, weight, store.room_for_queues()) && !state.queues.drops_oldest(key);
            if store_is_full || queue_is_full {
                if !queue.durable && state.sessions.get(key).is_some() {
                    self.placements.push(Placement::Nowhere);
                    continue;
                }
                if refusable {
                    if !store_is_full {
                        log_full_queue(parts, key);
                    }
                    return Err(Refused);
                }
            }
            (stored, durable) = (stored || to_journal, durable || queue.durable);
            self.placements.push(if to_journal { Placement::Journal(None) } else { Placement::Memory });
        }
        Ok((stored, durable))
    }

    /// Writes the message with the recipients for which it goes to the journal.
    #[inline]
    fn write(&mut self, parts: &mut Parts, number: Number, message: &Message<'_>) {
        let most = RECIPIENTS_PER_RECORD_BYTES.max(message.weight() as usize);
        let (mut first, mut count) = (0, 0);
        for (index, (key, delivery)) in self.matches.deliveries(message).enumerate() {
            if let Placement::Journal(_) = self.placements[index] {
                let queue = &parts.state.queues[key];
                Recipient { queue: queue.id, durable: queue.durable, delivery }.put(&mut self.recipients);
                count += 1;
            }
            if count > 0 && (self.recipients.len() >= most || index + 1 == self.placements.len()) {
                let written = parts.store.journal.record_message(number, &self.recipients, count, message);
                for placement in &mut self.placements[first..=index] {
                    if let Placement::Journal(spot) = placement {
                        *spot = Some(written);
                    }
                }
                self.recipients.clear();
                (first, count) = (index + 1, 0);
            }
        }
    }
}

#[cold]
fn log_full_queue(parts: &mut Parts, key: QueueKey) {
    let (now, queue) = (parts.now(), &mut parts.state.queues[key]);
    if queue.quiet_until <= now {
        queue.quiet_until = now + LOG_FULL_QUEUE_EVERY;
        let bytes = queue.bytes();
        parts.report.event(Event::QueueFull { queue: parts.state.queue_name(key).unwrap_or_default(), bytes });
    }
}

/// Whether the store can take a message's retained value and packet id. Deleting a value always fits.
fn can_keep(parts: &mut Parts, message: &Message<'_>) -> bool {
    let bytes = if message.retain && !message.payload.is_empty() { message.weight() } else { 0 };
    parts.store.admits(bytes.into(), &parts.state.queues, &mut parts.report)
}

/// Retains a QoS 0 message. A store that is full still lets a value be replaced by one that is no larger.
fn retain_unsynced(parts: &mut Parts, number: Number, message: &Message<'_>) {
    let grows = || !message.payload.is_empty() && message.weight() > parts.state.retained.weight(message.topic);
    if !parts.store.has_room(message.weight().into()) && grows() && !can_keep(parts, message) {
        parts.report.counters.refused += 1;
        return;
    }
    parts.state.retained.set(number, message);
    parts.state.retained.save_later(message.topic);
    parts.timers.advance(Timer::SaveRetained, parts.now() + COALESCE);
    arm_retained_expiry(parts, message);
}

fn arm_retained_expiry(parts: &mut Parts, message: &Message<'_>) {
    if let Some(expires) = message.expires() {
        parts.timers.advance(Timer::ExpireRetained, expires + Duration::from_millis(1));
    }
}

/// Handles a PUBLISH.
#[inline]
pub(super) fn receive(broker: &mut Broker, key: ConnectionKey, session_key: QueueKey, incoming: &Incoming<'_>) {
    let Broker { parts, publisher, .. } = broker;
    let Incoming { qos, packet_id, .. } = *incoming;
    let is_qos2 = qos == QoS::ExactlyOnce;
    let mut hold = None;
    if qos > QoS::AtMostOnce {
        let connection = &parts.connections[key];
        // Acknowledgements go in order, so none can follow one that was withheld.
        if connection.deadline.is_some() {
            parts.report.counters.refused += 1;
            return;
        }
        if is_qos2
            && let Some(session) =
                parts.state.sessions.get(session_key).filter(|session| session.held.contains(packet_id))
        {
            return parts
                .connections
                .port(key)
                .reply(session.gate, &Reply::PubRec { packet_id, reason: ReasonCode::SUCCESS });
        }
        let most = parts.settings.receive_maximum;
        if connection.outbound.version() == Version::V5 && connection.unfinished_publishes() >= most.into() {
            let text = alloc::format!("it sent more than the Receive Maximum of {most} unacknowledged messages");
            return close(broker, key, Cause::fault(ReasonCode::RECEIVE_MAXIMUM_EXCEEDED, text));
        }
        hold = (is_qos2 && parts.state.queues[session_key].durable).then_some(packet_id);
    }

    let message = Message::new(incoming, parts.now());
    let (gate, reason) = match publisher.publish(parts, Source::Client { session: session_key, hold }, &message) {
        Ok(gate) => (gate, ReasonCode::SUCCESS),
        Err(Refused) => {
            parts.report.counters.refused += 1;
            if parts.connections[key].outbound.version() != Version::V5 {
                let deadline = parts.now() + GRACE;
                parts.connections[key].deadline = Some(deadline);
                return parts.timers.advance(Timer::Connection(key), deadline);
            }
            (Batch::NONE, ReasonCode::QUOTA_EXCEEDED)
        }
    };
    let accepted = reason == ReasonCode::SUCCESS;
    parts.report.counters.received += u64::from(accepted);
    if qos == QoS::AtLeastOnce {
        parts.connections.port(key).reply(gate, &Reply::PubAck { packet_id, reason });
    } else if is_qos2 {
        let mut port = parts.connections.port(key);
        port.reply(gate, &Reply::PubRec { packet_id, reason });
        if let Some(session) = parts.state.sessions.get_mut(session_key).filter(|_| accepted) {
            session.held.insert(packet_id);
            session.gate = session.gate.max(gate);
            port.connection.unreleased = port.connection.unreleased.saturating_add(1);
        }
    }
}

/// Handles a PUBREL.
#[inline]
pub(super) fn release(parts: &mut Parts, key: ConnectionKey, session_key: QueueKey, packet_id: u16) {
    let Some(session) = parts.state.sessions.get_mut(session_key) else { return };
    let (queue, mut port) = (&parts.state.queues[session_key], parts.connections.port(key));
    let mut reason = ReasonCode::PACKET_IDENTIFIER_NOT_FOUND;
    if session.held.remove(packet_id) {
        reason = ReasonCode::SUCCESS;
        port.connection.unreleased = port.connection.unreleased.saturating_sub(1);
        if queue.durable {
            parts.store.journal.note(&Entry::Release { queue: queue.id, packet_id });
            session.gate = parts.store.journal.gate();
        }
    }
    port.reply(session.gate, &Reply::PubComp { packet_id, reason });
}
