//! Puts routes and reports together into the map.
//!
//! A report is believed only about its own router's end of a link. The link itself must be on a route, or be reported by
//! both its ends, so that one stolen site cannot redraw the fleet.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    vec::Vec,
};

use spinetail_proto_routing::{Condition, Reading, path};

use super::readings::{self, Rate, Readings};
use crate::{
    broker::Parts,
    inspect::{MapLink, MapLinkEnd, MapLinkState, MapRouter, MapRouterState, NetworkMap, queues::backlog},
    network::{Peer, PeerKey},
};

/// The most routers that are shown only because paths lead through them, as a route filter can have it.
const MAX_IMPLIED: usize = 4096;

struct Sources<'a> {
    parts: &'a Parts,
    own_name: &'a str,
    own: BTreeMap<PeerKey, Reading>,
}

impl Sources<'_> {
    /// A report ends with its router's route.
    fn report(&self, key: PeerKey) -> Option<&Readings> {
        self.parts.links.surveys.asked.get(&key)?.readings.as_ref().filter(|_| self.parts.state.network[key].way.live)
    }

    /// What the router `from` says of its link to `to`.
    fn reading(&self, from: &str, to: &str) -> Option<(Reading, Option<Rate>)> {
        let network = &self.parts.state.network;
        if from == self.own_name {
            let key = network.find(to)?;
            let rate = self.parts.links.surveys.own.by_neighbour.get(&key).and_then(|(_, rate)| *rate);
            return Some((*self.own.get(&key)?, rate));
        }
        let report = self.report(network.find(from)?)?;
        let (reading, rate) = report.by_neighbour.get(&network.find(if to == self.own_name { from } else { to })?)?;
        let away_ms = reading.away_ms.map(|ms| ms.saturating_add(self.parts.age_ms(report.arrived)));
        Some((Reading { away_ms, ..*reading }, *rate))
    }

    fn router(&self, key: PeerKey) -> MapRouter {
        let (peer, age) = (&self.parts.state.network[key], |at| self.parts.age_ms(at));
        let state = match () {
            () if peer.way.live => MapRouterState::Live,
            () if peer.way.path.is_empty() => MapRouterState::Expected,
            () => MapRouterState::Away,
        };
        // Its last neighbour has seen more of it than this router.
        let last_neighbour = path::names(&peer.way.path).nth_back(1);
        let reported = last_neighbour.and_then(|neighbour| self.reading(neighbour, &peer.name)?.0.away_ms);
        let held = backlog(self.parts, peer.queues());
        MapRouter {
            last_contact_ms: reported.or(peer.contact.lost().map(age)).filter(|_| state == MapRouterState::Away),
            backlog_messages: held.messages,
            backlog_bytes: held.bytes,
            surveyed_ms: self.report(key).map(|report| age(report.arrived)),
            ..bare(&peer.name, state, &peer.way.path)
        }
    }

    /// The pairs of neighbours that need be on no route: this router's own, and those that both have reported.
    fn reported_pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        let network = &self.parts.state.network;
        let reported = network.keys().filter_map(|key| Some((key, self.report(key)?))).flat_map(|(key, report)| {
            report.by_neighbour.keys().filter(move |other| **other < key).map(move |other| (key, *other))
        });
        let names = reported.map(|(one, other)| (&*network[one].name, &*network[other].name));
        let own = self.own.keys().map(|key| (self.own_name, &*network[*key].name));
        names.filter(|(one, other)| self.reading(other, one).is_some()).chain(own)
    }

    fn link(&self, near: &MapRouter, far: &MapRouter, is_in_use: bool) -> MapLink {
        let ends = [(near, far), (far, near)].map(|(from, to)| (from, self.reading(&from.name, &to.name)));
        let readings = || ends.iter().filter_map(|(_, reading)| Some(reading.as_ref()?.0));
        let is_reached = |router: &MapRouter| matches!(router.state, MapRouterState::Local | MapRouterState::Live);
        // Routes and this router's own links are up to date, and reports may not be.
        let witnesses = if near.state == MapRouterState::Local { 1 } else { 2 };
        let is_up =
            is_in_use || readings().take(witnesses).filter(|it| it.condition > Condition::Down).count() == witnesses;
        let state = match (is_reached(near), is_reached(far)) {
            (true, true) if is_up && readings().any(|it| it.condition == Condition::Paused) => MapLinkState::Paused,
            (true, true) if is_up => MapLinkState::Up,
            (false, false) => MapLinkState::Unknown,
            _ => MapLinkState::Down,
        };
        let is_down = state == MapLinkState::Down;
        let round_trip = readings().find(|it| it.condition > Condition::Down && !is_down).map(|it| it.round_trip_ms);
        let [near, far] = ends.map(|(router, figures)| {
            let rate = figures.and_then(|(_, rate)| if is_down { Some(Rate { messages: 0, bytes: 0 }) } else { rate });
            MapLinkEnd {
                router: router.name.clone(),
                messages_per_second: rate.map(|rate| rate.messages),
                bytes_per_second: rate.map(|rate| rate.bytes),
                backlog_messages: figures.map(|(reading, _)| reading.backlog_messages),
                backlog_bytes: figures.map(|(reading, _)| reading.backlog_bytes),
            }
        });
        MapLink { near, far, state, round_trip_ms: round_trip.map(u64::from) }
    }
}

