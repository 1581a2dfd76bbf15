//! The route table. Each router is reached by its shortest live route, or else along its last path as far as that is up.
//!
//! When a router goes, routes that still name it echo round a mesh for a moment, each longer than the last. So a longer
//! route is used at once, but is stored and announced only after it has lasted.

use alloc::vec::Vec;
use core::{cmp::Reverse, time::Duration};

use spinetail_proto_routing::{Frame, Reach, Route, Version, path};

use super::{NetworkTimer, id_of, peer_named, receipts, send, values};
use crate::{
    DropReason, Event,
    broker::Parts,
    clock::Time,
    connection::ConnectionKey,
    journal::Entry,
    network::{Contact, Offer, PeerKey, Way},
    timer::Timer,
};

const LONGER_ROUTE_LASTS: Duration = Duration::from_secs(1);

pub(super) fn link_up(parts: &mut Parts, link: ConnectionKey) {
    let Some(joined) = parts.links.joined(link) else { return };
    let (neighbour, terms) = (joined.neighbour, &joined.terms);
    let offer = Offer {
        link,
        serial: joined.serial,
        path: terms.name.as_str().into(),
        limits: terms.limits,
        epoch: terms.epoch,
    };
    parts.state.network[neighbour].offers.push(offer);
    reroute(parts, neighbour);
    reroute_behind(parts, neighbour);
}

pub(super) fn link_down(parts: &mut Parts, link: ConnectionKey, neighbour: PeerKey) {
    let network = &mut parts.state.network;
    let lost: Vec<_> = network
        .keys()
        .filter(|key| network[*key].offers.extract_if(.., |offer| offer.link == link).count() > 0)
        .collect();
    network[neighbour].unlinked = Some(parts.store.journal.now());
    for key in lost {
        // A link that died silently is closed some keepalives after its last byte.
        note_contact(parts, key, parts.connections[link].heard);
        reroute(parts, key);
    }
    reroute_behind(parts, neighbour);
}

/// Looks again at the routers that are away, and whose last path starts with `neighbour`.
fn reroute_behind(parts: &mut Parts, neighbour: PeerKey) {
    for key in parts.state.network.keys() {
        let (peer, name) = (&parts.state.network[key], &*parts.state.network[neighbour].name);
        if !peer.way.live && path::names(&peer.last_path).next() == Some(name) {
            reroute(parts, key);
        }
    }
}

/// Takes a link's word on how its neighbour reaches a router.
pub(super) fn learn(parts: &mut Parts, link: ConnectionKey, route: &Route<'_>) {
    let Some(joined) = parts.links.joined(link) else { return };
    let (neighbour, serial, limits) = (joined.neighbour, joined.serial, joined.terms.limits.min(route.limits));
    if route.router == joined.terms.name {
        return compare_interest(parts, link, neighbour, route);
    }
    let path = path::join(&joined.terms.name, route.path);
    let usable =
        route.reach != Reach::Gone && !route.path.is_empty() && parts.links.policy.takes(&parts.settings.name, &path);
    let Some(key) = (if usable { peer_named(parts, route.router) } else { parts.state.network.find(route.router) })
    else {
        return;
    };

    let queue = id_of(parts, key);
    let peer = &mut parts.state.network[key];
    peer.offers.retain(|offer| offer.link != link);
    if usable && route.reach == Reach::Live {
        peer.offers.reserve_exact(1);
        peer.offers.push(Offer { link, serial, path: path.into(), limits, epoch: route.interest.epoch });
    } else if usable && peer.offers.is_empty() && (&*peer.last_path, peer.last_limits) != (&*path, limits) {
        // Of two last paths, the one that has seen the later start of the router is the later.
        let is_later = route.interest.generation > peer.forgotten.unwrap_or(peer.interest.version()).generation;
        let first_hop = path::names(&peer.last_path).next();
        if is_later || peer.forgotten.is_none() && first_hop.is_none_or(|hop| Some(hop) == path::names(&path).next()) {
            parts.commit(&Entry::Path { queue, path: &path, limits });
            parts.links.announce(key.number());
        }
    }
    reroute(parts, key);
    if usable && parts.state.network[key].forgotten.is_none() {
        compare_interest(parts, link, key, route);
    }
}

