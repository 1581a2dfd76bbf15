//! What an operator can see of the network, and do to it.

use alloc::{string::String, vec::Vec};

use spinetail_proto_routing::{Wish, path};

use super::{id_of, receipts, routes};
use crate::{DropReason, ForgetError, RouteStatus, broker::Parts, journal::Entry, network::Network};

pub(crate) fn list_routes(network: &Network) -> Vec<RouteStatus> {
    let mut routes = Vec::new();
    for peer in network.iter().filter(|peer| peer.is_known()) {
        let interest = peer.interest.iter().filter(|(_, wish)| *wish != Wish::Rule).count();
        let status = |path: &str, live, in_use| {
            let (destination, path) = (String::from(&*peer.name), path::names(path).map(String::from).collect());
            RouteStatus { destination, path, live, in_use, is_static: peer.is_static, interest }
        };
        let first = routes.len();
        routes.extend(peer.offers.iter().map(|offer| status(&offer.path, true, peer.way.links.contains(&offer.link))));
        routes[first..].sort_by_key(|route| (route.path.len(), !route.in_use));
        if peer.offers.is_empty() {
            routes.push(status(&peer.last_path, false, !peer.way.links.is_empty()));
        }
    }
    routes
}

/// Drops what is kept for a router, and gives the number of messages. How far its own stream is applied stays.
pub(crate) fn forget(parts: &mut Parts, name: &str) -> Result<u64, ForgetError> {
    let network = &parts.state.network;
    let holds_any = |key: &_| {
        network[*key].is_known() || network[*key].queues().any(|queue| parts.state.queues[queue].messages() > 0)
    };
    let key = network.find(name).filter(holds_any).ok_or(ForgetError::Unknown)?;
    let peer = &network[key];
    if peer.way.live {
        return Err(ForgetError::Live);
    }
    let (queue, version, cursor) =
        (id_of(parts, key), peer.interest.version(), parts.store.journal.stamp().next_number);
    let relayed = if peer.transit.is_some_and(|queue| parts.state.queues[queue].messages() > 0) {
        peer.transit_messages
    } else {
        0
    };
    let dropped = relayed + receipts::discard(parts, key, cursor);
    parts.commit(&Entry::Forget { queue, version });
    if let Some(transit) = parts.state.network[key].transit {
        parts.commit(&Entry::Purge { queue: parts.state.queues[transit].id, cursor });
    }
    parts.state.network[key].queues().for_each(|queue| parts.state.queues.rewind(queue));
    parts.store.journal.gate();
    parts.report.dropped(DropReason::RouterForgotten, dropped);
    routes::reroute(parts, key);
    Ok(dropped)
}
