//! Lines of JSON on a socket, each within a time that a slow peer cannot stretch.

use std::{
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
    os::unix::net::UnixStream,
    time::{Duration, Instant},
};

use serde::{Serialize, de::DeserializeOwned};

pub(super) fn send(socket: &UnixStream, value: &impl Serialize, patience: Duration) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Timed { socket, deadline: Instant::now() + patience }.write_all(&line)
}

pub(super) fn receive<T: DeserializeOwned>(socket: &UnixStream, max_bytes: u64, patience: Duration) -> io::Result<T> {
    let mut line = Vec::new();
    let timed = Timed { socket, deadline: Instant::now() + patience };
    match BufReader::new(timed.take(max_bytes)).read_until(b'\n', &mut line)? {
        _ if line.ends_with(b"\n") => Ok(serde_json::from_slice(&line)?),
        length if length as u64 == max_bytes => Err(io::Error::other(format!("it is longer than {max_bytes} bytes"))),
        _ => Err(io::Error::new(ErrorKind::UnexpectedEof, "the connection closed before the end of the line")),
    }
}

struct Timed<'a> {
    socket: &'a UnixStream,
    deadline: Instant,
}

impl Timed<'_> {
    fn attempt(&self, call: impl FnOnce(&UnixStream, Option<Duration>) -> io::Result<usize>) -> io::Result<usize> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        let result = if left.is_zero() { Err(ErrorKind::WouldBlock.into()) } else { call(self.socket, Some(left)) };
        result.map_err(|error| if error.kind() == ErrorKind::WouldBlock { ErrorKind::TimedOut.into() } else { error })
    }
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.attempt(|mut socket, left| socket.set_read_timeout(left).and_then(|()| socket.read(buffer)))
    }
}

impl Write for Timed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|mut socket, left| socket.set_write_timeout(left).and_then(|()| socket.write(bytes)))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
