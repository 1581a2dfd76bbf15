//! Cuts a connection's bytes into packets, in place, and sends each to the code for its kind.

use alloc::{string::ToString, vec::Vec};
use core::mem;

use spinetail_proto_mqtt::{
    Error, ReasonCode,
    server::{Decoded, Inbound, Outbound, Request, client_id_hint},
};

use super::{Broker, Cause, close, connect, lifecycle, outlet::Outlet, payloads, receive, share, subscribe};
use crate::{
    bridging,
    connection::{ConnectionKey, Pause, Phase},
    linking,
    message::SHARE_FROM_BYTES,
};

/// Whether input may be set aside while the store or the client is behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pace {
    MayPause,
    /// These are the connection's last bytes.
    ToTheEnd,
}

/// Takes more of a connection's input.
pub(crate) fn feed(broker: &mut Broker, key: ConnectionKey, mut bytes: &[u8], pace: Pace) {
    let connection = &mut broker.parts.connections[key];
    if connection.is_closing() {
        return;
    }
    if connection.phase == Phase::Link {
        return linking::feed(broker, key, bytes);
    }
    if let Phase::Bridge(index) = connection.phase {
        return bridging::feed(broker, index as usize, key, bytes);
    }
    if connection.pause.is_some() {
        if pace == Pace::MayPause || connection.pause == Some(Pause::Login) {
            return connection.input.extend_from_slice(bytes);
        }
        connection.pause = None;
        let unparsed = mem::take(&mut connection.input);
        return feed(broker, key, &[&unparsed, bytes].concat(), pace);
    }
    connection.heard = broker.parts.store.journal.now();
    let (mut inbound, mut tail) = (mem::take(&mut connection.inbound), mem::take(&mut connection.input));
    let (mut scratch, mut gathered) = (mem::take(&mut broker.scratch), None);

    while !(bytes.is_empty() && tail.is_empty()) {
        let source = if tail.is_empty() { bytes } else { &tail[..] };
        match inbound.decode(source, &mut scratch) {
            Ok(Decoded::Packet { request, length }) => {
                handle(broker, key, request);
                let stall = broker.parts.store.journal.operation_has_records();
                broker.end_operation();
                if broker.parts.connections[key].pause == Some(Pause::Login) {
                    tail.extend_from_slice(bytes);
                    break;
                }
                if tail.is_empty() {
                    bytes = &bytes[length..];
                } else {
                    tail = Vec::new();
                }
                if !may_go_on(broker, key, stall, pace) {
                    tail = bytes.to_vec();
                    break;
                }
            }
            Ok(Decoded::Incomplete { .. }) if bytes.is_empty() => break,
            Ok(Decoded::Incomplete { needed }) => {
                let missing = needed - tail.len();
                let (more, rest) = bytes.split_at(missing.min(bytes.len()));
                if tail.is_empty() && needed >= SHARE_FROM_BYTES {
                    tail = broker.parts.payloads.take(needed);
                }
                if tail.capacity() - tail.len() < more.len() {
                    // A header alone reserves little, whatever length it claims.
                    let step = broker.parts.connections.listener(key).input_step_bytes;
                    tail.reserve_exact(more.len().max(tail.len()).max(step).min(missing));
                }
                tail.extend_from_slice(more);
                bytes = rest;
                if tail.len() == needed && needed >= SHARE_FROM_BYTES {
                    gathered = Some(mem::take(&mut tail));
                    break;
                }
            }
            Err(error) => {
                refuse_malformed(broker, key, &inbound, source, &error);
                break;
            }
        }
    }

    broker.scratch = scratch;
    let connection = &mut broker.parts.connections[key];
    if !connection.is_closing() {
        (connection.inbound, connection.input) = (inbound, tail);
    }
    if let Some(packet) = gathered {
        feed_gathered(broker, key, packet, pace);
        feed(broker, key, bytes, pace);
    }
}

/// Handles a large packet that came in pieces. Its payload goes on in the same buffer.
fn feed_gathered(broker: &mut Broker, key: ConnectionKey, packet: Vec<u8>, pace: Pace) {
    let packet = payloads::share(&mut broker.parts, packet);
    broker.gathered = Some(packet.clone());
    feed(broker, key, &packet, pace);
    broker.gathered = None;
}

