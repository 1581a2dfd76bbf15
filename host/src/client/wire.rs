//! The socket and its layers. It reads while it writes, so two peers with full buffers never wait for each other.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::{TcpStream, ToSocketAddrs},
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
};

use super::Fault;
use crate::{config::Connection, transport::Transport};

const READ_BYTES: usize = 64 << 10;
/// Some systems cannot wait for much longer at once.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

pub(super) struct Wire {
    socket: TcpStream,
    transport: Transport,
    buffer: Box<[u8]>,
    /// Whether each read is acknowledged at once in TCP, where the system allows.
    pub(super) is_hurried: bool,
}

impl Wire {
    pub(super) fn open(connection: &Connection) -> Result<Self, Fault> {
        let socket = dial(connection).map_err(Fault::Unreachable)?;
        socket.set_nodelay(true)?;
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket,
            transport: connection.transport.connect()?,
            buffer: vec![0; READ_BYTES].into(),
            is_hurried: false,
        })
    }

    /// Whether the TLS and WebSocket handshakes are over.
    pub(super) fn is_open(&self) -> bool {
        self.transport.is_open()
    }

    pub(super) fn is_drained(&self) -> bool {
        self.transport.outgoing().is_empty()
    }

    /// Takes all of `bytes`, and writes as much as the socket has room for.
    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        self.transport.send(bytes)?;
        while !self.is_drained() {
            match self.socket.write(self.transport.outgoing()) {
                Ok(written) => self.transport.advance(written),
                Err(error) if is_for_later(&error) => break,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Waits at most `time` for input, or for room to write the rest. Appends any input to `plain`, also on an error.
    pub(super) fn read(&mut self, time: Duration, plain: &mut Vec<u8>) -> Result<(), Fault> {
        // Linux forgets the option, so it is set before each wait. Without it, things are only slower.
        if self.is_hurried {
            #[cfg(target_os = "linux")]
            let _ = rustix::net::sockopt::set_tcp_quickack(&self.socket, true);
        }
        let wanted = if self.is_drained() { PollFlags::IN } else { PollFlags::IN | PollFlags::OUT };
        let time = Timespec::try_from(time.min(LONGEST_WAIT)).ok();
        match poll(&mut [PollFd::new(&self.socket, wanted)], time.as_ref()) {
            Ok(0) | Err(Errno::INTR) => return Ok(()),
            result => result.map_err(io::Error::from)?,
        };
        match self.socket.read(&mut self.buffer) {
            Ok(0) => return Err(Fault::Closed),
            Ok(length) => self.transport.receive(&mut self.buffer[..length], plain)?,
            Err(error) if is_for_later(&error) => {}
            Err(error) => return Err(error.into()),
        }
        if self.transport.has_ended() { Err(Fault::Closed) } else { Ok(()) }
    }

    /// Says goodbye in each layer, and reads on for at most `linger`, until the peer closes. Closing with input unread
    /// would reset the connection, and the peer could lose the last bytes that were written.
    pub(super) fn close(&mut self, linger: Duration) {
        self.transport.close();
        let start = Instant::now();
        while self.write(&[]).is_ok()
            && let Some(left) = linger.checked_sub(start.elapsed())
            && self.read(left, &mut Vec::new()).is_ok()
        {}
    }
}

fn is_for_later(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

/// Gives each of the host's addresses an equal share of the delivery timeout.
fn dial(connection: &Connection) -> io::Result<TcpStream> {
    let addresses = (connection.host.as_str(), connection.port).to_socket_addrs()?;
    let share = connection.delivery_timeout / addresses.len().max(1) as u32;
    let mut first_error = None;
    for address in addresses {
        match TcpStream::connect_timeout(&address, share) {
            Ok(socket) => return Ok(socket),
            Err(error) => _ = first_error.get_or_insert(error),
        }
    }
    Err(first_error.unwrap_or_else(|| io::Error::other("the name has no address")))
}
