//! What bridges and forwarders share: a persistent session of the router's own, and a queue for what is refused.
//!
//! Such a session's id starts with a zero byte, which no client's can. Its subscriptions are ordinary ones, so they
//! count as the router's interest. One that is no longer configured loses them, and keeps its messages.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

use spinetail_proto_mqtt::{QoS, RetainHandling, SubscriptionOptions};

use super::{Parts, enqueue};
use crate::{
    codec::Field,
    journal::{Batch, Entry, Recipient},
    message::{Delivery, Message, Number},
    queue::{Exit, Head, Item, QueueId, QueueKey},
    topics::Subscriber,
};

/// Finds or makes the session whose queue is `name`, and gives it exactly these subscriptions. Gives the new ones too.
pub(crate) fn open(
    parts: &mut Parts,
    name: &str,
    exit: Exit,
    filters: &BTreeMap<String, QoS>,
    retain_handling: RetainHandling,
) -> (QueueKey, Vec<String>) {
    let client_id = &format!("\0{name}");
    let key = parts.state.sessions.find(client_id).unwrap_or_else(|| {
        let queue = parts.store.journal.next_queue_id();
        let key = parts.state.queues.open(queue, true);
        parts.commit(&Entry::Session { queue, client_id, user: None, expiry: None, absent_since: None });
        // A remote may still hold packet ids from before this store was wiped.
        parts
            .state
            .sessions
            .get_mut(key)
            .into_iter()
            .for_each(|session| session.window.restart_ids(parts.random.draw() as u16));
        key
    });
    parts.state.queues[key].exit = Some(exit);
    (key, subscribe_to(parts, key, filters, retain_handling))
}

fn subscribe_to(
    parts: &mut Parts,
    key: QueueKey,
    filters: &BTreeMap<String, QoS>,
    retain_handling: RetainHandling,
) -> Vec<String> {
    let (queue, old) = (parts.state.queues[key].id, BTreeMap::from_iter(parts.state.subscriptions.of(key)));
    for filter in old.keys().filter(|filter| !filters.contains_key(*filter)) {
        parts.commit(&Entry::Unsubscribe { queue, filter });
    }
    for (filter, qos) in filters {
        let options = SubscriptionOptions { qos: *qos, no_local: true, retain_as_published: true, retain_handling };
        if old.get(filter) != Some(&Subscriber::session(key, options, None)) {
            parts.commit(&Entry::Subscribe { queue, filter, options, id: None });
        }
    }
    filters.keys().filter(|filter| !old.contains_key(*filter)).cloned().collect()
}

/// Takes the subscriptions from the router's own sessions that nothing consumes, and ends those that hold nothing.
pub(crate) fn close_unused(parts: &mut Parts) {
    let state = &parts.state;
    let is_unused = |key: QueueKey| {
        state.queues[key].exit.is_none() && state.sessions.get(key).is_some_and(|session| session.is_internal())
    };
    for key in state.queues.iter().map(|(key, _)| key).filter(|key| is_unused(*key)).collect::<Vec<_>>() {
        subscribe_to(parts, key, &BTreeMap::new(), RetainHandling::Never);
        if parts.state.queues[key].messages() == 0 {
            parts.close_queue(key);
        }
    }
}

/// Stores a message for one queue, whatever its limits, and queues it at `qos`.
pub(crate) fn store_as(parts: &mut Parts, key: QueueKey, delivery: Delivery<'_>, message: &Message<'_>) {
    let (number, mut recipient) = (parts.store.journal.next_number(), Vec::new());
    Recipient { queue: parts.state.queues[key].id, durable: true, delivery }.put(&mut recipient);
    let spot = parts.store.journal.record_message(number, &recipient, 1, message);
    parts.state.queues.store(key, number, message, spot);
    enqueue(parts, key, &Item { number, stored: true, gate: Batch::NONE, delivery, message: *message });
}

