//! The simulated world: machines, the pipes between them and the outside, and time.
//!
//! It knows nothing of MQTT. Whoever drives it owns the outside ends of pipes, and learns what happens through
//! [`Observation`]s.

mod agenda;
mod clock;
mod disk;
mod event_loop;
mod lines;
mod network;
mod node;

use std::{
    collections::VecDeque,
    fmt,
    ops::{Index, IndexMut},
    time::Duration,
};

use spinetail_core::{DialTarget, Event, Lane, Now, OpenError, Router, Settings, Stats};

use self::{
    agenda::{Agenda, Due},
    lines::Lines,
    network::Network,
};
pub use self::{
    clock::START_OF_RUN,
    disk::{Backup, Disk, DiskFaults, DiskStep, SECTOR_BYTES},
    event_loop::pipe_of,
    lines::{Line, Server},
    network::{Ending, PipeFaults, Socket},
    node::{Halt, Node, NodeId},
};
use crate::{Trace, Violation, random::Random};

/// Something that has just happened in a [`World`].
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Observation {
    /// An outside socket may have bytes, room or an ending.
    Stirred(Socket),
    /// The alarm with this token has rung.
    Alarm(u64),
    /// A router was handed `bytes` more bytes from its `socket`.
    Read { socket: Socket, bytes: usize },
    /// A router had something for its log.
    Logged(NodeId, Event),
    /// A disk took a `step`.
    Disk { node: NodeId, lane: Lane, step: DiskStep, failed: bool },
    /// Recovery has ended, and the router serves.
    Started(NodeId),
    /// Recovery has failed, and the process has ended.
    FailedToStart(NodeId, OpenError),
    /// A router is told to shut down.
    Stopping(NodeId),
    /// A process has ended, with these last `stats` if its router was running.
    Halted { node: NodeId, halt: Halt, stats: Option<Stats> },
}

/// All that a node can touch outside itself.
struct Surroundings {
    agenda: Agenda,
    network: Network,
    lines: Lines,
    observations: VecDeque<Observation>,
}

/// Routers on simulated machines. Index it with a [`NodeId`] to reach one. The same seed and calls give the same run.
pub struct World {
    nodes: Vec<Node>,
    /// The node that holds each socket. The others are outside.
    owners: Vec<Option<NodeId>>,
    around: Surroundings,
    random: Random,
}

impl World {
    /// A world with no machines, at time zero.
    pub fn new(seed: u64, trace: Trace) -> Self {
        let mut random = Random::new(seed);
        let network = Network::new(random.fork());
        let around = Surroundings {
            agenda: Agenda::new(trace),
            network,
            lines: Lines::default(),
            observations: VecDeque::new(),
        };
        Self { nodes: Vec::new(), owners: Vec::new(), around, random }
    }

    /// Adds a machine with an empty disk. Its router is not yet started.
    ///
    /// Connectors reach it with the router's name as their `host`, and the index of a link listener as their `port`. A
    /// name that two routers share leads to the first. A bridge's `port` is the index of an MQTT listener.
    pub fn add_node(&mut self, settings: Settings) -> NodeId {
        let id = NodeId(self.nodes.len());
        self.around.lines.name(&settings.name, id);
        self.nodes.push(Node::new(id, settings, self.random.fork()));
        id
    }

    /// True time since the world began.
    pub fn now(&self) -> Duration {
        self.around.agenda.now
    }

    /// What has happened so far.
    pub fn trace(&self) -> &Trace {
        &self.around.agenda.trace
    }

    /// Ends the world, and keeps what happened.
    pub fn into_trace(self) -> Trace {
        self.around.agenda.trace
    }

    /// Adds a line to the trace.
    pub fn note(&mut self, what: fmt::Arguments<'_>) {
        self.around.agenda.note(what);
    }

    /// Runs until there is something to observe, or gives `None` when the time is `limit`.
    pub fn run_until(&mut self, limit: Duration) -> Result<Option<Observation>, Violation> {
        loop {
            if let Some(observation) = self.around.observations.pop_front() {
                return Ok(Some(observation));
            }
            match self.around.agenda.next(limit) {
                None => return Ok(None),
                Some(Due::Alarm(token)) => return Ok(Some(Observation::Alarm(token))),
                Some(Due::Socket(socket)) => match self.owners[socket.index()] {
                    Some(node) => self.nodes[node.0].stir(socket, &mut self.around.agenda),
                    None => return Ok(Some(Observation::Stirred(socket))),
                },
                Some(Due::Turn(node)) => self.nodes[node.0].turn(&mut self.around)?,
                Some(Due::Timeout(node)) => self.nodes[node.0].check_timeout(&mut self.around.agenda),
                Some(Due::Dial(node, number)) => self.end_dial(node, number),
                Some(Due::DiskStep(node, job)) => self.nodes[node.0].step_disk(job, &mut self.around),
            }
        }
    }

    /// Asks for an [`Observation::Alarm`].
    pub fn set_alarm(&mut self, after: Duration, token: u64) {
        self.around.agenda.plan(self.now() + after, Due::Alarm(token));
    }

    /// Starts a node's process, unless it has one.
    pub fn start(&mut self, node: NodeId) {
        self.nodes[node.0].start(&mut self.around);
    }

