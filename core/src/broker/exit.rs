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
    message::{Delivery, Message},
    queue::{Exit, Item, QueueKey},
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
    let known = parts.state.dead_letters_named(name).next();
    known.unwrap_or_else(|| {
        let queue = parts.store.journal.next_queue_id();
        let key = parts.state.queues.open(queue, true);
        parts.commit(&Entry::DeadLetter { queue, name });
        key
    })
}
