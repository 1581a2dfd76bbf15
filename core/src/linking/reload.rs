//! Applies the network's settings, at the start and when they change.

use alloc::{string::String, vec::Vec};

use spinetail_proto_routing::{Wish, announce::Policy};

use super::{dial, link::Endpoint, peer_named};
use crate::{
    NetworkSettings, Settings,
    broker::{Broker, Cause, Parts, close},
    network::{Rules, encode_rule, is_local},
    state::State,
    topics::{Role, Subscriber},
};

/// Where the endpoint is in the `new` settings, if its links can stay.
fn moved(
    endpoint: Endpoint,
    old: &NetworkSettings,
    new: &NetworkSettings,
    neighbour: Option<&str>,
) -> Option<Endpoint> {
    match endpoint {
        Endpoint::Listener(index) => {
            let without_neighbours =
                |link: &crate::LinkSettings| crate::LinkSettings { neighbours: Vec::new(), ..link.clone() };
            let (before, name) = (&old.listeners[index], neighbour.unwrap_or_default());
            let is_same = |after: &crate::LinkSettings| {
                after == before
                    || neighbour.is_some()
                        && without_neighbours(after) == without_neighbours(before)
                        && after.neighbour(name) == before.neighbour(name)
            };
            new.listeners.iter().position(is_same).map(Endpoint::Listener)
        }
        Endpoint::Connector(index) => {
            new.connectors.iter().position(|after| after.dials_as(&old.connectors[index])).map(Endpoint::Connector)
        }
    }
}

/// Closes the links whose terms the `new` settings change, and gives the others their new endpoints.
pub(crate) fn close_changed(broker: &mut Broker, new: &Settings) {
    let (old, new) = (broker.parts.settings.network.clone(), &new.network);
    // Routes that were too long have not been kept, and only a new link hears them again.
    let takes_more = new.hop_limit.unwrap_or(usize::MAX) > old.hop_limit.unwrap_or(usize::MAX);
    let is_all_new = takes_more || (old.max_message_bytes, &old.mechanism) != (new.max_message_bytes, &new.mechanism);
    let place = |link: &super::Link| {
        moved(link.endpoint, &old, new, link.joined().map(|joined| &*joined.terms.name)).filter(|_| !is_all_new)
    };
    let gone: Vec<_> =
        broker.parts.links.open.iter().filter(|(_, link)| place(link).is_none()).map(|(key, _)| *key).collect();
    for key in gone {
        close(broker, key, Cause::routine(None, "its settings have changed"));
        broker.end_operation();
    }
    for link in broker.parts.links.open.values_mut() {
        link.endpoint = place(link).unwrap_or(link.endpoint);
    }
}

/// Acts on the settings that have just replaced `old`.
pub(crate) fn reconfigure(parts: &mut Parts, old: &Settings) {
    dial::reconfigure(parts, &old.network);
    let network = parts.settings.network.clone();
    parts.links.policy = Policy { hop_limit: network.hop_limit, filters: network.route_filters.clone() };
    if network.has_links() && !old.network.has_links() {
        parts.state.start_announcing();
    }
    for name in static_routers(&network) {
        peer_named(parts, name);
    }
    apply_statics(&network, &mut parts.state);
    super::confine::apply_to_peers(&network, &mut parts.state);
    parts.links.open.values_mut().filter_map(super::Link::joined_mut).for_each(|joined| joined.renewed.clear());

    let rules = network.announce_filters.iter().enumerate().map(|(order, filter)| encode_rule(order, filter)).collect();
    let (state, links) = (&mut parts.state.network, &mut parts.links);
    let before: Vec<String> = core::mem::replace(&mut state.own_rules, rules);
    before
        .iter()
        .filter(|rule| !state.own_rules.contains(rule))
        .for_each(|rule| _ = links.own_interest.set(rule, Wish::Withdrawn));
    state.own_rules.iter().for_each(|rule| _ = links.own_interest.set(rule, Wish::Rule));
    links.announce(0);
    for key in parts.state.network.keys() {
        let state = &mut parts.state.network;
        state[key].rules[0] = Rules::for_router(&state[key].name, state.own_rules.iter().map(|rule| &**rule));
        parts.links.announce(key.number());
        state[key]
            .offers
            .retain(|offer| !offer.path.contains('/') || parts.links.policy.takes(&parts.settings.name, &offer.path));
        let links: Vec<_> = state[key].offers.iter().map(|offer| offer.link).collect();
        links.into_iter().for_each(|link| super::confine::renew_bound(parts, link, key));
        super::routes::reroute(parts, key);
    }
}

/// The routers that the settings name.
pub(super) fn static_routers(network: &NetworkSettings) -> impl Iterator<Item = &String> {
    network.static_routes.iter().chain(network.static_subscriptions.iter().map(|subscription| &subscription.router))
}

/// Gives those routers their static routes and subscriptions, and takes them from all others.
pub(super) fn apply_statics(settings: &NetworkSettings, state: &mut State) {
    let State { network, subscriptions, .. } = state;
    for key in network.keys() {
        let peer = &mut network[key];
        peer.is_static = false;
        for filter in peer.static_filters.drain(..).filter(|filter| peer.interest.get(filter) != Wish::Filter) {
            subscriptions.remove(peer.queue, &filter);
        }
    }
    for name in &settings.static_routes {
        if let Some(key) = network.find(name) {
            network[key].is_static = true;
        }
    }
    for subscription in &settings.static_subscriptions {
        let Some(key) = network.find(&subscription.router) else { continue };
        for filter in subscription.filters.iter().filter(|filter| !is_local(filter.as_bytes())) {
            network[key].static_filters.push(filter.as_str().into());
            subscriptions.insert(filter, Subscriber::for_all(network[key].queue, Role::Router));
        }
    }
}
