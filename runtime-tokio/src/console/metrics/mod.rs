//! The Prometheus metrics. Nothing is counted for them: a scrape asks the router what the command line would.
//!
//! No label holds a client id, a topic or a session's queue, so the number of series does not grow with the clients.

mod exposition;

use std::collections::BTreeMap;

use axum::{extract::State, http::header::CONTENT_TYPE, response::IntoResponse};
use spinetail_core::inspect::{Backlog, Bridge, Forwarder, Link, LinkState, Query, Route, Status, StoreState, Traffic};

use self::exposition::{Column, Exposition, MEDIA_TYPE};
use super::{failure::Failure, inquirer::Inquirer};

const BACKLOG: &[Column<'_, Backlog>] = &[
    ("backlog_messages", "Messages that wait for it, or are not yet acknowledged.", |it| it.messages as f64),
    ("backlog_bytes", "The size of its backlog.", |it| it.bytes as f64),
    ("backlog_age_seconds", "The age of the oldest message in its backlog.", |it| seconds(it.oldest_ms)),
];

const TRAFFIC: &[Column<'_, Traffic>] = &[
    ("received_messages_total", "Messages from it.", |it| it.received.total as f64),
    ("sent_messages_total", "Messages to it, resends included.", |it| it.sent.total as f64),
    ("received_bytes_total", "Bytes from it, after compression.", |it| it.bytes_received.total as f64),
    ("sent_bytes_total", "Bytes to it, after compression.", |it| it.bytes_sent.total as f64),
];

pub(super) async fn scrape(State(inquirer): State<Inquirer>) -> Result<impl IntoResponse, Failure> {
    let text = inquirer.with(|operator| {
        let mut out = Exposition::default();
        let status: Box<Status> = operator.get(Query::Status)?;
        router(&mut out, &status);
        links(&mut out, &operator.get::<Vec<_>>(Query::Links)?);
        routes(&mut out, &operator.get::<Vec<_>>(Query::Routes)?);
        bridges(&mut out, &operator.get::<Vec<_>>(Query::Bridges)?);
        forwarders(&mut out, &operator.get::<Vec<_>>(Query::Forwarders)?);
        Ok(out.finish())
    });
    Ok(([(CONTENT_TYPE, MEDIA_TYPE)], text.await?))
}

fn router(out: &mut Exposition, status: &Status) {
    let (clients, store) = (&status.clients, &status.store);
    let version = [(env!("CARGO_PKG_VERSION"), ())];
    out.table("", "version", version, &[("build_info", "1, with the version as a label.", |()| 1.0)]);
    let name = [(status.name.as_str(), ())];
    out.table("", "router", name, &[("router_info", "1, with the router's name as a label.", |()| 1.0)]);
    for (name, help, value) in [
        ("ready", "1 while it can store messages.", status.ready.into()),
        ("connections", "Connected clients.", status.connections),
        ("sessions", "Sessions, clean and persistent.", status.sessions),
        ("subscriptions", "Subscriptions of clients.", status.subscriptions),
        ("retained_messages", "Retained values.", status.retained),
        ("received_messages_total", "Messages from clients.", clients.received.total),
        ("sent_messages_total", "Messages to clients, resends included.", clients.sent.total),
        ("received_bytes_total", "Bytes from clients.", clients.bytes_received.total),
        ("sent_bytes_total", "Bytes to clients.", clients.bytes_sent.total),
        ("refused_messages_total", "Publishes turned away by a limit or for want of a grant.", status.refused),
        ("queued_messages", "Messages that wait or are not yet acknowledged, in all queues.", status.queued_messages),
        ("queued_bytes", "The size of the queued messages.", status.queued_bytes),
        ("dead_letters", "Messages in dead-letter queues and in unroutable.", status.dead_letters),
        ("buffered_bytes", "Messages, input, output and journal in memory.", status.buffered_bytes),
        ("store_bytes", "The size of the store's files.", store.disk_bytes),
        ("store_limit_bytes", "The size that the settings and the volume allow the store.", store.limit_bytes),
        ("store_full", "1 while the store is at its limit.", (store.state == StoreState::Full).into()),
        ("store_failing", "1 while the disk fails.", (store.state == StoreState::Failing).into()),
        ("store_syncs_total", "Commits written and synced.", store.syncs),
    ] {
        out.single((name, help), value as f64);
    }
    out.single(("uptime_seconds", "The time since the start."), seconds(Some(status.uptime_ms)));
    out.single(("store_sync_seconds_total", "The time that all commits took."), store.sync_total_ms / 1000.0);
    out.single(("store_sync_max_seconds", "The longest that a commit took."), store.sync_max_ms / 1000.0);
    let dropped = status.dropped.iter().map(|(reason, count)| (reason.as_str(), *count));
    out.table("", "reason", dropped, &[("dropped_messages_total", "Discarded messages.", |count| *count as f64)]);
}

