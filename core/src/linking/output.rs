//! Fills a link's output when the host calls for it: control frames whatever its credit, and then announcements and
//! messages as far as its credit and its bandwidth allow.

use alloc::vec::Vec;
use core::time::Duration;

use spinetail_proto_routing::{Frame, compression::pack};

use super::{announce, arrive, id_of, send};
use crate::{
    broker::Parts,
    clock::{Time, earlier},
    connection::ConnectionKey,
    journal::Entry,
    timer::Timer,
};

/// How often a store that has paused a sender looks whether it has room again.
const RESUME_EVERY: Duration = Duration::from_millis(200);

/// Keeps a link silent until this start's epoch is stored, so that the next start can name it as an ancestor.
pub(crate) fn hold(parts: &mut Parts, key: ConnectionKey) -> bool {
    let is_held = parts.store.is_opening();
    parts.links.confirming.extend(is_held.then_some(key));
    is_held
}

/// Tells whether the link has more to send at once.
pub(crate) fn serve(parts: &mut Parts, key: ConnectionKey) -> bool {
    let now = parts.now();
    let Some(joined) = parts.links.joined(key) else { return false };
    let is_free = joined.throttle.free_at_ms() <= now.millis();
    let budget = parts.connections.listener(key).output_bytes_per_turn.clamp(1, joined.throttle.step_bytes());
    let mut out = parts.connections.port(key).write_raw(core::mem::take);
    let start = out.len();

    control(parts, key, &mut out);
    let full = out.len() + budget;
    if is_free {
        let before = out.len();
        announce::tell(parts, key, &mut out, full);
        parts.report.counters.announcement_bytes += (out.len() - before) as u64;
        send::take_turns(parts, key, &mut out, full);
    }
    let has_more = !is_free || out.len() >= full;

    let Some(joined) = parts.links.joined(key) else { return false };
    if let Some(compression) = joined.compression.as_mut().filter(|_| out.len() > start) {
        let plain = out.split_off(start);
        pack(&mut **compression, &plain, &mut out);
        parts.state.network[joined.neighbour].compression_saved[1] += plain.len() as i64 - (out.len() - start) as i64;
    }
    joined.throttle.spend(out.len() - start, now.millis());
    parts.report.counters.link_bytes += (out.len() - start) as u64;
    parts.connections.port(key).write_raw(|wire| *wire = out);

    let free_at = Time::from_millis(joined.throttle.free_at_ms());
    let confirmation = joined.receiver.waits_for();
    let mut next =
        earlier(joined.next_ping, confirmation.map(|(_, at_ms)| Time::from_millis(at_ms)).filter(|at| *at > now));
    next = earlier(next, joined.receiver.can_resume().then(|| now + RESUME_EVERY));
    if let Some(next) = earlier(next, (has_more && free_at > now).then_some(free_at)) {
        parts.timers.advance(Timer::Connection(key), next);
    }
    if confirmation.is_some_and(|(gate, _)| gate > parts.store.journal.synced()) {
        parts.links.confirming.insert(key);
    }
    has_more && free_at <= now
}

fn control(parts: &mut Parts, key: ConnectionKey, out: &mut Vec<u8>) {
    let now = parts.now();
    let Some(joined) = parts.links.joined(key) else { return };
    out.append(&mut joined.control);
    joined.control.shrink_to(256);
    if joined.next_ping.is_some_and(|at| at <= now) {
        Frame::Ping { token: now.millis(), clock: parts.state.retained.clock() }.encode(out);
        let every = joined.terms.ping_every_ms;
        joined.next_ping = (every > 0).then(|| now + Duration::from_millis(every.into()));
    }
    joined.receiver.poll(parts.store.journal.synced(), now.millis(), out);
    if joined.receiver.can_resume() && arrive::has_room(&parts.store, &parts.state, &joined.refused.0, joined.refused.1)
    {
        joined.receiver.resume(out);
    }

    let neighbour = joined.neighbour;
    let peer = &mut parts.state.network[neighbour];
    for frame in core::mem::take(&mut peer.mail).values() {
        out.extend_from_slice(frame);
    }
    if core::mem::take(&mut peer.has_stored_mail) {
        let queue = id_of(parts, neighbour);
        parts.store.journal.note(&Entry::Mailed { queue });
    }
}
