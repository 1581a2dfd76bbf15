//! Scripted runs: routers, and clients that do exactly what a test says.

mod network;
mod operator;

use std::{
    collections::{BTreeMap, VecDeque},
    fmt::Debug,
    time::Duration,
};

use spinetail_core::{Event, OpenError, Settings, Stats};
use spinetail_wire::{
    Ack, AckKind, ConnAck, Connect, Disconnect, Encode, Filter, Publish, ServerPacket, Subscribe, Version,
};

use crate::{Disk, Halt, NodeId, Observation, PipeFaults, Trace, Violation, World, peer::Peer};

/// How long, in simulated time, a [`Scenario`] waits for a packet.
pub const PATIENCE: Duration = Duration::from_millis(500);

/// How many lines of the trace a failing scenario prints.
const TRACE_TAIL: usize = 60;

/// One connection of a [`Scenario`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Client(usize);

struct Connection {
    peer: Peer,
    inbox: VecDeque<ServerPacket>,
    stalled: bool,
    last_id: u16,
}

/// A router on a simulated machine, for tests. Time passes only inside its methods, and costs nothing.
///
/// More routers come with [`add_router`](Self::add_router). "The router" is then the one chosen with [`at`](Self::at).
///
/// # Panics
///
/// A method panics when the router does not do what the method says. Any panic prints the end of the trace.
pub struct Scenario {
    world: World,
    node: NodeId,
    /// By pipe.
    connections: BTreeMap<usize, Connection>,
    /// By node.
    events: Vec<Vec<Event>>,
    open_error: Option<OpenError>,
}

impl Scenario {
    /// Starts a router on an empty disk.
    pub fn new(settings: Settings) -> Self {
        Self::with_seed(settings, 0)
    }

    /// The seed decides disk timing, and what a power cut keeps.
    pub fn with_seed(settings: Settings, seed: u64) -> Self {
        let mut world = World::new(seed, Trace::with_text());
        let node = world.add_node(settings);
        let mut scenario =
            Self { world, node, connections: BTreeMap::new(), events: vec![Vec::new()], open_error: None };
        scenario.start();
        scenario
    }

    /// Starts the router after a [`halt`](Self::halt), and waits until it serves.
    #[track_caller]
    pub fn start(&mut self) {
        self.try_start().expect("the router should start");
    }

    /// As [`start`](Self::start), for a store that the router may refuse.
    #[track_caller]
    pub fn try_start(&mut self) -> Result<(), OpenError> {
        self.world.start(self.node);
        let ended = self.wait(Duration::from_secs(600), |s| s.world[s.node].is_serving() || s.open_error.is_some());
        assert!(ended, "recovery does not end");
        self.advance(Duration::ZERO);
        self.open_error.take().map_or(Ok(()), Err)
    }

    /// Ends the router's process, and waits until it is gone.
    #[track_caller]
    pub fn halt(&mut self, halt: Halt) {
        self.world.halt(self.node, halt);
        assert!(self.wait(Duration::from_secs(60), |s| s.world[s.node].is_down()), "the router does not stop");
    }

    /// Halts the router and starts it again at once.
    #[track_caller]
    pub fn restart(&mut self, halt: Halt) {
        self.halt(halt);
        self.start();
    }

    /// Lets time pass.
    pub fn advance(&mut self, span: Duration) {
        self.wait(span, |_| false);
    }

    /// The machine's disk, to look at, fill, fault or damage.
    pub fn disk(&mut self) -> &mut Disk {
        &mut self.world[self.node].disk
    }

    /// The machine's wall clock, as time since 1970.
    pub fn wall_clock(&self) -> Duration {
        self.world.wall_clock(self.node)
    }

    /// Makes the wall clock jump.
    pub fn set_wall_clock(&mut self, since_1970: Duration) {
        self.world.set_wall_clock(self.node, since_1970);
    }

    /// The running router's counters.
    #[track_caller]
    pub fn stats(&self) -> Stats {
        self.world[self.node].stats().expect("the router should be running")
    }

