//! The answers that need neither the disk nor paging.

use alloc::{string::String, vec::Vec};
use core::time::Duration;

use super::{Bridge, Forwarder, Link, LinkState, Queue, Route, Status, StoreState, StoreStatus, queues};
use crate::{
    DropReason, Stats, bridging,
    broker::{Broker, Parts},
    forwarding, linking,
};

/// A look at a router as it is, from [`Router::inspect`](crate::Router::inspect). Each method gives what the
/// [`Query`](super::Query) of its name does.
#[derive(Clone, Copy, Debug)]
pub struct Inspector<'a>(pub(crate) &'a Broker);

impl Inspector<'_> {
    /// The router as a whole. This walks all connections and queues, so it is not for every turn.
    pub fn status(self) -> Status {
        let parts @ Parts { state, report, .. } = &self.0.parts;
        let (stats, store) = (self.stats(), self.store());
        let (mut queued_messages, mut queued_bytes, mut subscriptions) = (0, 0, 0);
        for (key, queue) in state.queues.iter() {
            (queued_messages, queued_bytes) = (queued_messages + state.messages(key), queued_bytes + queue.bytes());
            let session = state.sessions.get(key).filter(|session| !session.is_internal());
            subscriptions += session.map_or(0, |session| u64::from(session.subscriptions));
        }
        Status {
            name: parts.settings.name.clone(),
            uptime_ms: parts.age_ms(report.started),
            ready: self.is_ready(),
            connections: parts.connections.online.iter().sum::<usize>() as u64,
            sessions: stats.sessions as u64,
            subscriptions,
            retained: stats.retained as u64,
            links_up: stats.links as u64,
            links_down: self.links().iter().filter(|link| link.state == LinkState::Down).count() as u64,
            clients: report.clients.traffic(&report.period),
            links: report.links.traffic(&report.period),
            refused: stats.counters.refused,
            dropped: DropReason::ALL.map(|reason| (reason.name().into(), stats.counters.dropped(reason))).into(),
            queued_messages,
            queued_bytes,
            dead_letters: stats.dead_letters,
            buffered_bytes: stats.buffered_bytes as u64,
            store,
        }
    }

    /// Whether it can store messages, and is not stopping. This takes no walk.
    pub fn is_ready(self) -> bool {
        self.store().state == StoreState::Ok && !self.0.stopping
    }

    /// The store's part of the status, which takes no walk.
    pub fn store(self) -> StoreStatus {
        let Parts { state, store, report, .. } = &self.0.parts;
        let ms = |duration: Duration| duration.as_micros() as f64 / 1000.0;
        StoreStatus {
            state: match () {
                () if store.is_failing() => StoreState::Failing,
                () if store.is_full() => StoreState::Full,
                () => StoreState::Ok,
            },
            last_error: report.last_failure().map(String::from),
            disk_bytes: store.disk_bytes(&state.queues),
            limit_bytes: store.capacity(),
            syncs: report.syncs.count,
            sync_total_ms: ms(report.syncs.total),
            sync_ms: ms(report.syncs.average),
            sync_max_ms: ms(report.syncs.longest),
        }
    }

    pub(crate) fn stats(self) -> Stats {
        let Parts { state, store, connections, links, report, bridges, forwarders, .. } = &self.0.parts;
        let stored = |key| state.queues[key].backlog.totals.messages;
        let parcel_bytes: usize = state.sessions.iter().map(|session| session.window.parcel_bytes()).sum();
        Stats {
            counters: report.counters,
            connections: connections.len(),
            links: links.up(),
            sessions: state.sessions.iter().filter(|session| !session.is_internal()).count(),
            retained: state.retained.len(),
            stored_messages: state.queues.iter().map(|(key, _)| stored(key)).sum(),
            dead_letters: state.dead_letters.keys().filter_map(|id| state.queues.find(*id)).map(stored).sum(),
            buffered_bytes: state.queues.buffered_bytes()
                + parcel_bytes
                + links.buffered_bytes()
                + bridges.iter().map(|bridge| bridge.buffered_bytes()).sum::<usize>()
                + forwarders.all.iter().map(|forwarder| forwarder.buffered_bytes()).sum::<usize>()
                + connections.buffered_bytes()
                + store.journal.pending_bytes(),
            disk_bytes: store.disk_bytes(&state.queues),
        }
    }

    /// All queues at once, by name. A router with many is better asked page by page.
    pub fn queues(self) -> Vec<Queue> {
        let parts = &self.0.parts;
        let mut all: Vec<_> = parts.state.queues.iter().filter_map(|(key, _)| queues::row(parts, key)).collect();
        all.sort_by(|one, other| one.name.cmp(&other.name));
        all
    }

    /// Links, with the connectors and known neighbours that have none now.
    pub fn links(self) -> Vec<Link> {
        linking::links(&self.0.parts)
    }

    /// Every live route, and the last path of each other router that is known.
    pub fn routes(self) -> Vec<Route> {
        linking::routes(&self.0.parts)
    }

    /// Bridges, in the order of the settings.
    pub fn bridges(self) -> Vec<Bridge> {
        bridging::list(&self.0.parts)
    }

    /// Forwarders, in the order of the settings.
    pub fn forwarders(self) -> Vec<Forwarder> {
        forwarding::list(&self.0.parts)
    }
}
