//! A TCP proxy on loopback that can cut, swallow and delay a link.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use spinetail_proto_routing::Deframer;

use super::{End, Tap};
use crate::store::eventually;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A router's listener, while it runs.
#[derive(Clone, Debug, Default)]
pub(super) struct Target(Arc<Mutex<Option<SocketAddr>>>);

impl Target {
    pub(super) fn set(&self, address: Option<SocketAddr>) {
        *lock(&self.0) = address;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Mode {
    #[default]
    Pass,
    Swallow,
    Cut,
    Dropped,
}

#[derive(Debug)]
struct Pipe {
    /// By [`End`].
    sockets: [TcpStream; 2],
    /// A stream that has lost bytes cannot be mended, so this is for good.
    swallows: bool,
}

#[derive(Debug, Default)]
struct State {
    mode: Mode,
    delay: Duration,
    dials: usize,
    pipes: Vec<Pipe>,
    tap: Tap,
}

/// Stands between a connector and a listener. While the listener's router is down, it closes each connection at once.
#[derive(Debug)]
pub struct Proxy {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub(super) fn new(target: Target) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let proxy = Self { address: listener.local_addr().expect("a bound socket"), state: Arc::default() };
        let shared = Arc::clone(&proxy.state);
        thread::spawn(move || {
            for dialler in listener.incoming().flatten() {
                let mut state = lock(&shared);
                state.dials += 1;
                let listener = match state.mode {
                    Mode::Dropped => return,
                    Mode::Cut => None,
                    _ => lock(&target.0).and_then(|address| TcpStream::connect(address).ok()),
                };
                let Some(listener) = listener else { continue };
                let pipe = Pipe { sockets: [dialler, listener], swallows: state.mode == Mode::Swallow };
                for from in [End::Dialler, End::Listener] {
                    pump(&shared, &pipe, state.pipes.len(), from);
                }
                state.pipes.push(pipe);
            }
        });
        proxy
    }

    /// One in front of any server.
    pub fn to(server: SocketAddr) -> Self {
        Self::new(Target(Arc::new(Mutex::new(Some(server)))))
    }

    /// What a connector dials.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Closes its connections, and every new one.
    pub fn cut(&self) {
        let mut state = lock(&self.state);
        state.mode = Mode::Cut;
        // That fails only for a socket that has already ended.
        state.pipes.iter().flat_map(|pipe| &pipe.sockets).for_each(|socket| _ = socket.shutdown(Shutdown::Both));
    }

    /// Discards all that is sent, even the end of a stream, and keeps the sockets open.
    pub fn swallow(&self) {
        let mut state = lock(&self.state);
        state.mode = Mode::Swallow;
        state.pipes.iter_mut().for_each(|pipe| pipe.swallows = true);
    }

    /// Lets new connections through.
    pub fn restore(&self) {
        lock(&self.state).mode = Mode::Pass;
    }

    /// Holds bytes for this long in each direction.
    pub fn delay(&self, delay: Duration) {
        lock(&self.state).delay = delay;
    }

    /// Sends bytes of its own to one end of the latest connection, which should be idle.
    pub fn insert(&self, to: End, bytes: &[u8]) {
        let state = lock(&self.state);
        let mut socket = &state.pipes.last().expect("a connection").sockets[to as usize];
        socket.write_all(bytes).expect("an open connection");
    }

    /// How often it has been dialled.
    pub fn dials(&self) -> usize {
        lock(&self.state).dials
    }

    /// Looks at what has passed.
    pub fn tap<T>(&self, look: impl FnOnce(&Tap) -> T) -> T {
        look(&lock(&self.state).tap)
    }

    /// Waits until what has passed shows `what`.
    #[track_caller]
    pub fn await_tap(&self, what: &str, shows: impl Fn(&Tap) -> bool) {
        eventually(|| self.tap(&shows).then_some(()).ok_or_else(|| format!("the link did not show {what}")));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut();
        let mut state = lock(&self.state);
        state.mode = Mode::Dropped;
        // Wakes the accepting thread, which holds the port until it can take the lock.
        let _ = TcpStream::connect(self.address);
    }
}

/// Copies one direction. Reading and writing have a thread each, so that a delay does not limit the rate.
fn pump(state: &Arc<Mutex<State>>, pipe: &Pipe, index: usize, from: End) {
    let [mut source, mut sink] =
        [from as usize, 1 - from as usize].map(|end| pipe.sockets[end].try_clone().expect("a socket"));
    let _ = sink.set_nodelay(true);
    let (sender, receiver) = mpsc::sync_channel::<(Instant, Vec<u8>)>(256);
    thread::spawn(move || {
        for (due, bytes) in receiver {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if bytes.is_empty() || sink.write_all(&bytes).is_err() {
                let _ = sink.shutdown(Shutdown::Write);
            }
        }
    });
    let state = Arc::clone(state);
    thread::spawn(move || {
        let (mut buffer, mut deframer) = (vec![0; 64 << 10], Deframer::default());
        loop {
            let count = source.read(&mut buffer).unwrap_or(0);
            let mut state = lock(&state);
            if !state.pipes[index].swallows {
                state.tap.record(from, &mut deframer, &buffer[..count]);
                let due = Instant::now() + state.delay;
                drop(state);
                sender.send((due, buffer[..count].to_vec())).expect("a writer that outlasts its reader");
            }
            if count == 0 {
                return;
            }
        }
    });
}
