//! The figures of one router's links. Rates come from the difference between two readings, so they cost nothing between.

use alloc::collections::BTreeMap;

use spinetail_proto_routing::{Condition, Reading, path};

use crate::{broker::Parts, clock::Time, inspect::queues::backlog, network::PeerKey};

/// This router's own readings are not taken more often, however many ask.
const FRESH_MS: u64 = 500;

/// What a link sends a second.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rate {
    pub(super) messages: u64,
    pub(super) bytes: u64,
}

#[derive(Debug, Default)]
pub(super) struct Readings {
    /// On their router's clock, and on this one's.
    pub(super) taken_ms: u64,
    pub(super) arrived: Time,
    pub(super) by_neighbour: BTreeMap<PeerKey, (Reading, Option<Rate>)>,
}

impl Readings {
    pub(super) fn replace(&mut self, new: impl Iterator<Item = (PeerKey, Reading)>, taken_ms: u64, now: Time) {
        let rate = |key, new: &Reading| {
            let (old, old_rate) = self.by_neighbour.get(&key)?;
            let elapsed_ms = taken_ms.checked_sub(self.taken_ms)?;
            let per_second = |new: u64, old: u64| {
                let thousandths = new.checked_sub(old)?.saturating_mul(1000);
                thousandths.saturating_add(elapsed_ms / 2).checked_div(elapsed_ms)
            };
            if elapsed_ms == 0 {
                return *old_rate;
            }
            Some(Rate { messages: per_second(new.messages, old.messages)?, bytes: per_second(new.bytes, old.bytes)? })
        };
        let by_neighbour = new.map(|(key, reading)| (key, (reading, rate(key, &reading)))).collect();
        *self = Self { taken_ms, arrived: now, by_neighbour };
    }
}

/// This router's readings as they are now.
pub(super) fn read(parts: &Parts) -> BTreeMap<PeerKey, Reading> {
    let (now, network) = (parts.now(), &parts.state.network);
    let unlinked = |key: PeerKey| {
        let (peer, traffic) = (&network[key], network[key].usage.traffic(&parts.report.period));
        let away_ms = peer.contact.lost().map(|at| parts.age_ms(at));
        Reading { away_ms, messages: traffic.sent.total, bytes: traffic.bytes_sent.total, ..Reading::default() }
    };
    let mut readings: BTreeMap<_, _> =
        network.keys().filter(|key| network[*key].is_neighbour(now)).map(|key| (key, unlinked(key))).collect();
    for joined in parts.links.open.values().filter_map(|link| link.joined()) {
        let reading = readings.entry(joined.neighbour).or_insert_with(|| unlinked(joined.neighbour));
        let condition = if joined.sender.is_paused() { Condition::Paused } else { Condition::Up };
        reading.condition = reading.condition.max(condition);
        reading.round_trip_ms = joined.round_trip.as_millis().try_into().unwrap_or(u32::MAX);
    }
    for peer in network.iter() {
        let first_hop = path::names(&peer.way.path).next().and_then(|name| network.find(name));
        if let Some(reading) = first_hop.and_then(|key| readings.get_mut(&key)) {
            // An origin keeps its messages until they have arrived, but those that a relay has are no longer this link's.
            let (held, handed) = (backlog(parts, peer.queues()), peer.outbound.handed_on());
            reading.backlog_messages += held.messages.saturating_sub(handed.messages);
            reading.backlog_bytes += held.bytes.saturating_sub(handed.bytes);
        }
    }
    readings
}

/// Takes this router's readings, unless they are fresh.
pub(super) fn refresh_own(parts: &mut Parts) {
    let (now, own) = (parts.now(), &parts.links.surveys.own);
    if !parts.state.network.is_empty() && (own.taken_ms == 0 || now.millis() >= own.taken_ms + FRESH_MS) {
        let readings = read(parts);
        parts.links.surveys.own.replace(readings.into_iter(), now.millis(), now);
        super::forget_later(parts);
    }
}
