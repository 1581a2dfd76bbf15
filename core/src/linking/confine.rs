//! Holds a neighbour to what its listener allows for its name, so that one stolen site does not open the fleet.

use alloc::{string::String, vec::Vec};

use spinetail_proto_mqtt::topic::split_shared;
use spinetail_proto_routing::{Cargo, Envelope, Error, Frame, Update, Version, Wish, path};

use super::Links;
use crate::{
    Event, LikePattern, NeighbourSettings, NetworkSettings,
    access::{Access, Right, Rights},
    broker::Parts,
    connection::ConnectionKey,
    network::{PeerKey, encode_bound, is_bound, is_bound_by},
    state::State,
};

/// The most interest of each router that it speaks for, and the most routers that one link makes known.
const MAX_INTEREST_BYTES: usize = 64 << 20;
const MAX_INTRODUCED: u32 = 4096;

/// What a neighbour may do.
#[derive(Clone, Debug)]
pub(crate) struct Confinement {
    router: String,
    group: Option<String>,
    speaks_for: Vec<LikePattern>,
}

impl Confinement {
    pub(super) fn new(settings: &NeighbourSettings, router: &str) -> Self {
        let literal = router.replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_");
        let speaks_for = settings
            .speaks_for
            .iter()
            .map(|pattern| LikePattern::new(&pattern.replace("${router}", &literal)))
            .collect();
        Self { router: router.into(), group: settings.group.clone(), speaks_for }
    }

    /// `None` if its topics are not restricted.
    pub(crate) fn rights<'a>(&'a self, access: &'a Access) -> Option<Rights<'a>> {
        self.group.as_ref().map(|group| access.of_router(group, &self.router))
    }
}

impl Links {
    fn confinement(&self, link: ConnectionKey) -> Option<&Confinement> {
        self.open.get(&link)?.joined()?.confinement.as_ref()
    }

    /// Whether the link's neighbour may announce, and send in the name of, this router.
    pub(super) fn speaks_for(&self, link: ConnectionKey, router: &str) -> bool {
        self.confinement(link)
            .is_none_or(|it| it.router == router || it.speaks_for.iter().any(|pattern| pattern.matches(router)))
    }

    pub(super) fn rights<'a>(&'a self, link: ConnectionKey, access: &'a Access) -> Option<Rights<'a>> {
        self.confinement(link)?.rights(access)
    }
}

/// The envelope's cargo without the messages that `right` does not cover, and those messages, if there are any.
pub(super) fn sift<'a>(
    rights: Option<Rights<'_>>,
    right: Right,
    envelope: &Envelope<'a>,
) -> Option<(Vec<u8>, Vec<Cargo<'a>>)> {
    let rights = rights?;
    envelope.messages().flatten().find(|cargo| !rights.allow(right, cargo.topic))?;
    let (mut allowed, mut denied) = (Vec::new(), Vec::new());
    for cargo in envelope.messages().flatten() {
        if rights.allow(right, cargo.topic) { cargo.encode(&mut allowed) } else { denied.push(cargo) }
    }
    Some((allowed, denied))
}

/// The rule that tells other routers what a neighbour could be sent at most, so that they queue nothing else for it.
fn bound(parts: &Parts, link: ConnectionKey) -> Option<String> {
    let rights = parts.links.rights(link, &parts.state.access)?;
    Some(encode_bound(&parts.settings.name, rights.granted_filters(Right::Subscribe)))
}

/// The changes of an update from a neighbour that is held to a group, as they are stored and passed on.
///
/// Shared subscriptions that it may not have are withdrawn, since it could take their messages from others. Its other
/// filters stay, under a rule that bounds them.
pub(super) fn bounded(parts: &Parts, link: ConnectionKey, update: &Update<'_>) -> Option<Vec<u8>> {
    let (rights, mut changes) = (parts.links.rights(link, &parts.state.access)?, Vec::new());
    // A router numbers its changes from 1, which leaves 0 for the rule.
    for (change, wish, entry) in update.entries().filter(|(change, _, entry)| *change > 0 && !is_bound(entry)) {
        let is_forbidden = split_shared(entry).is_some_and(|(_, filter)| !rights.allow_all(Right::Subscribe, filter));
        Update::put_entry(&mut changes, change, if is_forbidden { Wish::Withdrawn } else { wish }, entry);
    }
    if update.since.is_none() {
        Update::put_entry(&mut changes, 0, Wish::Rule, &bound(parts, link)?);
    }
    Some(changes)
}

