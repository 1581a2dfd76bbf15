//! Puts messages on links: this router's own as numbered transfers, once they are synced, and other routers' envelopes
//! as they came. The routers that share a link take turns, one frame each.

use alloc::vec::Vec;
use core::mem;

use spinetail_proto_routing::{Cargo, CargoKind, Envelope, Frame, Stretch, path};

use super::{confine, link::Open, receipts, unroutable};
use crate::{
    DropReason,
    access::Right,
    broker::{Parts, trim},
    clock::Time,
    codec::Field,
    connection::ConnectionKey,
    journal::{Batch, Entry},
    message::Number,
    network::{PeerKey, Sent, Tag},
    queue::{Head, Item},
    session::Parcel,
    timer::Timer,
};

/// An envelope is closed once it holds this much.
const ENVELOPE_BYTES: usize = 64 << 10;
/// Over equal paths, no more than this is under way, so that the destination can put it back in order.
const STRIPED_BYTES: u64 = 4 << 20;

/// What came of a router's turn, the least final last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    /// It has nothing, or waits for something that will schedule it again.
    Idle,
    /// It waits for the link's window.
    Blocked,
    /// Its next frame belongs on another link.
    Elsewhere(ConnectionKey),
    Sent,
}

/// Gives a router a turn on its link.
#[inline]
pub(crate) fn schedule(parts: &mut Parts, key: PeerKey) {
    let peer = &parts.state.network[key];
    if let (None, Some(&link)) = (peer.scheduled, peer.way.links.first()) {
        schedule_on(parts, key, link);
    }
}

fn schedule_on(parts: &mut Parts, key: PeerKey, link: ConnectionKey) {
    if let Some(joined) = parts.links.joined(link) {
        joined.turns.push_back(key);
        parts.state.network[key].scheduled = Some(link);
        parts.connections.port(link).wake();
    }
}

/// Has the stream go on behind what a neighbour has confirmed.
pub(super) fn rewind(parts: &mut Parts, key: PeerKey) {
    let (now, peer, queues) = (parts.store.journal.now(), &mut parts.state.network[key], &mut parts.state.queues);
    parts.report.dropped(DropReason::NoRoute, queues[peer.queue].load().qos0_messages);
    queues.rewind_to(peer.queue, peer.outbound.rewind(now));
    parts.timers.set(Timer::Queue(peer.queue), queues.first_look(peer.queue, now));
    peer.scheduled = None;
    schedule(parts, key);
}

/// Writes frames until `out` is `full`, or no router has one for this link.
pub(super) fn take_turns(parts: &mut Parts, link: ConnectionKey, out: &mut Vec<u8>, full: usize) {
    while out.len() < full
        && let Some(key) = parts.links.joined(link).and_then(|joined| joined.turns.pop_front())
    {
        if parts.state.network[key].scheduled != Some(link) {
            continue;
        }
        parts.state.network[key].queues().for_each(|queue| trim(parts, queue));
        let turn = own(parts, link, key, out).max(transit(parts, link, key, out).unwrap_or(Turn::Idle));
        match (turn, parts.links.joined(link)) {
            (Turn::Sent, Some(joined)) => joined.turns.push_back(key),
            (Turn::Blocked, Some(joined)) => joined.blocked.push(key),
            (Turn::Elsewhere(other), _) => schedule_on(parts, key, other),
            _ => parts.state.network[key].scheduled = None,
        }
    }
}

/// Why a transfer, or else a datagram, cannot go on this link now.
fn obstacle(parts: &mut Parts, link: ConnectionKey, key: PeerKey, is_transfer: bool) -> Option<Turn> {
    let peer = &parts.state.network[key];
    // Datagrams have no numbers to be put back in order by, so they keep to one path.
    let lane = if is_transfer { peer.stripe.checked_rem(peer.way.links.len()) } else { Some(0) };
    match lane.and_then(|lane| peer.way.links.get(lane)) {
        Some(right) if *right != link => Some(Turn::Elsewhere(*right)),
        Some(_) => (is_transfer && !parts.links.joined(link)?.sender.has_room()).then_some(Turn::Blocked),
        None => Some(Turn::Idle),
    }
}

