//! What comes back for a transfer: the neighbour's confirmation, and the destination's receipt, which retraces the
//! transfer's path and alone frees its messages.
//!
//! An origin in doubt asks, with an empty transfer behind all that it has sent. It sends a backlog again only when the
//! destination says that something is missing.

use alloc::{collections::BTreeSet, vec::Vec};
use core::time::Duration;

use spinetail_proto_routing::{Frame, Position, Receipt, path};

use super::{NetworkTimer, id_of, link::Open, peer_named, send};
use crate::{
    DropReason, Event, broker::Parts, journal::Entry, message::Number, network::PeerKey, queue::QueueKey, timer::Timer,
};

const FIRST_PATIENCE: Duration = Duration::from_secs(5);
const MOST_PATIENCE_LIVE: Duration = Duration::from_secs(60);
/// Each question waits on a relay for as long as the destination is away.
const MOST_PATIENCE_AWAY: Duration = Duration::from_secs(3600);
/// The most receipts that wait for one neighbour. An origin whose receipt is lost asks again.
const MAX_MAIL: usize = 1 << 16;

fn timer(key: PeerKey) -> Timer {
    Timer::Network(NetworkTimer::Receipt(key))
}

pub(super) fn note_stream(parts: &mut Parts, key: PeerKey) {
    let entry = parts.state.network[key].stream_entry(id_of(parts, key));
    parts.store.journal.note(&entry);
}

/// The neighbour has taken these transfers over.
pub(super) fn confirmed(parts: &mut Parts, transfers: impl IntoIterator<Item = Open>) {
    let (mut own, mut relayed) = (BTreeSet::new(), BTreeSet::new());
    for open in transfers {
        match open {
            Open::Own { peer, last, round } => {
                let outbound = &mut parts.state.network[peer].outbound;
                let is_current =
                    round == outbound.round && outbound.sent.is_some_and(|sent| last.number <= sent.number);
                if is_current && outbound.handed.is_none_or(|handed| handed.number < last.number) {
                    outbound.handed = Some(last);
                    own.insert(peer);
                }
            }
            Open::Transit { peer: key, number, messages } => {
                let peer = &mut parts.state.network[key];
                let Some(queue) = peer.transit.filter(|queue| parts.state.queues[*queue].backlog.is_live(number))
                else {
                    continue;
                };
                parts.state.queues.finish(queue, number, &mut parts.store.journal);
                peer.transit_messages = if parts.state.queues[queue].messages() == 0 {
                    0
                } else {
                    peer.transit_messages.saturating_sub(messages)
                };
                relayed.insert((key, queue));
            }
        }
    }
    own.into_iter().for_each(|key| note_stream(parts, key));
    relayed.into_iter().for_each(|(key, queue)| note_transit(parts, key, queue));
}

pub(super) fn note_transit(parts: &mut Parts, key: PeerKey, queue: QueueKey) {
    let entry = Entry::Transit {
        queue: parts.state.queues[queue].id,
        of: id_of(parts, key),
        messages: parts.state.network[key].transit_messages,
    };
    parts.store.journal.note(&entry);
}

/// These transfers will not be confirmed, and are sent again. Those for a `lost` neighbour itself are only in doubt,
/// which that router can settle when it is asked.
pub(super) fn undo(parts: &mut Parts, transfers: Vec<Open>, lost: Option<PeerKey>) {
    let streams = transfers.into_iter().map(|open| match open {
        Open::Own { peer, .. } => (peer, true),
        Open::Transit { peer, .. } => (peer, false),
    });
    for (key, is_own) in streams.collect::<BTreeSet<_>>() {
        if !is_own && let Some(queue) = parts.state.network[key].transit {
            parts.report.dropped(DropReason::NoRoute, parts.state.queues[queue].load().qos0_messages);
            parts.state.queues.rewind(queue);
            send::schedule(parts, key);
        } else if Some(key) != lost {
            send::rewind(parts, key);
            parts.state.network[key].outbound.ask = true;
        }
    }
}

/// Asks the destination what it has, if anything is under way. On a live route, nothing more is sent until it answers.
pub(super) fn ask(parts: &mut Parts, key: PeerKey) {
    let peer = &mut parts.state.network[key];
    let in_doubt = peer.outbound.sent.is_some();
    (peer.outbound.ask, peer.outbound.holding) = (in_doubt, in_doubt && peer.way.live);
    await_afresh(parts, key);
}

fn await_afresh(parts: &mut Parts, key: PeerKey) {
    let (now, outbound) = (parts.now(), &mut parts.state.network[key].outbound);
    outbound.patience = FIRST_PATIENCE;
    parts.timers.set(timer(key), outbound.sent.map(|_| now + FIRST_PATIENCE));
}

/// A transfer has been sent, so a receipt is expected.
pub(super) fn expect(parts: &mut Parts, key: PeerKey) {
    let patience = parts.state.network[key].outbound.patience.max(FIRST_PATIENCE);
    parts.timers.advance(timer(key), parts.now() + patience);
}

