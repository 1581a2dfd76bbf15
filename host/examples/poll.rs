//! The whole broker on a new event loop: POSIX `poll`, with nothing but this crate's public API and std.
//!
//! `docs/porting.md` explains it. Try it with `cargo run -p spinetail-host --example poll -- run`.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    ffi::{c_int, c_short},
    io::{self, ErrorKind, Read, Write},
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd},
        unix::net::UnixStream,
    },
    process::ExitCode,
    rc::Rc,
    sync::Arc,
    task::Wake,
    time::Duration,
};

use spinetail_host::{EventLoop, Interest, Next, Reactor, Readiness, Runtime, Token, Worker};

fn main() -> ExitCode {
    // Each loop keeps the two ends of its bell open.
    spinetail_host::main(Runtime { program: "spinetail-poll", open_files: 2, serve, console: None })
}

/// Runs one event loop, on the calling thread.
fn serve(worker: Worker) -> io::Result<()> {
    let (bell, mut ear) = UnixStream::pair()?;
    bell.set_nonblocking(true)?;
    let watched = Watched::default();
    let mut event_loop = EventLoop::new(worker, watched.clone(), Arc::new(Bell(bell)).into())?;
    let (mut tokens, mut entries) = (Vec::new(), Vec::new());
    loop {
        let timeout = match event_loop.turn()? {
            Next::Turn => Some(Duration::ZERO),
            Next::Sleep { timeout, .. } => timeout,
            Next::Stop => return Ok(()),
        };
        tokens.clear();
        entries.clear();
        // A reset is reported whatever is asked for, so a socket with no interest is left out.
        for (&token, &entry) in watched.0.borrow().iter().filter(|(_, entry)| entry.events != 0) {
            tokens.push(Token(token));
            entries.push(entry);
        }
        entries.push(PollFd::new(ear.as_raw_fd(), Interest::READ));
        wait(&mut entries, timeout)?;

        if entries.pop().is_some_and(|entry| entry.revents != 0) {
            let _rings = ear.read(&mut [0; 64])?;
        }
        for (token, entry) in tokens.iter().zip(&entries).filter(|(_, entry)| entry.revents != 0) {
            event_loop.notify(*token, entry.readiness());
        }
    }
}

/// How other threads end the sleep.
struct Bell(UnixStream);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        // If the socket is full it has been rung already, and if it is closed the loop has ended.
        let _ = (&self.0).write(&[0]);
    }
}

/// What to ask about each socket, by its token.
#[derive(Clone, Default)]
struct Watched(Rc<RefCell<BTreeMap<usize, PollFd>>>);

impl Reactor for Watched {
    type Source = Source;

    fn register(&mut self, socket: OwnedFd, token: Token) -> io::Result<Source> {
        let mut source = Source { socket, token, watched: self.clone() };
        self.set_interest(&mut source, token, Interest::READ)?;
        Ok(source)
    }

    fn set_interest(&mut self, source: &mut Source, token: Token, interest: Interest) -> io::Result<()> {
        self.0.borrow_mut().insert(token.0, PollFd::new(source.socket.as_raw_fd(), interest));
        Ok(())
    }
}

/// A socket that is watched until it is dropped.
struct Source {
    socket: OwnedFd,
    token: Token,
    watched: Watched,
}

impl AsFd for Source {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.watched.0.borrow_mut().remove(&self.token.0);
    }
}

// The rest is the system call, which std links but does not wrap.

const POLLIN: c_short = 0x1;
const POLLOUT: c_short = 0x4;

#[cfg(target_os = "linux")]
type Count = std::ffi::c_ulong;
#[cfg(not(target_os = "linux"))]
type Count = std::ffi::c_uint;

#[derive(Clone, Copy)]
#[repr(C)]
struct PollFd {
    fd: RawFd,
    events: c_short,
    revents: c_short,
}

impl PollFd {
    fn new(fd: RawFd, Interest { read, write }: Interest) -> Self {
        Self { fd, events: (c_short::from(read) * POLLIN) | (c_short::from(write) * POLLOUT), revents: 0 }
    }

    /// An error or a hang-up counts for both directions. `poll` reports levels, so it need not tell the end apart.
    fn readiness(self) -> Readiness {
        Readiness { readable: self.revents & !POLLOUT != 0, writable: self.revents & !POLLIN != 0, read_closed: false }
    }
}

#[allow(unsafe_code, reason = "std has no safe way to wait for several sockets")]
fn wait(entries: &mut [PollFd], timeout: Option<Duration>) -> io::Result<()> {
    unsafe extern "C" {
        fn poll(entries: *mut PollFd, count: Count, milliseconds: c_int) -> c_int;
    }
    // Rounded up, or the loop would spin through the last millisecond before each deadline.
    let milliseconds = timeout.map_or(-1, |time| time.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(c_int::MAX));
    // SAFETY: the pointer and the count are those of one slice, whose items have the layout of `struct pollfd`.
    if unsafe { poll(entries.as_mut_ptr(), entries.len() as Count, milliseconds) } >= 0 {
        return Ok(());
    }
    let error = io::Error::last_os_error();
    if error.kind() == ErrorKind::Interrupted { Ok(()) } else { Err(error) }
}