/// Writes a frame, and notes it as open if it is a transfer.
fn write(
    parts: &mut Parts,
    link: ConnectionKey,
    key: PeerKey,
    frame: &Frame<'_>,
    open: Option<Open>,
    out: &mut Vec<u8>,
) {
    let (start, now) = (out.len(), parts.now());
    if let Frame::Transfer(envelope, _) | Frame::Datagram(envelope, _) = frame {
        parts.connections.port(link).reserve(out, envelope.cargo.len() + 256);
    }
    frame.encode(out);
    note_open(parts, link, key, open, out.len() - start, now);
}

fn note_open(parts: &mut Parts, link: ConnectionKey, key: PeerKey, open: Option<Open>, bytes: usize, now: Time) {
    if let Some((joined, open)) = parts.links.joined(link).zip(open) {
        joined.sender.sent(open, bytes, now.millis());
        parts.state.network[key].stripe = parts.state.network[key].stripe.wrapping_add(1);
    }
}

/// Sends one envelope of this router's own messages, or the question of what has arrived.
fn own(parts: &mut Parts, link: ConnectionKey, key: PeerKey, out: &mut Vec<u8>) -> Turn {
    let peer = &parts.state.network[key];
    let (queue, asks) = (peer.queue, peer.outbound.sent.filter(|_| peer.outbound.ask));
    if asks.is_none() && (peer.awaited.is_some() || peer.outbound.holding) {
        return Turn::Idle;
    }
    let queues = &mut parts.state.queues;
    let (is_transfer, lost_tail) = match queues.head(queue, &mut parts.store.journal) {
        _ if asks.is_some() => (true, None),
        Head::Ready(number) => (queues.item(queue, number).is_some_and(|item| item.stored), None),
        Head::OnDisk(_) => return Turn::Idle,
        // The stream must pass the last messages even if damage has taken them, or no receipt would free their place.
        Head::Empty => match queues[queue].backlog.bounds() {
            Some((_, last)) if peer.outbound.sent.is_none_or(|sent| Number::from(sent.number) < last) => {
                (true, Some(last))
            }
            _ => return Turn::Idle,
        },
    };
    if is_transfer && asks.is_none() && peer.way.links.len() > 1 && peer.outbound.unreceipted_bytes() >= STRIPED_BYTES {
        return Turn::Idle;
    }
    if let Some(turn) = obstacle(parts, link, key, is_transfer) {
        return turn;
    }

    let mut cargo = mem::take(&mut parts.links.cargo);
    cargo.clear();
    let most_bytes = parts.links.joined(link).map_or(0, |joined| joined.throttle.step_bytes()).min(ENVELOPE_BYTES);
    let taken = match asks.map(|sent| Number::from(sent.number)).or(lost_tail) {
        Some(last) => Some(Sent { last, newest: parts.now(), ..Sent::default() }),
        None => load(parts, link, key, is_transfer, most_bytes, &mut cargo),
    };
    let network = &mut parts.state.network;
    let (origin, destination) = (network.name.clone(), network[key].name.clone());
    let envelope =
        Envelope { origin: &origin, destination: &destination, trail: "", hops: 0, waited_ms: 0, cargo: &cargo };
    match taken {
        Some(taken) if is_transfer => {
            let last = asks.unwrap_or(network.lineage.position(taken.last).0);
            let outbound = &mut network[key].outbound;
            let stretch = Stretch {
                after: outbound.sent.or(outbound.receipted),
                last,
                is_first: outbound.sent.is_none(),
                round: outbound.round,
            };
            if asks.is_none() {
                outbound.note_sent(last, taken);
            }
            outbound.ask = false;
            write(
                parts,
                link,
                key,
                &Frame::Transfer(envelope, stretch),
                Some(Open::Own { peer: key, last, round: stretch.round }),
                out,
            );
            receipts::expect(parts, key);
        }
        Some(_) if !cargo.is_empty() => {
            let frame = Frame::Datagram(envelope, network.lineage.epoch());
            write(parts, link, key, &frame, None, out);
        }
        _ => {}
    }
    if cargo.capacity() <= 4 * ENVELOPE_BYTES {
        parts.links.cargo = cargo;
    }
    Turn::Sent
}

