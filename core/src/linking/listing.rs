//! What an operator can see of the network.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::{String, ToString},
    vec::Vec,
};

use spinetail_proto_routing::{Wish, path};

use super::link::Endpoint;
use crate::{
    broker::Parts,
    connection::ConnectionKey,
    dial::Activity,
    inspect::{self, Link, LinkState, Route, queues},
    network::PeerKey,
    queue::QueueKey,
};

/// By destination, and then shortest first.
pub(crate) fn routes(parts: &Parts) -> Vec<Route> {
    let mut routes = Vec::new();
    for peer in parts.state.network.iter().filter(|peer| peer.is_known()) {
        let interest = peer.interest.iter().filter(|(_, wish)| *wish != Wish::Rule).count();
        let backlog = queues::backlog(parts, peer.queues());
        let last_contact_ms = peer.contact.lost().map(|lost| parts.age_ms(lost));
        let route = |path: &str, live, in_use| {
            let (destination, path) = (String::from(&*peer.name), Vec::from_iter(path::names(path).map(String::from)));
            Route {
                destination,
                hops: path.len(),
                path,
                live,
                in_use,
                is_static: peer.is_static,
                interest,
                last_contact_ms,
                backlog,
            }
        };
        let first = routes.len();
        routes.extend(peer.offers.iter().map(|offer| route(&offer.path, true, peer.way.links.contains(&offer.link))));
        routes[first..].sort_by_key(|route| (route.hops, !route.in_use));
        if peer.offers.is_empty() {
            routes.push(route(&peer.last_path, false, !peer.way.links.is_empty()));
        }
    }
    routes
}

/// What one row of the listing is about.
#[derive(Clone, Copy, Debug, Default)]
struct Subject {
    neighbour: Option<PeerKey>,
    endpoint: Option<Endpoint>,
    /// Set while it is up.
    connection: Option<ConnectionKey>,
}

/// The links that are up, the connectors without one, and the neighbours that neither of those accounts for.
fn subjects(parts: &Parts) -> Vec<Subject> {
    let (network, links) = (&parts.state.network, &parts.links);
    let up = links.open.iter().filter_map(|(key, link)| {
        Some(Subject {
            neighbour: Some(link.joined()?.neighbour),
            endpoint: Some(link.endpoint),
            connection: Some(*key),
        })
    });
    let is_up = |activity| matches!(activity, Activity::Connected(key) if links.neighbour(key).is_some());
    let down = links.connectors.iter().enumerate().filter(|(_, it)| !is_up(it.activity)).map(|(index, connector)| {
        Subject { neighbour: connector.met, endpoint: Some(Endpoint::Connector(index)), connection: None }
    });
    let mut subjects: Vec<_> = up.chain(down).collect();

    let listed: BTreeSet<_> = subjects.iter().filter_map(|subject| subject.neighbour).collect();
    let mut missed: Vec<_> =
        network.keys().filter(|key| network[*key].is_neighbour(parts.now()) && !listed.contains(key)).collect();
    // Whom a connector reaches is not stored, but a site that starts with its only way out cut leaves no doubt.
    if let ([only], 1) = (&mut subjects[..], missed.len())
        && only.neighbour.is_none()
        && parts.settings.network.listeners.is_empty()
    {
        only.neighbour = missed.pop();
    }
    subjects.extend(missed.into_iter().map(|key| Subject { neighbour: Some(key), ..Subject::default() }));
    subjects
}

/// By neighbour.
pub(crate) fn links(parts: &Parts) -> Vec<Link> {
    let mut behind = BTreeMap::<&str, Vec<QueueKey>>::new();
    for peer in parts.state.network.iter() {
        behind.entry(path::names(&peer.way.path).next().unwrap_or(&peer.name)).or_default().extend(peer.queues());
    }
    let mut links: Vec<_> = subjects(parts).into_iter().map(|subject| describe(parts, subject, &behind)).collect();
    links.sort_by(|one, other| (&one.router, &one.connector).cmp(&(&other.router, &other.connector)));
    links
}

fn describe(parts: &Parts, subject: Subject, behind: &BTreeMap<&str, Vec<QueueKey>>) -> Link {
    let peer = subject.neighbour.map(|key| &parts.state.network[key]);
    let last = peer.and_then(|peer| peer.last_link.as_deref());
    let traffic = peer.map(|peer| peer.usage.traffic(&parts.report.period)).unwrap_or_default();
    let [saved_in, saved_out] = peer.map(|peer| peer.compression_saved).unwrap_or_default();
    let waiting = peer.and_then(|peer| behind.get(&*peer.name)).into_iter().flatten().copied();
    let heard = last.map(|last| last.heard).or(peer.and_then(|peer| peer.contact.lost()));
    let mut link = Link {
        router: peer.map(|peer| peer.name.to_string()),
        connector: None,
        listener: last.and_then(|last| last.listener.clone()),
        address: last.map(|last| last.address.to_string()),
        state: LinkState::Down,
        up_ms: None,
        last_contact_ms: heard.map(|heard| parts.age_ms(heard)),
        last_error: last.map(|last| last.cause.clone()),
        round_trip_ms: None,
        compressed: false,
        backlog: queues::backlog(parts, waiting),
        traffic,
        plain_bytes_received: traffic.bytes_received.total.saturating_add_signed(saved_in),
        plain_bytes_sent: traffic.bytes_sent.total.saturating_add_signed(saved_out),
    };
    if let Some((key, joined)) = subject.connection.and_then(|key| Some((key, parts.links.open.get(&key)?.joined()?))) {
        let connection = &parts.connections[key];
        (link.state, link.last_error, link.address) = (LinkState::Up, None, Some(connection.peer.to_string()));
        (link.up_ms, link.last_contact_ms) = (Some(parts.age_ms(joined.since)), Some(parts.age_ms(connection.heard)));
        (link.round_trip_ms, link.compressed) =
            (Some(joined.round_trip.as_millis() as u64), joined.compression.is_some());
    }
    match subject.endpoint {
        Some(Endpoint::Connector(index)) => {
            let (settings, connector) = (&parts.settings.network.connectors[index], &parts.links.connectors[index]);
            (link.connector, link.listener) = (Some(settings.link.name.clone()), None);
            link.address = Some(inspect::address(&settings.host, settings.port));
            link.last_error = connector.last_error.clone().filter(|_| connector.enabled && link.state != LinkState::Up);
            link.state = if connector.enabled { link.state } else { LinkState::Disabled };
        }
        Some(Endpoint::Listener(index)) => link.listener = Some(parts.settings.network.listeners[index].name.clone()),
        None => {}
    }
    link
}
