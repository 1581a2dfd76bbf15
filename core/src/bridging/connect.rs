//! A bridge's connection: dialling, finding a version that the remote speaks, timeouts, and its end.

use alloc::{
    boxed::Box,
    format,
    string::{String, ToString},
    vec::Vec,
};
use core::{net::SocketAddr, time::Duration};

use spinetail_proto_mqtt::{
    ReasonCode, Version,
    client::{Client, Dialect, Hello, Terms},
    server::Reply,
};

use super::Wire;
use crate::{
    BridgeSettings, ConnectionId, DialTarget, DropReason, Event,
    broker::{Broker, Cause, Parts, close},
    clock::{Time, seconds},
    connection::{ALIAS_MAXIMUM, ConnectionKey, Pause, Phase},
    dial::{Activity, LASTED},
    journal::Entry,
    session::{Awaiting, Cargo},
    timer::Timer,
};

/// The longest that a dial, and then a CONNACK, is waited for.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) fn first_dialect(settings: &BridgeSettings) -> Dialect {
    // The flag is only of use for what comes in, and a remote that does not know it costs a round.
    let takes_in = settings.topics.iter().any(|topic| topic.direction != crate::Direction::Out);
    match settings.version {
        None | Some(Version::V5) => Dialect::V5,
        Some(Version::V311) if takes_in => Dialect::V311Bridge,
        Some(Version::V311) => Dialect::V311,
        Some(Version::V31) => Dialect::V31,
    }
}

fn next_dialect(settings: &BridgeSettings, failed: Dialect) -> Option<Dialect> {
    match failed {
        Dialect::V5 if settings.version.is_none() => {
            Some(first_dialect(&BridgeSettings { version: Some(Version::V311), ..settings.clone() }))
        }
        Dialect::V311Bridge => Some(Dialect::V311),
        _ => None,
    }
}

pub(crate) fn dial(parts: &mut Parts, index: usize) {
    let settings = &parts.settings.bridges[index];
    let (address, timeout) = ((&*settings.host, settings.port), settings.delivery_timeout.min(CONNECT_TIMEOUT));
    parts.dials.extend(parts.bridges[index].dialler.dial(
        DialTarget::Bridge(index),
        address,
        timeout,
        &mut parts.random,
    ));
}

/// A quiesced bridge finishes what is in flight, and then disconnects.
pub(crate) fn set_quiesced(parts: &mut Parts, index: usize, quiesced: bool) {
    let dialler = &mut parts.bridges[index].dialler;
    if dialler.enabled == quiesced {
        dialler.set(!quiesced);
        parts.timers.set(Timer::Bridge(index as u32), Some(parts.now()));
        super::wake(parts, index);
    }
}

fn retry(parts: &mut Parts, index: usize, lasted: bool, cause: String, fault: bool) {
    let (bridge, settings) = (&mut parts.bridges[index], &parts.settings.bridges[index]);
    let pause = bridge.dialler.retry(lasted, settings.max_retry, &mut parts.random);
    parts.timers.set(Timer::Bridge(index as u32), Some(parts.store.journal.now() + pause));
    (bridge.dialect, bridge.was_rebuffed) = (bridge.proven.unwrap_or(first_dialect(settings)), false);
    bridge.dialler.last_error = fault.then(|| cause.clone());
    parts.report.event(Event::BridgeDown { bridge: settings.name.clone(), cause, fault });
}

/// Takes the result of a bridge's dial.
pub(crate) fn dialled(broker: &mut Broker, index: usize, result: Result<SocketAddr, String>) -> Option<ConnectionId> {
    let parts = &mut broker.parts;
    let address = result.map_err(|cause| retry(parts, index, false, cause, true)).ok()?;
    let (now, settings, bridge) =
        (parts.store.journal.now(), &parts.settings.bridges[index], &mut parts.bridges[index]);
    let deadline = Some(now + settings.delivery_timeout.min(CONNECT_TIMEOUT));
    let (id, key) = parts.connections.insert(parts.connections.default_listener(), address, now, deadline);
    parts.connections.finish_handshake(key);
    parts.connections[key].phase = Phase::Bridge(index as u32);
    parts.timers.set(Timer::Connection(key), deadline);
    bridge.dialler.activity = Activity::Connected(key);

    let hello = Hello {
        dialect: bridge.dialect,
        client_id: &settings.client_id,
        clean_start: false,
        keep_alive: settings.keep_alive,
        session_expiry: u32::MAX,
        receive_maximum: Some(parts.settings.receive_maximum),
        max_packet_bytes: None,
        user_name: settings.user.as_deref(),
        password: settings.password.as_ref().map(|password| &password.0[..]),
        will: None,
        alias_maximum: 0,
    };
    match parts.connections.port(key).write_raw(|out| Client::connect(&hello, out)) {
        Ok(_) if broker.stopping || !bridge.dialler.enabled => {
            close(broker, key, Cause::routine(None, "it is quiesced"))
        }
        Ok(client) => bridge.wire = Some(Box::new(Wire::new(client, now))),
        Err(error) => close(broker, key, Cause::fault(None, error.to_string())),
    }
    Some(id)
}

