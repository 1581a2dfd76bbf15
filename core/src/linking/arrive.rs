//! Envelopes from a link. A relay stores them as they are. The destination applies each number once and in order, and
//! stores its position in the same operation as the messages.

use alloc::vec::Vec;
use core::time::Duration;

use spinetail_proto_mqtt::{
    QoS,
    packet::{PacketType, Sender},
    property::{Place, Properties, PropertyId},
    topic::validate_name,
};
use spinetail_proto_routing::{Cargo, Envelope, Error, Frame, Position, Receipt, Stretch};

use super::{NetworkTimer, confine, id_of, join::own_limits, peer_named, receipts, store_for, unroutable};
use crate::{
    DropReason, Event,
    access::Right,
    broker::{Broker, Parts, Source, enqueue},
    connection::ConnectionKey,
    journal::{Batch, Entry},
    message::{Delivery, Message},
    network::{Peer, PeerKey, Tag, is_local},
    queue::{Item, QueueKey},
    state::State,
    store::Store,
    timer::Timer,
};

/// How long a gap may stay open, with nothing applied, before the origin is told.
const GAP_PATIENCE: Duration = Duration::from_secs(1);
/// How long early transfers then wait for what is missing.
const KEEP_EARLY: Duration = Duration::from_secs(60);
const MAX_EARLY_BYTES_PER_STREAM: usize = 8 << 20;
const MAX_EARLY_BYTES: usize = 32 << 20;
/// With inbound flow control, a queue of this size is fed at `PACE_BYTES_PER_MS`, and a larger one more slowly.
const PACE_FROM_BYTES: u64 = 1 << 20;
const PACE_BYTES_PER_MS: u64 = 8 << 10;
const SLOWEST_BYTES_PER_MS: u64 = 128;

/// Checks what will reach clients unchanged, so that nothing malformed is stored or relayed. Counts the messages.
fn check(parts: &Parts, link: ConnectionKey, envelope: &Envelope<'_>, is_datagram: bool) -> Result<u64, Error> {
    let most = parts
        .links
        .open
        .get(&link)
        .map_or(0, |link| own_limits(&parts.settings.network, link.endpoint).message_bytes as usize);
    let has_good_properties = |cargo: &Cargo<'_>| {
        let properties = Properties::new(cargo.properties, Place::Packet(PacketType::Publish), Sender::Client);
        properties.is_ok_and(|it| !it.contains(PropertyId::TopicAlias) && !it.contains(PropertyId::MessageExpiry))
    };
    envelope.messages().try_fold(0, |count, cargo| match cargo {
        Some(cargo) if cargo.size() > most => Err(Error::TooLarge { length: cargo.size(), limit: most }),
        Some(cargo) if is_datagram && cargo.qos > 0 => Err(Error::Protocol("a datagram holds a message above QoS 0")),
        Some(cargo)
            if validate_name(cargo.topic).is_ok()
                && !is_local(cargo.topic)
                && (cargo.properties.is_empty() || has_good_properties(&cargo)) =>
        {
            Ok(count + 1)
        }
        _ => Err(Error::Protocol("an envelope holds a malformed message")),
    })
}

/// Takes a transfer or a datagram, less the messages that the neighbour has no grant to send.
pub(super) fn envelope(broker: &mut Broker, link: ConnectionKey, frame: &Frame<'_>, body: &[u8]) -> Result<(), Error> {
    let parts = &mut broker.parts;
    let (Frame::Transfer(envelope, _) | Frame::Datagram(envelope, _)) = frame else { return Ok(()) };
    let Some((allowed, denied)) =
        confine::sift(parts.links.rights(link, &parts.state.access), Right::Publish, envelope)
    else {
        return match frame {
            Frame::Transfer(_, stretch) => transfer(broker, link, envelope, stretch, body),
            Frame::Datagram(_, epoch) => datagram(broker, link, envelope, *epoch, body),
            _ => Ok(()),
        };
    };
    let is_transfer = matches!(frame, Frame::Transfer(..));
    check(parts, link, envelope, !is_transfer)?;
    if !is_transfer || parts.links.joined(link).is_some_and(|joined| joined.receiver.is_open()) {
        // Its origin has acknowledged it, and the grant may be what is wrong.
        let reason = alloc::format!("router {:?} has no grant to send it", envelope.origin);
        for cargo in &denied {
            if is_transfer && parts.store.has_room(body.len() as u64) {
                let message = Message {
                    properties: cargo.properties,
                    ..Message::bare(QoS::AtLeastOnce, parts.now(), cargo.topic, cargo.payload)
                };
                unroutable::put_aside(parts, envelope.destination, &reason, None, &message);
            } else {
                parts.report.dropped(DropReason::NotAllowed, 1);
            }
        }
    }
    let (mut sifted, mut bytes) = (frame.clone(), Vec::new());
    if let Frame::Transfer(envelope, _) | Frame::Datagram(envelope, _) = &mut sifted {
        envelope.cargo = &allowed;
    }
    sifted.encode(&mut bytes);
    self::envelope(broker, link, &sifted, &bytes[4..])
}

