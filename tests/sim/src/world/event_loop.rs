//! What a runtime does with a running router: one turn after another, through the public seam only.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{Ipv4Addr, SocketAddr},
};

use spinetail_core::{ConnectionId, Dial, DiskError, DiskJob, Flow, Now, Output, Router};

use super::{Ending, NodeId, Observation, Socket, Surroundings, disk::Disk};

/// The address under which a router knows the far end of `pipe`.
pub(super) fn address_of(pipe: usize) -> SocketAddr {
    (Ipv4Addr::from_bits(0x0a00_0000 | pipe as u32), 50_000).into()
}

/// The pipe of a peer that a router names in an event.
pub fn pipe_of(peer: SocketAddr) -> Option<usize> {
    let SocketAddr::V4(peer) = peer else { return None };
    Some((peer.ip().to_bits() & 0x00ff_ffff) as usize)
}

struct Connection {
    id: ConnectionId,
    output: Output,
    input_bytes_per_turn: usize,
    input_ended: bool,
}

pub(super) struct EventLoop {
    pub(super) router: Router,
    pub(super) finished_jobs: Vec<(DiskJob, Result<(), DiskError>)>,
    /// Sockets to look at in the next turn.
    pub(super) stirred: BTreeSet<Socket>,
    /// The dials that are under way.
    pub(super) dials: BTreeMap<u64, Dial>,
    node: NodeId,
    connections: BTreeMap<Socket, Connection>,
    sockets: BTreeMap<ConnectionId, Socket>,
    buffer: Vec<u8>,
    /// Whether this turn has moved any bytes, disk work or connection.
    progress: bool,
}

impl EventLoop {
    pub(super) fn new(node: NodeId, router: Router) -> Self {
        Self {
            router,
            finished_jobs: Vec::new(),
            stirred: BTreeSet::new(),
            dials: BTreeMap::new(),
            node,
            connections: BTreeMap::new(),
            sockets: BTreeMap::new(),
            buffer: Vec::new(),
            progress: false,
        }
    }

    pub(super) fn sockets(&self) -> impl Iterator<Item = Socket> {
        self.connections.keys().copied()
    }

    /// Serves a socket that the router has been told of.
    pub(super) fn adopt(&mut self, id: ConnectionId, socket: Socket, input_bytes_per_turn: usize) {
        let connection = Connection { id, output: Output::default(), input_bytes_per_turn, input_ended: false };
        self.connections.insert(socket, connection);
        self.sockets.insert(id, socket);
    }

    /// Tells whether the turn did anything.
    pub(super) fn turn(&mut self, now: Now, disk: &mut Disk, around: &mut Surroundings) -> bool {
        self.progress = !self.finished_jobs.is_empty();
        let mut served = std::mem::take(&mut self.stirred);
        for &socket in &served {
            self.read(now, socket, around);
        }
        for (job, result) in self.finished_jobs.drain(..) {
            self.router.handle_disk(now, job, result);
        }
        self.router.handle_timeout(now);
        self.collect_ready(&mut served);
        for socket in served {
            self.write(now, socket, around);
        }
        while let Some(job) = self.router.poll_disk() {
            self.progress = true;
            disk.submit(&mut around.agenda, job);
        }
        while let Some(dial) = self.router.poll_dial() {
            self.progress = true;
            self.dials.insert(around.lines.begin_dial(&mut around.agenda, self.node, &dial), dial);
        }
        self.report(around);
        let mut again = std::mem::take(&mut self.stirred);
        self.collect_ready(&mut again);
        self.stirred = again;
        self.progress
    }

    fn collect_ready(&mut self, sockets: &mut BTreeSet<Socket>) {
        while let Some(id) = self.router.poll_ready() {
            sockets.extend(self.sockets.get(&id));
        }
    }

    pub(super) fn report(&mut self, around: &mut Surroundings) {
        while let Some(event) = self.router.poll_event() {
            around.agenda.note(format_args!("{} logs: {event}", self.node));
            around.observations.push_back(Observation::Logged(self.node, event));
        }
    }

    fn read(&mut self, now: Now, socket: Socket, around: &mut Surroundings) {
        let Some(connection) = self.connections.get_mut(&socket) else { return };
        let (id, flow) = (connection.id, self.router.flow(connection.id));
        if !matches!(flow, Flow::Open | Flow::Finish) {
            return;
        }
        self.buffer.clear();
        let ending = around.network.read(&mut around.agenda, socket, connection.input_bytes_per_turn, &mut self.buffer);
        self.progress |= !self.buffer.is_empty();
        if flow == Flow::Open && !self.buffer.is_empty() {
            around.observations.push_back(Observation::Read { socket, bytes: self.buffer.len() });
            self.router.handle_bytes(now, id, &self.buffer);
        }
        match ending {
            Some(Ending::Finished) if flow == Flow::Open && !connection.input_ended => {
                connection.input_ended = true;
                self.router.handle_end_of_input(now, id);
            }
            Some(Ending::Finished) if flow == Flow::Open || !connection.output.is_empty() => {}
            Some(_) => self.close(now, socket, around),
            None => {}
        }
        // At once, so that observers see each event in its place among the reads.
        self.report(around);
    }

    fn write(&mut self, now: Now, socket: Socket, around: &mut Surroundings) {
        let Some(connection) = self.connections.get_mut(&socket) else { return };
        let Surroundings { agenda, network, .. } = around;
        let mut flush = |output: &mut Output| {
            let mut written = 0;
            for chunk in output.chunks() {
                let taken = network.write(agenda, socket, chunk);
                agenda.trace.absorb(agenda.now, &chunk[..taken]);
                written += taken;
                if taken < chunk.len() {
                    break;
                }
            }
            output.advance(written);
            self.progress |= written > 0;
        };
        flush(&mut connection.output);
        let flow = if connection.output.is_empty() {
            let flow = self.router.poll_transmit(now, connection.id, &mut connection.output);
            flush(&mut connection.output);
            flow
        } else {
            self.router.flow(connection.id)
        };
        match flow {
            Flow::Abort => self.close(now, socket, around),
            _ if !connection.output.is_empty() && network.is_reset(agenda, socket) => self.close(now, socket, around),
            Flow::Finish if connection.output.is_empty() => network.finish(agenda, socket),
            _ => {}
        }
        // Input that is left over, or arrived during a pause, wakes nobody by itself.
        if let Some(connection) = self.connections.get(&socket)
            && (flow == Flow::Open && !connection.input_ended || flow == Flow::Finish && connection.output.is_empty())
            && around.network.is_readable(&around.agenda, socket)
        {
            self.stirred.insert(socket);
        }
    }

    fn close(&mut self, now: Now, socket: Socket, around: &mut Surroundings) {
        if let Some(connection) = self.connections.remove(&socket) {
            self.progress = true;
            self.sockets.remove(&connection.id);
            self.router.handle_closed(now, connection.id);
            around.network.close(&mut around.agenda, socket);
        }
    }
}
