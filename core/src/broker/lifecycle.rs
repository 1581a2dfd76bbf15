//! The beginnings and ends of connections and sessions, and the wills that they leave.

use alloc::{borrow::Cow, format, string::String, vec::Vec};

use spinetail_proto_mqtt::{
    QoS, ReasonCode, Version,
    server::{Connect, Outbound, Reply},
};

use super::{Broker, Parts, publish::Source, serve, share};
use crate::{
    DropReason, Event,
    clock::seconds,
    connection::{ALIAS_MAXIMUM, ConnectionKey, Phase},
    journal::{Batch, Entry},
    linking,
    message::Message,
    queue::{QueueId, QueueKey},
    session::{Awaiting, Cargo, Lifetime},
    timer::Timer,
};

/// Why a connection ends.
#[derive(Debug)]
pub(crate) struct Cause {
    /// What the client is told, where its version can say it.
    pub(crate) reason: Option<ReasonCode>,
    text: Cow<'static, str>,
    fault: bool,
    /// Names a client that has no session.
    pub(crate) client: Option<String>,
}

impl Cause {
    pub(crate) fn routine(reason: Option<ReasonCode>, text: impl Into<Cow<'static, str>>) -> Self {
        Self { reason, text: text.into(), fault: false, client: None }
    }

    pub(crate) fn fault(reason: impl Into<Option<ReasonCode>>, text: impl Into<Cow<'static, str>>) -> Self {
        Self { reason: reason.into(), text: text.into(), fault: true, client: None }
    }
}

/// The batches that end durable sessions, by a hash of the client id. A client is not told that it has no session while
/// a crash could still bring that session back.
#[derive(Debug)]
pub(super) struct Ended([Batch; 1024]);

impl Ended {
    pub(super) fn new(gate: Batch) -> Self {
        Self([gate; 1024])
    }

    fn gate(&mut self, hash: u64) -> &mut Batch {
        &mut self.0[hash as usize % 1024]
    }
}

/// Handles a CONNECT.
pub(super) fn connect(broker: &mut Broker, key: ConnectionKey, connect: &Connect<'_>) {
    broker.parts.connections[key].outbound = Outbound::for_client(connect, ALIAS_MAXIMUM);
    if let Some(cause) = refusal(broker, key, connect) {
        return close(broker, key, Cause { client: Some(connect.client_id.into()), ..cause });
    }
    let random = &mut broker.parts.random;
    let assigned = connect.client_id.is_empty().then(|| format!("auto{:016x}", random.draw()));
    let client_id = assigned.as_deref().unwrap_or(connect.client_id);
    let resumed = take_over(broker, client_id, connect.clean_start);

    let parts = &mut broker.parts;
    let expiry =
        if connect.version == Version::V5 { Some(connect.session_expiry) } else { connect.clean_start.then_some(0) };
    let session_key =
        resumed.unwrap_or_else(|| parts.state.queues.open(parts.store.journal.next_queue_id(), expiry != Some(0)));
    let queue = parts.state.queues[session_key].id;
    parts.change(session_key, &Entry::Session { queue, client_id, expiry, absent_since: None });
    if let Some(will) = &connect.will {
        parts.commit(&Entry::Will { queue, delay: will.delay, message: Message::new(&will.message, parts.now()) });
    }
    // A consumer must be able to drain its queue while the disk is failing.
    if resumed.is_none() || !parts.store.is_failing() {
        parts.sync_session(session_key);
    }
    let ended = *broker.ended.gate(parts.state.sessions.hash(client_id));
    let Some(session) = parts.state.sessions.get_mut(session_key) else { return };
    session.connection = Some(key);
    session.passed_over = !session.groups.is_empty();
    let (gate, groups) =
        (if resumed.is_some() { session.gate } else { session.gate.max(ended) }, session.groups.clone());

    let listener = parts.connections.listener(key);
    let keep_alive = (connect.keep_alive > 0).then(|| seconds(connect.keep_alive.into()) * 3 / 2);
    let silence = keep_alive.into_iter().chain(listener.idle_timeout).min().unwrap_or_default();
    let capped = match Lifetime::new(expiry, parts.settings.session_timeout) {
        Lifetime::Timeout(most) => Some(most.as_secs().clamp(1, (u32::MAX - 1).into()) as u32),
        Lifetime::Expiry(_) | Lifetime::Unlimited => None,
    };
    let accept = Reply::Accept {
        session_present: resumed.is_some(),
        assigned_client_id: assigned.as_deref(),
        session_expiry: capped,
        receive_maximum: parts.settings.receive_maximum,
        max_packet_bytes: listener.max_packet_bytes,
        alias_maximum: ALIAS_MAXIMUM,
    };
    let mut port = parts.connections.port(key);
    port.reply_first(gate, &accept);
    let connection = port.connection;
    (connection.phase, connection.deadline) = (Phase::Online(session_key), None);
    connection.silence_ms = silence.as_millis().try_into().unwrap_or(u32::MAX);
    connection.window_limit = connect.receive_maximum.min(parts.settings.max_in_flight).max(1);
    parts.timers.set(Timer::Connection(key), connection.next_deadline());
    let (listener, peer) = (connection.listener as usize, connection.peer);
    parts.connections.online[listener] += 1;
    parts.report.event(Event::Connected {
        client: client_id.into(),
        peer,
        version: connect.version,
        resumed: resumed.is_some(),
    });

    parts.state.queues[session_key].attached = true;
    parts.state.queues.rewind(session_key);
    groups.into_iter().for_each(|group| share::arrive(parts, group));
    serve(parts, session_key);
}