/// Passes over a frame in the name of a router that the neighbour may not speak for. A transfer is confirmed, so that
/// it blocks nothing; if it is genuine, its origin keeps its messages, since no receipt comes.
pub(super) fn disregard(parts: &mut Parts, link: ConnectionKey, frame: &Frame<'_>) -> Result<(), Error> {
    if let Frame::Transfer(envelope, _) | Frame::Datagram(envelope, _) = frame {
        parts.report.dropped(DropReason::NotAllowed, envelope.messages().count() as u64);
    }
    if let (Frame::Transfer(..), Some(joined)) =
        (frame, parts.links.joined(link).filter(|joined| joined.receiver.is_open()))
    {
        joined.receiver.take(Batch::NONE, 0);
        parts.connections.port(link).wake();
    }
    Ok(())
}

/// Whether the store can take a transfer, and then some. A full one still takes those that will soon be gone again:
/// those for this router, and one at a time for each router with a live route.
pub(super) fn has_room(store: &Store, state: &State, destination: &str, bytes: u64) -> bool {
    let is_clear = |peer: &Peer| peer.way.live && peer.transit.is_none_or(|queue| state.queues[queue].messages() == 0);
    let network = &state.network;
    let moves_on =
        *network.name == *destination || network.find(destination).is_some_and(|key| is_clear(&network[key]));
    store.has_room(2 * bytes) || moves_on && store.has_passage(bytes)
}

fn transfer(
    broker: &mut Broker,
    link: ConnectionKey,
    envelope: &Envelope<'_>,
    stretch: &Stretch,
    frame: &[u8],
) -> Result<(), Error> {
    let parts = &mut broker.parts;
    let messages = check(parts, link, envelope, false)?;
    let is_here = envelope.destination == parts.settings.name;
    let Some(joined) = parts.links.joined(link).filter(|joined| joined.receiver.is_open()) else { return Ok(()) };
    if (messages > 0 || !is_here)
        && !parts.store.admits(frame.len() as u64, &parts.state.queues, &mut parts.report)
        && !has_room(&parts.store, &parts.state, envelope.destination, frame.len() as u64)
    {
        joined.receiver.refuse();
        joined.refused = (envelope.destination.into(), frame.len() as u64);
        return Ok(());
    }

    parts.connections[link].tab.count_received(messages as u32);
    parts.links.deepest = 0;
    if !is_here {
        if let Some((key, queue)) = transit_queue(parts, envelope.destination) {
            store_for(parts, queue, &[], &as_message(parts, frame, QoS::AtLeastOnce));
            parts.state.network[key].transit_messages += messages;
            receipts::note_transit(parts, key, queue);
        }
    } else if let Some(key) = peer_named(parts, envelope.origin) {
        take(broker, key, envelope, stretch, frame);
    }

    let parts = &mut broker.parts;
    let (now, deepest) = (parts.now(), parts.links.deepest);
    let Some(joined) = parts.links.joined(link) else { return Ok(()) };
    if parts.settings.network.inbound_flow_control && deepest > PACE_FROM_BYTES {
        let rate = (PACE_BYTES_PER_MS * PACE_FROM_BYTES / deepest).max(SLOWEST_BYTES_PER_MS);
        joined.paced_until = joined.paced_until.max(now) + Duration::from_millis(frame.len() as u64 / rate);
    }
    joined
        .receiver
        .take(if joined.terms.xa { parts.store.journal.gate() } else { Batch::NONE }, joined.paced_until.millis());
    Ok(())
}

