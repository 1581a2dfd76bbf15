//! The open sockets: their phase, their unfinished input, their output, and which of them the host should serve.
//!
//! An idle connection owns no buffer. Output buffers come from a small pool, and go back when the host takes them.

mod outbox;
mod port;

use alloc::{
    boxed::Box,
    collections::{BTreeSet, VecDeque},
    vec,
    vec::Vec,
};
use core::{
    mem,
    net::SocketAddr,
    ops::{Index, IndexMut},
    time::Duration,
};

use outbox::{Held, Kind, Outbox};
pub(crate) use port::Port;
use slab::Slab;
use spinetail_proto_mqtt::{
    Version,
    server::{Inbound, Outbound},
};

use crate::{
    LinkSettings, ListenerSettings, Output, Settings,
    clock::{Time, earlier},
    journal::Batch,
    meter::Tab,
    queue::QueueKey,
};

/// The topic aliases that a client may define, and the most that it is given.
pub(crate) const ALIAS_MAXIMUM: u16 = 256;
/// A client that has left this many bytes of replies unread is not read from either.
const MAX_REPLY_BYTES: usize = 1 << 20;
const MAX_INPUT_DURING_LOGIN: usize = 16 << 10;
const POOL_BYTES: usize = 4 << 20;
const POOLED_BUFFER_BYTES: usize = 512 << 10;
const POOLED_HOLD_BYTES: usize = 64 << 10;

/// A handle to a connection. It has a generation, so calls with the handle of a closed connection do nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId {
    key: ConnectionKey,
    generation: u32,
}

impl ConnectionId {
    /// Small and dense among the open connections, for use as an index. It is reused after
    /// [`Router::handle_closed`](crate::Router::handle_closed).
    pub fn index(self) -> usize {
        self.key.0 as usize
    }
}

/// What the host should do with a connection's socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Read and write.
    Open,
    /// Write, but do not read. [`Router::poll_ready`](crate::Router::poll_ready) names the connection when that changes.
    Paused,
    /// Write what you have been given, then shut down the sending side, read and discard until the peer closes, and
    /// report the socket as closed. If that takes longer than the listener's linger time, the state becomes `Abort`.
    Finish,
    /// Close the socket now, and report it as closed.
    Abort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ConnectionKey(u32);

impl ConnectionKey {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Waits for its CONNECT.
    Connecting,
    /// Serves this session.
    Online(QueueKey),
    /// Is a link to another router.
    Link,
    /// Is the connection of the bridge with this index.
    Bridge(u32),
    /// Sends its last bytes.
    Closing,
    /// Has lingered for too long.
    Aborted,
}

/// Why input waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pause {
    /// The client does not read its replies.
    Replies,
    /// It is in line to go on when the store can take more.
    Store,
    /// The host checks its password. A little more is still read, to notice a client that gives up.
    Login,
}

/// What is known of who a peer is, until its handshake is over.
#[derive(Debug, Default)]
pub(crate) struct Credentials {
    /// The name in its certificate.
    pub(crate) certified: Option<Box<str>>,
    /// For the log.
    pub(crate) client_id: Box<str>,
    /// The host has accepted its login.
    pub(crate) is_checked: bool,
    /// Its input ended while it waited for that.
    pub(crate) has_ended: bool,
}

#[derive(Debug)]
pub(crate) struct Connection {
    generation: u32,
    pub(crate) listener: u32,
    pub(crate) peer: SocketAddr,
    pub(crate) phase: Phase,
    pub(crate) inbound: Inbound,
    pub(crate) outbound: Outbound,
    /// An unfinished packet, or while it is paused all that has not been parsed.
    pub(crate) input: Vec<u8>,
    pub(crate) pause: Option<Pause>,
    outbox: Outbox,
    /// No delivery leaves before this batch is synced.
    floor: Batch,
    listed_as_ready: bool,
    listed_as_gated: bool,

