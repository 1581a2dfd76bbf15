//! The beginnings and ends of links: the handshake, who may hold a name, and keepalives.

use alloc::{
    boxed::Box,
    format,
    string::{String, ToString},
    sync::Arc,
    vec::Vec,
};
use core::{net::SocketAddr, time::Duration};

use spinetail_proto_routing::{
    Deframer, Frame, Hello, Limits,
    challenge::Challenge,
    flow::{Sender, Throttle},
    handshake::{Handshake, Role, Terms, VERSIONS},
};

use super::{
    Confinement, dial,
    link::{Endpoint, Joined, Link, Stage},
    peer_named, receipts, routes,
};
use crate::{
    ConnectionId, Event, NeighbourSettings, NetworkSettings,
    broker::{Broker, Cause, Parts, close},
    clock::earlier,
    connection::{ConnectionKey, Pause, Phase},
    dial::LASTED,
    journal::Entry,
    network::LastLink,
    timer::Timer,
};

const MISSED_KEEPALIVES: u32 = 5;
/// A link whose name another claims has this long, beyond its usual round trips, to show that it is alive.
const PROBE: Duration = Duration::from_secs(3);

/// What this router takes in one transfer on that endpoint.
pub(super) fn own_limits(network: &NetworkSettings, endpoint: Endpoint) -> Limits {
    let messages = endpoint.settings(network).transaction_size.unwrap_or(u32::MAX).max(1);
    Limits { message_bytes: network.max_message_bytes.unwrap_or(u32::MAX), messages }.min(Limits::default())
}

/// A socket has been accepted on a link listener.
pub(crate) fn accept(parts: &mut Parts, listener: usize, address: SocketAddr) -> (ConnectionId, ConnectionKey) {
    open(parts, Endpoint::Listener(listener), address)
}

pub(super) fn open(parts: &mut Parts, endpoint: Endpoint, address: SocketAddr) -> (ConnectionId, ConnectionKey) {
    let (now, network) = (parts.now(), &parts.settings.network);
    let settings = endpoint.settings(network);
    // The connections know link endpoints as further listeners.
    let (role, index) = match endpoint {
        Endpoint::Listener(index) => (Role::Listener, index),
        Endpoint::Connector(index) => (Role::Dialler, network.listeners.len() + index),
    };
    let deadline = Some(now + network.stage_timeout);
    let (id, key) = parts.connections.insert(parts.settings.listeners.len() + index, address, now, deadline);
    parts.connections[key].phase = Phase::Link;
    parts.timers.set(Timer::Connection(key), deadline);

    let mut nonce = [0; 32];
    nonce.chunks_mut(8).for_each(|chunk| chunk.copy_from_slice(&parts.random.draw().to_le_bytes()));
    let lineage = &parts.state.network.lineage;
    let hello = Hello {
        name: &parts.settings.name,
        epoch: lineage.epoch(),
        ancestors: lineage.ancestors().collect(),
        nonce,
        mechanism: "",
        can_compress: network.compressor.is_some(),
        wants_compression: settings.compression,
        wants_xa: settings.xa,
        keepalive_ms: settings.keepalive.map_or(0, |keepalive| keepalive.as_millis().clamp(1, u32::MAX.into()) as u32),
        limits: own_limits(network, endpoint),
        window: settings.window_size.unwrap_or(0),
        bandwidth: settings.bandwidth.unwrap_or(0),
    };
    let challenge = Challenge::new(Arc::clone(&network.mechanism.0), settings.password.clone());
    let handshake = parts.connections.port(key).write_raw(|out| Handshake::new(role, VERSIONS, &hello, challenge, out));
    let deframers = [(); 2].map(|()| Deframer::with_step(settings.input_step_bytes));
    parts.links.open.insert(key, Link { endpoint, stage: Stage::Opening(Box::new(handshake), None), deframers });
    (id, key)
}