pub(super) fn overdue(parts: &mut Parts, key: PeerKey) {
    let peer = &mut parts.state.network[key];
    let (outbound, most) = (&mut peer.outbound, if peer.way.live { MOST_PATIENCE_LIVE } else { MOST_PATIENCE_AWAY });
    (outbound.ask, outbound.holding) = (outbound.sent.is_some(), false);
    outbound.patience = outbound.patience.max(FIRST_PATIENCE).saturating_mul(2).min(most);
    send::schedule(parts, key);
}

/// Takes a receipt, or passes it on towards its origin.
pub(super) fn take(parts: &mut Parts, receipt: &Receipt<'_>) {
    if receipt.origin != parts.settings.name {
        let mut frame = Vec::new();
        Frame::Receipt(Receipt { trail: path::before(receipt.trail, &parts.settings.name), ..*receipt })
            .encode(&mut frame);
        return post(parts, &frame);
    }
    let network = &parts.state.network;
    let Some(key) = network.find(receipt.destination) else { return };
    // Only what is synced leaves, and so all that earlier starts have sent was.
    let sent_before = parts.store.journal.synced_before().max(network.lineage.first());
    let covered = receipt
        .applied
        .and_then(|applied| Some((applied.epoch, network.lineage.covered_by(applied)?.min(sent_before))));
    if let Some((epoch, cursor)) =
        covered.filter(|(_, cursor)| *cursor > parts.state.queues[network[key].queue].backlog.cursor)
    {
        parts.state.network[key].outbound.receipted = Some(Position { epoch, number: u64::from(cursor) - 1 });
        discard(parts, key, cursor);
        await_afresh(parts, key);
    }
    let peer = &mut parts.state.network[key];
    if receipt.missing == Some(peer.outbound.round) && peer.outbound.sent.is_some() {
        (peer.outbound.round, peer.outbound.handed) = (peer.outbound.round.wrapping_add(1), None);
        parts.report.event(Event::Resending { destination: (*peer.name).into() });
        note_stream(parts, key);
        send::rewind(parts, key);
        await_afresh(parts, key);
    }
    let queue = parts.state.network[key].queue;
    parts.state.queues[queue].recheck_age();
    parts.store.woken.push(queue);
}

/// Frees the stream's messages before `cursor`, and gives how many were known to be among them.
pub(super) fn discard(parts: &mut Parts, key: PeerKey, cursor: Number) -> u64 {
    let (queue, peer) = (id_of(parts, key), &mut parts.state.network[key]);
    let (settled, before) = (peer.outbound.settle_before(cursor), parts.state.queues[peer.queue].messages());
    parts.state.queues.discard(peer.queue, cursor, settled.messages, settled.bytes);
    parts.store.journal.note(&Entry::Discard { queue, cursor, messages: settled.messages, bytes: settled.bytes });
    let after = parts.state.queues[peer.queue].messages();
    note_stream(parts, key);
    before - after
}

/// Holds a stream with messages under way to its queue's limits, and tells whether any still are.
pub(crate) fn trim_sent(parts: &mut Parts, key: PeerKey) -> bool {
    let (queue, now) = (parts.state.network[key].queue, parts.now());
    while let Some(oldest) = parts.state.network[key].outbound.oldest_sent() {
        let queues = &mut parts.state.queues;
        let too_old_at = queues.limits(queue).and_then(|limits| limits.max_age).map(|age| oldest.newest + age);
        let too_old = too_old_at.is_some_and(|at| at <= now);
        if !(queues.drops_oldest(queue) && (too_old || queues.is_over_limit(queue, 0, parts.store.room_for_queues()))) {
            (queues[queue].trim_due, queues[queue].overdue) = (false, too_old);
            parts.timers.set(Timer::Queue(queue), too_old_at.filter(|_| !too_old));
            return true;
        }
        let dropped = discard(parts, key, oldest.last.next());
        parts.report.dropped(DropReason::QueueLimit, dropped);
    }
    false
}

/// Hands an encoded receipt to the next router on its way. It is stored if no link to that one is up.
pub(super) fn post(parts: &mut Parts, frame: &[u8]) {
    let Some(Ok(Frame::Receipt(receipt))) = frame.get(4..).map(Frame::decode) else { return };
    let Some(key) = peer_named(parts, path::names(receipt.trail).next_back().unwrap_or(receipt.origin)) else { return };
    let (queue, peer) = (id_of(parts, key), &mut parts.state.network[key]);
    match peer.direct_link() {
        _ if peer.mail.len() >= MAX_MAIL => {}
        Some(link) => {
            peer.post(frame);
            parts.connections.port(link).wake();
        }
        None => parts.commit(&Entry::Mail { queue, frame }),
    }
}

/// Posts again the receipts that a lost link had not sent.
pub(super) fn store_mail(parts: &mut Parts, neighbour: PeerKey) {
    for frame in core::mem::take(&mut parts.state.network[neighbour].mail).values() {
        post(parts, frame);
    }
}
