//! Sends this router's own retained values and deletions to a router that has come to want them.
//!
//! They go through that router's stream, so they arrive once and in order with what is published meanwhile. A change at
//! QoS 0 crosses at once as a datagram, which may be lost, and so once more in this way.

use alloc::{boxed::Box, vec::Vec};
use core::time::Duration;

use spinetail_proto_mqtt::QoS;
use spinetail_proto_routing::{CargoKind, Wish};

use super::{NetworkTimer, id_of, receipts, store_for};
use crate::{
    broker::Parts,
    codec::Field,
    journal::Entry,
    message::{Message, Number, OwnedMessage},
    network::{Peer, PeerKey, Tag, is_local},
    timer::Timer,
    topics::{Holder, Retained, Value},
};

const RESEND_EVERY: Duration = Duration::from_secs(60);
/// The most values that are queued in one turn.
const STEP: usize = 1024;

fn next_owed<'a>(
    retained: &'a Retained,
    peer: &Peer,
    filter: &str,
    after: &[u8],
    since: Option<Number>,
) -> Option<&'a Value> {
    retained.next_match(filter.as_bytes(), after, |value| {
        let message = value.message.view();
        let is_due = since.is_none_or(|since| value.number >= since && message.qos == QoS::AtMostOnce);
        is_due && value.holder == Holder::Own && !is_local(message.topic) && peer.allows(message.topic)
    })
}

/// Notes that the router is owed the values under a filter: all, or those changed at QoS 0 `since` a number.
pub(super) fn owe(parts: &mut Parts, key: PeerKey, filter: &str, since: Option<Number>) {
    if next_owed(&parts.state.retained, &parts.state.network[key], filter, &[], since).is_some() {
        parts.commit(&Entry::Owe { queue: id_of(parts, key), filter, since });
        parts.links.owing.insert(key);
    }
}

/// A retained value has changed at QoS 0.
pub(crate) fn resend_later(parts: &mut Parts) {
    if !parts.state.network.is_empty() {
        parts.timers.advance(Timer::Network(NetworkTimer::ResendValues), parts.now() + RESEND_EVERY);
    }
}

/// Sends the QoS 0 changes that the router may have missed.
pub(super) fn resend_unsynced(parts: &mut Parts, key: PeerKey) {
    let peer = &parts.state.network[key];
    let since = peer.values_sent;
    if parts.state.retained.last_qos0_change().is_none_or(|last| last < since) {
        return;
    }
    let filters: Vec<Box<str>> =
        peer.interest.iter().filter(|(_, wish)| *wish == Wish::Filter).map(|(filter, _)| filter.into()).collect();
    filters.iter().for_each(|filter| owe(parts, key, filter, Some(since)));
    parts.state.network[key].values_sent = parts.store.journal.stamp().next_number;
    receipts::note_stream(parts, key);
    pay(parts);
}

/// Queues some of the values that are owed, as far as the store and the routers' queues have room.
pub(super) fn pay(parts: &mut Parts) {
    let mut budget = STEP;
    for key in Vec::from_iter(parts.links.owing.iter().copied()) {
        while budget > 0 && !parts.store.is_congested() && pay_one(parts, key).is_some() {
            budget -= 1;
        }
        if parts.state.network[key].owed.is_empty() {
            parts.links.owing.remove(&key);
        }
    }
    if !parts.links.owing.is_empty() {
        let pause = Duration::from_millis(if budget == 0 { 1 } else { 100 });
        parts.timers.advance(Timer::Network(NetworkTimer::PayValues), parts.now() + pause);
    }
}

fn pay_one(parts: &mut Parts, key: PeerKey) -> Option<()> {
    let (state, id) = (&parts.state, id_of(parts, key));
    let peer = &state.network[key];
    let (filter, owed) = peer.owed.first_key_value()?;
    let next = next_owed(&state.retained, peer, filter, &owed.after, owed.since)
        .filter(|_| peer.interest.get(filter) == Wish::Filter);
    let Some(value) = next else {
        let filter = filter.clone();
        parts.commit(&Entry::Paid { queue: id, filter: &filter });
        return Some(());
    };
    let view = value.message.view();
    let weight = view.weight().into();
    if !parts.store.has_room(weight)
        || state.queues.is_over_limit(peer.queue, weight, parts.store.room_for_queues())
            && state.queues[peer.queue].messages() > 0
    {
        return None;
    }
    // A deletion's expiry is only how long it is remembered.
    let message = OwnedMessage::new(&Message { expiry: view.expiry.filter(|_| !view.payload.is_empty()), ..view });
    let (queue, mut tag) = (peer.queue, Vec::new());
    Tag { kind: CargoKind::Value, retained: Some(value.clock), groups: &[] }.put(&mut tag);
    parts.state.network[key].owed.first_entry()?.get_mut().after = message.topic().into();
    store_for(parts, queue, &tag, &message.view());
    Some(())
}

/// Has the copies that were dropped removed from the store too.
pub(super) fn save_dropped(parts: &mut Parts) {
    if parts.state.retained.has_unsaved() {
        parts.timers.advance(Timer::SaveRetained, parts.now() + crate::broker::COALESCE);
    }
}