    /// All that the router has logged, over all its starts.
    pub fn events(&self) -> &[Event] {
        &self.events[self.node.index()]
    }

    /// All that the scenario is built on.
    pub fn world(&mut self) -> &mut World {
        &mut self.world
    }

    /// What has happened so far.
    pub fn trace(&self) -> &Trace {
        self.world.trace()
    }

    /// Opens a connection, and sends nothing.
    pub fn dial(&mut self, name: &str, version: Version) -> Client {
        let peer = Peer::new(name.into(), self.world.dial(self.node, 0, PipeFaults::default()), version);
        let pipe = peer.socket.pipe();
        self.connections.insert(pipe, Connection { peer, inbox: VecDeque::new(), stalled: false, last_id: 0 });
        Client(pipe)
    }

    /// Connects a client, which must be accepted.
    #[track_caller]
    pub fn connect(&mut self, version: Version, connect: Connect) -> Client {
        self.connect_with_ack(version, connect).0
    }

    /// As [`connect`](Self::connect), and gives the CONNACK too.
    #[track_caller]
    pub fn connect_with_ack(&mut self, version: Version, connect: Connect) -> (Client, ConnAck) {
        let client = self.dial(&connect.client_id, version);
        self.send(client, &connect);
        match self.receive(client) {
            Some(ServerPacket::ConnAck(connack)) if connack.reason == 0 => (client, connack),
            other => panic!("expected a CONNACK that accepts, and got {other:?}"),
        }
    }

    /// Sends a packet, and does not wait.
    pub fn send(&mut self, client: Client, packet: &(impl Encode + Debug)) {
        connection(&mut self.connections, client.0).peer.send(&mut self.world, packet);
    }

    /// The client's next packet, if one comes within [`PATIENCE`].
    pub fn receive(&mut self, client: Client) -> Option<ServerPacket> {
        self.take(client, |_| true)
    }

    /// The client's next packet must be this one.
    #[track_caller]
    pub fn expect(&mut self, client: Client, packet: ServerPacket) {
        assert_eq!(self.receive(client), Some(packet));
    }

    /// Subscribes, and waits until the filter is granted.
    #[track_caller]
    pub fn subscribe(&mut self, client: Client, filter: &str, qos: u8) {
        let id = self.next_id(client);
        self.send(client, &Subscribe::new(id, [Filter::new(filter, qos)]));
        match self.take(client, |packet| matches!(packet, ServerPacket::SubAck(_))) {
            Some(ServerPacket::SubAck(ack)) if ack.id == id && ack.reasons == [qos] => {}
            other => panic!("expected {filter} to be granted at QoS {qos}, and got {other:?}"),
        }
    }

    /// Publishes under a new packet id, through the whole exchange. Gives the reason code of the PUBACK or PUBREC, which
    /// is 0 for success, or `None` at QoS 0 or if none came within [`PATIENCE`].
    #[track_caller]
    pub fn publish(&mut self, client: Client, publish: Publish) -> Option<u8> {
        let (qos, id) = (publish.qos, if publish.qos == 0 { 0 } else { self.next_id(client) });
        self.send(client, &publish.id(id));
        if qos == 0 {
            return None;
        }
        let reason = self.take_ack(client, if qos == 1 { AckKind::PubAck } else { AckKind::PubRec }, id)?;
        if qos == 2 && reason < 0x80 {
            self.send(client, &Ack::new(AckKind::PubRel, id));
            assert_eq!(self.take_ack(client, AckKind::PubComp, id), Some(0), "expected a PUBCOMP");
        }
        Some(reason)
    }

