//! A client's PUBLISH and PUBREL: has the message checked and published, and answers for it.
//!
//! For QoS 2 from a durable session, the packet id is synced with the message before the PUBREC or any delivery, and its
//! release before the PUBCOMP.

use core::time::Duration;

use spinetail_proto_mqtt::{
    QoS, ReasonCode, Version,
    server::{Incoming, Reply},
};

use super::{
    Broker, Cause, Parts, close,
    guard::{self, Refusal},
    publish::{Refused, Source},
};
use crate::{
    connection::ConnectionKey,
    journal::{Batch, Entry},
    message::{Message, SHARE_FROM_BYTES},
    queue::QueueKey,
    timer::Timer,
};

/// How long an MQTT 3 client can go on consuming after a publish that could only be refused by silence.
const GRACE: Duration = Duration::from_secs(5);

/// Handles a PUBLISH.
#[inline]
pub(super) fn publish(broker: &mut Broker, key: ConnectionKey, session_key: QueueKey, incoming: &Incoming<'_>) {
    let Broker { parts, publisher, gathered, .. } = broker;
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
        let most = connection.receive_maximum;
        if connection.outbound.version() == Version::V5 && connection.unfinished_publishes() >= most.into() {
            let text = alloc::format!("it sent more than the Receive Maximum of {most} unacknowledged messages");
            return close(broker, key, Cause::fault(ReasonCode::RECEIVE_MAXIMUM_EXCEEDED, text));
        }
        hold = (is_qos2 && parts.state.queues[session_key].durable).then_some(packet_id);
    }

    let is_large = incoming.payload.len() >= SHARE_FROM_BYTES;
    let shared = gathered.as_ref().filter(|_| is_large).map(|packet| packet.slice_ref(incoming.payload));
    let message = Message { shared: shared.as_ref(), ..Message::new(incoming, parts.now()) };
    let source = Source::Client { session: session_key, hold };
    let verdict = guard::check_publish(parts, key, session_key, &message).map_err(Some);
    let (gate, reason) = match verdict.and_then(|()| publisher.publish(parts, source, &message).map_err(|Refused| None))
    {
        Ok(gate) => (gate, ReasonCode::SUCCESS),
        Err(refusal) => match refuse(broker, key, session_key, qos, refusal) {
            Some(reason) => (Batch::NONE, reason),
            None => return,
        },
    };
    let parts = &mut broker.parts;
    let accepted = reason == ReasonCode::SUCCESS;
    parts.report.counters.received += u64::from(accepted);
    parts.connections[key].tab.count_received(accepted.into());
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

/// Turns a publish away for the `refusal`, or else for a full store or queue. Gives the code to answer with, if any.
#[cold]
fn refuse(
    broker: &mut Broker,
    key: ConnectionKey,
    session: QueueKey,
    qos: QoS,
    refusal: Option<Refusal>,
) -> Option<ReasonCode> {
    let parts = &mut broker.parts;
    parts.report.counters.refused += 1;
    // MQTT 3 has no way to say no, and an acknowledgement would be a lie.
    let can_answer = parts.connections[key].outbound.version() == Version::V5 || qos == QoS::AtMostOnce;
    let reason = refusal.as_ref().map_or(ReasonCode::QUOTA_EXCEEDED, |refusal| refusal.reason);
    match refusal {
        Some(Refusal { text, .. })
            if reason == ReasonCode::QUOTA_EXCEEDED || can_answer && reason != ReasonCode::MESSAGE_RATE_TOO_HIGH =>
        {
            guard::log(parts, key, session, text);
        }
        Some(Refusal { text, .. }) => {
            close(broker, key, Cause::fault(reason, text));
            return None;
        }
        None => {}
    }
    if !can_answer {
        let deadline = *parts.connections[key].deadline.insert(parts.store.journal.now() + GRACE);
        parts.timers.advance(Timer::Connection(key), deadline);
    }
    can_answer.then_some(reason)
}

/// Handles a PUBREL.
#[inline]
pub(crate) fn release(parts: &mut Parts, key: ConnectionKey, session_key: QueueKey, packet_id: u16) {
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
