//! SUBSCRIBE and UNSUBSCRIBE. A durable session's answer waits until the change is synced.

use alloc::vec::Vec;

use spinetail_proto_mqtt::{
    QoS, ReasonCode, RetainHandling, SubscriptionOptions,
    server::{Reply, Subscribe, Unsubscribe},
    topic::split_shared,
};

use super::{Parts, guard, serve, share};
use crate::{
    connection::ConnectionKey,
    journal::Entry,
    queue::QueueKey,
    system::{self, is_system},
    topics::{Search, Subscriber},
};

pub(super) fn subscribe(parts: &mut Parts, connection: ConnectionKey, key: QueueKey, request: &Subscribe<'_>) {
    let (queue, id) = (parts.state.queues[key].id, request.subscription_id);
    let (mut codes, mut system_replays) = (Vec::new(), None::<Vec<_>>);
    for (filter, mut options) in request.filters() {
        let filter = &*guard::scoped_filter(&parts.state, key, filter);
        let old = parts.state.subscription(key, filter);
        if let Err(refusal) = guard::check_subscribe(parts, key, filter, old.is_none()) {
            guard::log(parts, connection, key, refusal.text);
            codes.push(refusal.reason.0);
            continue;
        }
        let is_shared = split_shared(filter).is_some();
        if is_shared {
            join_group(parts, key, filter, old.is_none());
        } else if parts.connections[connection].is_bridge {
            (options.no_local, options.retain_as_published) = (true, true);
        }
        if old != Some(Subscriber::session(key, options, id)) {
            parts.change(key, &Entry::Subscribe { queue, filter, options, id });
        }
        let wants_retained = match options.retain_handling {
            RetainHandling::Always => true,
            RetainHandling::IfNew => old.is_none(),
            RetainHandling::Never => false,
        };
        if is_system(split_shared(filter).map_or(filter, |(_, filter)| filter).as_bytes()) {
            let replay = (wants_retained && !is_shared).then(|| (filter.into(), Subscriber::session(key, options, id)));
            system_replays.get_or_insert_default().extend(replay);
        } else if wants_retained && !is_shared {
            begin_replay(parts, key, filter, options, id);
        }
        codes.push(options.qos as u8);
    }
    answer(parts, connection, key, &Reply::SubAck { packet_id: request.packet_id, codes: &codes });
    if let Some(replays) = system_replays {
        system::subscribed(parts, key, replays);
    }
    serve(parts, key);
}

pub(super) fn unsubscribe(parts: &mut Parts, connection: ConnectionKey, key: QueueKey, request: &Unsubscribe<'_>) {
    let mut codes = Vec::new();
    for filter in request.filters() {
        let filter = guard::scoped_filter(&parts.state, key, filter);
        let existed = parts.state.subscription(key, &filter).is_some();
        if existed {
            remove(parts, key, &filter, false);
        }
        codes.push(if existed { ReasonCode::SUCCESS } else { ReasonCode::NO_SUBSCRIPTION_EXISTED }.0);
    }
    answer(parts, connection, key, &Reply::UnsubAck { packet_id: request.packet_id, codes: &codes });
}

/// Ends a subscription. With `keep_messages`, a group that it leaves empty becomes a dead-letter queue.
pub(super) fn remove(parts: &mut Parts, key: QueueKey, filter: &str, keep_messages: bool) {
    let group = parts.state.groups.find(filter);
    if let Some(group) = group {
        share::hand_over_loans(parts, key, group);
    }
    parts.change(key, &Entry::Unsubscribe { queue: parts.state.queues[key].id, filter });
    let Some(group) = group else { return };
    if parts.state.sessions.get(key).is_some_and(|session| session.connection.is_some()) {
        share::depart(parts, group);
    }
    share::close_if_empty(parts, group, keep_messages);
}

fn answer(parts: &mut Parts, connection: ConnectionKey, key: QueueKey, reply: &Reply<'_>) {
    if parts.store.journal.operation_has_records() {
        parts.sync_session(key);
    }
    let gate = parts.state.sessions.get(key).map(|session| session.gate).unwrap_or_default();
    parts.connections.port(connection).reply_first(gate, reply);
}

/// Makes sure that the group exists, and is durable if this member is.
fn join_group(parts: &mut Parts, session: QueueKey, name: &str, is_new_member: bool) {
    let durable = parts.state.queues[session].durable;
    let known = parts.state.groups.find(name);
    let key = known.unwrap_or_else(|| parts.state.queues.open(parts.store.journal.next_queue_id(), false));
    let queue = &mut parts.state.queues[key];
    if known.is_none() || durable && !queue.durable {
        queue.durable = durable;
        let (id, spilled) = (queue.id, queue.backlog.bounds());
        parts.change(key, &Entry::Group { queue: id, name });
        // A replay knows nothing of what was stored until now, and must ignore that it is lent later.
        if let Some((_, last)) = spilled {
            parts.store.journal.note(&Entry::Skip { queue: id, cursor: last.next() });
        }
    }
    if is_new_member {
        share::arrive(parts, key);
    }
    if let Some(session) = parts.state.sessions.get_mut(session) {
        session.passed_over = true;
    }
}

/// Owes the session the retained values that match. A repeated subscription starts them again.
fn begin_replay(parts: &mut Parts, key: QueueKey, filter: &str, options: SubscriptionOptions, id: Option<u32>) {
    let (queue, at, qos) = (parts.state.queues[key].id, parts.store.journal.next_number(), options.qos);
    // Most filters match nothing, and a short look saves storing a replay for them.
    if let Search::Over = parts.state.retained.search(filter.as_bytes(), &[], &mut 8, |value| !value.is_deletion()) {
        return;
    }
    // Two may wait, so that a filter that stands twice in one packet is answered twice.
    if let Some(at) = parts.state.sessions.get(key).and_then(|session| session.replays.of_filter(filter).nth(1)) {
        parts.change(key, &Entry::ReplayStep { queue, at, topic: None });
    }
    let entry = Entry::Replay { queue, at, filter, qos, id, after: &[] };
    if qos == QoS::AtMostOnce { parts.state.apply(&entry) } else { parts.change(key, &entry) }
}
