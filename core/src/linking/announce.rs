//! Interest: this router's own, kept in step with its subscriptions, and others', stored and passed on with their routes.

use alloc::{string::String, vec::Vec};
use core::{hash::BuildHasher, mem, time::Duration};

use spinetail_proto_mqtt::topic::split_shared;
use spinetail_proto_routing::{Error, Frame, Limits, Reach, Route, Update, Version, Wish, interest::Fit};

use super::{Links, confine, id_of, link::Staged, routes, values};
use crate::{
    Event,
    broker::Parts,
    connection::ConnectionKey,
    journal::Entry,
    network::{PeerKey, is_local},
    random::SeededHash,
};

/// One router's interest, as it is sent, may be this large.
const MAX_UPDATE_BYTES: usize = 256 << 20;
/// Two routers with one name would otherwise outbid each other as fast as they can.
const RAISE_GENERATION_EVERY: Duration = Duration::from_secs(5);

/// Brings this router's interest into step with its subscriptions, and wakes the links if there is news.
pub(crate) fn refresh(parts: &mut Parts) {
    let Parts { state, links, .. } = parts;
    for filter in mem::take(&mut state.subscriptions.touched) {
        let wish = match split_shared(&filter) {
            shared if is_local(shared.map_or(&*filter, |(_, filter)| filter).as_bytes()) => continue,
            Some(_) => match state.groups.find(&filter).and_then(|key| state.groups.get(key)) {
                Some(group) if group.present > 0 => Wish::PresentGroup,
                Some(_) => Wish::AbsentGroup,
                None => Wish::Withdrawn,
            },
            None if state.subscriptions.has_sessions(&filter) => Wish::Filter,
            None => Wish::Withdrawn,
        };
        if links.own_interest.set(&filter, wish) {
            links.announce(0);
            if wish == Wish::Withdrawn {
                state.drop_unwanted_copies(Some(&filter));
            }
        }
    }
    values::save_dropped(parts);
    if mem::take(&mut parts.links.has_news) {
        parts.links.open.keys().for_each(|key| parts.connections.port(*key).wake());
    }
}

/// Writes what the link's neighbour has not been told, until `out` is `full`.
pub(super) fn tell(parts: &mut Parts, key: ConnectionKey, out: &mut Vec<u8>, full: usize) {
    let (Links { open, news, policy, own_interest, .. }, network) = (&mut parts.links, &parts.state.network);
    let Some(joined) = open.get_mut(&key).and_then(|link| link.joined_mut()) else { return };
    while out.len() < full
        && let Some(destination) = joined.announcer.next(news)
    {
        let (router, interest, (reach, path, limits)) = match PeerKey::from_number(destination).map(|key| &network[key])
        {
            None => (&*network.name, &*own_interest, (Reach::Live, "", Limits::default())),
            Some(peer) => {
                let reach = if peer.way.live && peer.way.path == peer.last_path { Reach::Live } else { Reach::Away };
                let is_told = !peer.last_path.is_empty() && policy.tells(&joined.terms.name, &peer.last_path);
                let route = if is_told {
                    (reach, &*peer.last_path, peer.last_limits)
                } else {
                    (Reach::Gone, "", Limits::default())
                };
                (&*peer.name, &peer.interest, route)
            }
        };
        let stamp = SeededHash::with_seed(network.lineage.epoch()).hash_one((
            reach as u8,
            path,
            limits.message_bytes,
            limits.messages,
        )) | 1;
        joined.announcer.tell(
            destination,
            &Route { router, reach, path, limits, interest: interest.version() },
            stamp,
            interest,
            out,
        );
    }
}

/// Takes one frame of an update. An update is applied whole, so that a filter that stays is never missing meanwhile.
pub(super) fn interest(
    parts: &mut Parts,
    link: ConnectionKey,
    router: &str,
    update: &Update<'_>,
    more: bool,
) -> Result<(), Error> {
    let Some(joined) = parts.links.joined(link) else { return Ok(()) };
    let Update { version, since, changes } = *update;
    let mut staged =
        joined.staged.take().unwrap_or_else(|| Staged { router: router.into(), version, since, changes: Vec::new() });
    if (&*staged.router, staged.version, staged.since) != (router, version, since) {
        return Err(Error::Protocol("an update of an interest was interrupted by another"));
    }
    if staged.changes.len() + changes.len() > MAX_UPDATE_BYTES {
        return Err(Error::TooLarge { length: staged.changes.len() + changes.len(), limit: MAX_UPDATE_BYTES });
    }
    staged.changes.extend_from_slice(changes);
    if more {
        joined.staged = Some(staged);
        return Ok(());
    }

    if let Some(changes) = confine::bounded(parts, link, &Update { changes: &staged.changes, ..*update }) {
        staged.changes = changes;
    }
    let update = Update { changes: &staged.changes, ..*update };
    let Some(key) = parts.state.network.find(router).filter(|key| !parts.state.network[*key].last_path.is_empty())
    else {
        return Ok(());
    };
    let have = parts.state.network[key].interest.version();
    match parts.state.network[key].interest.fit(&update) {
        Fit::Stale => {}
        Fit::Gap => parts
            .links
            .joined(link)
            .into_iter()
            .for_each(|joined| Frame::Want { router, have }.encode(&mut joined.control)),
        Fit::Fits => {
            let (queue, mut gained) = (id_of(parts, key), Vec::<String>::new());
            parts.store.journal.record(&Entry::Interest { queue, update });
            parts
                .state
                .network
                .update_interest(key, &update, &mut parts.state.subscriptions, |filter| gained.push(filter.into()));
            gained.iter().for_each(|filter| values::owe(parts, key, filter, None));
            values::pay(parts);
            parts.links.announce(key.number());
            if !version.continues(have) && !parts.state.network[key].way.links.is_empty() {
                routes::restart_seen(parts, key);
            }
        }
    }
    Ok(())
}

/// Overtakes what others hold under this router's name from before a wipe or a restore, or passes the word on.
pub(super) fn outdated(parts: &mut Parts, router: &str, held: Version, hops_left: u8) {
    let (now, network) = (parts.now(), &parts.state.network);
    if *network.name != *router {
        let next = network.find(router).and_then(|key| network[key].way.links.first().copied());
        if let Some((link, hops_left)) = next.zip(hops_left.checked_sub(1))
            && let Some(joined) = parts.links.joined(link)
        {
            Frame::Outdated { router, held, hops_left }.encode(&mut joined.control);
            parts.connections.port(link).wake();
        }
        return;
    }
    let own = parts.links.own_interest.version();
    // No neighbour may push the generation to where it could not rise again.
    if held > own && !held.continues(own) && held.generation < 1 << 62 {
        parts.commit(&Entry::Generation {
            generation: held.generation.saturating_add(1).max(parts.state.network.lineage.generation),
        });
        let due = now.max(parts.links.outdated_until);
        parts.timers.advance(crate::timer::Timer::Network(super::NetworkTimer::Generation), due);
    }
}

/// Announces this router's interest under the generation that it has been raised to.
pub(super) fn raise_generation(parts: &mut Parts) {
    let lineage = &parts.state.network.lineage;
    parts.links.own_interest.begin(lineage.generation, lineage.epoch());
    parts.links.outdated_until = parts.now() + RAISE_GENERATION_EVERY;
    parts.links.announce(0);
    parts.report.event(Event::Outdated);
}