fn refusal(broker: &Broker, key: ConnectionKey, connect: &Connect<'_>) -> Option<Cause> {
    let Parts { state, store, connections, .. } = &broker.parts;
    let (listener, settings) = (connections[key].listener, connections.listener(key));
    let replaces_one = || {
        let old = state.sessions.find(connect.client_id).and_then(|key| state.sessions.get(key)?.connection);
        old.is_some_and(|old| connections[old].listener == listener)
    };
    let needs_id = connect.version == Version::V31 || connect.version == Version::V311 && !connect.clean_start;
    Some(if connect.authentication_method.is_some() {
        Cause::fault(
            ReasonCode::BAD_AUTHENTICATION_METHOD,
            "it asked for enhanced authentication, which is not offered",
        )
    } else if connect.client_id.is_empty() && needs_id {
        Cause::fault(
            ReasonCode::CLIENT_IDENTIFIER_NOT_VALID,
            "an empty client id needs MQTT 5, or 3.1.1 and a clean session",
        )
    } else if let Some(most) =
        settings.max_connections.filter(|most| connections.online[listener as usize] >= *most && !replaces_one())
    {
        Cause::fault(
            ReasonCode::QUOTA_EXCEEDED,
            format!("listener {:?} is at its max-connections of {most}", settings.name),
        )
    } else if store.is_failing()
        && store.is_overloaded()
        && (connect.will.is_some() || !connect.clean_start || connect.session_expiry > 0)
    {
        Cause::fault(ReasonCode::SERVER_UNAVAILABLE, "its session or will cannot be stored while the disk is failing")
    } else {
        return None;
    })
}

/// Ends the client's other connection, and its session unless that is to be resumed. Gives the session if it is.
fn take_over(broker: &mut Broker, client_id: &str, clean_start: bool) -> Option<QueueKey> {
    let key = broker.parts.state.sessions.find(client_id)?;
    if let Some(old) = broker.parts.state.sessions.get(key)?.connection {
        close(
            broker,
            old,
            Cause::routine(Some(ReasonCode::SESSION_TAKEN_OVER), "a new connection took over its session"),
        );
    }
    let (now, session) = (broker.parts.now(), broker.parts.state.sessions.get(key)?);
    if session.ends(broker.parts.settings.session_timeout).is_some_and(|ends| ends <= now) {
        expire_session(broker, key);
        return None;
    }
    if clean_start {
        end_session(broker, key, false);
        return None;
    }
    let queue = broker.parts.state.queues[key].id;
    if broker.parts.state.wills.get(&queue).is_some_and(|will| will.due.is_some_and(|due| due <= now)) {
        publish_will(broker, queue);
    }
    withdraw_will(&mut broker.parts, queue);
    broker.parts.timers.set(Timer::Session(key), None);
    Some(key)
}

