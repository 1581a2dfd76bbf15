//! One open socket: its phase, its unfinished input, its output, and what the host should do with it.
//!
//! `table` holds them all, and tells the host which to serve. Packets are written through a `port` into an `outbox`,
//! whose buffers come from the `pool`.

mod outbox;
mod pool;
mod port;
mod table;

use alloc::{boxed::Box, collections::VecDeque, vec::Vec};
use core::{net::SocketAddr, time::Duration};

use outbox::{Kind, Outbox};
use pool::Pool;
pub(crate) use port::Port;
use spinetail_proto_mqtt::server::{Inbound, Outbound};
pub(crate) use table::Connections;

use crate::{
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
    pool: Pool,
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
}
