//! The listening sockets, which the first event loop watches.

use std::{io, os::fd::AsFd, sync::Arc, time::Duration};

use rustix::io::Errno;
use slab::Slab;
use socket2::SockRef;

use super::reactor::{Interest, Reactor, Slot};
use crate::{
    config::Config,
    error::Error,
    net::{self, Bound, Gate, ListenerId},
    process::log::Throttle,
};

/// The most that one socket accepts in a turn, so that a flood of connections cannot starve the open ones.
const ACCEPTS_PER_TURN: usize = 64;

/// How long a socket rests when the system has no descriptor or memory for a connection.
const REST: Duration = Duration::from_millis(100);

static FAILED: Throttle = Throttle::new();

pub(super) struct Acceptor<R: Reactor> {
    sockets: Slab<Listening<R::Source>>,
    gate: Gate,
}

struct Listening<S> {
    source: S,
    listener: ListenerId,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Empty,
    Ready,
    RestingUntil(Duration),
}

impl<R: Reactor> Acceptor<R> {
    pub(super) fn new(reactor: &mut R, listeners: net::Listening, gate: Gate) -> io::Result<Self> {
        let mut acceptor = Self { sockets: Slab::new(), gate };
        acceptor.watch(reactor, listeners, &mut Vec::new())?;
        Ok(acceptor)
    }

    /// Adds the key of each socket that is now watched to `keys`, also if a later one fails.
    fn watch(&mut self, reactor: &mut R, listeners: net::Listening, keys: &mut Vec<usize>) -> io::Result<()> {
        for (listener, group) in listeners {
            for socket in group {
                let source = reactor.register(socket.into(), Slot::Listener(self.sockets.vacant_key()).into())?;
                keys.push(self.sockets.insert(Listening { source, listener, state: State::Empty }));
            }
        }
        Ok(())
    }

    /// Keeps the sockets that `config` has too, opens its others and closes the rest. An error changes nothing.
    pub(super) fn reconfigure(&mut self, reactor: &mut R, config: &Arc<Config>) -> Result<(), Error> {
        let old = Arc::clone(self.gate.config());
        let heirs: Vec<_> =
            self.sockets.iter().map(|(key, socket)| (key, socket.listener.heir(&old, config))).collect();
        let leaving: Vec<_> =
            heirs.iter().filter(|(_, heir)| heir.is_none()).map(|(key, _)| self.sockets[*key].source.as_fd()).collect();
        let wanted = ListenerId::all(config).filter(|listener| heirs.iter().all(|(_, heir)| *heir != Some(*listener)));
        let listeners = Bound::open_beside(&leaving, wanted, config)?;
        let mut added = Vec::new();
        if let Err(error) = self.watch(reactor, listeners, &mut added) {
            added.into_iter().for_each(|key| drop(self.sockets.remove(key)));
            return Err(Error::system("watch a listening socket")(error));
        }
        for (key, heir) in heirs {
            match heir {
                Some(listener) => self.sockets[key].listener = listener,
                None => drop(self.sockets.remove(key)),
            }
        }
        self.gate.reconfigure(Arc::clone(config));
        Ok(())
    }

    pub(super) fn source(&self, index: usize) -> Option<&R::Source> {
        self.sockets.get(index).map(|socket| &socket.source)
    }

    pub(super) fn notify(&mut self, index: usize) {
        if let Some(Listening { state: state @ State::Empty, .. }) = self.sockets.get_mut(index) {
            *state = State::Ready;
        }
    }

    /// Hands waiting connections to the gate, and gives the time at which to be called even if nothing is reported.
    pub(super) fn accept(&mut self, reactor: &mut R, now: Duration) -> io::Result<Option<Duration>> {
        for (index, socket) in &mut self.sockets {
            let token = Slot::Listener(index).into();
            match socket.state {
                State::Ready => {}
                State::RestingUntil(end) if end <= now => {
                    reactor.set_interest(&mut socket.source, token, Interest::READ)?;
                }
                State::Empty | State::RestingUntil(_) => continue,
            }
            socket.state = Self::accept_some(socket, &mut self.gate).unwrap_or_else(|error| {
                FAILED.warn(format_args!("cannot accept connections, and will keep trying: {error}"));
                State::RestingUntil(now + REST)
            });
            if let State::RestingUntil(_) = socket.state {
                reactor.set_interest(&mut socket.source, token, Interest::NONE)?;
            }
        }
        let due = self.sockets.iter().filter_map(|(_, socket)| match socket.state {
            State::Empty => None,
            State::Ready => Some(now),
            State::RestingUntil(end) => Some(end),
        });
        Ok(due.min())
    }

    fn accept_some(listening: &Listening<R::Source>, gate: &mut Gate) -> io::Result<State> {
        for _ in 0..ACCEPTS_PER_TURN {
            match SockRef::from(&listening.source).accept() {
                Ok((socket, peer)) => {
                    if let Some(peer) = peer.as_socket() {
                        gate.screen(listening.listener, socket.into(), peer);
                    }
                }
                Err(error) => match Errno::from_io_error(&error) {
                    Some(Errno::AGAIN) => return Ok(State::Empty),
                    // These are about one connection, and the next may be fine.
                    Some(Errno::INTR | Errno::CONNABORTED | Errno::CONNRESET | Errno::PROTO) => {}
                    _ => return Err(error),
                },
            }
        }
        Ok(State::Ready)
    }
}