fn as_cargo<'a>(item: &Item<'a>, now: Time) -> Cargo<'a> {
    let (Tag { kind, retained, groups }, message) =
        (Tag::take(&mut { item.delivery.tag }).unwrap_or_default(), &item.message);
    Cargo {
        number: item.number.into(),
        kind,
        qos: message.qos as u8,
        retained,
        expiry: message.expiry_left(now),
        topic: message.topic,
        properties: message.properties,
        groups,
        payload: message.payload,
    }
}

/// Moves a run of stored messages of one epoch, or else of QoS 0 messages, from the queue into `cargo`.
fn load(
    parts: &mut Parts,
    link: ConnectionKey,
    key: PeerKey,
    stored: bool,
    most_bytes: usize,
    cargo: &mut Vec<u8>,
) -> Option<Sent> {
    let Parts { state, store: crate::store::Store { journal, .. }, links, report, .. } = parts;
    let rights = links.rights(link, &state.access);
    let (now, queues, peer) = (journal.now(), &mut state.queues, &state.network[key]);
    let (queue, limits) = (peer.queue, peer.way.limits);
    let (mut taken, mut count, mut epoch_end) = (None::<Sent>, 0, Number::MAX);

    while cargo.len() < most_bytes
        && (count < limits.messages || !stored)
        && let Head::Ready(number) = queues.head(queue, journal)
        && let Some(item) = queues.item(queue, number).filter(|item| item.stored == stored && number < epoch_end)
    {
        // A receipt can overtake a stream that has gone back.
        if stored && number < queues[queue].backlog.cursor {
            queues.pop(queue, number);
            continue;
        }
        // A number that a power cut could take back must not leave.
        if stored && number >= journal.synced_before() {
            journal.gate();
            let next_commit = journal.synced().next();
            await_commit(parts, key, next_commit);
            break;
        }
        let next = as_cargo(&item, now);
        if item.message.is_expired(now) {
            report.dropped(DropReason::Expired, 1);
        } else if rights.is_some_and(|rights| !rights.allow(Right::Subscribe, next.topic)) {
            report.dropped(DropReason::NotAllowed, 1);
        } else if stored && peer.outbound.diverted.contains(&number) {
        } else if next.size() <= limits.message_bytes as usize {
            next.encode(cargo);
            count += 1;
        } else if stored && next.kind != CargoKind::Value {
            let parcel = Parcel::new(item.delivery, &item.message, item.gate, None);
            divert(parts, key, number, &parcel.item());
            break;
        } else {
            report.dropped(DropReason::TooLarge, 1);
        }
        let sum = taken.get_or_insert_with(|| {
            epoch_end = state.network.lineage.position(number).1;
            Sent::default()
        });
        *sum = Sent {
            last: number,
            messages: sum.messages + 1,
            bytes: sum.bytes + u64::from(item.message.weight()),
            newest: item.message.received,
        };
        queues.pop(queue, number);
    }
    parts.report.counters.forwarded += u64::from(count);
    parts.connections[link].tab.count_sent(count);
    taken
}

/// Stops the router's stream until `gate` is synced.
fn await_commit(parts: &mut Parts, key: PeerKey, gate: Batch) {
    if parts.state.network[key].awaited.replace(gate).is_none() {
        parts.links.awaiting_commit.push(key);
    }
}

