//! The Spinetail broker on mio: every socket is registered once, for edges in both directions.

use std::{
    io::{self, ErrorKind},
    os::fd::{AsRawFd, OwnedFd},
    process::ExitCode,
    sync::Arc,
    task::Wake,
    time::Duration,
};

use mio::{Events, Poll, event::Event, unix::SourceFd};
use spinetail_host::{EventLoop, Interest, Next, Reactor, Readiness, Runtime, Token, Worker};

const WAKE_TOKEN: mio::Token = mio::Token(usize::MAX);
const EVENTS_PER_TURN: usize = 1024;

fn main() -> ExitCode {
    spinetail_host::main(Runtime { program: env!("CARGO_BIN_NAME"), open_files: 3, serve, console: None })
}

fn serve(worker: Worker) -> io::Result<()> {
    let poll = Poll::new()?;
    let waker = Arc::new(PollWaker(mio::Waker::new(poll.registry(), WAKE_TOKEN)?));
    let mut event_loop = EventLoop::new(worker, MioReactor(poll), waker.into())?;
    let mut events = Events::with_capacity(EVENTS_PER_TURN);
    loop {
        let timeout = match event_loop.turn()? {
            Next::Turn => Some(Duration::ZERO),
            Next::Sleep { timeout, .. } => timeout,
            Next::Stop => return Ok(()),
        };
        match event_loop.reactor().0.poll(&mut events, timeout) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            result => result?,
        }
        for event in events.iter().filter(|event| event.token() != WAKE_TOKEN) {
            event_loop.notify(Token(event.token().0), readiness(event));
        }
    }
}

fn readiness(event: &Event) -> Readiness {
    Readiness {
        readable: event.is_readable() || event.is_error(),
        writable: event.is_writable() || event.is_write_closed() || event.is_error(),
        read_closed: event.is_read_closed() || event.is_error(),
    }
}

struct MioReactor(Poll);

impl Reactor for MioReactor {
    /// The descriptor is never duplicated, so closing it also ends its registration.
    type Source = OwnedFd;

    fn register(&mut self, socket: OwnedFd, token: Token) -> io::Result<OwnedFd> {
        let both = mio::Interest::READABLE | mio::Interest::WRITABLE;
        self.0.registry().register(&mut SourceFd(&socket.as_raw_fd()), mio::Token(token.0), both)?;
        Ok(socket)
    }

    fn set_interest(&mut self, _: &mut OwnedFd, _: Token, _: Interest) -> io::Result<()> {
        Ok(())
    }
}

struct PollWaker(mio::Waker);

impl Wake for PollWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.wake().expect("an open poll can be woken");
    }
}