/// Asks for a later interest than the one held, and tells a live router that announces an earlier one.
fn compare_interest(parts: &mut Parts, link: ConnectionKey, key: PeerKey, route: &Route<'_>) {
    let (have, Some(joined)) = (parts.state.network[key].interest.version(), parts.links.joined(link)) else { return };
    if route.reach == Reach::Live && route.interest.continues(have) {
        if route.interest > have {
            Frame::Want { router: route.router, have }.encode(&mut joined.control);
        }
        super::confine::renew_bound(parts, link, key);
    } else if route.interest > have {
        Frame::Want { router: route.router, have }.encode(&mut joined.control);
    } else if route.reach == Reach::Live && route.interest != Version::default() && !route.interest.continues(have) {
        Frame::Outdated { router: route.router, held: have, hops_left: path::hops(route.path) as u8 }
            .encode(&mut joined.control);
    }
}

/// Stores that a router has got its first live route, or has lost its last, which was up `until` then.
fn note_contact(parts: &mut Parts, key: PeerKey, until: Time) {
    let peer = &parts.state.network[key];
    if peer.offers.is_empty() == (peer.contact == Contact::Live) {
        let entry = Entry::Contact { queue: id_of(parts, key), lost: peer.offers.is_empty().then_some(until) };
        // What a failing disk cannot take would pile up in memory.
        if parts.store.is_failing() { parts.state.apply(&entry) } else { parts.note(&entry) }
    }
}

/// Works out how messages go to a router, and acts on a change.
pub(super) fn reroute(parts: &mut Parts, key: PeerKey) {
    note_contact(parts, key, parts.now());
    crate::system::state_changed(parts);
    let (network, now) = (&parts.state.network, parts.now());
    let peer = &network[key];
    // Among equals the path in use stays, and on it the latest link, since an earlier one may be dead.
    let best = peer
        .offers
        .iter()
        .min_by_key(|offer| (path::hops(&offer.path), offer.path != peer.way.path, Reverse(offer.serial)));
    let way = match best {
        Some(best) => {
            let shares = |offer: &&Offer| {
                parts.settings.network.round_robin
                    && offer.link != best.link
                    && path::hops(&offer.path) == path::hops(&best.path)
            };
            let all = || [best].into_iter().chain(peer.offers.iter().filter(shares));
            let limits = all().fold(best.limits, |limits, offer| limits.min(offer.limits));
            Way { live: true, path: best.path.clone(), limits, links: all().map(|offer| offer.link).collect() }
        }
        None => {
            let first = path::names(&peer.last_path).next().and_then(|name| network[network.find(name)?].direct_link());
            Way {
                live: false,
                path: peer.last_path.clone(),
                limits: peer.last_limits,
                links: first.into_iter().collect(),
            }
        }
    };
    if way == peer.way {
        return;
    }

    let peer = &mut parts.state.network[key];
    let old = core::mem::replace(&mut peer.way, way);
    let (way, attached) = (&peer.way, !peer.way.links.is_empty());
    peer.scheduled = None;
    if old.live != way.live || way.live && old.path != way.path {
        parts
            .report
            .event(Event::RouteChanged { router: (*peer.name).into(), path: way.live.then(|| (*way.path).into()) });
    }
    for queue in peer.queues() {
        parts.state.queues[queue].attached = attached;
        if !attached {
            parts.report.dropped(DropReason::NoRoute, parts.state.queues[queue].load().qos0_messages);
            parts.state.queues.free_memory(queue);
        }
    }
    let is_longer = way.live && !peer.last_path.is_empty() && path::hops(&way.path) > path::hops(&peer.last_path);
    parts.timers.set(Timer::Network(NetworkTimer::Route(key)), is_longer.then(|| now + LONGER_ROUTE_LASTS));
    if !is_longer {
        adopt_way(parts, key);
    }
    parts.links.announce(key.number());
    if attached {
        restart_seen(parts, key);
    }
}

/// Something under way to the router may have been lost, with a link or in its restart.
pub(super) fn restart_seen(parts: &mut Parts, key: PeerKey) {
    receipts::ask(parts, key);
    values::resend_unsynced(parts, key);
    send::schedule(parts, key);
}

/// Stores the live route in use as the last path.
pub(super) fn adopt_way(parts: &mut Parts, key: PeerKey) {
    let (queue, peer) = (id_of(parts, key), &parts.state.network[key]);
    if peer.way.live && (&peer.way.path, peer.way.limits) != (&peer.last_path, peer.last_limits) {
        let Way { path, limits, .. } = peer.way.clone();
        parts.commit(&Entry::Path { queue, path: &path, limits });
        parts.links.announce(key.number());
    }
}