impl Wire {
    fn new(client: Client, now: Time) -> Self {
        Self {
            client,
            terms: None,
            since: now,
            backlog_end: Default::default(),
            bodies: Default::default(),
            body_bytes: 0,
            unread: Default::default(),
            unsent: Default::default(),
            awaited: Default::default(),
            exchanges: Default::default(),
            progress: now,
            quota_wait: None,
            subscribing: Default::default(),
            pings: 0,
            pinged: now,
            next_ping: None,
            has_delivered: false,
        }
    }

    /// Whether the remote owes an answer.
    pub(super) fn is_waiting(&self) -> bool {
        !self.awaited.is_empty() || self.subscribing.is_waiting()
    }

    /// Something is about to be sent that the remote must answer.
    pub(super) fn expect_answer(&mut self, now: Time) {
        if !self.is_waiting() {
            self.progress = now;
        }
    }
}

/// The remote has accepted the connection: takes up the session where it was.
pub(super) fn accepted(parts: &mut Parts, index: usize, key: ConnectionKey, terms: Terms) {
    crate::system::state_changed(parts);
    let (now, queue_key) = (parts.now(), parts.bridges[index].key);
    // MQTT 3.1 does not say. Packet ids are then safer kept, and subscriptions are safer made again.
    let is_unsaid = terms.version == Version::V31;
    if is_unsaid || !terms.session_present {
        parts.bridges[index].confirmed.clear();
    }
    let session_present = terms.session_present || is_unsaid;
    if !session_present {
        forget_remote_session(parts, queue_key);
    }
    let (bridge, settings) = (&mut parts.bridges[index], &parts.settings.bridges[index]);
    let Some((wire, session)) = bridge.wire.as_mut().zip(parts.state.sessions.get(queue_key)) else { return };
    (bridge.proven, bridge.dialler.last_error) = (Some(bridge.dialect), None);
    bridge.echoes.reconnected(session_present, now);
    bridge.round_trip_ms = Some(now.since(wire.since).as_millis() as u64);
    (wire.terms, wire.backlog_end) = (Some(terms), parts.store.journal.stamp().next_number);

    let mut port = parts.connections.port(key);
    let keep_alive = seconds(terms.keep_alive.into());
    port.connection.outbound = terms.outbound(ALIAS_MAXIMUM);
    port.connection.window_limit = terms.receive_maximum.min(settings.max_in_flight).max(1);
    (port.connection.deadline, port.connection.silence_ms) = (None, (keep_alive * 2).as_millis() as u32);
    wire.next_ping = (terms.keep_alive > 0).then(|| now + keep_alive);
    for flight in session.window.flights() {
        let packet_id = flight.packet_id;
        match &flight.cargo {
            _ if flight.awaiting == Awaiting::Comp => {
                port.reply(session.gate, &Reply::PubRel { packet_id, reason: ReasonCode::SUCCESS });
                wire.awaited.push_back(packet_id);
                wire.exchanges.insert(packet_id);
                continue;
            }
            Cargo::Queued(number) => wire.unread.push_back((packet_id, *number)),
            Cargo::Parcel(parcel) => wire.keep(packet_id, &parcel.item(), true),
            Cargo::Nothing => {}
        }
        wire.unsent.push_back(packet_id);
    }
    wire.progress = now;
    port.wake();
    parts.state.queues[queue_key].attached = true;
    parts.state.queues.rewind(queue_key);
    parts.report.event(Event::BridgeUp {
        bridge: settings.name.clone(),
        peer: port.connection.peer,
        version: terms.version,
    });
    parts.timers.set(Timer::Connection(key), Some(now));
}

/// The remote has no session, so its packet ids and this bridge's subscriptions there are gone.
fn forget_remote_session(parts: &mut Parts, key: crate::queue::QueueKey) {
    let (queue, Some(session)) = (parts.state.queues[key].id, parts.state.sessions.get(key)) else { return };
    let released = session.held.iter().map(|packet_id| Entry::Release { queue, packet_id });
    let received = session.window.flights().filter(|flight| flight.awaiting == Awaiting::Comp);
    let entries: Vec<_> =
        released.chain(received.map(|flight| Entry::Done { queue, packet_id: flight.packet_id })).collect();
    entries.iter().for_each(|entry| parts.note(entry));
    for filter in parts
        .state
        .bridged
        .get(&key)
        .map(|stored| Vec::from_iter(stored.subscribed.keys().cloned()))
        .unwrap_or_default()
    {
        parts.commit(&Entry::Subscribed { queue, filter: &filter, qos: None });
    }
    parts.sync_session(key);
}

