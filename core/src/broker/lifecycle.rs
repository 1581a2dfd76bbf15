//! The ends of connections and sessions, and the wills that they leave.

use alloc::{borrow::Cow, format, string::String, vec::Vec};

use spinetail_proto_mqtt::{ReasonCode, server::Reply};

use super::{Broker, Parts, guard, publish::Source, share};
use crate::{
    DropReason, Event,
    access::shown_client_id,
    clock::seconds,
    connection::{ConnectionKey, Phase},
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
    pub(crate) text: Cow<'static, str>,
    pub(crate) fault: bool,
    /// For a bridge: the remote ended it, and `reason` is what that said.
    pub(crate) by_peer: bool,
    /// Names a client that has no session.
    pub(crate) client: Option<String>,
}

impl Cause {
    pub(crate) fn routine(reason: Option<ReasonCode>, text: impl Into<Cow<'static, str>>) -> Self {
        Self { reason, text: text.into(), fault: false, by_peer: false, client: None }
    }

    pub(crate) fn fault(reason: impl Into<Option<ReasonCode>>, text: impl Into<Cow<'static, str>>) -> Self {
        Self { reason: reason.into(), text: text.into(), fault: true, by_peer: false, client: None }
    }

    pub(crate) fn by_peer_if(self, by_peer: bool) -> Self {
        Self { by_peer, ..self }
    }

    pub(super) fn lost() -> Self {
        Self::routine(None, "its connection ended without a DISCONNECT")
    }

    pub(super) fn naming(self, client_id: &str) -> Self {
        Self { client: Some(client_id.into()), ..self }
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

    pub(super) fn gate(&mut self, hash: u64) -> &mut Batch {
        &mut self.0[hash as usize % 1024]
    }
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
        // One that was not allowed to be kept has been told so, and stays that way.
        session.expiry = Some(if session.expiry == Some(0) { 0 } else { expiry });
    }
    if reason == ReasonCode::SUCCESS {
        withdraw_will(parts, parts.state.queues[session_key].id);
    }
    close(broker, key, Cause::routine(None, "it disconnected"));
}

/// Ends a connection. Its socket stays until the replies that it is owed have left.
pub(crate) fn close(broker: &mut Broker, key: ConnectionKey, cause: Cause) {
    let parts = &mut broker.parts;
    crate::meter::close(parts, key);
    let until = parts.now() + parts.connections.listener(key).linger;
    parts.connections.finish_handshake(key);
    let mut port = parts.connections.port(key);
    let session = match port.connection.phase {
        Phase::Closing | Phase::Aborted => return,
        phase @ (Phase::Link | Phase::Bridge(_)) => {
            port.wake();
            port.connection.begin_closing(until);
            parts.timers.set(Timer::Connection(key), Some(until));
            return match phase {
                Phase::Bridge(index) => crate::bridging::closed(parts, index as usize, key, cause),
                _ => linking::closed(parts, key, &cause.text, cause.fault),
            };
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
    let client =
        session.and_then(|key| parts.state.sessions.get(key)).map(|session| shown_client_id(&session.client_id));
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
    if let Some(user) = session.user() {
        let connections = &mut parts.state.access.users[user as usize].connections;
        *connections = connections.saturating_sub(1);
    }
    session.replays.remove_qos0();
    session.window.interrupt(|parcel| {
        if let Some(loan) = parcel.loan
            && let Some(key) = parts.state.queues.find(loan.group)
            && let Some(group) = parts.state.groups.get_mut(key)
            // It may have been purged meanwhile.
            && (!loan.stored || parts.state.queues[key].backlog.is_live(loan.number))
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
        let (client, messages) = (shown_client_id(&session.client_id), broker.parts.state.queues[key].messages());
        broker.parts.report.event(Event::SessionTimedOut { client, messages });
    }
    broker.parts.system.tally.expired_sessions += 1;
    end_session(broker, key, timed_out);
}

/// Ends a session that has no connection, and publishes the will that was waiting for that at the latest.
pub(crate) fn end_session(broker: &mut Broker, key: QueueKey, keep_messages: bool) {
    let parts = &mut broker.parts;
    let Some(session) = parts.state.sessions.get(key) else { return };
    let (queue, durable) = (parts.state.queues[key].id, parts.state.queues[key].durable);
    let (hash, groups) =
        (parts.state.sessions.hash(&session.client_id), Vec::from_iter(session.groups.iter().copied()));
    let outside_queue = session.window.flights().filter(|flight| match flight.cargo {
        Cargo::Nothing => !durable && flight.awaiting != Awaiting::Comp,
        Cargo::Queued(_) => false,
        Cargo::Parcel(_) => true,
    });
    parts.report.dropped(DropReason::SessionEnded, outside_queue.count() as u64);
    parts.timers.set(Timer::Session(key), None);

    let name = keep_messages.then(|| format!("dead${}", shown_client_id(&session.client_id)));
    parts.retire_queue(key, name.as_deref());
    groups.into_iter().for_each(|group| share::close_if_empty(parts, group, keep_messages));
    if durable {
        *broker.ended.gate(hash) = parts.store.journal.gate();
    }
    publish_will(broker, queue);
}

/// Publishes the will of the session with this queue, if there is one.
pub(super) fn publish_will(broker: &mut Broker, queue: QueueId) {
    let Broker { parts, publisher, .. } = broker;
    let Some(will) = parts.state.take_will(queue) else { return };
    parts.timers.set(Timer::Will(queue), None);
    parts.store.journal.record(&Entry::WillEnd { queue });
    let mut message = Message { received: parts.now(), ..will.message.view() };
    // Its grant may have been withdrawn since it was left.
    let access = &parts.state.access;
    let rights = will.author.as_ref().map(|(user, client)| access.of_user(access.find_user(user), user, client));
    if access.enabled && !rights.is_some_and(|rights| rights.allow_publish(message.topic)) {
        return parts.report.dropped(DropReason::NotAllowed, 1);
    }
    message.retain = message.retain && guard::has_room_to_retain(&parts.state, &parts.settings.limits, &message);
    // A will is never refused, and has nobody to acknowledge it to.
    let _ = publisher.publish(parts, Source::Will { session: parts.state.queues.find(queue) }, &message);
}

pub(super) fn withdraw_will(parts: &mut Parts, queue: QueueId) {
    if parts.state.wills.contains_key(&queue) {
        parts.commit(&Entry::WillEnd { queue });
        parts.timers.set(Timer::Will(queue), None);
        // Until this is synced, a crash would publish the will.
        parts.store.journal.gate();
    }
}