fn datagram(
    broker: &mut Broker,
    link: ConnectionKey,
    envelope: &Envelope<'_>,
    epoch: u64,
    frame: &[u8],
) -> Result<(), Error> {
    let parts = &mut broker.parts;
    let messages = check(parts, link, envelope, true)?;
    parts.connections[link].tab.count_received(messages as u32);
    if envelope.destination != parts.settings.name {
        let is_live =
            parts.state.network.find(envelope.destination).is_some_and(|key| parts.state.network[key].way.live);
        match is_live.then(|| transit_queue(parts, envelope.destination)).flatten() {
            Some((_, queue)) if parts.state.queues[queue].load().qos0_bytes < parts.settings.qos0_backlog_bytes => {
                let (message, number) = (as_message(parts, frame, QoS::AtMostOnce), parts.store.journal.next_number());
                let delivery = Delivery { qos: QoS::AtMostOnce, retain: false, tag: &[] };
                enqueue(parts, queue, &Item { number, stored: false, gate: Batch::NONE, delivery, message });
            }
            Some(_) => parts.report.dropped(DropReason::SlowSubscriber, messages),
            None => parts.report.dropped(DropReason::NoRoute, messages),
        }
    } else if let Some(key) = peer_named(parts, envelope.origin) {
        // After a change of route, what the old one still brings is too late.
        let mut last = parts.state.network[key].inbound.datagram.filter(|last| last.epoch == epoch);
        for cargo in envelope.messages().flatten() {
            if last.is_none_or(|last| last.number < cargo.number) {
                last = Some(Position { epoch, number: cargo.number });
                publish(broker, key, envelope, &cargo);
            } else {
                broker.parts.report.dropped(DropReason::NoRoute, 1);
            }
        }
        broker.parts.state.network[key].inbound.datagram = last;
    }
    Ok(())
}

/// An envelope's frame as a message of a transit queue.
fn as_message<'a>(parts: &Parts, frame: &'a [u8], qos: QoS) -> Message<'a> {
    Message::bare(qos, parts.now(), &[], frame)
}

fn transit_queue(parts: &mut Parts, destination: &str) -> Option<(PeerKey, QueueKey)> {
    let key = peer_named(parts, destination)?;
    if parts.state.network[key].transit.is_none() {
        let (id, of) = (parts.store.journal.next_queue_id(), id_of(parts, key));
        let queue = parts.state.queues.open(id, true);
        parts.commit(&Entry::Transit { queue: id, of, messages: 0 });
        parts.state.queues[queue].attached = !parts.state.network[key].way.links.is_empty();
    }
    Some((key, parts.state.network[key].transit?))
}

/// Applies a transfer for this router, with those that waited for it, or has it wait its own turn.
fn take(broker: &mut Broker, key: PeerKey, envelope: &Envelope<'_>, stretch: &Stretch, frame: &[u8]) {
    let (parts, timer) = (&mut broker.parts, Timer::Network(NetworkTimer::Gap(key)));
    let (now, inbound) = (parts.now(), &mut parts.state.network[key].inbound);
    let early_before = inbound.early_bytes();
    if let Some(after) = stretch.after.filter(|_| !inbound.is_turn_of(stretch)) {
        (inbound.gap, inbound.gap_trail) = (Some((stretch.last, stretch.round)), envelope.trail.into());
        let is_question = after == stretch.last;
        if !is_question && early_before < MAX_EARLY_BYTES_PER_STREAM && parts.links.early_bytes < MAX_EARLY_BYTES {
            inbound.keep(after, stretch.last, frame);
            parts.links.early_bytes = parts.links.early_bytes + inbound.early_bytes() - early_before;
        }
        // A neighbour that asks has nothing more under way on this link.
        return parts.timers.advance(timer, if is_question && envelope.hops == 0 { now } else { now + GAP_PATIENCE });
    }

    let moved = apply(broker, key, envelope, stretch);
    let mut epochs = Vec::from_iter(stretch.after.map(|after| after.epoch).into_iter().chain([stretch.last.epoch]));
    let mut epoch = stretch.last.epoch;
    while let Some(&candidate) = epochs.last() {
        let Some(early) = broker.parts.state.network[key].inbound.take_due(candidate) else {
            epochs.pop();
            continue;
        };
        if let Ok(Frame::Transfer(envelope, stretch)) = Frame::decode(&early) {
            broker.end_operation();
            if apply(broker, key, &envelope, &stretch) {
                epoch = stretch.last.epoch;
                epochs.extend((epoch != candidate).then_some(epoch));
            }
        }
    }
    let parts = &mut broker.parts;
    let inbound = &parts.state.network[key].inbound;
    parts.links.early_bytes -= early_before - inbound.early_bytes();
    if moved && inbound.gap.is_some() {
        parts.timers.set(timer, Some(now + GAP_PATIENCE));
    }
    let applied = inbound.position(epoch);
    send_receipt(parts, key, envelope.trail, applied, None);
}

