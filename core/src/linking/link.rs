//! One link's state.

use alloc::{boxed::Box, collections::VecDeque, string::String, vec::Vec};
use core::time::Duration;

use spinetail_proto_routing::{
    Deframer, Position, Version,
    announce::Announcer,
    compression::Compression,
    flow::{Receiver, Sender, Throttle},
    handshake::{Handshake, Terms},
};

use crate::{LinkSettings, NetworkSettings, clock::Time, journal::Batch, message::Number, network::PeerKey};

/// The listener or the connector that a link belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Endpoint {
    Listener(usize),
    Connector(usize),
}

impl Endpoint {
    pub(super) fn settings(self, network: &NetworkSettings) -> &LinkSettings {
        match self {
            Self::Listener(index) => &network.listeners[index],
            Self::Connector(index) => &network.connectors[index].link,
        }
    }
}

/// A transfer that the neighbour has not confirmed.
#[derive(Clone, Copy, Debug)]
pub(super) enum Open {
    Own { peer: PeerKey, last: Position, round: u32 },
    Transit { peer: PeerKey, number: Number, messages: u64 },
}

/// An update of an interest whose last frame has not come.
#[derive(Debug)]
pub(super) struct Staged {
    pub(super) router: String,
    pub(super) version: Version,
    pub(super) since: Option<u64>,
    pub(super) changes: Vec<u8>,
}

/// A link that is up.
#[derive(Debug)]
pub(super) struct Joined {
    pub(super) neighbour: PeerKey,
    pub(super) terms: Terms,
    pub(super) confinement: Option<super::Confinement>,
    /// The routers that it has made known, and whether the log has heard that it spoke for one that it may not.
    pub(super) introduced: u32,
    pub(super) has_overstepped: bool,
    /// The routers that have been asked for their interest because their grants have changed.
    pub(super) renewed: alloc::collections::BTreeSet<PeerKey>,
    pub(super) serial: u64,
    pub(super) since: Time,
    pub(super) compression: Option<Box<dyn Compression>>,
    /// Answers that go out before anything else.
    pub(super) control: Vec<u8>,

    pub(super) next_ping: Option<Time>,
    pub(super) round_trip: Duration,
    /// Another link claims its router's name. It is closed at the second time, unless it was heard after the first.
    pub(super) probe: Option<(Time, Time)>,

    pub(super) announcer: Announcer,
    pub(super) staged: Option<Staged>,

    pub(super) sender: Sender<Open>,
    pub(super) throttle: Throttle,
    /// Routers with something to send on it, and those of them that wait for its window.
    pub(super) turns: VecDeque<PeerKey>,
    pub(super) blocked: Vec<PeerKey>,

    pub(super) receiver: Receiver<Batch>,
    /// The destination and the size of the transfer that must fit before the paused sender may go on.
    pub(super) refused: (Box<str>, u64),
    /// Flow control confirms nothing before this.
    pub(super) paced_until: Time,

    pub(super) allowance: super::survey::Allowance,
}

#[derive(Debug)]
pub(super) enum Stage {
    /// With the name that the peer has claimed, for the log.
    Opening(Box<Handshake>, Option<String>),
    Joined(Box<Joined>),
}

#[derive(Debug)]
pub(super) struct Link {
    pub(super) endpoint: Endpoint,
    pub(super) stage: Stage,
    /// For the socket's bytes, and for those that were compressed.
    pub(super) deframers: [Deframer; 2],
}

impl Link {
    pub(super) fn joined(&self) -> Option<&Joined> {
        if let Stage::Joined(joined) = &self.stage { Some(joined) } else { None }
    }

    pub(super) fn joined_mut(&mut self) -> Option<&mut Joined> {
        if let Stage::Joined(joined) = &mut self.stage { Some(joined) } else { None }
    }

    pub(super) fn staged_bytes(&self) -> usize {
        self.joined().and_then(|joined| joined.staged.as_ref()).map_or(0, |staged| staged.changes.len())
    }

    pub(super) fn buffered_bytes(&self) -> usize {
        let held = |joined: &Joined| joined.control.len() + self.staged_bytes();
        self.deframers.iter().map(Deframer::buffered_bytes).sum::<usize>() + self.joined().map_or(0, held)
    }
}

impl super::Links {
    pub(super) fn joined(&mut self, key: crate::connection::ConnectionKey) -> Option<&mut Joined> {
        self.open.get_mut(&key)?.joined_mut()
    }
}
