//! Moves messages from a session's queue, and from its replays of retained values, to its connection, in one order.

use alloc::vec::Vec;

use spinetail_proto_mqtt::{QoS, put_subscription_id};

use super::{Outlet, Parts, outlet::Origin, share};
use crate::{
    DropReason,
    access::Access,
    bridging,
    journal::{Batch, Entry},
    linking,
    message::Delivery,
    queue::{Exit, Head, Item, QueueKey, Queues, Trimmed},
    timer::Timer,
    topics::{Retained, Search},
};

/// The most retained values that are looked at for one client in one turn.
const SEARCH_STEPS: usize = 4096;

/// Gives a new message to a queue's consumer if that can take it at once, and otherwise to the queue.
#[inline(always)]
pub(super) fn offer(parts: &mut Parts, key: QueueKey, item: &Item<'_>) {
    if parts.state.queues[key].is_drained() {
        let sent = Outlet::with(parts, key, |outlet, queues| {
            let can_take = outlet.session.is_caught_up() && outlet.can_take(item.delivery.qos);
            if can_take {
                let keep = outlet.send(item, Origin::OwnQueue);
                if item.stored {
                    outlet.account(item.number, item.message.weight(), keep, queues);
                }
            }
            can_take
        });
        if sent.unwrap_or_else(|| share::offer(parts, key, item)) {
            return;
        }
    }
    enqueue(parts, key, item);
}

/// Adds a message to a queue, or counts it as dropped.
#[inline(never)]
pub(crate) fn enqueue(parts: &mut Parts, key: QueueKey, item: &Item<'_>) {
    let queues = &mut parts.state.queues;
    if item.delivery.qos == QoS::AtMostOnce {
        if queues[key].peer.is_some_and(|peer| !parts.state.network[peer].way.live) {
            return parts.report.dropped(DropReason::NoRoute, 1);
        }
        if !queues[key].attached {
            if item.message.retain && matches!(queues[key].exit, Some(Exit::Bridge(_))) {
                return bridging::miss(parts, key, item.message.topic);
            }
            return parts.report.dropped(DropReason::Absent, 1);
        }
        if queues[key].load().qos0_bytes >= parts.settings.qos0_backlog_bytes {
            return parts.report.dropped(DropReason::SlowSubscriber, 1);
        }
    }
    queues.push(key, item);
    if let Some(deadline) = queues.deadline(key, &item.message) {
        parts.timers.advance(Timer::Queue(key), deadline);
    }
    if queues.drops_oldest(key) && queues.is_over_limit(key, 0, parts.store.room_for_queues()) {
        queues[key].trim_due = true;
        parts.store.woken.push(key);
    }
    parts.links.deepest = parts.links.deepest.max(queues[key].bytes());
    if let (true, Some(Exit::Bridge(index))) = (item.message.retain, queues[key].exit) {
        bridging::value_queued(parts, index as usize, item.message.topic);
    }
    call_consumer(parts, key);
}

/// Tells another router's link, a bridge or a forwarder that its queue has something, if the queue is for one of those.
#[inline]
fn call_consumer(parts: &mut Parts, key: QueueKey) -> bool {
    match (parts.state.queues[key].peer, parts.state.queues[key].exit) {
        (Some(peer), _) => linking::schedule(parts, peer),
        (_, Some(Exit::Bridge(index))) => bridging::wake(parts, index as usize),
        (_, Some(Exit::Forwarder(index))) => _ = parts.forwarders.due.insert(index as usize),
        (None, None) => return false,
    }
    true
}

/// Lets a queue go on after a read or a timer, whatever its consumer is.
pub(super) fn wake(parts: &mut Parts, key: QueueKey) {
    if parts.state.queues.get_mut(key).is_none() {
        return;
    }
    trim(parts, key);
    if call_consumer(parts, key) {
        return;
    }
    let queue = &parts.state.queues[key];
    if let Some(session) = parts.state.sessions.get(key) {
        if let Some(connection) = session.connection {
            parts.connections.port(connection).wake();
            // A drained queue is not served, so this gives up what a read has found to be lost.
            if queue.is_drained() {
                parts.state.queues.head(key, &mut parts.store.journal);
            }
        }
    } else if !parts.state.dead_letters.contains_key(&queue.id) {
        share::dispatch(parts, key);
    } else if queue.backlog.spans.is_empty() {
        parts.close_queue(key);
    }
}

