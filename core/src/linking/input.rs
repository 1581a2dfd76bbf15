//! Cuts a link's bytes into frames, and sends each to the code for its kind. A bad frame closes its link, and no other.

use alloc::{
    format,
    string::{String, ToString},
    vec::Vec,
};
use core::mem;

use spinetail_proto_routing::{Deframer, Error, Frame, handshake::MAX_FRAME_BYTES};

use super::{
    announce, arrive, confine, join,
    link::{Link, Stage},
    receipts, routes, survey,
};
use crate::{
    broker::{Broker, Cause, close},
    clock::Time,
    connection::ConnectionKey,
};

/// A peer that has left this many bytes of answers unread is not listening.
const MAX_CONTROL_BYTES: usize = 32 << 20;
/// No more of the peer's own words are logged.
const MAX_CAUSE_CHARS: usize = 300;

enum End {
    Broken(Error),
    Refused(String),
    ByPeer(Cause),
}

impl From<Error> for End {
    fn from(error: Error) -> Self {
        Self::Broken(error)
    }
}

/// Takes more of a link's input.
pub(crate) fn feed(broker: &mut Broker, key: ConnectionKey, bytes: &[u8]) {
    let parts = &mut broker.parts;
    let Some(link) = parts.links.open.get_mut(&key).filter(|_| !bytes.is_empty()) else { return };
    parts.connections[key].heard = parts.store.journal.now();
    let (mut deframers, written) = (mem::take(&mut link.deframers), parts.store.journal.total_bytes());
    let [outer, inner] = &mut deframers;
    let result = frames(broker, key, outer, Some(inner), bytes);

    let parts = &mut broker.parts;
    let Some(link) = parts.links.open.get_mut(&key) else { return };
    link.deframers = deframers;
    let is_stranger = matches!(&link.stage, Stage::Opening(handshake, None) if !handshake.has_heard_hello());
    let cause = match result {
        // A store that fails must not stop the control frames, and it refuses transfers anyway.
        Ok(())
            if parts.store.journal.total_bytes() > written
                && parts.store.is_congested()
                && !parts.store.is_failing() =>
        {
            return parts.connections.port(key).stall();
        }
        Ok(()) => return,
        Err(End::Broken(_)) if is_stranger => Cause::fault(None, Error::Foreign.to_string()),
        Err(End::Broken(error)) => Cause::fault(None, error.to_string()),
        Err(End::Refused(cause)) => Cause::fault(None, cause),
        Err(End::ByPeer(cause)) => cause,
    };
    close(broker, key, cause);
}

/// Handles the frames in `bytes`. Compressed ones may be among them if there is an `inner` deframer.
fn frames(
    broker: &mut Broker,
    key: ConnectionKey,
    deframer: &mut Deframer,
    mut inner: Option<&mut Deframer>,
    mut bytes: &[u8],
) -> Result<(), End> {
    let mut inflated = Vec::new();
    while let Some(link) = broker.parts.links.open.get_mut(&key) {
        let limit = match link.stage {
            Stage::Opening(..) => MAX_FRAME_BYTES,
            Stage::Joined(_) => join::own_limits(&broker.parts.settings.network, link.endpoint).frame_bytes(),
        };
        let Some(body) = deframer.next(&mut bytes, limit)? else { break };
        match (Frame::decode(body)?, link) {
            (Frame::Close { fault, cause }, _) => {
                let text =
                    format!("the other side said: {:?}", cause.chars().take(MAX_CAUSE_CHARS).collect::<String>());
                return Err(End::ByPeer(if fault { Cause::fault(None, text) } else { Cause::routine(None, text) }));
            }
            (frame, Link { stage: Stage::Opening(..), .. }) => {
                join::handshake(broker, key, &frame).map_err(End::Refused)?
            }
            (Frame::Compressed(piece), Link { stage: Stage::Joined(joined), .. }) => {
                let (compression, inner) = joined
                    .compression
                    .as_mut()
                    .zip(inner.as_deref_mut())
                    .ok_or(Error::Protocol("a compressed frame is out of place"))?;
                inflated.clear();
                compression.inflate(piece, &mut inflated)?;
                // A frame's length takes four bytes.
                let saved = inflated.len() as i64 - body.len() as i64 - 4;
                broker.parts.state.network[joined.neighbour].compression_saved[0] += saved;
                frames(broker, key, inner, None, &inflated)?;
            }
            (frame, _) => handle(broker, key, &frame, body)?,
        }
        broker.end_operation();
    }
    Ok(())
}

fn handle(broker: &mut Broker, key: ConnectionKey, frame: &Frame<'_>, body: &[u8]) -> Result<(), Error> {
    let parts = &mut broker.parts;
    let now = parts.now();
    if !confine::admits(parts, key, frame)? {
        return arrive::disregard(parts, key, frame);
    }
    let Some(joined) = parts.links.joined(key) else { return Ok(()) };
    if joined.control.len() > MAX_CONTROL_BYTES {
        return Err(Error::Protocol("the peer does not read the answers that it asks for"));
    }
    joined.probe = None;
    match *frame {
        Frame::Ping { token, clock } => {
            Frame::Pong { token }.encode(&mut joined.control);
            parts.state.retained.witness(clock);
        }
        Frame::Pong { token } => joined.round_trip = now.since(Time::from_millis(token)),
        Frame::Route(ref route) => routes::learn(parts, key, route),
        Frame::Interest { router, ref update, more } => announce::interest(parts, key, router, update, more)?,
        Frame::Want { router, have } => {
            let network = &parts.state.network;
            if let Some(destination) =
                network.find(router).map(|key| key.number()).or((*network.name == *router).then_some(0))
            {
                joined.announcer.wanted(destination, have);
            }
        }
        Frame::Outdated { router, held, hops_left } => announce::outdated(parts, router, held, hops_left),
        Frame::Transfer(..) | Frame::Datagram(..) => arrive::envelope(broker, key, frame, body)?,
        Frame::Confirm { transfers } => {
            let confirmed = joined.sender.confirm(transfers, now.millis())?;
            joined.turns.extend(joined.blocked.drain(..));
            receipts::confirmed(parts, confirmed);
        }
        Frame::Pause => {
            Frame::Paused.encode(&mut joined.control);
            let undone = joined.sender.pause();
            receipts::undo(parts, undone, None);
        }
        Frame::Paused => joined.receiver.paused()?,
        Frame::Resume => {
            joined.sender.resume();
            joined.turns.extend(joined.blocked.drain(..));
        }
        Frame::Receipt(ref receipt) => receipts::take(parts, receipt),
        Frame::Survey(ref request) => survey::request(parts, key, request),
        Frame::Report(ref report) => survey::report(parts, key, report),
        Frame::Hello { .. } | Frame::Proof(_) | Frame::Close { .. } | Frame::Compressed(_) => {
            return Err(Error::Protocol("a frame of the handshake came after its end"));
        }
    }
    broker.parts.connections.port(key).wake();
    Ok(())
}