    /// Takes and acknowledges messages until none comes within [`PATIENCE`].
    pub fn consume(&mut self, client: Client) -> Vec<Publish> {
        let mut messages = Vec::new();
        let wanted = |packet: &ServerPacket| {
            matches!(packet, ServerPacket::Publish(_) | ServerPacket::Ack(Ack { kind: AckKind::PubRel, .. }))
        };
        while let Some(packet) = self.take(client, wanted) {
            match packet {
                ServerPacket::Publish(publish) => {
                    match publish.qos {
                        0 => {}
                        1 => self.send(client, &Ack::new(AckKind::PubAck, publish.id)),
                        _ => self.send(client, &Ack::new(AckKind::PubRec, publish.id)),
                    }
                    messages.push(publish);
                }
                ServerPacket::Ack(release) => self.send(client, &Ack::new(AckKind::PubComp, release.id)),
                _ => {}
            }
        }
        messages
    }

    /// Makes the client stop reading its socket, or read again.
    pub fn set_stalled(&mut self, client: Client, stalled: bool) {
        connection(&mut self.connections, client.0).stalled = stalled;
        self.serve(client.0);
    }

    /// Sends DISCONNECT, and waits for the router to close.
    #[track_caller]
    pub fn disconnect(&mut self, client: Client) {
        self.send(client, &Disconnect::default());
        assert!(self.is_closed(client), "the router should close after a DISCONNECT");
    }

    /// Resets the connection with no DISCONNECT.
    pub fn hang_up(&mut self, client: Client) {
        self.world.abort(self.connections[&client.0].peer.socket);
        self.advance(Duration::ZERO);
    }

    /// Whether the router has closed the connection, or does within [`PATIENCE`].
    pub fn is_closed(&mut self, client: Client) -> bool {
        self.wait(PATIENCE, |s| s.connections[&client.0].peer.ended)
    }

    fn next_id(&mut self, client: Client) -> u16 {
        let last = &mut connection(&mut self.connections, client.0).last_id;
        *last = last.checked_add(1).unwrap_or(1);
        *last
    }

    /// The first packet that is `wanted`. The others stay for later.
    fn take(&mut self, client: Client, wanted: impl Fn(&ServerPacket) -> bool) -> Option<ServerPacket> {
        let position = |s: &Self| s.connections[&client.0].inbox.iter().position(&wanted);
        self.wait(PATIENCE, |s| position(s).is_some());
        let index = position(self)?;
        connection(&mut self.connections, client.0).inbox.remove(index)
    }

    fn take_ack(&mut self, client: Client, kind: AckKind, id: u16) -> Option<u8> {
        match self
            .take(client, |packet| matches!(packet, ServerPacket::Ack(ack) if (ack.kind, ack.id) == (kind, id)))?
        {
            ServerPacket::Ack(ack) => Some(ack.reason),
            _ => None,
        }
    }

    /// Tells whether `done` came true within `span`.
    fn wait(&mut self, span: Duration, done: impl Fn(&Self) -> bool) -> bool {
        let limit = self.world.now() + span;
        while !done(self) {
            match sound(self.world.run_until(limit)) {
                None => return done(self),
                Some(Observation::Stirred(socket)) => self.serve(socket.pipe()),
                Some(Observation::Logged(node, event)) => self.events[node.index()].push(event),
                Some(Observation::FailedToStart(_, error)) => self.open_error = Some(error),
                Some(_) => {}
            }
        }
        true
    }

    fn serve(&mut self, pipe: usize) {
        // A test serves the sockets of its own servers.
        let Some(Connection { peer, inbox, stalled, .. }) = self.connections.get_mut(&pipe) else { return };
        peer.flush(&mut self.world);
        if !*stalled && !peer.ended {
            peer.read(&mut self.world);
            inbox.extend(std::iter::from_fn(|| sound(peer.receive(&mut self.world))));
            if peer.ended {
                self.world.close(peer.socket);
            }
        }
    }
}

fn connection(connections: &mut BTreeMap<usize, Connection>, pipe: usize) -> &mut Connection {
    connections.get_mut(&pipe).expect("the client should belong to this scenario")
}

fn sound<T>(result: Result<T, Violation>) -> T {
    result.unwrap_or_else(|violation| panic!("{violation}"))
}

impl Drop for Scenario {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the scenario's trace ends:\n{}", self.trace().tail(TRACE_TAIL));
        }
    }
}