    /// Ends a node's process. Power can also be cut while there is none.
    pub fn halt(&mut self, node: NodeId, halt: Halt) {
        self.nodes[node.0].halt(halt, &mut self.around);
    }

    /// A node's wall clock, as time since 1970.
    pub fn wall_clock(&self, node: NodeId) -> Duration {
        self[node].clock.read(self.now()).wall
    }

    /// Makes a node's wall clock jump.
    pub fn set_wall_clock(&mut self, node: NodeId, since_1970: Duration) {
        self.note(format_args!("{node} has its wall clock set to {} s", since_1970.as_secs()));
        self.nodes[node.0].clock.set_wall(self.around.agenda.now, since_1970);
    }

    /// Opens a pipe from outside to a node's listener. It is reset if the node is not serving.
    pub fn dial(&mut self, node: NodeId, listener: usize, faults: PipeFaults) -> Socket {
        let socket = self.around.network.open(faults);
        self.owners.extend([None, Some(node)]);
        self.nodes[node.0].accept(socket.peer(), listener, &mut self.around);
        socket
    }

    /// Gives an operator's command to a node's router, if it is running.
    pub fn operate<T>(&mut self, node: NodeId, command: impl FnOnce(&mut Router, Now) -> T) -> Option<T> {
        self.nodes[node.0].operate(&mut self.around.agenda, command)
    }

    /// The line between two machines. A change holds for the dials that come after it.
    pub fn line(&mut self, one: NodeId, other: NodeId) -> &mut Line {
        self.around.lines.between(one, other)
    }

    /// Breaks the links between two machines. Each end is reset within `silence`, and is half-open until then.
    pub fn sever_links(&mut self, one: NodeId, other: NodeId, silence: Duration) {
        for socket in std::mem::take(&mut self.line(one, other).sockets) {
            self.sever(socket, silence);
        }
    }

    /// The server that bridges reach with this `host`. It exists from the first call on.
    pub fn server(&mut self, host: &str) -> &mut Server {
        self.around.lines.servers.entry(host.into()).or_default()
    }

    fn dial_server(&mut self, node: NodeId, host: &str) -> Result<Socket, &'static str> {
        let server = self.around.lines.servers.get_mut(host).ok_or("no such host")?;
        if server.is_cut || server.is_down {
            return Err(if server.is_cut { "timed out" } else { "connection refused" });
        }
        let socket = self.around.network.open(PipeFaults::default());
        self.owners.extend([Some(node), None]);
        server.accepted.push_back(socket.peer());
        Ok(socket)
    }

    fn end_dial(&mut self, node: NodeId, number: u64) {
        let Some(dial) = self.nodes[node.0].take_dial(number) else { return };
        let (listener, is_bridge) = (usize::from(dial.port), matches!(dial.target, DialTarget::Bridge(_)));
        let listeners = |to: &Settings| if is_bridge { to.listeners.len() } else { to.network.listeners.len() };
        let result = match self.around.lines.resolve(&dial.host) {
            None => self.dial_server(node, &dial.host),
            Some(to) if self.line(node, to).is_cut => Err("timed out"),
            Some(to) if !self[to].is_serving() || listener >= listeners(&self[to].settings) => {
                Err("connection refused")
            }
            Some(to) => {
                let line = self.around.lines.between(node, to);
                let socket = self.around.network.open(line.pipes);
                line.sockets.push(socket);
                self.owners.extend([Some(node), Some(to)]);
                let accept = if is_bridge { Node::accept } else { Node::accept_link };
                accept(&mut self.nodes[to.0], socket.peer(), listener, &mut self.around);
                Ok(socket)
            }
        };
        self.nodes[node.0].end_dial(dial, result, &mut self.around);
    }

    /// Writes as much as fits. If that is not all, the socket is stirred when there is room.
    pub fn write(&mut self, socket: Socket, bytes: &[u8]) -> usize {
        self.around.network.write(&mut self.around.agenda, socket, bytes)
    }

    /// Appends the bytes that have arrived, and tells if they were the last.
    pub fn read(&mut self, socket: Socket, to: &mut Vec<u8>) -> Option<Ending> {
        self.around.network.read(&mut self.around.agenda, socket, usize::MAX, to)
    }

    /// Closes the sending side of a socket.
    pub fn finish(&mut self, socket: Socket) {
        self.around.network.finish(&mut self.around.agenda, socket);
    }

    /// Closes a socket. What it has written still arrives.
    pub fn close(&mut self, socket: Socket) {
        self.around.network.close(&mut self.around.agenda, socket);
    }

    /// Breaks a socket's pipe. Each end is reset within `silence`, and is half-open until then.
    pub fn sever(&mut self, socket: Socket, silence: Duration) {
        self.note(format_args!("pipe {} is severed", socket.pipe()));
        self.around.network.sever(&mut self.around.agenda, socket, silence);
    }

    /// Breaks a socket's pipe at once, so that none of what it has written is read from now on.
    pub fn abort(&mut self, socket: Socket) {
        self.around.network.recall(socket);
        self.sever(socket, Duration::ZERO);
    }
}

impl Index<NodeId> for World {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node.0]
    }
}

impl IndexMut<NodeId> for World {
    fn index_mut(&mut self, node: NodeId) -> &mut Node {
        &mut self.nodes[node.0]
    }
}
