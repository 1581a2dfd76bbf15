//! `status`: who is connected, how far behind each is, and what was dropped, on one screen.

use std::cmp::Reverse;

use serde::Serialize;
use spinetail_core::{
    DropReason,
    inspect::{
        Backlog, Bridge, Forwarder, Link, LinkState, Listing, Query, Queue, Route, Sort, Status, StoreState,
        StoreStatus, Traffic,
    },
};

use super::{
    Broker,
    listing::{Search, rows},
    neighbours::{Neighbour, ago, backlog, fetch, link_entrance, link_state},
};
use crate::{
    cli::show::{self, Table, count, figure, or_dash, path, size, span},
    error::Error,
};

/// A table leaves out healthy rows past this many, so that trouble stays in sight on a hub with hundreds of sites.
const ROWS: usize = 10;

/// How many of the largest queues are named.
const LARGEST: usize = 3;

#[derive(Serialize)]
struct Report {
    router: Box<Status>,
    largest_queues: Vec<Queue>,
    routes: Vec<Route>,
    links: Vec<Link>,
    bridges: Vec<Bridge>,
    forwarders: Vec<Forwarder>,
}

pub(super) fn status(search: &Search) -> Result<(), Error> {
    let router: Box<Status> = search.broker.get(Query::Status)?;
    let report = Report {
        largest_queues: if router.queued_messages > 0 { largest_queues(&search.broker)? } else { Vec::new() },
        router,
        routes: fetch(search)?,
        links: fetch(search)?,
        bridges: fetch(search)?,
        forwarders: fetch(search)?,
    };
    search.broker.print(&report, || {
        let mut tables = Vec::from_iter(report.tables().into_iter().flatten());
        if tables.is_empty() && !search.text.is_empty() {
            tables.push(format!("No router, link, bridge or forwarder has {:?} in its name.", search.text));
        }
        [vec![summary(&report.router, &report.largest_queues)], tables].concat().join("\n\n")
    })
}

fn largest_queues(broker: &Broker) -> Result<Vec<Queue>, Error> {
    let listing = Listing { sort: Some(Sort::Bytes), descending: true, limit: LARGEST, ..Listing::default() };
    let mut queues = rows(broker, listing, Query::Queues).take(LARGEST).collect::<Result<Vec<Queue>, _>>()?;
    queues.retain(|queue| queue.messages > 0);
    Ok(queues)
}

impl Report {
    fn tables(&self) -> [Option<String>; 4] {
        // A router's routes come together. It is shown by the one that messages take.
        let by_router = self.routes.chunk_by(|a, b| a.destination == b.destination);
        let routers = by_router.filter_map(|routes| routes.iter().min_by_key(|route| (!route.live, !route.in_use)));
        let is_up = |state| state == LinkState::Up;
        [
            section(
                "routes",
                ["ROUTER", "STATE", "HEARD", "MESSAGES", "SIZE", "OLDEST", "PATH"],
                routers.map(|route| (route.live, route.backlog, router_row(route))),
            ),
            section(
                "links",
                ["LINK TO", "STATE", "THROUGH", "RTT", "ERROR"],
                self.links.iter().map(|link| (is_up(link.state), link.backlog, link_row(link))),
            ),
            section(
                "bridges",
                Bridge::HEADINGS,
                self.bridges.iter().map(|it| (is_up(it.state) && it.dead_letters == 0, it.backlog, it.row())),
            ),
            section(
                "forwarders",
                Forwarder::HEADINGS,
                self.forwarders.iter().map(|it| (is_up(it.state) && it.dead_letters == 0, it.backlog, it.row())),
            ),
        ]
    }
}

/// Each row comes with whether it is healthy. The others are first, and then those that are furthest behind.
fn section<const N: usize>(
    command: &str,
    headings: [&str; N],
    rows: impl Iterator<Item = (bool, Backlog, [String; N])>,
) -> Option<String> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|(is_healthy, backlog, _)| (*is_healthy, Reverse(backlog.messages)));
    let shown = rows.partition_point(|(is_healthy, ..)| !is_healthy).max(ROWS);
    let rest = match rows.len().saturating_sub(shown) {
        0 => String::new(),
        more => format!("\nand {more} more that are up, which `{command}` lists"),
    };
    (!rows.is_empty()).then(|| show::table(headings, rows.into_iter().take(shown).map(|(.., row)| row)) + &rest)
}