/// Takes a frame of the handshake, and gives the cause if the link is refused.
pub(super) fn handshake(broker: &mut Broker, key: ConnectionKey, frame: &Frame<'_>) -> Result<(), String> {
    let parts = &mut broker.parts;
    let Some(Link { stage: Stage::Opening(handshake, claimed), endpoint, .. }) = parts.links.open.get_mut(&key) else {
        return Ok(());
    };
    if let Frame::Hello { rest, .. } = frame
        && let Ok(Hello { name, .. }) = Hello::decode(rest)
    {
        *claimed = Some(name.into());
        let certified =
            parts.connections[key].credentials.as_ref().and_then(|credentials| credentials.certified.as_deref());
        if let Some(certified) = certified.filter(|certified| *certified != name) {
            return Err(format!("the certificate is for router {certified:?}"));
        }
        let (network, settings) = (&parts.settings.network, endpoint.settings(&parts.settings.network));
        match settings.neighbour(name) {
            Some(NeighbourSettings { password: password @ Some(_), .. }) => {
                handshake.set_challenge(Challenge::new(Arc::clone(&network.mechanism.0), password.clone()));
            }
            None if !settings.neighbours.is_empty() && settings.password.is_none() => {
                return Err("the listener has no entry for that router".into());
            }
            _ => {}
        }
    }
    let terms = parts.connections.port(key).write_raw(|out| handshake.handle(frame, out));
    let Some(terms) = terms.map_err(|error| error.to_string())? else { return Ok(()) };
    admit(broker, &terms)?;
    join(&mut broker.parts, key, terms).ok_or_else(|| "this router knows as many routers as it can".into())
}

/// Lets one router at a time hold a name. Its epoch tells it from any other, and its ancestors tell a restart.
fn admit(broker: &mut Broker, terms: &Terms) -> Result<(), String> {
    let parts = &mut broker.parts;
    if terms.name == parts.settings.name {
        return Err(format!("both ends are named {:?}, and each router needs a name of its own", terms.name));
    }
    let Some(peer) = parts.state.network.find(&terms.name).map(|key| &parts.state.network[key]) else { return Ok(()) };
    // An epoch of 0 comes from a relay that has the route and not yet the interest.
    let is_other = |epoch| epoch != 0 && epoch != terms.epoch && !terms.ancestors.contains(&epoch);
    let is_taken = peer.offers.iter().any(|offer| is_other(offer.epoch));
    let direct = peer.offers.iter().filter(|offer| offer.path == peer.name);
    let now = parts.now();
    for (link, epoch) in direct.map(|offer| (offer.link, offer.epoch)).collect::<Vec<_>>() {
        if terms.ancestors.contains(&epoch) {
            close(broker, link, Cause::routine(None, "its router has restarted, and has opened a new link"));
        } else if let Some(joined) = broker.parts.links.joined(link) {
            let until = now + PROBE + joined.round_trip.saturating_mul(4);
            joined.probe.get_or_insert((now, until));
            joined.next_ping = Some(now);
            broker.parts.timers.advance(Timer::Connection(link), until);
            broker.parts.connections.port(link).wake();
        }
    }
    if is_taken {
        return Err(format!("a different router already has the name {:?} and a live route", terms.name));
    }
    Ok(())
}