fn links(out: &mut Exposition, links: &[Link]) {
    let connectors = links.iter().filter_map(|link| Some((link.connector.as_deref()?, link.state)));
    states(out, "connector_", "connector", BTreeMap::from_iter(connectors));

    // Two routers may have several links, which share their totals. One that is up speaks for them.
    let mut known: Vec<_> = links.iter().filter_map(|link| Some((link.router.as_deref()?, link))).collect();
    known.sort_by_key(|(_, link)| link.state == LinkState::Up);
    let neighbours = BTreeMap::from_iter(known);
    out.table("link_", "neighbour", neighbours.iter().map(|(name, link)| (*name, link.traffic)), TRAFFIC);
    let columns: &[Column<'_, &Link>] = &[
        ("up", "1 while a link to it is up.", |it| f64::from(it.state == LinkState::Up)),
        ("round_trip_seconds", "The round trip of the latest ping.", |it| seconds(it.round_trip_ms)),
        ("received_plain_bytes_total", "Bytes from it, before compression.", |it| it.plain_bytes_received as f64),
        ("sent_plain_bytes_total", "Bytes to it, before compression.", |it| it.plain_bytes_sent as f64),
    ];
    out.table("link_", "neighbour", neighbours, columns);
}

fn routes(out: &mut Exposition, routes: &[Route]) {
    let mut destinations = BTreeMap::new();
    for route in routes {
        destinations.entry(route.destination.as_str()).or_insert((false, route.backlog)).0 |= route.live;
    }
    let rows = || destinations.iter().map(|(name, row)| (*name, row));
    let live = rows().map(|(name, row)| (name, row.0));
    out.table("route_", "destination", live, &[("up", "1 while a route to it is up.", |live| f64::from(*live))]);
    out.table("route_", "destination", rows().map(|(name, row)| (name, row.1)), BACKLOG);
}

fn bridges(out: &mut Exposition, bridges: &[Bridge]) {
    let rows = || bridges.iter().map(|bridge| (bridge.name.as_str(), bridge));
    states(out, "bridge_", "bridge", rows().map(|(name, bridge)| (name, bridge.state)));
    out.table("bridge_", "bridge", rows().map(|(name, bridge)| (name, bridge.backlog)), BACKLOG);
    out.table("bridge_", "bridge", rows().map(|(name, bridge)| (name, bridge.traffic)), TRAFFIC);
    let columns: &[Column<'_, &Bridge>] = &[
        ("round_trip_seconds", "The round trip of the latest ping.", |it| seconds(it.round_trip_ms)),
        ("dead_letters", "Messages that the remote has refused.", |it| it.dead_letters as f64),
    ];
    out.table("bridge_", "bridge", rows(), columns);
}

fn forwarders(out: &mut Exposition, forwarders: &[Forwarder]) {
    let rows = || forwarders.iter().map(|forwarder| (forwarder.name.as_str(), forwarder));
    states(out, "forwarder_", "forwarder", rows().map(|(name, forwarder)| (name, forwarder.state)));
    out.table("forwarder_", "forwarder", rows().map(|(name, forwarder)| (name, forwarder.backlog)), BACKLOG);
    let columns: &[Column<'_, &Forwarder>] = &[
        ("delivered_messages_total", "Messages that its destination has confirmed.", |it| it.delivered.total as f64),
        ("delivered_bytes_total", "The size of the delivered messages.", |it| it.bytes_delivered.total as f64),
        ("retries_total", "Failures after which a message was to be tried again.", |it| it.retries as f64),
        ("round_trip_seconds", "The time that the latest shipment took.", |it| seconds(it.round_trip_ms)),
        ("dead_letters", "Messages that it has given up on.", |it| it.dead_letters as f64),
    ];
    out.table("forwarder_", "forwarder", rows(), columns);
}

fn states<'a>(out: &mut Exposition, prefix: &str, label: &str, rows: impl IntoIterator<Item = (&'a str, LinkState)>) {
    let columns: &[Column<'_, LinkState>] = &[
        ("up", "1 while it works.", |state| f64::from(*state == LinkState::Up)),
        ("enabled", "1 unless it is off on purpose.", |state| {
            f64::from(matches!(state, LinkState::Up | LinkState::Down))
        }),
    ];
    out.table(prefix, label, rows, columns);
}

/// 0 where there is nothing to time.
fn seconds(milliseconds: Option<u64>) -> f64 {
    milliseconds.unwrap_or(0) as f64 / 1000.0
}