/// Puts a message that is too large for its path into `unroutable`. The stream passes it once that is synced.
fn divert(parts: &mut Parts, key: PeerKey, number: Number, item: &Item<'_>) {
    let peer = &parts.state.network[key];
    let (router, queue) = (peer.name.clone(), parts.state.queues[peer.queue].id);
    let reason = alloc::format!(
        "too large for the path to router {router:?}, which takes {} bytes",
        peer.way.limits.message_bytes
    );
    unroutable::put_aside(parts, &router, &reason, Some(item.delivery.tag), &item.message);
    parts.commit(&Entry::Diverted { queue, number });
    let gate = parts.store.journal.gate();
    await_commit(parts, key, gate);
}

/// Passes on one envelope of another router.
fn transit(parts: &mut Parts, link: ConnectionKey, key: PeerKey, out: &mut Vec<u8>) -> Option<Turn> {
    let (queue, now) = (parts.state.network[key].transit?, parts.now());
    let Head::Ready(number) = parts.state.queues.head_without_window(queue, &mut parts.store.journal) else {
        return None;
    };
    let stored = parts.state.queues.item(queue, number)?.stored;
    if let Some(turn) = obstacle(parts, link, key, stored) {
        return Some(turn);
    }

    let (item, network) = (parts.state.queues.item(queue, number)?, &parts.state.network);
    let (weight, way, start) = (item.message.weight(), &network[key].way, out.len());
    let mut messages = 0;
    if let Ok(mut frame) = Frame::decode(item.message.payload)
        && let Frame::Transfer(envelope, _) | Frame::Datagram(envelope, _) = &mut frame
    {
        // Last paths can point at each other. Only a live route may lead an envelope back.
        let next = path::names(&way.path).next()?;
        if !way.live && stored && (envelope.origin == next || path::contains(envelope.trail, next)) {
            return None;
        }
        let mut largest = 0;
        envelope.messages().flatten().for_each(|cargo| (messages, largest) = (messages + 1, largest.max(cargo.size())));
        // The origin still has what is left out here, and learns of the smaller limit with the route.
        if let Some(hops) = envelope.hops.checked_add(1).filter(|_| largest <= way.limits.message_bytes as usize) {
            let trail = if *network.name == *envelope.origin {
                "".into()
            } else {
                path::join(path::before(envelope.trail, &network.name), &network.name)
            };
            let waited_ms = envelope.waited_ms.saturating_add(now.since(item.message.received).as_millis() as u64);
            let sifted = confine::sift(parts.links.rights(link, &parts.state.access), Right::Subscribe, envelope);
            parts.report.dropped(DropReason::NotAllowed, sifted.as_ref().map_or(0, |(_, denied)| denied.len() as u64));
            let cargo = sifted.as_ref().map_or(envelope.cargo, |(allowed, _)| allowed);
            let envelope = Envelope { trail: &trail, hops, waited_ms, cargo, ..*envelope };
            parts.connections.port(link).reserve(out, envelope.cargo.len() + 256);
            match frame {
                _ if !path::is_path(&trail) => {}
                Frame::Transfer(_, stretch) => Frame::Transfer(envelope, stretch).encode(out),
                Frame::Datagram(_, epoch) => Frame::Datagram(envelope, epoch).encode(out),
                _ => {}
            }
        }
    }

    parts.connections[link].tab.count_sent(if out.len() > start { messages as u32 } else { 0 });
    parts.state.queues.pop(queue, number);
    if stored {
        parts.state.queues.lend(queue, number, weight, &mut parts.store.journal);
        let open = Open::Transit { peer: key, number, messages };
        if out.len() > start {
            note_open(parts, link, key, Some(open), out.len() - start, now);
        } else {
            receipts::confirmed(parts, [open]);
        }
    } else if out.len() == start {
        parts.report.dropped(DropReason::TooLarge, messages);
    }
    Some(Turn::Sent)
}