fn join(parts: &mut Parts, key: ConnectionKey, terms: Terms) -> Option<()> {
    let (neighbour, now) = (peer_named(parts, &terms.name)?, parts.now());
    let link = parts.links.open.get_mut(&key)?;
    let Stage::Opening(handshake, _) = &link.stage else { return None };
    let (network, mut port) = (&parts.settings.network, parts.connections.port(key));
    port.write_raw(|out| handshake.accept(out));
    port.wake();

    let settings = link.endpoint.settings(network);
    let silence = settings.keepalive.unwrap_or_default().saturating_mul(MISSED_KEEPALIVES);
    (port.connection.deadline, port.connection.silence_ms) = (None, silence.as_millis().try_into().unwrap_or(u32::MAX));
    parts.timers.set(Timer::Connection(key), port.connection.next_deadline());
    parts.report.event(Event::LinkUp {
        router: terms.name.clone(),
        peer: port.connection.peer,
        endpoint: settings.name.clone(),
    });

    let confinement = settings.neighbour(&terms.name).map(|neighbour| Confinement::new(neighbour, &terms.name));
    // What holds for it must also be known while it is away.
    let listener = if confinement.is_some() { &*settings.name } else { "" };
    let peer = &parts.state.network[neighbour];
    if *peer.listener != *listener {
        let entry = Entry::Joined { queue: parts.state.queues[peer.queue].id, listener };
        parts.store.journal.record(&entry);
        parts.state.apply(&entry);
        super::confine::apply_to_peer(network, &mut parts.state, neighbour);
    }
    parts.connections.finish_handshake(key);
    if let Endpoint::Connector(index) = link.endpoint {
        parts.links.connectors[index].met = Some(neighbour);
    }
    parts.links.serial += 1;
    link.stage = Stage::Joined(Box::new(Joined {
        neighbour,
        confinement,
        introduced: 0,
        has_overstepped: false,
        renewed: Default::default(),
        serial: parts.links.serial,
        since: now,
        compression: network.compressor.as_ref().filter(|_| terms.compression).map(|compressor| compressor.open()),
        control: Vec::new(),
        next_ping: Some(now),
        round_trip: Duration::ZERO,
        probe: None,
        announcer: Default::default(),
        staged: None,
        sender: Sender::new(terms.window),
        throttle: Throttle::new(terms.bandwidth),
        turns: Default::default(),
        blocked: Vec::new(),
        receiver: Default::default(),
        refused: Default::default(),
        paced_until: now,
        allowance: super::survey::Allowance::new(terms.bandwidth),
        terms,
    }));
    routes::link_up(parts, key);
    Some(())
}

/// A link's timer has fired: closes it if it is overdue, and otherwise has it send what is due.
pub(crate) fn check(broker: &mut Broker, key: ConnectionKey) {
    let parts = &mut broker.parts;
    let (now, connection) = (parts.now(), &mut parts.connections[key]);
    // It is this router that is not listening.
    if connection.pause == Some(Pause::Store) {
        connection.heard = now;
    }
    let probe = parts.links.joined(key).map(|joined| {
        joined.probe.take_if(|(since, _)| connection.heard > *since);
        joined.probe.map(|(_, until)| until)
    });
    let text = match probe {
        None if connection.deadline.is_some_and(|at| at <= now) => {
            "the handshake took longer than the stage-valid-timeout"
        }
        Some(Some(until)) if until <= now => "it did not answer when another link claimed its router's name",
        Some(_) if connection.next_deadline().is_some_and(|at| at <= now) => "five keepalives were missed",
        _ => {
            parts.timers.set(Timer::Connection(key), earlier(connection.next_deadline(), probe.flatten()));
            return parts.connections.port(key).wake();
        }
    };
    close(broker, key, Cause::fault(None, text));
}

/// Tells the peer and the log why a link ends, and undoes what depended on it.
pub(crate) fn closed(parts: &mut Parts, key: ConnectionKey, cause: &str, fault: bool) {
    let Some(link) = parts.links.open.remove(&key) else { return };
    parts.links.confirming.remove(&key);
    let mut port = parts.connections.port(key);
    port.write_raw(|out| Frame::Close { fault, cause }.encode(out));
    let (peer, endpoint) = (port.connection.peer, link.endpoint.settings(&parts.settings.network).name.clone());
    let lasted = link.joined().is_some_and(|joined| joined.since + LASTED <= parts.now());
    let router = link.joined().map(|joined| joined.terms.name.clone());
    let claimed = if let Stage::Opening(_, claimed) = &link.stage { claimed.clone() } else { None };
    if let Some(joined) = link.joined() {
        let listener = matches!(link.endpoint, Endpoint::Listener(_)).then(|| endpoint.clone());
        let last = LastLink { listener, address: peer, heard: parts.connections[key].heard, cause: cause.into() };
        parts.state.network[joined.neighbour].last_link = Some(Box::new(last));
    }
    parts.report.event(Event::LinkDown { router: router.or(claimed), peer, endpoint, cause: cause.into(), fault });

    if let Endpoint::Connector(index) = link.endpoint {
        parts.links.connectors[index].last_error = Some(cause.into());
        dial::retry(parts, index, lasted);
    }
    if let Stage::Joined(mut joined) = link.stage {
        routes::link_down(parts, key, joined.neighbour);
        receipts::undo(parts, joined.sender.pause(), Some(joined.neighbour));
        receipts::store_mail(parts, joined.neighbour);
    }
}
