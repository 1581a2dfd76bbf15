//! What the `$SYS` topics say. Names and formats are Mosquitto's wherever it has the topic.

use alloc::{
    collections::BTreeMap,
    format,
    string::{String, ToString},
};
use core::time::Duration;

use spinetail_proto_mqtt::topic::validate_name;

use super::load::{Load, SPANS};
use crate::{DropReason, broker::Parts, clock::Time, connection::Connections};

/// Payloads by topic.
pub(super) type Values = BTreeMap<String, String>;

/// However many subscribe, the queues are not added up more often.
const RECOUNT_AFTER: Duration = Duration::from_secs(1);

/// What is counted for these topics alone.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    connects: u64,
    most_clients: u64,
    pub(crate) expired_sessions: u64,
    /// The bytes of `$SYS` messages, which the figures leave out, and the latest figure without them.
    pub(super) own_bytes: u64,
    bytes_sent: u64,
    loads: [Load; 9],
    loads_at: Time,
    contents: Option<(Time, Contents)>,
}

/// The figures that take a walk.
#[derive(Clone, Copy, Debug, Default)]
struct Contents {
    messages: u64,
    bytes: u64,
    subscriptions: u64,
    shared_subscriptions: u64,
}

impl Tally {
    pub(super) fn new(now: Time) -> Self {
        Self { loads_at: now, ..Self::default() }
    }

    pub(super) fn count_connect(&mut self, clients: u64) {
        self.connects += 1;
        self.most_clients = self.most_clients.max(clients);
    }
}

pub(super) fn connected_clients(connections: &Connections) -> u64 {
    connections.online.iter().map(|count| *count as u64).sum()
}

fn contents(parts: &mut Parts) -> Contents {
    let (now, state) = (parts.now(), &parts.state);
    if let Some((_, contents)) = parts.system.tally.contents.filter(|(at, _)| now < *at + RECOUNT_AFTER) {
        return contents;
    }
    let mut sum = Contents::default();
    for (key, queue) in state.queues.iter() {
        (sum.messages, sum.bytes) = (sum.messages + state.messages(key), sum.bytes + queue.bytes());
        if let Some(session) = state.sessions.get(key).filter(|session| !session.is_internal()) {
            sum.subscriptions += u64::from(session.subscriptions).saturating_sub(session.groups.len() as u64);
            sum.shared_subscriptions += session.groups.len() as u64;
        }
    }
    parts.system.tally.contents.insert((now, sum)).1
}

fn topic(rest: &str) -> String {
    format!("{}/broker/{rest}", super::ROOT)
}

/// The values that change at the pace of the collect interval.
pub(super) fn figures(parts: &mut Parts) -> Values {
    let (now, contents) = (parts.now(), contents(parts));
    let (counters, state, tally) = (&parts.report.counters, &parts.state, &mut parts.system.tally);
    let traffic = parts.report.clients.traffic(&parts.report.period);
    let connected = connected_clients(&parts.connections);
    let sessions = state.sessions.len().saturating_sub(parts.bridges.len() + parts.forwarders.all.len()) as u64;
    let (absent, retained) = (sessions.saturating_sub(connected), state.retained.len() as u64);
    let dropped = DropReason::ALL.iter().fold(0, |sum: u64, reason| sum.saturating_add(counters.dropped(*reason)));
    // Some of the bytes to be left out may not have been sent yet.
    tally.bytes_sent = tally.bytes_sent.max(traffic.bytes_sent.total.saturating_sub(tally.own_bytes));

    let numbers = [
        ("bytes/received", traffic.bytes_received.total),
        ("bytes/sent", tally.bytes_sent),
        ("clients/active", connected),
        ("clients/connected", connected),
        ("clients/disconnected", absent),
        ("clients/expired", tally.expired_sessions),
        ("clients/inactive", absent),
        ("clients/maximum", tally.most_clients),
        ("clients/total", sessions),
        ("messages/received", counters.received),
        ("messages/sent", counters.sent),
        ("messages/stored", contents.messages + retained),
        ("publish/messages/dropped", dropped),
        ("publish/messages/received", counters.received),
        ("publish/messages/sent", counters.sent),
        ("retained messages/count", retained),
        ("shared_subscriptions/count", contents.shared_subscriptions),
        ("store/messages/bytes", contents.bytes + state.retained.bytes()),
        ("store/messages/count", contents.messages + retained),
        ("subscriptions/count", contents.subscriptions),
    ];
    let mut values: Values = numbers.into_iter().map(|(name, number)| (topic(name), number.to_string())).collect();
    values.insert(topic("uptime"), format!("{} seconds", now.since(parts.report.started).as_secs()));
    values.insert(topic("version"), concat!("spinetail version ", env!("CARGO_PKG_VERSION")).into());

    let totals = [
        ("bytes/received", traffic.bytes_received.total),
        ("bytes/sent", tally.bytes_sent),
        ("connections", tally.connects),
        ("messages/received", counters.received),
        ("messages/sent", counters.sent),
        ("publish/dropped", dropped),
        ("publish/received", counters.received),
        ("publish/sent", counters.sent),
        ("sockets", parts.report.accepted),
    ];
    let elapsed = now.since(core::mem::replace(&mut tally.loads_at, now));
    for ((name, total), load) in totals.into_iter().zip(&mut tally.loads) {
        load.advance(total, elapsed);
        for ((span, _), average) in SPANS.iter().zip(load.averages) {
            values.insert(topic(&format!("load/{name}/{span}")), format!("{average:.2}"));
        }
    }
    values
}

pub(super) fn is_state(topic: &str) -> bool {
    topic.ends_with("/state")
}

/// The values that change at once: 1 or 0 for each bridge, each neighbour and each router.
pub(super) fn states(parts: &Parts) -> Values {
    let (now, network) = (parts.now(), &parts.state.network);
    let bridges = parts.bridges.iter().zip(&parts.settings.bridges);
    let bridges = bridges.map(|(bridge, settings)| ("connection", &*settings.name, bridge.is_connected()));
    let links = network.iter().filter(|peer| peer.is_neighbour(now) || peer.direct_link().is_some());
    let links = links.map(|peer| ("links", &*peer.name, peer.direct_link().is_some()));
    let routers = network.iter().filter(|peer| peer.is_known()).map(|peer| ("routers", &*peer.name, peer.way.live));
    let value = |(kind, name, is_up)| (topic(&format!("{kind}/{name}/state")), u8::from(is_up).to_string());
    bridges
        .chain(links)
        .chain(routers)
        .map(value)
        .filter(|(topic, _)| validate_name(topic.as_bytes()).is_ok())
        .collect()
}