    pub(crate) heard: Time,
    /// The longest silence allowed, in milliseconds, or 0 for any.
    pub(crate) silence_ms: u32,
    /// When its phase ends. While it is online: when it is closed for a publish that had to be refused.
    pub(crate) deadline: Option<Time>,
    /// The most messages that it is sent before it acknowledges any.
    pub(crate) window_limit: u16,
    /// The Receive Maximum that it was told.
    pub(crate) receive_maximum: u16,
    /// The QoS 2 messages that it has sent and not released.
    pub(crate) unreleased: u16,
    /// It is another broker's bridge, which has said so with the flag of MQTT 3.
    pub(crate) is_bridge: bool,
    pub(crate) credentials: Option<Box<Credentials>>,
    /// When its publishes so far are within the rate limit, in microseconds.
    pub(crate) rate_paid_us: u64,
    /// Until then, the log need not hear of another refusal.
    pub(crate) quiet_until: Time,
    pub(crate) tab: Tab,
}

impl Connection {
    #[inline]
    pub(crate) fn is_closing(&self) -> bool {
        matches!(self.phase, Phase::Closing | Phase::Aborted)
    }

    /// The QoS 1 and 2 messages that the client cannot yet have seen finished.
    #[inline]
    pub(crate) fn unfinished_publishes(&self) -> u32 {
        self.outbox.held_acknowledgements() + u32::from(self.unreleased)
    }

    #[inline]
    pub(crate) fn has_too_many_replies(&self) -> bool {
        self.outbox.reply_bytes as usize + self.outbox.held_bytes(Kind::Reply) > MAX_REPLY_BYTES
    }

    /// The memory in its buffers. `shared` tells how much of a shared payload counts.
    pub(crate) fn memory(&self, shared: &mut impl FnMut(&[u8]) -> usize) -> usize {
        self.input.capacity() + self.inbound.alias_bytes() + self.outbox.memory(shared)
    }

    pub(crate) fn next_deadline(&self) -> Option<Time> {
        // One more millisecond, since the clock counts whole ones.
        let silent = (self.silence_ms > 0).then(|| self.heard + Duration::from_millis(u64::from(self.silence_ms) + 1));
        earlier(self.deadline, silent)
    }

    /// Sends no more messages. Replies that wait for a sync still go, and the unread input is dropped.
    pub(crate) fn begin_closing(&mut self, until: Time) {
        (self.phase, self.deadline, self.silence_ms) = (Phase::Closing, Some(until), 0);
        (self.input, self.pause, self.inbound, self.credentials) = Default::default();
        self.outbox.drop_held(Kind::Delivery);
    }

    #[inline]
    fn flow(&self) -> Flow {
        match self.phase {
            Phase::Aborted => Flow::Abort,
            Phase::Closing if self.outbox.wire.is_empty() && self.outbox.held.is_none() => Flow::Finish,
            Phase::Closing => Flow::Paused,
            _ if self.pause == Some(Pause::Login) && self.input.len() < MAX_INPUT_DURING_LOGIN => Flow::Open,
            _ if self.pause.is_some() => Flow::Paused,
            _ => Flow::Open,
        }
    }
}

/// What all connections share. Its lists may name connections that have since closed.
#[derive(Debug, Default)]
struct Shared {
    synced: Batch,
    ready: VecDeque<ConnectionKey>,
    /// Those with output that waits for a sync.
    gated: Vec<ConnectionKey>,
    /// Those whose input waits for the store.
    stalled: VecDeque<ConnectionKey>,
    pool: Vec<Vec<u8>>,
    /// Emptied, for the next connections whose output must wait.
    #[allow(clippy::vec_box, reason = "the box is what is used again")]
    spare_holds: Vec<Box<[Held; 2]>>,
    /// In both.
    pool_bytes: usize,
}

impl Shared {
    #[inline]
    fn wake(&mut self, key: ConnectionKey, connection: &mut Connection) {
        if !connection.listed_as_ready {
            connection.listed_as_ready = true;
            self.ready.push_back(key);
        }
    }

