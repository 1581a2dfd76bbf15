//! The Spinetail broker on smol's poller and timers.
//!
//! `smol::Async` arms a socket for one event at a time, which costs a system call for each message. So the sockets go
//! straight to `polling`, the crate beneath it, and stay armed. They are watched by level, because `polling` does not
//! tell when a peer has closed its side: an edge that brought both data and the end would hide the end.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    process::ExitCode,
    sync::Arc,
    task::{Context, Wake, Waker},
    time::Duration,
};

use polling::{Event, Events, PollMode, Poller};
use smol::{Timer, future::FutureExt};
use spinetail_host::{EventLoop, Interest, Next, Reactor, Readiness, Runtime, Token, Worker};

fn main() -> ExitCode {
    // Three for the loop's poller, and three for the one behind smol's timers.
    spinetail_host::main(Runtime { program: env!("CARGO_BIN_NAME"), open_files: 6, serve, console: None })
}

fn serve(worker: Worker) -> io::Result<()> {
    let poller = Arc::new(SharedPoller(Poller::new()?));
    let waker = Waker::from(Arc::clone(&poller));
    let mut event_loop = EventLoop::new(worker, SmolReactor(Arc::clone(&poller)), waker.clone())?;
    // A wait with a timeout would cost two more system calls each time, where the timer is seldom touched.
    let mut timer = Timer::never();
    let mut events = Events::new();
    loop {
        let busy = match event_loop.turn()? {
            Next::Turn => true,
            Next::Sleep { alarm, .. } => alarm.is_some_and(|alarm| {
                timer = Timer::at(alarm);
                timer.poll(&mut Context::from_waker(&waker)).is_ready()
            }),
            Next::Stop => return Ok(()),
        };
        events.clear();
        poller.0.wait(&mut events, busy.then_some(Duration::ZERO))?;
        for Event { key, readable, writable, .. } in events.iter() {
            event_loop.notify(Token(key), Readiness { readable, writable, read_closed: false });
        }
    }
}

struct SharedPoller(Poller);

impl Wake for SharedPoller {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.notify().expect("an open poller can be woken");
    }
}

struct SmolReactor(Arc<SharedPoller>);

impl Reactor for SmolReactor {
    type Source = Source;

    fn register(&mut self, socket: OwnedFd, token: Token) -> io::Result<Source> {
        let source = Source { socket, poller: Arc::clone(&self.0) };
        // SAFETY: the socket must be deleted from the poller before it is closed. `Source` owns it, and does so on drop.
        #[allow(unsafe_code, reason = "`polling` has no safe way to add a socket")]
        unsafe { source.poller.0.add_with_mode(&source.socket, Event::readable(token.0), PollMode::Level) }?;
        Ok(source)
    }

    fn set_interest(&mut self, source: &mut Source, token: Token, interest: Interest) -> io::Result<()> {
        // A reset is reported whatever the interest, and by level it would be reported without end.
        let mode = if interest == Interest::NONE { PollMode::Oneshot } else { PollMode::Level };
        source.poller.0.modify_with_mode(&source.socket, Event::new(token.0, interest.read, interest.write), mode)
    }
}

struct Source {
    socket: OwnedFd,
    poller: Arc<SharedPoller>,
}

impl AsFd for Source {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        // It fails only for a socket that was never added.
        let _ = self.poller.0.delete(&self.socket);
    }
}