/// Handles a DISCONNECT.
pub(super) fn disconnect(
    broker: &mut Broker,
    key: ConnectionKey,
    session_key: QueueKey,
    reason: ReasonCode,
    expiry: Option<u32>,
) {
    let parts = &mut broker.parts;
    if let Some((session, expiry)) = parts.state.sessions.get_mut(session_key).zip(expiry) {
        session.expiry = Some(expiry);
    }
    if reason == ReasonCode::SUCCESS {
        withdraw_will(parts, parts.state.queues[session_key].id);
    }
    close(broker, key, Cause::routine(None, "it disconnected"));
}

/// Ends a connection. Its socket stays until the replies that it is owed have left.
pub(crate) fn close(broker: &mut Broker, key: ConnectionKey, cause: Cause) {
    let parts = &mut broker.parts;
    let until = parts.now() + parts.connections.listener(key).linger;
    let mut port = parts.connections.port(key);
    let session = match port.connection.phase {
        Phase::Closing | Phase::Aborted => return,
        Phase::Link => {
            port.wake();
            port.connection.begin_closing(until);
            parts.timers.set(Timer::Connection(key), Some(until));
            return linking::closed(parts, key, &cause.text, cause.fault);
        }
        Phase::Connecting => None,
        Phase::Online(session) => Some(session),
    };
    if let Some(reason) = cause.reason {
        port.reply(Batch::NONE, &if session.is_some() { Reply::Disconnect(reason) } else { Reply::Refuse(reason) });
    }
    port.wake();
    port.connection.begin_closing(until);
    parts.timers.set(Timer::Connection(key), Some(until));
    let (listener, peer) = (port.connection.listener as usize, port.connection.peer);
    let client = session.and_then(|key| parts.state.sessions.get(key)).map(|session| String::from(&*session.client_id));
    parts.report.event(Event::Disconnected {
        client: client.or(cause.client),
        peer,
        cause: cause.text.into(),
        fault: cause.fault,
    });
    if let Some(session) = session {
        parts.connections.online[listener] -= 1;
        leave_session(broker, session);
    }
}

/// Ends every connection that waits for a sync, with what it waits for unanswered.
pub(crate) fn close_gated(broker: &mut Broker) {
    for (key, accepted) in broker.parts.connections.abandon_gated() {
        let reason = accepted.then_some(ReasonCode::UNSPECIFIED_ERROR);
        close(broker, key, Cause::fault(reason, "the disk failed to store what it was waiting for"));
        broker.end_operation();
    }
}