/// A bridge's connection timer has fired: ends it if it is overdue or done, and otherwise has it send what is due.
pub(crate) fn check(broker: &mut Broker, index: usize, key: ConnectionKey) {
    let parts = &mut broker.parts;
    let (now, bridge, connection) = (parts.store.journal.now(), &mut parts.bridges[index], &mut parts.connections[key]);
    let (timeout, Some(wire)) = (parts.settings.bridges[index].delivery_timeout, &mut bridge.wire) else { return };
    // It is this router that is not listening.
    if connection.pause == Some(Pause::Store) {
        (connection.heard, wire.progress) = (now, now);
    }
    let overdue = wire.is_waiting().then(|| wire.progress + timeout);
    let cause = match connection.deadline {
        Some(at) if at <= now && wire.terms.is_none() => {
            Cause::fault(None, "the remote did not answer the CONNECT in time")
        }
        Some(at) if at <= now => {
            Cause::fault(None, "an incoming message could not be stored, and the remote keeps it for now")
        }
        _ if connection.next_deadline().is_some_and(|at| at <= now) => {
            Cause::fault(None, "the remote was silent for two keepalive periods")
        }
        _ if overdue.is_some_and(|at| at <= now) => Cause::fault(
            None,
            format!("an acknowledgement took longer than the delivery-timeout of {} ms", timeout.as_millis()),
        ),
        _ if !bridge.dialler.enabled && !wire.is_waiting() => Cause::routine(None, "it is quiesced"),
        _ => {
            let next = [connection.next_deadline(), overdue, wire.next_ping, wire.quota_wait]
                .into_iter()
                .flatten()
                .filter(|at| *at > now)
                .min();
            parts.timers.set(Timer::Connection(key), next);
            return parts.connections.port(key).wake();
        }
    };
    close(broker, key, cause);
}

/// A bridge's connection has ended. `Cause::reason` is what the remote said, if it was the remote that ended it.
pub(crate) fn closed(parts: &mut Parts, index: usize, key: ConnectionKey, cause: Cause) {
    crate::system::state_changed(parts);
    let (now, bridge, settings) =
        (parts.store.journal.now(), &mut parts.bridges[index], &parts.settings.bridges[index]);
    let wire = bridge.wire.take();
    let by_remote = cause.reason.filter(|_| cause.by_peer);
    let Some(wire) = wire.filter(|wire| wire.terms.is_some()) else {
        // Some brokers refuse a version that they do not know by just closing, or with any code that comes to hand.
        let is_refusal = by_remote == Some(ReasonCode::UNSUPPORTED_PROTOCOL_VERSION);
        let may_be = [ReasonCode::UNSPECIFIED_ERROR, ReasonCode::MALFORMED_PACKET, ReasonCode::PROTOCOL_ERROR]
            .map(Some)
            .contains(&by_remote);
        if by_remote.is_none() || may_be {
            bridge.confirmed.clear();
        }
        if is_refusal {
            bridge.proven = None;
        }
        if let Some(next) =
            next_dialect(settings, bridge.dialect).filter(|_| is_refusal || may_be && bridge.proven.is_none())
        {
            bridge.was_rebuffed = !is_refusal && !bridge.was_rebuffed;
            if !bridge.was_rebuffed {
                bridge.dialect = next;
            }
            bridge.dialler.activity = Activity::Idle;
            return parts.timers.set(Timer::Bridge(index as u32), Some(now));
        }
        return retry(parts, index, false, cause.text.into(), cause.fault);
    };

    bridge.heard = Some(parts.connections[key].heard);
    if !cause.fault {
        let mut port = parts.connections.port(key);
        port.write_last(|out| wire.client.disconnect(out));
    }
    let is_about_load = [
        ReasonCode::QUOTA_EXCEEDED,
        ReasonCode::SERVER_BUSY,
        ReasonCode::SERVER_SHUTTING_DOWN,
        ReasonCode::SESSION_TAKEN_OVER,
        ReasonCode::MESSAGE_RATE_TOO_HIGH,
    ];
    if by_remote.is_some_and(|reason| !is_about_load.contains(&reason)) {
        let unanswered: Vec<_> = wire.awaited.iter().copied().filter(|id| wire.bodies.contains_key(id)).collect();
        bridge.blame.closed(&unanswered, wire.has_delivered);
    }
    let (queue, lasted) = (bridge.key, wire.has_delivered || wire.since + LASTED <= now);
    parts.report.dropped(DropReason::Absent, parts.state.queues[queue].load().qos0_messages);
    parts.state.queues[queue].attached = false;
    parts.state.queues.rewind(queue);
    parts.store.woken.push(queue);
    retry(parts, index, lasted, cause.text.into(), cause.fault);
}
