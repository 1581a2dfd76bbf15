//! Which machines can reach each other, and over what.
//!
//! Fault model: a dial takes one round trip, or its whole timeout if its line is cut. It is refused if no router serves
//! at the other end.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use spinetail_core::Dial;

use super::{
    NodeId, PipeFaults, Socket,
    agenda::{Agenda, Due},
};

/// What lies between two machines. The default is instant and sound.
#[derive(Debug, Default)]
pub struct Line {
    /// How each link on it treats its bytes.
    pub pipes: PipeFaults,
    /// Dials time out.
    pub is_cut: bool,
    /// One end of each pipe that has not been severed.
    pub(super) sockets: Vec<Socket>,
}

/// A server that is no router. Whoever drives the world serves its sockets.
#[derive(Debug, Default)]
pub struct Server {
    /// Dials time out.
    pub is_cut: bool,
    /// Dials are refused.
    pub is_down: bool,
    /// When each dial began.
    pub dials: Vec<Duration>,
    /// Its ends of new pipes.
    pub accepted: VecDeque<Socket>,
}

#[derive(Debug, Default)]
pub(super) struct Lines {
    pub(super) servers: BTreeMap<String, Server>,
    hosts: BTreeMap<String, NodeId>,
    lines: BTreeMap<(NodeId, NodeId), Line>,
    dials: u64,
}

impl Lines {
    pub(super) fn name(&mut self, host: &str, node: NodeId) {
        self.hosts.entry(host.into()).or_insert(node);
    }

    pub(super) fn resolve(&self, host: &str) -> Option<NodeId> {
        self.hosts.get(host).copied()
    }

    pub(super) fn between(&mut self, one: NodeId, other: NodeId) -> &mut Line {
        self.lines.entry((one.min(other), one.max(other))).or_default()
    }

    /// Plans the end of a dial, and gives its number.
    pub(super) fn begin_dial(&mut self, agenda: &mut Agenda, from: NodeId, dial: &Dial) -> u64 {
        let line = self.resolve(&dial.host).map(|to| self.between(from, to));
        let takes = line.map(|line| if line.is_cut { dial.timeout } else { 2 * line.pipes.latency });
        let takes = self.servers.get_mut(&dial.host).map_or(takes, |server| {
            server.dials.push(agenda.now);
            server.is_cut.then_some(dial.timeout)
        });
        self.dials += 1;
        agenda.plan(agenda.now + takes.unwrap_or_default(), Due::Dial(from, self.dials));
        self.dials
    }
}
