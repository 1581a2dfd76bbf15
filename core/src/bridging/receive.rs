//! What a bridge is sent. A message is acknowledged only once it is safe here, and is otherwise left with the remote.

use alloc::{format, string::ToString, vec::Vec};
use core::{mem, time::Duration};

use spinetail_proto_mqtt::{
    QoS, ReasonCode,
    client::{Decoded, Response},
    server::{Incoming, Reply},
};

use super::{connect, keeps_flags, send, subscribe, topics};
use crate::{
    Direction, DropReason,
    broker::{Broker, Cause, Parts, Source, close, release},
    connection::ConnectionKey,
    journal::{Batch, Entry},
    message::Message,
    session::Awaiting,
    timer::Timer,
};

/// How long the bridge goes on sending after a message that it could not store, which may well make the room.
const GRACE: Duration = Duration::from_secs(5);

/// Takes more of the remote's bytes.
pub(crate) fn feed(broker: &mut Broker, index: usize, key: ConnectionKey, bytes: &[u8]) {
    let parts = &mut broker.parts;
    let Some(mut client) = parts.bridges[index].wire.as_ref().map(|wire| wire.client).filter(|_| !bytes.is_empty())
    else {
        return;
    };
    let (connection, written) = (&mut parts.connections[key], parts.store.journal.total_bytes());
    connection.heard = parts.store.journal.now();
    let (mut buffered, mut scratch, mut topic) = (mem::take(&mut connection.input), Vec::new(), Vec::new());
    if !buffered.is_empty() {
        buffered.extend_from_slice(bytes);
    }
    let all = if buffered.is_empty() { bytes } else { &buffered[..] };
    let mut rest = all;
    loop {
        match client.decode(rest, &mut scratch) {
            Ok(Decoded::Packet { response, length }) => {
                if let Some(wire) = &mut broker.parts.bridges[index].wire {
                    wire.client = client;
                }
                handle(broker, index, key, &response, &mut topic);
                rest = &rest[length..];
            }
            Ok(Decoded::Incomplete { .. }) => break,
            Err(error) => close(
                broker,
                key,
                Cause::fault(error.reason_code(), error.to_string())
                    .by_peer_if(broker.parts.connections[key].deadline.is_some()),
            ),
        }
        broker.end_operation();
        if broker.parts.connections[key].is_closing() {
            return;
        }
    }
    let parts = &mut broker.parts;
    parts.connections[key].input = if rest.len() == buffered.len() { buffered } else { rest.to_vec() };
    if parts.store.journal.total_bytes() > written && parts.store.is_congested() && !parts.store.is_failing() {
        parts.connections.port(key).stall();
    }
}

fn handle(broker: &mut Broker, index: usize, key: ConnectionKey, response: &Response<'_>, topic: &mut Vec<u8>) {
    let parts = &mut broker.parts;
    match *response {
        Response::Accepted(terms) => connect::accepted(parts, index, key, terms),
        Response::Refused(reason) => close(
            broker,
            key,
            Cause::fault(reason, format!("the remote refused the connection: {reason}")).by_peer_if(true),
        ),
        Response::Disconnect(reason) => {
            close(broker, key, Cause::fault(reason, format!("the remote disconnected: {reason}")).by_peer_if(true))
        }
        Response::Publish(ref incoming) => receive(broker, index, key, incoming, topic),
        Response::PubRel { packet_id } => release(parts, key, parts.bridges[index].key, packet_id),
        Response::PubAck { packet_id, reason } => {
            _ = send::answered(parts, index, key, packet_id, Awaiting::Ack, reason)
        }
        Response::PubRec { packet_id, reason } => {
            _ = send::answered(parts, index, key, packet_id, Awaiting::Rec, reason)
        }
        Response::PubComp { packet_id } => {
            _ = send::answered(parts, index, key, packet_id, Awaiting::Comp, ReasonCode::SUCCESS)
        }
        Response::SubAck { packet_id, codes } => subscribe::answered(
            parts,
            index,
            key,
            packet_id,
            codes.first().map_or(ReasonCode::SUCCESS, |code| ReasonCode(*code)),
        ),
        Response::UnsubAck { packet_id } => subscribe::answered(parts, index, key, packet_id, ReasonCode::SUCCESS),
        Response::PingResp => subscribe::ponged(parts, index, key),
    }
}

/// Handles a PUBLISH. `topic` is for its name here.
fn receive(broker: &mut Broker, index: usize, key: ConnectionKey, incoming: &Incoming<'_>, topic: &mut Vec<u8>) {
    let Broker { parts, publisher, .. } = broker;
    let (Incoming { qos, packet_id, .. }, now) = (*incoming, parts.now());
    let bridge = &mut parts.bridges[index];
    let Some((wire, session)) = bridge.wire.as_mut().zip(parts.state.sessions.get(bridge.key)) else { return };
    let (session_key, hold) = (bridge.key, (qos == QoS::ExactlyOnce).then_some(packet_id));
    let acknowledge = |parts: &mut Parts, gate| match qos {
        QoS::AtMostOnce => {}
        QoS::AtLeastOnce => {
            parts.connections.port(key).reply(gate, &Reply::PubAck { packet_id, reason: ReasonCode::SUCCESS })
        }
        QoS::ExactlyOnce => {
            parts.connections.port(key).reply(gate, &Reply::PubRec { packet_id, reason: ReasonCode::SUCCESS })
        }
    };
    // Acknowledgements go in order, so none can follow one that was withheld.
    if qos > QoS::AtMostOnce && parts.connections[key].deadline.is_some() {
        return;
    }
    if hold.is_some_and(|id| session.held.contains(id)) {
        let gate = session.gate;
        return acknowledge(parts, gate);
    }

    let is_mapped = topics::map(&parts.settings.bridges[index], Direction::In, incoming.topic, topic).is_some();
    let message = Message { topic, ..Message::new(incoming, now) };
    // A subscription that is made again brings all its retained values again.
    let is_replay = message.retain && (!keeps_flags(bridge.dialect) || wire.subscribing.is_replay(incoming.topic));
    let is_known = is_replay
        && (wire.subscribing.is_overtaken(topic)
            || parts.state.retained.get(topic).is_some_and(|value| value.message.view().payload == message.payload));
    let result = if !is_mapped || is_known || !is_replay && bridge.echoes.take(incoming.topic, incoming.payload, now) {
        parts.report.dropped(DropReason::SessionEnded, (!is_mapped).into());
        hold.map_or(Ok(Batch::NONE), |packet_id| {
            parts.store.journal.record(&Entry::Hold { queue: parts.state.queues[session_key].id, packet_id });
            Ok(parts.store.journal.gate())
        })
    } else {
        publisher
            .publish(parts, Source::Client { session: session_key, hold }, &message)
            .inspect(|_| parts.report.counters.received += 1)
    };
    let Ok(gate) = result else {
        // Any answer, even a refusal, would have the remote drop it.
        parts.report.counters.refused += 1;
        parts.connections[key].deadline = Some(now + GRACE);
        return parts.timers.advance(Timer::Connection(key), now + GRACE);
    };
    parts.connections[key].tab.count_received(1);
    if let Some((session, packet_id)) = parts.state.sessions.get_mut(session_key).zip(hold) {
        session.held.insert(packet_id);
        session.gate = session.gate.max(gate);
    }
    acknowledge(parts, gate);
}