/// The same for a queue whose consumer needs only the `tag`.
pub(crate) fn store_for(parts: &mut Parts, key: QueueKey, tag: &[u8], message: &Message<'_>) {
    store_as(parts, key, Delivery { qos: QoS::AtLeastOnce, retain: false, tag }, message);
}

/// The dead-letter queue with this name, which is made if there is none.
pub(crate) fn dead_letters(parts: &mut Parts, name: &str) -> QueueKey {
    let cached = parts.dead_letters.by_name.get(name).copied();
    let known = cached.or_else(|| parts.state.dead_letters.iter().find(|(_, it)| ***it == *name).map(|(id, _)| *id));
    let key = known.and_then(|id| parts.state.queues.find(id)).unwrap_or_else(|| {
        let queue = parts.store.journal.next_queue_id();
        let key = parts.state.queues.open(queue, true);
        parts.commit(&Entry::DeadLetter { queue, name });
        key
    });
    if cached != Some(parts.state.queues[key].id) {
        parts.dead_letters.by_name.insert(name.into(), parts.state.queues[key].id);
    }
    key
}

/// What is known about dead-letter queues beyond their messages.
#[derive(Debug, Default)]
pub(crate) struct DeadLetters {
    by_name: BTreeMap<String, QueueId>,
    /// For those being replayed: the queue that gets their messages, and the number at which to stop.
    replays: BTreeMap<QueueId, (QueueId, Number)>,
}

/// Has a dead-letter queue's messages moved back to the queue that they came from, and gives their number.
pub(crate) fn replay(parts: &mut Parts, name: &str) -> Result<u64, crate::ReplayError> {
    let state = &parts.state;
    let sources: Vec<_> = state
        .dead_letters
        .iter()
        .filter(|(_, it)| ***it == *name)
        .filter_map(|(id, _)| state.queues.find(*id))
        .collect();
    let origin = name.strip_prefix("dead$").filter(|_| !sources.is_empty()).ok_or(crate::ReplayError::Unknown)?;
    let ids = [format!("\0route${origin}"), format!("\0{origin}"), origin.into(), origin.replacen('/', "\0", 1)];
    let target = ids
        .iter()
        .filter_map(|id| state.sessions.find(id))
        .chain(state.groups.find(origin))
        .find(|key| state.queues[*key].durable);
    let target = state.queues[target.ok_or(crate::ReplayError::NoConsumer)?].id;
    let messages = sources.iter().map(|key| state.queues[*key].messages()).sum();
    for key in sources {
        parts
            .dead_letters
            .replays
            .insert(parts.state.queues[key].id, (target, parts.store.journal.stamp().next_number));
        parts.store.woken.push(key);
    }
    Ok(messages)
}

/// Moves what has been read of a dead-letter queue that is being replayed.
pub(super) fn replay_some(parts: &mut Parts, key: QueueKey) {
    let id = parts.state.queues[key].id;
    let Some(&(target, until)) = parts.dead_letters.replays.get(&id) else { return };
    while let Some(target) = parts.state.queues.find(target) {
        let number = match parts.state.queues.head_without_window(key, &mut parts.store.journal) {
            Head::OnDisk(number) if number < until => return,
            Head::Ready(number) if number < until => number,
            _ => break,
        };
        let Some(item) = parts.state.queues.item(key, number) else { return };
        let (message, weight) = (crate::message::OwnedMessage::new(&item.message), item.message.weight());
        // Each message is stored twice for a while, and a disk that is behind must catch up.
        if !parts.store.has_room(weight.into()) || parts.store.is_congested() {
            let again = parts.now() + core::time::Duration::from_millis(20);
            return parts.timers.advance(crate::timer::Timer::Queue(key), again);
        }
        let delivery = Delivery { qos: item.delivery.qos, retain: item.delivery.retain, tag: &[] };
        store_as(parts, target, delivery, &message.view());
        parts.state.queues.pop(key, number);
        parts.state.queues.consume(key, number, weight, &mut parts.store.journal);
        parts.store.end_operation(&mut parts.state.queues);
    }
    parts.dead_letters.replays.remove(&id);
}
