//! Chooses the routers for a message, where their interest alone does not decide: addressed messages, shared
//! subscriptions with members on several routers, and retained values that another router set.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

use spinetail_proto_routing::CargoKind;

use super::unroutable;
use crate::{
    broker::Parts,
    codec::Field,
    message::Message,
    network::{ADDRESS_PREFIX, Tag, is_local},
    queue::QueueKey,
    state::State,
    topics::{Holder, Matches},
};

/// Where a message to `$router/<name>/<topic>` goes.
#[derive(Debug)]
pub(crate) enum Address<'a> {
    /// To this router's subscribers, under this topic.
    Here(&'a [u8]),
    /// Into another router's queue, under this topic.
    There(QueueKey, &'a [u8]),
    /// Into `unroutable`, if it is QoS 1 or 2, with this reason.
    Nowhere(Option<QueueKey>, String),
}

/// `None` for a topic that names no router.
#[inline]
pub(crate) fn address<'a>(parts: &mut Parts, message: &Message<'a>) -> Option<Address<'a>> {
    message.topic.strip_prefix(ADDRESS_PREFIX.as_bytes()).map(|rest| resolve(parts, rest, message.qos as u8 > 0))
}

#[cold]
fn resolve<'a>(parts: &mut Parts, rest: &'a [u8], is_kept: bool) -> Address<'a> {
    match look_up(&parts.state, rest) {
        (name, Address::Nowhere(_, reason)) if is_kept => {
            Address::Nowhere(Some(unroutable::queue(parts, name, &reason)), reason)
        }
        (_, address) => address,
    }
}

/// The router that `<name>/<topic>` names, and where the message goes, with no queue if that is nowhere.
pub(crate) fn look_up<'a>(state: &State, rest: &'a [u8]) -> (&'a str, Address<'a>) {
    let mut halves = rest.splitn(2, |byte| *byte == b'/');
    let name = halves.next().and_then(|name| str::from_utf8(name).ok()).unwrap_or_default();
    let (topic, network) = (halves.next().unwrap_or_default(), &state.network);
    let reason = match network.find(name).map(|key| &network[key]).filter(|peer| peer.is_known()) {
        _ if topic.is_empty() => "no topic follows the router's name".into(),
        _ if is_local(topic) => "a topic under $SYS or $router cannot be addressed".into(),
        _ if *name == *network.name => return (name, Address::Here(topic)),
        Some(peer) if state.allows(peer.queue, topic) => return (name, Address::There(peer.queue, topic)),
        Some(_) => format!("an announce filter or a grant keeps the topic from router {name:?}"),
        None => format!("router {name:?} is not known, and has no static route"),
    };
    (name, Address::Nowhere(None, reason))
}

/// Corrects the `matches` of a message that was published here. `retained` is its clock, if it is retained.
pub(crate) fn steer(state: &mut State, matches: &mut Matches, message: &Message<'_>, retained: Option<u64>) {
    if is_local(message.topic) {
        return;
    }
    let mut routers: BTreeMap<QueueKey, (CargoKind, Vec<u8>)> = BTreeMap::new();
    if retained.is_some() {
        let mut tell = |peer: &crate::network::Peer| {
            _ = peer.allows(message.topic).then(|| routers.insert(peer.queue, (CargoKind::Value, Vec::new())))
        };
        // The router that set a value keeps it whether or not it wants the topic, so it must hear of its successor.
        match state.retained.holder(message.topic) {
            Some(Holder::Copy(origin)) => {
                state.network.find(origin).into_iter().for_each(|key| tell(&state.network[key]))
            }
            None if message.payload.is_empty() => state.network.iter().filter(|peer| peer.way.live).for_each(tell),
            _ => {}
        }
    }

    for index in state.network.groups.matching(message.topic) {
        let (network, group) = (&state.network, &state.network.groups.all[index]);
        let local = state.groups.find(&group.name);
        let is_here = local.and_then(|key| state.groups.get(key)).is_some_and(|group| group.present > 0);
        let remote = || {
            group
                .routers
                .iter()
                .map(|(key, present)| (&network[*key], *present))
                .filter(|(peer, _)| state.allows(peer.queue, message.topic))
        };
        let ready = || remote().filter(|(peer, present)| *present && peer.way.live);
        let chosen = match ready().count() + usize::from(is_here) {
            0 if local.is_some() => None,
            0 => remote().max_by_key(|(peer, present)| (peer.way.live, *present)),
            candidates => ready().nth(group.turn % candidates),
        };
        if let Some((peer, _)) = chosen {
            let (kind, groups) = routers.entry(peer.queue).or_default();
            *kind = CargoKind::Published;
            groups.extend(group.name.bytes().chain([0]));
            local.into_iter().for_each(|key| matches.remove(key));
        }
        state.network.groups.all[index].turn = group.turn.wrapping_add(1);
    }

    if retained.is_some() || !routers.is_empty() {
        for queue in matches.take_routers() {
            routers.entry(queue).or_default().0 = CargoKind::Published;
        }
        for (queue, (kind, groups)) in &routers {
            matches.add(*queue, message.qos, |out| Tag { kind: *kind, retained, groups }.put(out));
        }
    }
}