/// Publishes the messages of a transfer whose turn it is, but for those applied before. Tells whether the stream moved.
fn apply(broker: &mut Broker, key: PeerKey, envelope: &Envelope<'_>, stretch: &Stretch) -> bool {
    let queue = id_of(&broker.parts, key);
    let inbound = &broker.parts.state.network[key].inbound;
    if inbound.has(stretch.last) {
        return false;
    }
    if let Some(position) = stretch.after.filter(|after| !inbound.has(*after)) {
        broker.parts.report.event(Event::StreamGap { origin: envelope.origin.into() });
        broker.parts.commit(&Entry::Applied { queue, position });
    }
    let mut applied =
        broker.parts.state.network[key].inbound.position(stretch.last.epoch).map(|position| position.number);
    for cargo in envelope.messages().flatten() {
        if applied.is_none_or(|applied| applied < cargo.number) && cargo.number <= stretch.last.number {
            applied = Some(cargo.number);
            publish(broker, key, envelope, &cargo);
        }
    }
    broker.parts.commit(&Entry::Applied { queue, position: stretch.last });
    true
}

#[inline]
fn publish(broker: &mut Broker, origin: PeerKey, envelope: &Envelope<'_>, cargo: &Cargo<'_>) {
    let Broker { parts, publisher, .. } = broker;
    let Cargo { kind, retained, topic, properties, groups, payload, .. } = *cargo;
    // Its origin may have queued it before it learnt this router's announce filters.
    if !parts.state.network[origin].rules[0].allow(topic) {
        return parts.report.dropped(DropReason::NotAllowed, 1);
    }
    let expiry = cargo.expiry.map(|expiry| u64::from(expiry).checked_sub(envelope.waited_ms / 1000));
    if expiry == Some(None) {
        return parts.report.dropped(DropReason::Expired, 1);
    }
    let (qos, expiry) =
        (QoS::from_bits(cargo.qos).unwrap_or(QoS::ExactlyOnce), expiry.flatten().map(|left| left as u32));
    let message =
        Message { retain: retained.is_some(), expiry, properties, ..Message::bare(qos, parts.now(), topic, payload) };
    parts.report.counters.arrived += 1;
    // Its origin has acknowledged it, so it is never refused.
    let _ = publisher.publish(parts, Source::Router { origin, tag: Tag { kind, retained, groups } }, &message);
}

/// Sends a receipt once all that is in the journal now is synced.
fn send_receipt(parts: &mut Parts, key: PeerKey, trail: &str, applied: Option<Position>, missing: Option<u32>) {
    let (origin, destination, mut frame) = (&*parts.state.network[key].name, &*parts.settings.name, Vec::new());
    Frame::Receipt(Receipt { origin, destination, trail, applied, missing }).encode(&mut frame);
    match parts.store.journal.gate() {
        gate if gate <= parts.store.journal.synced() => receipts::post(parts, &frame),
        gate => _ = parts.links.unsynced_receipts.insert((gate, key), frame),
    }
}

/// Tells the origin that something is missing. If that brings nothing, the transfers that wait are given up.
pub(super) fn gap_stays(parts: &mut Parts, key: PeerKey) {
    let inbound = &mut parts.state.network[key].inbound;
    let Some((_, round)) = inbound.gap.take() else {
        parts.links.early_bytes -= inbound.early_bytes();
        return inbound.drop_early();
    };
    let (trail, applied) = (core::mem::take(&mut inbound.gap_trail), inbound.applied.last().copied());
    send_receipt(parts, key, &trail, applied, Some(round));
    parts.timers.set(Timer::Network(NetworkTimer::Gap(key)), Some(parts.now() + KEEP_EARLY));
}
