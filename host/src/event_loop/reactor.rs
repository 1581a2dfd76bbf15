//! What an event loop needs from a runtime, and what it tells the runtime after a turn.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    time::{Duration, Instant},
};

/// Watches non-blocking sockets. It may report edges or levels, and a report that proves false does no harm.
pub trait Reactor {
    /// A watched socket. Dropping it ends the watch and closes the socket.
    type Source: AsFd;

    /// Starts watching `socket` with [`Interest::READ`]. Input that is there already must be reported.
    fn register(&mut self, socket: OwnedFd, token: Token) -> io::Result<Self::Source>;

    /// Called when the interest changes. A reactor that reports every edge in both directions can ignore it.
    fn set_interest(&mut self, source: &mut Self::Source, token: Token, interest: Interest) -> io::Result<()>;
}

/// Names a socket within one event loop. It is never `usize::MAX`, which a runtime may use for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token(pub usize);

/// What the event loop wants to hear about a socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interest {
    /// Input, its end, or a connection to accept.
    pub read: bool,
    /// Room to write. Set only after the socket has been filled.
    pub write: bool,
}

impl Interest {
    /// The interest of nearly every socket, nearly always.
    pub const READ: Self = Self { read: true, write: false };
    /// Nothing, for now.
    pub const NONE: Self = Self { read: false, write: false };
}

/// What a reactor has seen on a socket. An error on it counts as all three.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Readiness {
    /// There is something to read or accept.
    pub readable: bool,
    /// There is room to write.
    pub writable: bool,
    /// The peer has closed. A reactor that reports edges must set this, since data and the end can share one edge.
    pub read_closed: bool,
}

/// What the runtime does after a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Gather readiness without sleeping, and turn again.
    Turn,
    /// Sleep until a socket is ready, the waker is woken or the time is up. Use whichever field suits the runtime.
    Sleep {
        /// The longest sleep, for a runtime that passes one to each wait.
        timeout: Option<Duration>,
        /// For a runtime with a timer: set it to this. `None` leaves it as it is, which is the usual case.
        alarm: Option<Instant>,
    },
    /// The broker has stopped. Drop the event loop.
    Stop,
}

/// What a [`Token`] stands for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Slot {
    Connection(usize),
    Listener(usize),
}

impl From<Slot> for Token {
    fn from(slot: Slot) -> Self {
        match slot {
            Slot::Connection(key) => Self(key << 1),
            Slot::Listener(index) => Self(index << 1 | 1),
        }
    }
}

impl From<Token> for Slot {
    fn from(Token(token): Token) -> Self {
        if token & 1 == 0 { Self::Connection(token >> 1) } else { Self::Listener(token >> 1) }
    }
}