/// Has a router send its interest afresh if its grants have changed since that was bounded.
pub(super) fn renew_bound(parts: &mut Parts, link: ConnectionKey, key: PeerKey) {
    let (peer, own) = (&parts.state.network[key], &parts.settings.name);
    let held = peer.interest.iter().map(|(entry, _)| entry).take_while(|entry| entry.starts_with('\0'));
    let held = held.into_iter().find(|entry| is_bound_by(entry, own));
    let have = peer.interest.version();
    if have == Version::default() || held == bound(parts, link).as_deref() {
        return;
    }
    // Once for each, since a router with a second uplink may always get here first by that one.
    let Some(joined) = parts.links.joined(link) else { return };
    if joined.renewed.insert(key) {
        let held = Version { generation: have.generation.saturating_add(1), ..have };
        Frame::Outdated { router: &peer.name, held, hops_left: u8::MAX }.encode(&mut joined.control);
        parts.connections.port(link).wake();
    }
}

/// Gives each router what holds for it on the listener where it last joined, under the settings as they are now.
pub(super) fn apply_to_peers(settings: &NetworkSettings, state: &mut State) {
    state.network.keys().for_each(|key| apply_to_peer(settings, state, key));
}

pub(super) fn apply_to_peer(settings: &NetworkSettings, state: &mut State, key: PeerKey) {
    let peer = &mut state.network[key];
    let listener = settings.listeners.iter().find(|listener| *listener.name == *peer.listener);
    let neighbour = listener.and_then(|listener| listener.neighbour(&peer.name));
    peer.confinement = neighbour.map(|neighbour| Confinement::new(neighbour, &peer.name));
    state.subscriptions.invalidate();
}

/// Whether a frame from a confined neighbour is to be acted on. Nothing that it says may cost the others for good.
pub(super) fn admits(parts: &mut Parts, link: ConnectionKey, frame: &Frame<'_>) -> Result<bool, Error> {
    if parts.links.confinement(link).is_none() {
        return Ok(true);
    }
    let network = &parts.state.network;
    let is_known = |router: &str| *network.name == *router || network.find(router).is_some();
    let latest = parts.state.retained.clock().max(1 << 62).saturating_add(1 << 24);
    let (speaker, is_sound) = match *frame {
        Frame::Ping { clock, .. } if clock > latest => return Err(Error::Protocol("its clock is beyond any time")),
        Frame::Route(route) => (route.router, true),
        Frame::Interest { router, update, .. } => {
            let held =
                network.find(router).filter(|_| update.since.is_some()).map_or(0, |key| network[key].interest.bytes());
            let staged = parts.links.open.get(&link).map_or(0, |link| link.staged_bytes());
            let length = held + staged + update.changes.len();
            if length > MAX_INTEREST_BYTES {
                return Err(Error::TooLarge { length, limit: MAX_INTEREST_BYTES });
            }
            (router, true)
        }
        Frame::Transfer(envelope, _) | Frame::Datagram(envelope, _) => {
            if envelope.messages().flatten().any(|cargo| cargo.retained > Some(latest)) {
                return Err(Error::Protocol("its clock is beyond any time"));
            }
            (envelope.origin, is_known(envelope.destination) && path::names(envelope.trail).all(is_known))
        }
        Frame::Receipt(receipt) => {
            (receipt.destination, is_known(receipt.origin) && path::names(receipt.trail).all(is_known))
        }
        Frame::Survey(survey) => return Ok(parts.links.speaks_for(link, survey.asker)),
        Frame::Outdated { router, held, .. } => {
            return Ok(*network.name == *router && held.generation <= network.lineage.generation.max(1 << 34));
        }
        _ => return Ok(true),
    };
    let (is_new, may_speak) = (!is_known(speaker), parts.links.speaks_for(link, speaker));
    let Some(joined) = parts.links.joined(link) else { return Ok(false) };
    joined.introduced += u32::from(is_new && may_speak);
    if !may_speak && !core::mem::replace(&mut joined.has_overstepped, true) {
        parts.report.event(Event::NotSpokenFor { neighbour: joined.terms.name.clone(), router: speaker.into() });
    }
    Ok(may_speak && is_sound && (!is_new || joined.introduced <= MAX_INTRODUCED))
}