    fn stall(&mut self, key: ConnectionKey, connection: &mut Connection) {
        if connection.pause.replace(Pause::Store) != Some(Pause::Store) {
            self.stalled.push_back(key);
        }
    }

    fn grow(&mut self, buffer: &mut Vec<u8>, needed: usize, step: usize) {
        if buffer.capacity() == 0
            && let Some(pooled) = self.pool.pop()
        {
            self.pool_bytes -= pooled.capacity();
            *buffer = pooled;
        }
        if buffer.capacity() - buffer.len() < needed {
            buffer.reserve_exact(buffer.capacity().max(256).min(step).max(needed));
        }
    }

    fn take_hold(&mut self) -> Box<[Held; 2]> {
        self.spare_holds.pop().inspect(|hold| self.pool_bytes -= Held::footprint(hold)).unwrap_or_default()
    }

    fn recycle_hold(&mut self, hold: Box<[Held; 2]>) {
        let bytes = Held::footprint(&hold);
        if bytes <= POOLED_HOLD_BYTES && self.pool_bytes + bytes <= POOL_BYTES / 2 {
            self.pool_bytes += bytes;
            self.spare_holds.push(hold);
        }
    }

    fn recycle(&mut self, buffer: Vec<u8>) {
        if (1..=POOLED_BUFFER_BYTES).contains(&buffer.capacity()) && self.pool_bytes + buffer.capacity() <= POOL_BYTES {
            self.pool_bytes += buffer.capacity();
            self.pool.push(buffer);
        }
    }
}

/// The link listeners, and then the connectors, count as further listeners. The last is for connections that have none.
fn all_listeners(settings: &Settings) -> Vec<ListenerSettings> {
    let links = settings.network.listeners.iter().chain(settings.network.connectors.iter().map(|it| &it.link));
    let as_listener = |link: &LinkSettings| ListenerSettings {
        name: link.name.clone(),
        linger: settings.network.linger,
        output_bytes_per_turn: link.output_bytes_per_turn,
        output_step_bytes: link.output_step_bytes,
        ..ListenerSettings::default()
    };
    settings.listeners.iter().cloned().chain(links.map(as_listener)).chain([ListenerSettings::default()]).collect()
}

#[derive(Debug)]
pub(crate) struct Connections {
    slots: Slab<Connection>,
    generations: u32,
    /// Those whose handshake is not over, oldest first.
    unfinished: BTreeSet<(u32, ConnectionKey)>,
    listeners: Vec<ListenerSettings>,
    /// The number of accepted clients on each listener.
    pub(crate) online: Vec<usize>,
    shared: Shared,
}

impl Connections {
    pub(crate) fn new(settings: &Settings) -> Self {
        let (listeners, (slots, generations, unfinished, shared)) = (all_listeners(settings), Default::default());
        Self { slots, generations, unfinished, online: vec![0; listeners.len()], listeners, shared }
    }

