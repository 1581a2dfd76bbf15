//! What an operator can do to the network.

use alloc::format;

use super::{id_of, receipts, routes};
use crate::{DropReason, broker::Parts, inspect::Refusal, journal::Entry, network::PeerKey};

/// Discards what waits for a router, and gives the number of messages. The stream's next transfer says that it is the
/// first that its origin holds, so the destination does not wait for those before it.
pub(crate) fn purge(parts: &mut Parts, key: PeerKey) -> u64 {
    let (peer, cursor) = (&parts.state.network[key], parts.store.journal.stamp().next_number);
    let at_qos0: u64 = peer.queues().map(|queue| parts.state.queues[queue].load().qos0_messages).sum();
    let relayed = peer.transit.map_or(0, |queue| parts.state.messages(queue));
    let own = receipts::discard(parts, key, cursor);
    if let Some(transit) = parts.state.network[key].transit {
        parts.commit(&Entry::Purge { queue: parts.state.queues[transit].id, cursor });
        parts.state.network[key].transit_messages = 0;
        receipts::note_transit(parts, key, transit);
    }
    parts.state.network[key].queues().for_each(|queue| parts.state.queues.start_afresh(queue));
    at_qos0 + relayed + own
}

/// Drops what is kept for a router, and gives the number of messages. How far its own stream is applied stays.
pub(crate) fn forget(parts: &mut Parts, name: &str) -> Result<u64, Refusal> {
    let network = &parts.state.network;
    let holds_any = |key: &_| {
        network[*key].is_known() || network[*key].queues().any(|queue| parts.state.queues[queue].messages() > 0)
    };
    let unknown = || Refusal::NotFound(format!("cannot forget router {name:?}: no router of that name is known"));
    let key = network.find(name).filter(holds_any).ok_or_else(unknown)?;
    if network[key].way.live {
        return Err(Refusal::Conflict(format!(
            "cannot forget router {name:?}: a route to that router is up, so it would be learnt again at once"
        )));
    }
    let (queue, version) = (id_of(parts, key), network[key].interest.version());
    let dropped = purge(parts, key);
    parts.commit(&Entry::Forget { queue, version });
    parts.report.dropped(DropReason::RouterForgotten, dropped);
    routes::reroute(parts, key);
    Ok(dropped)
}