/// The peer has closed its sending side, or the socket is `gone`.
pub(crate) fn end_input(broker: &mut Broker, key: ConnectionKey, gone: bool) {
    let connection = &mut broker.parts.connections[key];
    // A client may send all that it has to say behind its CONNECT, and close without waiting for the answer.
    if connection.pause == Some(Pause::Login) && !gone && has_more_than_one_packet(&connection.input) {
        return connection.credentials.get_or_insert_default().has_ended = true;
    }
    feed(broker, key, &[], Pace::ToTheEnd);
    let cause = match broker.parts.connections[key].phase {
        Phase::Link => Cause::fault(None, "its connection was lost"),
        Phase::Bridge(_) => {
            Cause::fault(ReasonCode::UNSPECIFIED_ERROR, "the remote closed the connection").by_peer_if(true)
        }
        _ => Cause::lost(),
    };
    close(broker, key, cause);
}

fn has_more_than_one_packet(input: &[u8]) -> bool {
    matches!(Inbound::new(u32::MAX, 0).decode(input, &mut Vec::new()), Ok(Decoded::Packet { length, .. }) if length < input.len())
}

/// After a packet: pauses the connection if it has `added` records to a store that is behind, or reads no replies.
#[inline]
fn may_go_on(broker: &mut Broker, key: ConnectionKey, added: bool, pace: Pace) -> bool {
    let parts = &mut broker.parts;
    let connection = &mut parts.connections[key];
    if connection.is_closing() {
        return false;
    }
    if pace == Pace::ToTheEnd {
        return true;
    }
    if connection.has_too_many_replies() {
        connection.pause = Some(Pause::Replies);
    } else if added && parts.store.is_congested() {
        parts.connections.port(key).stall();
    }
    parts.connections[key].pause.is_none()
}

/// Goes on with paused connections, longest waiting first, while the store keeps up.
pub(crate) fn resume_stalled(broker: &mut Broker) {
    while !broker.parts.store.is_congested()
        && let Some(key) = broker.parts.connections.pop_stalled()
    {
        // Links and bridges pause only between reads.
        if let Phase::Online(_) | Phase::Connecting = broker.parts.connections[key].phase {
            let unparsed = mem::take(&mut broker.parts.connections[key].input);
            feed(broker, key, &unparsed, Pace::MayPause);
        }
    }
}

#[cold]
fn refuse_malformed(broker: &mut Broker, key: ConnectionKey, inbound: &Inbound, packet: &[u8], error: &Error) {
    let mut cause = Cause::fault(error.reason_code(), error.to_string());
    let connection = &mut broker.parts.connections[key];
    if connection.phase == Phase::Connecting {
        cause.client = client_id_hint(packet).map(Into::into);
        match inbound.version() {
            Some(version) => connection.outbound = Outbound::new(version),
            None => cause.reason = None,
        }
    }
    close(broker, key, cause);
    broker.end_operation();
}

#[inline]
fn handle(broker: &mut Broker, key: ConnectionKey, request: Request<'_>) {
    let Phase::Online(session) = broker.parts.connections[key].phase else {
        // The decoder lets nothing else come first.
        if let Request::Connect(connect) = request {
            connect::connect(broker, key, &connect);
        }
        return;
    };
    let parts = &mut broker.parts;
    let loan = match request {
        Request::Publish(incoming) => return receive::publish(broker, key, session, &incoming),
        Request::PubRel { packet_id } => return receive::release(parts, key, session, packet_id),
        Request::PubAck { packet_id, reason } => {
            Outlet::with(parts, session, |outlet, queues| outlet.acknowledged(packet_id, reason, queues))
        }
        Request::PubRec { packet_id, reason } => {
            Outlet::with(parts, session, |outlet, queues| outlet.received(packet_id, reason, queues))
        }
        Request::PubComp { packet_id } => {
            Outlet::with(parts, session, |outlet, queues| outlet.completed(packet_id, queues))
        }
        Request::Subscribe(request) => return subscribe::subscribe(parts, key, session, &request),
        Request::Unsubscribe(request) => return subscribe::unsubscribe(parts, key, session, &request),
        Request::PingReq => return parts.connections.port(key).pong(),
        Request::Disconnect { reason, session_expiry } => {
            return lifecycle::disconnect(broker, key, session, reason, session_expiry);
        }
        Request::Connect(_) => None,
    };
    if let Some(loan) = loan.flatten() {
        share::settle(parts, loan);
    }
}
