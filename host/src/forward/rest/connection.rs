//! The HTTP client's connections: dialled only where the lists allow, and with the host's own TLS.

use std::{
    fmt,
    io::{self, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpStream, ToSocketAddrs},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use rustix::{io::Errno, net::RecvFlags};
use ureq::{
    Error, Timeout,
    config::Config,
    http::Uri,
    unversioned::{
        resolver::{ResolvedSocketAddrs, Resolver},
        transport::{Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout},
    },
};

use super::Url;
use crate::{
    forward::Guard,
    transport::{ClientTransport, Transport},
};

/// Less output than this waits for the rest of its request, so that the head and the body leave in one write.
const FLUSH_FROM_BYTES: usize = 32 << 10;
const READ_BYTES: usize = 16 << 10;

/// The client resolves before every request, even on a kept-alive connection. The [`Dialer`] does so for each dial.
#[derive(Debug)]
pub(super) struct NoResolver;

impl Resolver for NoResolver {
    fn resolve(&self, _: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, Error> {
        let mut unused = self.empty();
        unused.push((Ipv4Addr::UNSPECIFIED, 0).into());
        Ok(unused)
    }
}

#[derive(Debug)]
pub(super) struct Dialer {
    pub(super) url: Url,
    pub(super) transport: ClientTransport,
    pub(super) guard: Guard,
    /// Tells the worker whether a request had a fresh connection.
    pub(super) dials: Arc<AtomicU64>,
}

impl Connector for Dialer {
    type Out = Connection;

    fn connect(&self, details: &ConnectionDetails<'_>, _: Option<()>) -> Result<Option<Connection>, Error> {
        self.dials.fetch_add(1, Ordering::Relaxed);
        let deadline = Deadline::of(details.timeout);
        let socket = self.dial(deadline)?;
        socket.set_nodelay(true)?;
        let mut connection = Connection {
            socket,
            transport: self.transport.connect().map_err(io::Error::other)?,
            is_tls: self.url.is_secure,
            buffers: LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size()),
            wire: vec![0; READ_BYTES].into(),
            plain: Vec::new(),
            is_broken: false,
        };
        while !connection.transport.is_open() {
            connection.receive(deadline)?;
        }
        Ok(Some(connection))
    }
}

impl Dialer {
    /// Tries each allowed address of the host, with a share of the time that is left.
    fn dial(&self, deadline: Deadline) -> Result<TcpStream, Error> {
        let Url { host, port, .. } = &self.url;
        let (mut failure, mut allowed) = (Error::HostNotFound, Vec::<SocketAddr>::new());
        for address in (&**host, *port).to_socket_addrs()? {
            match self.guard.check_now(host, address.ip()) {
                Ok(()) => allowed.push(address),
                Err(blocked) => failure = Error::Other(blocked.into()),
            }
        }
        for (tried, address) in allowed.iter().enumerate() {
            match TcpStream::connect_timeout(address, deadline.left()? / (allowed.len() - tried) as u32) {
                Ok(socket) => return Ok(socket),
                Err(error) => failure = timed(error),
            }
        }
        Err(failure)
    }
}

/// A socket's own timeouts start anew with each byte.
#[derive(Clone, Copy)]
struct Deadline(Instant);

impl Deadline {
    fn of(timeout: NextTimeout) -> Self {
        Self(Instant::now() + (*timeout.after).min(Duration::from_secs(u32::MAX.into())))
    }

    fn left(self) -> Result<Duration, Error> {
        let left = self.0.saturating_duration_since(Instant::now());
        if left.is_zero() { Err(Error::Timeout(Timeout::Global)) } else { Ok(left) }
    }
}

fn timed(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => Error::Timeout(Timeout::Global),
        _ => Error::Io(error),
    }
}

pub(super) struct Connection {
    socket: TcpStream,
    transport: Transport,
    is_tls: bool,
    buffers: LazyBuffers,
    wire: Box<[u8]>,
    /// Received, and not yet in `buffers`.
    plain: Vec<u8>,
    /// A write has failed. A server that refuses a large body answers and closes early, so reading goes on.
    is_broken: bool,
}

impl Connection {
    fn flush(&mut self, deadline: Deadline) -> Result<(), Error> {
        while !self.transport.outgoing().is_empty() {
            let mut written = self.transport.outgoing().len();
            if !self.is_broken {
                self.socket.set_write_timeout(Some(deadline.left()?))?;
                match self.socket.write(self.transport.outgoing()).map_err(timed) {
                    Ok(count) => written = count,
                    Err(Error::Io(error)) if error.kind() == io::ErrorKind::Interrupted => written = 0,
                    Err(Error::Io(_)) => self.is_broken = true,
                    Err(timeout) => return Err(timeout),
                }
            }
            self.transport.advance(written);
        }
        Ok(())
    }

    /// Sends what waits, and reads once.
    fn receive(&mut self, deadline: Deadline) -> Result<(), Error> {
        self.flush(deadline)?;
        self.socket.set_read_timeout(Some(deadline.left()?))?;
        let read = if self.transport.has_ended() { Ok(0) } else { self.socket.read(&mut self.wire) };
        match read {
            Ok(0) => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it closed the connection").into()),
            Ok(count) => {
                Ok(self.transport.receive(&mut self.wire[..count], &mut self.plain).map_err(io::Error::other)?)
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(()),
            Err(error) => Err(timed(error)),
        }
    }
}

impl ureq::unversioned::transport::Transport for Connection {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.transport.send(&self.buffers.output()[..amount]).map_err(io::Error::other)?;
        if self.transport.outgoing().len() < FLUSH_FROM_BYTES { Ok(()) } else { self.flush(Deadline::of(timeout)) }
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        let deadline = Deadline::of(timeout);
        while self.plain.is_empty() {
            match self.receive(deadline) {
                // This is how a body with no length ends.
                Err(Error::Io(error)) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(false),
                result => result?,
            }
        }
        let room = self.buffers.input_append_buf();
        let count = room.len().min(self.plain.len());
        room[..count].copy_from_slice(&self.plain[..count]);
        self.plain.drain(..count);
        self.buffers.input_appended(count);
        Ok(count > 0)
    }

    /// Between requests a server has nothing to say, except goodbye.
    fn is_open(&mut self) -> bool {
        let is_quiet = || {
            let peeked = rustix::net::recv(&self.socket, &mut [0; 1], RecvFlags::PEEK | RecvFlags::DONTWAIT);
            peeked.err() == Some(Errno::WOULDBLOCK)
        };
        !self.is_broken && self.plain.is_empty() && !self.transport.has_ended() && is_quiet()
    }

    fn is_tls(&self) -> bool {
        self.is_tls
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.socket.fmt(f)
    }
}