fn bare(name: &str, state: MapRouterState, way: &str) -> MapRouter {
    let (name, path) = (name.into(), path::names(way).map(String::from).collect());
    MapRouter { name, state, path, last_contact_ms: None, backlog_messages: 0, backlog_bytes: 0, surveyed_ms: None }
}

fn in_order<'a>((one, other): (&'a str, &'a str)) -> (&'a str, &'a str) {
    (one.min(other), one.max(other))
}

pub(super) fn draw(parts: &Parts) -> NetworkMap {
    let network = &parts.state.network;
    let sources = Sources { parts, own_name: &network.name, own: readings::read(parts) };
    let known = || network.keys().map(|key| (key, &network[key])).filter(|(_, peer)| peer.is_known() || peer.way.live);
    let mut routers: BTreeMap<_, _> = known().map(|(key, peer)| (&*peer.name, sources.router(key))).collect();
    routers.insert(sources.own_name, bare(sources.own_name, MapRouterState::Local, ""));

    // Each route gives its last hop, and earlier ones only where they lead to a router that has no route of its own.
    let (mut pairs, mut in_use, most) = (BTreeSet::new(), BTreeSet::new(), routers.len() + MAX_IMPLIED);
    let (live, away): (Vec<_>, Vec<_>) = known().map(|(_, peer)| peer).partition(|peer| peer.way.live);
    for Peer { way, name, .. } in live.into_iter().chain(away) {
        let (mut previous, mut length) = (sources.own_name, 0);
        for hop in path::names(&way.path) {
            length += hop.len() + usize::from(length > 0);
            let is_implied = !routers.contains_key(hop) && routers.len() < most;
            if is_implied {
                let state = if way.live { MapRouterState::Live } else { MapRouterState::Away };
                routers.insert(hop, bare(hop, state, &way.path[..length]));
            }
            if (is_implied || hop == &**name) && hop != previous {
                pairs.insert(in_order((previous, hop)));
                in_use.extend(way.live.then_some(in_order((previous, hop))));
            }
            previous = hop;
        }
    }
    pairs.extend(sources.reported_pairs().map(in_order));

    let link = |pair: &(&str, &str)| {
        let (one, other) = (routers.get(pair.0)?, routers.get(pair.1)?);
        let distance = |router: &MapRouter| (router.state != MapRouterState::Local, router.path.len());
        let (near, far) = if distance(one) <= distance(other) { (one, other) } else { (other, one) };
        Some(sources.link(near, far, in_use.contains(pair)))
    };
    let links = pairs.iter().filter_map(link).collect();
    let own = routers.remove(sources.own_name);
    NetworkMap { routers: own.into_iter().chain(routers.into_values()).collect(), links }
}