    /// Follows the listeners to their places in the `new` settings. A connection whose listener is gone is closing.
    pub(crate) fn reconfigure(&mut self, old: &Settings, new: &Settings) {
        let listeners = all_listeners(new);
        let kind = |settings: &Settings, index: usize| {
            (index < settings.listeners.len(), index < settings.listeners.len() + settings.network.listeners.len())
        };
        let place = |(index, before): (usize, &ListenerSettings)| {
            let is_it = |(at, after): &(usize, &ListenerSettings)| {
                after.name == before.name && kind(new, *at) == kind(old, index)
            };
            listeners.iter().enumerate().find(is_it).map_or(listeners.len() - 1, |(at, _)| at)
        };
        let places: Vec<_> = self.listeners.iter().enumerate().map(place).collect();
        self.online = vec![0; listeners.len()];
        for (_, connection) in &mut self.slots {
            let place = places[connection.listener as usize];
            connection.listener = place as u32;
            self.online[place] += usize::from(matches!(connection.phase, Phase::Online(_)));
        }
        self.listeners = listeners;
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    /// The index for connections that have no listener.
    pub(crate) fn default_listener(&self) -> usize {
        self.listeners.len() - 1
    }

    pub(crate) fn keys(&self) -> Vec<ConnectionKey> {
        self.slots.iter().map(|(index, _)| ConnectionKey(index as u32)).collect()
    }

    pub(crate) fn buffered_bytes(&self) -> usize {
        self.slots.iter().map(|(_, connection)| connection.input.len() + connection.outbox.len()).sum()
    }

    pub(crate) fn insert(
        &mut self,
        listener: usize,
        peer: SocketAddr,
        now: Time,
        deadline: Option<Time>,
    ) -> (ConnectionId, ConnectionKey) {
        self.generations = self.generations.wrapping_add(1);
        let connection = Connection {
            generation: self.generations,
            listener: listener as u32,
            peer,
            phase: Phase::Connecting,
            inbound: Inbound::new(self.listeners[listener].max_packet_bytes, ALIAS_MAXIMUM),
            outbound: Outbound::new(Version::V311),
            input: Vec::new(),
            pause: None,
            outbox: Outbox::default(),
            floor: Batch::NONE,
            listed_as_ready: false,
            listed_as_gated: false,
            heard: now,
            silence_ms: 0,
            deadline,
            window_limit: 0,
            receive_maximum: 0,
            unreleased: 0,
            is_bridge: false,
            credentials: None,
            rate_paid_us: 0,
            quiet_until: now,
            tab: Tab::new(now),
        };
        let key = ConnectionKey(self.slots.insert(connection) as u32);
        self.unfinished.insert((self.generations, key));
        (self.id(key), key)
    }

    pub(crate) fn id(&self, key: ConnectionKey) -> ConnectionId {
        ConnectionId { key, generation: self[key].generation }
    }

    pub(crate) fn finish_handshake(&mut self, key: ConnectionKey) {
        self.unfinished.remove(&(self[key].generation, key));
        self[key].credentials = None;
    }

    pub(crate) fn pop_unfinished_beyond(&mut self, most: usize) -> Option<ConnectionKey> {
        (self.unfinished.len() > most).then(|| self.unfinished.pop_first())?.map(|(_, key)| key)
    }

    /// Has the connection's input read from its CONNECT again.
    pub(crate) fn restart_input(&mut self, key: ConnectionKey) {
        let inbound = Inbound::new(self.listener(key).max_packet_bytes, ALIAS_MAXIMUM);
        (self[key].inbound, self[key].pause) = (inbound, None);
        self.port(key).wake();
    }

    /// Has a closing connection's socket closed at once, with whatever it has not sent.
    pub(crate) fn abort(&mut self, key: ConnectionKey) {
        (self[key].phase, self[key].outbox) = (Phase::Aborted, Outbox::default());
        self.port(key).wake();
    }

    pub(crate) fn remove(&mut self, key: ConnectionKey) {
        self.finish_handshake(key);
        self.slots.remove(key.0 as usize);
    }

    #[inline]
    pub(crate) fn find(&self, id: ConnectionId) -> Option<ConnectionKey> {
        self.slots.get(id.index()).filter(|connection| connection.generation == id.generation).map(|_| id.key)
    }

    pub(crate) fn listener(&self, key: ConnectionKey) -> &ListenerSettings {
        &self.listeners[self[key].listener as usize]
    }

    #[inline]
    pub(crate) fn port(&mut self, key: ConnectionKey) -> Port<'_> {
        let connection = &mut self.slots[key.0 as usize];
        Port { key, listener: &self.listeners[connection.listener as usize], connection, shared: &mut self.shared }
    }

    #[inline]
    pub(crate) fn flow(&self, id: ConnectionId) -> Flow {
        self.find(id).map_or(Flow::Abort, |key| self[key].flow())
    }