fn router_row(route: &Route) -> [String; 7] {
    let (state, heard) = match route {
        Route { live: true, .. } => ("connected", "now".into()),
        Route { hops: 0, .. } => ("never seen", "-".into()),
        _ => ("AWAY", ago(route.last_contact_ms)),
    };
    let [messages, size, oldest] = backlog(route.backlog);
    [route.destination.clone(), state.into(), heard, messages, size, oldest, path(&route.path)]
}

fn link_row(link: &Link) -> [String; 5] {
    let (round_trip, error) = (or_dash(link.round_trip_ms.map(span)), or_dash(link.last_error.as_ref()));
    [or_dash(link.router.as_ref()), link_state(link), link_entrance(link), round_trip, error]
}

fn summary(status: &Status, largest: &[Queue]) -> String {
    let mut table = Table::without_headings();
    let mut line = |label: &str, text: String| table.push([label.into(), text]);
    let readiness = if status.ready { "ready" } else { "NOT READY" };
    line("Router", format!("{}, {readiness}, up for {}", status.name, span(status.uptime_ms)));
    let (sessions, subscriptions) = (count(status.sessions, "session"), count(status.subscriptions, "subscription"));
    line("Clients", format!("{} connected, {sessions}, {subscriptions}; {}", status.connections, flow(status.clients)));
    if status.links_up + status.links_down > 0 {
        line("Links", format!("{} up, {} down; {}", status.links_up, status.links_down, flow(status.links)));
    }
    let (queued, dead) = (count(status.queued_messages, "message"), count(status.dead_letters, "dead letter"));
    let retained = count(status.retained, "retained value");
    line("Holding", format!("{queued} ({}), with {dead}; {retained}", size(status.queued_bytes)));
    if !largest.is_empty() {
        let queues = largest.iter().map(|queue| format!("{} ({})", queue.name, size(queue.bytes)));
        line("Most in", Vec::from_iter(queues).join(", "));
    }
    for (index, text) in drops(status).into_iter().enumerate() {
        line(if index == 0 { "Dropped" } else { "" }, text);
    }
    if status.refused > 0 {
        line("Refused", format!("{}, by a limit or for want of a grant", count(status.refused, "message")));
    }
    line("Store", store(&status.store));
    if let Some(error) = &status.store.last_error {
        line("", format!("last error: {error}"));
    }
    Vec::from_iter(table.lines()).join("\n")
}

fn flow(traffic: Traffic) -> String {
    format!("messages in {}, out {}", figure(traffic.received), figure(traffic.sent))
}

/// A line for each reason, the most frequent first.
fn drops(status: &Status) -> Vec<String> {
    let mut reasons = Vec::from_iter(status.dropped.iter().filter(|(_, messages)| **messages > 0));
    reasons.sort_by_key(|(_, messages)| Reverse(**messages));
    let describe = |(name, messages): (&String, &u64)| {
        // A newer broker may know more reasons.
        let reason = DropReason::ALL.iter().find(|reason| reason.name() == name);
        format!("{}: {}", count(*messages, "message"), reason.map_or_else(|| name.clone(), DropReason::to_string))
    };
    if reasons.is_empty() {
        vec!["nothing since the start".into()]
    } else {
        reasons.into_iter().map(describe).collect()
    }
}

fn store(store: &StoreStatus) -> String {
    let state = match store.state {
        StoreState::Ok => "ok",
        StoreState::Full => "FULL",
        StoreState::Failing => "FAILING",
    };
    let syncs = match store.syncs {
        0 => "no sync yet".into(),
        _ => format!("a sync takes {:.1}ms, the slowest {:.1}ms", store.sync_ms, store.sync_max_ms),
    };
    format!("{state}, {} of {}; {syncs}", size(store.disk_bytes), size(store.limit_bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_column(rows: impl Iterator<Item = (bool, u64)>) -> Vec<String> {
        let row =
            |(is_healthy, messages)| (is_healthy, Backlog { messages, ..Backlog::default() }, [format!("{messages}")]);
        section("routes", ["N"], rows.map(row)).unwrap().lines().skip(1).map(String::from).collect()
    }

    #[test]
    fn trouble_comes_first_and_only_healthy_rows_are_left_out() {
        let lines = first_column((0..100).map(|messages| (messages != 3, messages)));
        assert_eq!(lines[..3], ["3", "99", "98"]);
        assert_eq!(lines[ROWS..], ["and 90 more that are up, which `routes` lists"]);
        assert_eq!(first_column((0..100).map(|messages| (false, messages))).len(), 100);
    }
}