/// Drops a queue's expired and surplus messages, if that is due.
#[inline]
pub(crate) fn trim(parts: &mut Parts, key: QueueKey) {
    let queue = &parts.state.queues[key];
    if queue.trim_due && !queue.peer.filter(|_| queue.cumulative).is_some_and(|peer| linking::trim_sent(parts, peer)) {
        let Parts { state, store, timers, report, .. } = parts;
        let has_window =
            state.sessions.get(key).is_some() && !matches!(state.queues[key].exit, Some(Exit::Forwarder(_)));
        let (keep_taken, room) = (has_window, store.room_for_queues());
        if let Trimmed::Until(next) = state.queues.trim(key, keep_taken, room, &mut store.journal, report) {
            timers.set(Timer::Queue(key), next);
        }
    }
}

/// Sends a connected session what waits for it, as far as its credit and its window allow.
#[inline]
pub(crate) fn serve(parts: &mut Parts, key: QueueKey) {
    let Some(session) = parts.state.sessions.get_mut(key) else { return };
    if session.is_caught_up() && !session.passed_over && parts.state.queues[key].is_drained() {
        return;
    }
    session.groups_first = !session.groups_first;
    if session.groups_first {
        share::rejoin(parts, key);
    }
    trim(parts, key);
    let Parts { state, store, connections, report, .. } = parts;
    if let Some(mut outlet) =
        Outlet::new(key, &mut state.sessions, &state.queues, connections, &mut store.journal, report)
        && outlet.resend(&mut state.queues, &state.access)
        && drain(&mut outlet, key, &mut state.queues, &state.retained, &state.access)
    {
        store.woken.push(key);
    }
    trim(parts, key);
    share::rejoin(parts, key);
}

/// Tells whether it has stopped only to give others a turn.
fn drain(outlet: &mut Outlet<'_>, key: QueueKey, queues: &mut Queues, retained: &Retained, access: &Access) -> bool {
    let mut steps = SEARCH_STEPS;
    while steps > 0 {
        let head = queues.head(key, outlet.journal);
        let replay_is_next =
            outlet.session.replays.front().is_some_and(|replay| head.number().is_none_or(|next| replay.at < next));
        if replay_is_next {
            if replay_one(outlet, retained, access, &mut steps).is_none() {
                return false;
            }
            continue;
        }
        let Head::Ready(number) = head else { return false };
        let Some(item) = queues.item(key, number).filter(|item| outlet.can_take(item.delivery.qos)) else {
            return false;
        };
        let (stored, weight, keep) =
            (item.stored, item.message.weight(), outlet.send_if_allowed(&item, Origin::OwnQueue, access));
        queues.pop(key, number);
        if stored {
            outlet.account(number, weight, keep, queues);
        }
    }
    true
}

/// Sends the next value of the session's first replay, or ends that replay. Gives `None` if there is no room.
fn replay_one(outlet: &mut Outlet<'_>, retained: &Retained, access: &Access, steps: &mut usize) -> Option<()> {
    let replay = outlet.session.replays.front()?;
    let (at, is_stored) = (replay.at, replay.qos > QoS::AtMostOnce);
    let found = retained
        .search(replay.filter.as_bytes(), &replay.after, steps, |value| outlet.session.replays.owes(replay, value));
    if let Search::Found(value) = found {
        let message = value.message.view();
        let mut subscription_ids = Vec::new();
        if let Some(id) = replay.id {
            put_subscription_id(&mut subscription_ids, id);
        }
        let delivery = Delivery { qos: message.qos.min(replay.qos), retain: true, tag: &subscription_ids };
        outlet.can_take(delivery.qos).then_some(())?;
        outlet.send_if_allowed(
            &Item { number: at, stored: false, gate: Batch::NONE, delivery, message },
            Origin::Retained,
            access,
        );
    }
    let topic = match found {
        Search::Found(value) => Some(value.message.topic()),
        Search::Unfinished(topic) => Some(topic),
        Search::Over => None,
    };
    outlet.session.replays.step(at, topic);
    if is_stored {
        outlet.note(|queue| Entry::ReplayStep { queue, at, topic });
    }
    Some(())
}