    pub(crate) fn pop_ready(&mut self) -> Option<ConnectionId> {
        loop {
            let key = self.shared.ready.pop_front()?;
            if let Some(connection) = self.slots.get_mut(key.0 as usize)
                && mem::take(&mut connection.listed_as_ready)
            {
                return Some(ConnectionId { key, generation: connection.generation });
            }
        }
    }

    pub(crate) fn has_stalled(&self) -> bool {
        !self.shared.stalled.is_empty()
    }

    /// Ends the pause of the connection that has waited longest for the store.
    pub(crate) fn pop_stalled(&mut self) -> Option<ConnectionKey> {
        loop {
            let key = self.shared.stalled.pop_front()?;
            if let Some(connection) = self.slots.get_mut(key.0 as usize)
                && connection.pause.take_if(|pause| *pause == Pause::Store).is_some()
            {
                self.shared.wake(key, connection);
                return Some(key);
            }
        }
    }

    /// Keeps what is written next from making the connection ready again, since it is about to be taken.
    pub(crate) fn hold_wake(&mut self, key: ConnectionKey) -> bool {
        mem::replace(&mut self[key].listed_as_ready, true)
    }

    /// Gives the connection's waiting bytes to the host. `was_listed` comes from [`Self::hold_wake`].
    pub(crate) fn transmit(&mut self, key: ConnectionKey, was_listed: bool, output: &mut Output) {
        let mut port = self.port(key);
        port.connection.listed_as_ready = was_listed;
        if port.connection.outbox.wire.is_empty() {
            return;
        }
        if !port.has_credit() {
            port.wake();
        }
        let connection = &mut *port.connection;
        let old = mem::replace(output, mem::take(&mut connection.outbox.wire));
        connection.outbox.reply_bytes = 0;
        if connection.pause == Some(Pause::Replies) && !connection.has_too_many_replies() {
            port.stall();
        }
        self.shared.recycle(old.into_buffer());
    }

    /// Lets out what waited for batches up to `synced`.
    pub(crate) fn release(&mut self, synced: Batch) {
        if mem::replace(&mut self.shared.synced, synced) == synced {
            return;
        }
        let mut gated = mem::take(&mut self.shared.gated);
        gated.retain(|key| {
            let Some(connection) = self.slots.get_mut(key.0 as usize).filter(|it| it.listed_as_gated) else {
                return false;
            };
            if connection.outbox.wire.copied.capacity() == 0 {
                self.shared.grow(&mut connection.outbox.wire.copied, 0, 0);
            }
            if connection.outbox.release(synced) {
                self.shared.wake(*key, connection);
            } else if connection.outbox.wire.is_empty() {
                self.shared.recycle(mem::take(&mut connection.outbox.wire).into_buffer());
            }
            connection.outbox.take_spent_hold().into_iter().for_each(|hold| self.shared.recycle_hold(hold));
            connection.listed_as_gated = connection.outbox.held.is_some();
            connection.listed_as_gated
        });
        self.shared.gated = gated;
    }

    /// Drops all output that waits for a sync. Gives its connections, and for each whether it has had its CONNACK.
    pub(crate) fn abandon_gated(&mut self) -> Vec<(ConnectionKey, bool)> {
        let gated = mem::take(&mut self.shared.gated);
        let abandon = |key: ConnectionKey| {
            let connection = self.slots.get_mut(key.0 as usize)?;
            connection.listed_as_gated = false;
            connection.outbox.held.take()?;
            self.shared.wake(key, connection);
            Some((key, connection.floor <= self.shared.synced))
        };
        gated.into_iter().filter_map(abandon).collect()
    }
}

impl Index<ConnectionKey> for Connections {
    type Output = Connection;

    #[inline]
    fn index(&self, key: ConnectionKey) -> &Connection {
        &self.slots[key.0 as usize]
    }
}

impl IndexMut<ConnectionKey> for Connections {
    #[inline]
    fn index_mut(&mut self, key: ConnectionKey) -> &mut Connection {
        &mut self.slots[key.0 as usize]
    }
}