fn leave_session(broker: &mut Broker, key: QueueKey) {
    let parts = &mut broker.parts;
    let now = parts.now();
    let Some(session) = parts.state.sessions.get_mut(key) else { return };
    (session.connection, session.absent_since) = (None, Some(now));
    session.replays.retain(|replay| replay.qos > QoS::AtMostOnce);
    session.window.interrupt(|parcel| {
        if let Some(loan) = parcel.loan
            && let Some(key) = parts.state.queues.find(loan.group)
            && let Some(group) = parts.state.groups.get_mut(key)
        {
            group.returned.insert(loan.number, parcel);
            parts.store.woken.push(key);
        }
    });
    let (groups, ends) = (session.groups.clone(), session.ends(parts.settings.session_timeout));
    let queue = &mut parts.state.queues[key];
    queue.attached = false;
    let id = queue.id;
    if session.expiry != Some(0) {
        parts.store.journal.record(&session.entry(id));
    }
    let is_over = session.expiry == Some(0);
    groups.into_iter().for_each(|group| share::depart(parts, group));
    if is_over {
        return end_session(broker, key, false);
    }

    let queues = &mut parts.state.queues;
    parts.report.dropped(DropReason::Absent, queues[key].load().qos0_messages);
    queues.rewind(key);
    queues[key].backlog.taken.shrink_to_fit();
    if queues[key].trim_due {
        parts.store.woken.push(key);
    }
    parts.timers.set(Timer::Session(key), ends);
    match parts.state.wills.get(&id).map(|will| will.delay) {
        Some(0) => publish_will(broker, id),
        Some(delay) => {
            let due = now + seconds(delay);
            parts.commit(&Entry::WillDue { queue: id, due });
            parts.timers.set(Timer::Will(id), Some(due));
        }
        None => {}
    }
}

/// Ends a session whose client has stayed away for too long.
pub(super) fn expire_session(broker: &mut Broker, key: QueueKey) {
    let Some(session) = broker.parts.state.sessions.get(key) else { return };
    let timed_out =
        matches!(Lifetime::new(session.expiry, broker.parts.settings.session_timeout), Lifetime::Timeout(_));
    if timed_out {
        let (client, messages) = (String::from(&*session.client_id), broker.parts.state.queues[key].messages());
        broker.parts.report.event(Event::SessionTimedOut { client, messages });
    }
    end_session(broker, key, timed_out);
}

/// Ends a session that has no connection, and publishes the will that was waiting for that at the latest.
fn end_session(broker: &mut Broker, key: QueueKey, keep_messages: bool) {
    let parts = &mut broker.parts;
    let Some(session) = parts.state.sessions.get(key) else { return };
    let (queue, durable) = (parts.state.queues[key].id, parts.state.queues[key].durable);
    let (hash, groups) =
        (parts.state.sessions.hash(&session.client_id), Vec::from_iter(session.groups.iter().copied()));
    let outside_queue = session
        .window
        .flights()
        .filter(|flight| flight.awaiting != Awaiting::Comp && !matches!(flight.cargo, Cargo::Queued(_)));
    parts.report.dropped(DropReason::SessionEnded, outside_queue.count() as u64);
    parts.timers.set(Timer::Session(key), None);

    if keep_messages && parts.state.queues[key].messages() > 0 {
        let name = format!("dead${}", session.client_id);
        parts.change(key, &Entry::DeadLetter { queue, name: &name });
        parts.state.queues.rewind(key);
        let first_look = parts.state.queues.first_look(key, parts.now());
        parts.timers.set(Timer::Queue(key), first_look);
    } else {
        parts.close_queue(key);
    }
    groups.into_iter().for_each(|group| share::close_if_empty(parts, group));
    if durable {
        *broker.ended.gate(hash) = parts.store.journal.gate();
    }
    publish_will(broker, queue);
}

/// Publishes the will of the session with this queue, if there is one.
pub(super) fn publish_will(broker: &mut Broker, queue: QueueId) {
    let Broker { parts, publisher, .. } = broker;
    let Some(will) = parts.state.wills.remove(&queue) else { return };
    parts.timers.set(Timer::Will(queue), None);
    parts.store.journal.record(&Entry::WillEnd { queue });
    let message = Message { received: parts.now(), ..will.message.view() };
    // A will is never refused, and has nobody to acknowledge it to.
    let _ = publisher.publish(parts, Source::Will { session: parts.state.queues.find(queue) }, &message);
}

fn withdraw_will(parts: &mut Parts, queue: QueueId) {
    if parts.state.wills.contains_key(&queue) {
        parts.commit(&Entry::WillEnd { queue });
        parts.timers.set(Timer::Will(queue), None);
        // Until this is synced, a crash would publish the will.
        parts.store.journal.gate();
    }
}
