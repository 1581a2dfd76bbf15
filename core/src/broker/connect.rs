//! A CONNECT: who the client is, whether it may come in, and which session it gets.

use alloc::{borrow::Cow, format, vec::Vec};

use spinetail_proto_mqtt::{
    ReasonCode, Version,
    server::{Connect, Outbound, Reply, Will},
};

use super::{
    Broker, Cause, Parts, close, guard,
    lifecycle::{end_session, expire_session, publish_will, withdraw_will},
    login::{self, Identity},
    reload, serve, share,
};
use crate::{
    Event,
    access::{scoped_client_id, shown_client_id},
    clock::seconds,
    connection::{ALIAS_MAXIMUM, ConnectionKey, Phase},
    journal::Entry,
    message::Message,
    queue::QueueKey,
    session::Lifetime,
    timer::Timer,
};

/// A client whose user is known.
struct Applicant<'a> {
    connect: &'a Connect<'a>,
    user: Option<u32>,
    /// Empty if there is no user.
    user_name: &'a str,
    /// The id of its session.
    client_id: &'a str,
    /// The id that it is given, if it brought none.
    assigned: Option<&'a str>,
    expiry: Option<u32>,
}

pub(super) fn connect(broker: &mut Broker, key: ConnectionKey, connect: &Connect<'_>) {
    broker.parts.connections[key].outbound = Outbound::for_client(connect, ALIAS_MAXIMUM);
    if let Some(cause) = unsupported(connect) {
        return close(broker, key, cause.naming(connect.client_id));
    }
    let owner = match login::identify(broker, key, connect) {
        Identity::Anyone => None,
        Identity::User(owner) => Some(owner),
        Identity::Pending => return,
    };
    let (user, user_name) = owner.as_ref().map_or((None, ""), |owner| (owner.user, &*owner.name));
    let Parts { state, random, .. } = &mut broker.parts;
    let assigned = connect.client_id.is_empty().then(|| format!("auto{:016x}", random.draw()));
    let own_id = assigned.as_deref().unwrap_or(connect.client_id);
    let account = user.and_then(|user| state.access.users[user as usize].account.as_deref());
    let client_id = account.map_or(Cow::Borrowed(own_id), |account| scoped_client_id(account, own_id).into());
    let expiry = match connect.version {
        // MQTT 5 can be told that its session will not be kept.
        Version::V5 if user.is_some() && !state.access.of_user(user, user_name, &client_id).allow_session() => Some(0),
        Version::V5 => Some(connect.session_expiry()),
        Version::V31 | Version::V311 => connect.clean_start.then_some(0),
    };
    let applicant =
        Applicant { connect, user, user_name, client_id: &client_id, assigned: assigned.as_deref(), expiry };
    match forbidden(&broker.parts, &applicant).or_else(|| over_limit(&broker.parts, key, &applicant)) {
        Some(cause) => close(broker, key, cause.naming(&shown_client_id(&client_id))),
        None => accept(broker, key, &applicant),
    }
}

fn unsupported(connect: &Connect<'_>) -> Option<Cause> {
    let needs_id = connect.version == Version::V31 || connect.version == Version::V311 && !connect.clean_start;
    let (reason, text) = if connect.authentication_method().is_some() {
        (ReasonCode::BAD_AUTHENTICATION_METHOD, "it asked for enhanced authentication, which is not offered")
    } else if connect.client_id.is_empty() && needs_id {
        (ReasonCode::CLIENT_IDENTIFIER_NOT_VALID, "an empty client id needs MQTT 5, or 3.1.1 and a clean session")
    } else {
        return None;
    };
    Some(Cause::fault(reason, text))
}

fn forbidden(parts: &Parts, applicant: &Applicant<'_>) -> Option<Cause> {
    let (access, sessions) = (&parts.state.access, &parts.state.sessions);
    let name = applicant.user_name;
    let rights = access.of_user(Some(applicant.user?), name, applicant.client_id);
    let owner = sessions.find(applicant.client_id).and_then(|key| sessions.get(key)?.owner.as_ref());
    let text = if owner.is_some_and(|owner| *owner.name != *name) {
        format!("user {name:?} asked for the session of another user")
    } else if applicant.expiry != Some(0) && !rights.allow_session() {
        format!("user {name:?} has no grant to keep a session")
    } else if applicant.connect.will.as_ref().is_some_and(|will| !rights.allow_publish(will.topic)) {
        format!("user {name:?} has no grant to publish to the topic of its will")
    } else {
        return None;
    };
    Some(Cause::fault(ReasonCode::NOT_AUTHORIZED, text))
}

