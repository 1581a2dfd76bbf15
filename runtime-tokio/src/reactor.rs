//! Tokio's readiness as a list of sockets: each has a waker that puts its token on the list and wakes the one task.
//!
//! Tokio's driver runs on the task's own thread and never during a turn. So readiness can be cleared as soon as it has
//! been seen, and whatever happens after that comes as a new edge.

use std::{
    io, mem,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll, Wake, Waker},
};

use spinetail_host::{Interest, Reactor, Readiness, Token};
use tokio::net::TcpStream;

pub(crate) struct TokioReactor(Arc<ReadyList>);

struct ReadyList {
    tokens: Mutex<Vec<Token>>,
    task: Waker,
}

struct SocketWaker {
    list: Arc<ReadyList>,
    token: Token,
}

pub(crate) struct Source {
    /// Only asked for readiness, so it serves for a listening socket too.
    socket: TcpStream,
    waker: Waker,
    wants_write: bool,
}

/// The state of one direction of a socket.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Seen {
    Nothing,
    Ready,
    Closed,
}

impl TokioReactor {
    pub(crate) fn new(task: Waker) -> Self {
        Self(Arc::new(ReadyList { tokens: Mutex::default(), task }))
    }

    /// Swaps the tokens of the woken sockets into `tokens`, which must be empty.
    pub(crate) fn take_woken(&self, tokens: &mut Vec<Token>) {
        mem::swap(tokens, &mut self.0.tokens());
    }
}

impl Reactor for TokioReactor {
    type Source = Source;

    fn register(&mut self, socket: OwnedFd, token: Token) -> io::Result<Source> {
        let socket = TcpStream::from_std(socket.into())?;
        let waker = Waker::from(Arc::new(SocketWaker { list: Arc::clone(&self.0), token }));
        if socket.poll_read_ready(&mut Context::from_waker(&waker)).is_ready() {
            waker.wake_by_ref();
        }
        Ok(Source { socket, waker, wants_write: false })
    }

    fn set_interest(&mut self, source: &mut Source, _: Token, interest: Interest) -> io::Result<()> {
        let newly_full = !mem::replace(&mut source.wants_write, interest.write) && interest.write;
        // What tokio remembers is from before the socket filled, and is thrown away.
        if newly_full && source.take_write() == Seen::Closed {
            source.waker.wake_by_ref();
        }
        Ok(())
    }
}

impl Source {
    /// What has happened since the last call. The socket's waker is armed again.
    pub(crate) fn take_readiness(&self) -> Readiness {
        let read = self.take(tokio::io::Interest::READABLE, TcpStream::poll_read_ready);
        let writable = self.wants_write && self.take_write() != Seen::Nothing;
        Readiness { readable: read != Seen::Nothing, writable, read_closed: read == Seen::Closed }
    }

    fn take_write(&self) -> Seen {
        self.take(tokio::io::Interest::WRITABLE, TcpStream::poll_write_ready)
    }

    /// Clears one direction's readiness, and leaves the waker with tokio. Only a closed direction stays ready.
    fn take(
        &self,
        direction: tokio::io::Interest,
        poll: impl Fn(&TcpStream, &mut Context<'_>) -> Poll<io::Result<()>>,
    ) -> Seen {
        let mut seen = Seen::Nothing;
        let _ = self.socket.try_io(direction, || {
            seen = Seen::Ready;
            Err::<(), _>(io::ErrorKind::WouldBlock.into())
        });
        if poll(&self.socket, &mut Context::from_waker(&self.waker)).is_ready() { Seen::Closed } else { seen }
    }
}

impl AsFd for Source {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl ReadyList {
    fn tokens(&self) -> MutexGuard<'_, Vec<Token>> {
        self.tokens.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Wake for SocketWaker {
    fn wake(self: Arc<Self>) {
        let mut tokens = self.list.tokens();
        tokens.push(self.token);
        if tokens.len() == 1 {
            drop(tokens);
            self.list.task.wake_by_ref();
        }
    }
}