fn over_limit(parts: &Parts, key: ConnectionKey, applicant: &Applicant<'_>) -> Option<Cause> {
    let Parts { settings, state, store, connections, .. } = parts;
    let will = applicant.connect.will.as_ref();
    if let Some(refusal) =
        will.and_then(|will| guard::check_size(&settings.limits, will.topic, ReasonCode::TOPIC_NAME_INVALID).err())
    {
        return Some(Cause::fault(refusal.reason, refusal.text));
    }
    if store.is_failing() && store.is_overloaded() && (will.is_some() || applicant.expiry != Some(0)) {
        return Some(Cause::fault(
            ReasonCode::SERVER_UNAVAILABLE,
            "its session or will cannot be stored while the disk is failing",
        ));
    }
    // A client that takes over from itself adds nothing.
    let session = state.sessions.find(applicant.client_id).and_then(|key| state.sessions.get(key));
    let replaced = session.and_then(|session| session.connection).map(|old| connections[old].listener);
    let (index, listener) = (connections[key].listener, connections.listener(key));
    let user = applicant.user.map(|user| &state.access.users[user as usize]).filter(|_| replaced.is_none());
    let text = if let Some(most) =
        listener.max_connections.filter(|most| connections.online[index as usize] >= *most && replaced != Some(index))
    {
        format!("listener {:?} is at its max-connections of {most}", listener.name)
    } else if let Some(user) = user.filter(|user| user.max_connections.is_some_and(|most| user.connections >= most)) {
        format!("user {:?} is at its max-connections of {}", applicant.user_name, user.max_connections.unwrap_or(0))
    } else if session.is_none() && applicant.expiry != Some(0) && store.is_overdrawn() {
        "the store is too full for another persistent session".into()
    } else if session.is_none() && state.sessions.len() >= settings.limits.sessions {
        format!("the router is at its max-sessions of {}", settings.limits.sessions)
    } else {
        return None;
    };
    Some(Cause::fault(ReasonCode::QUOTA_EXCEEDED, text))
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

/// Stores the session and the will, and gives the session's key.
fn open_session(parts: &mut Parts, applicant: &Applicant<'_>, resumed: Option<QueueKey>) -> QueueKey {
    let Applicant { connect, client_id, expiry, .. } = *applicant;
    let key =
        resumed.unwrap_or_else(|| parts.state.queues.open(parts.store.journal.next_queue_id(), expiry != Some(0)));
    let queue = parts.state.queues[key].id;
    // A session keeps its owner while authentication is off.
    let owner = parts.state.sessions.get(key).and_then(|session| session.owner.as_ref()).cloned();
    let user = applicant.user.map(|_| applicant.user_name).or(owner.as_ref().map(|owner| &*owner.name));
    parts.change(key, &Entry::Session { queue, client_id, user, expiry, absent_since: None });
    if resumed.is_some() && parts.state.access.enabled {
        // Its user may be new to it, and its grants depend on whether it is still kept.
        parts.state.subscriptions.invalidate();
        reload::leave_forbidden_groups(parts, key);
    }
    // Mosquitto's bridges have a will under `$SYS`, and must still be let in.
    if let Some(will) = connect.will.filter(|will| !crate::system::is_system(will.topic)) {
        let mut scratch = Vec::new();
        let will = Will::new(will, &mut scratch);
        let (author, message) = (user.map(|user| (user, client_id)), Message::new(&will.message, parts.now()));
        parts.commit(&Entry::Will { queue, author, delay: will.delay, message });
    }
    // A consumer must be able to drain its queue while the disk is failing.
    if resumed.is_none() || !parts.store.is_failing() {
        parts.sync_session(key);
    }
    key
}

fn accept(broker: &mut Broker, key: ConnectionKey, applicant: &Applicant<'_>) {
    let Applicant { connect, client_id, assigned, expiry, .. } = *applicant;
    let resumed = take_over(broker, client_id, connect.clean_start);
    let parts = &mut broker.parts;
    let session_key = open_session(parts, applicant, resumed);
    let ended = *broker.ended.gate(parts.state.sessions.hash(client_id));
    let Some(session) = parts.state.sessions.get_mut(session_key) else { return };
    session.replays.resume(parts.store.journal.stamp().next_number);
    (session.connection, session.passed_over) = (Some(key), !session.groups.is_empty());
    let (gate, groups) =
        (if resumed.is_some() { session.gate } else { session.gate.max(ended) }, session.groups.clone());
    if let Some(user) = session.user() {
        parts.state.access.users[user as usize].connections += 1;
    }

    parts.connections.finish_handshake(key);
    let listener = parts.connections.listener(key);
    let keep_alive = (connect.keep_alive > 0).then(|| seconds(connect.keep_alive.into()) * 3 / 2);
    let silence = keep_alive.into_iter().chain(listener.idle_timeout).min().unwrap_or_default();
    let session_expiry = match Lifetime::new(expiry, parts.settings.session_timeout) {
        Lifetime::Timeout(most) => Some(most.as_secs().clamp(1, (u32::MAX - 1).into()) as u32),
        Lifetime::Expiry(_) | Lifetime::Unlimited => expiry.filter(|expiry| *expiry != connect.session_expiry()),
    };
    let accept = Reply::Accept {
        session_present: resumed.is_some(),
        assigned_client_id: assigned,
        session_expiry,
        receive_maximum: parts.settings.receive_maximum,
        max_packet_bytes: listener.max_packet_bytes,
        alias_maximum: ALIAS_MAXIMUM,
    };
    let mut port = parts.connections.port(key);
    port.reply_first(gate, &accept);
    let connection = port.connection;
    (connection.phase, connection.deadline) = (Phase::Online(session_key), None);
    connection.silence_ms = silence.as_millis().try_into().unwrap_or(u32::MAX);
    connection.window_limit = connect.receive_maximum().min(parts.settings.max_in_flight).max(1);
    connection.is_bridge = connect.bridge;
    connection.receive_maximum = parts.settings.receive_maximum;
    parts.timers.set(Timer::Connection(key), connection.next_deadline());
    let (listener, peer) = (connection.listener as usize, connection.peer);
    parts.connections.online[listener] += 1;
    let (client, version) = (shown_client_id(client_id), connect.version);
    parts.report.event(Event::Connected { client, peer, version, resumed: resumed.is_some() });

    parts.state.queues[session_key].attached = true;
    parts.state.queues.rewind(session_key);
    groups.into_iter().for_each(|group| share::arrive(parts, group));
    crate::system::connected(parts, session_key);
    serve(parts, session_key);
}
