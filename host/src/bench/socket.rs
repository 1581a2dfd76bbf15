//! One non-blocking socket with its TLS and WebSocket layers. A plain one skips them, and so their copies.

use std::{
    io::{self, ErrorKind, Read, Write},
    mem,
    net::TcpStream,
    os::fd::{AsRawFd, RawFd},
};

use crate::{
    client::Fault,
    transport::{ClientTransport, Transport},
};

pub(super) struct Socket {
    stream: TcpStream,
    layers: Option<Transport>,
    /// The start of a packet whose end has not come.
    input: Vec<u8>,
    /// Packets to send.
    pub(super) out: Vec<u8>,
    /// How much of `out` a plain socket has taken.
    written: usize,
}

impl Socket {
    pub(super) fn new(stream: TcpStream, transport: &ClientTransport) -> Result<Self, Fault> {
        stream.set_nodelay(true)?;
        stream.set_nonblocking(true)?;
        let layers = (!transport.is_plain()).then(|| transport.connect()).transpose()?;
        Ok(Self { stream, layers, input: Vec::new(), out: Vec::new(), written: 0 })
    }

    pub(super) fn descriptor(&self) -> RawFd {
        self.stream.as_raw_fd()
    }

    /// Writes what the socket has room for, and tells whether that was all.
    pub(super) fn flush(&mut self) -> Result<bool, Fault> {
        let Some(layers) = &mut self.layers else {
            while !self.out.is_empty() {
                let Some(length) = attempt(|| self.stream.write(&self.out[self.written..]))? else { return Ok(false) };
                self.written += length;
                // Moving the rest up after every write would copy a large message many times over.
                if self.written >= self.out.len() / 2 {
                    self.out.drain(..mem::take(&mut self.written));
                }
            }
            return Ok(true);
        };
        loop {
            while !layers.outgoing().is_empty() {
                let Some(written) = attempt(|| self.stream.write(layers.outgoing()))? else { return Ok(false) };
                layers.advance(written);
            }
            if self.out.is_empty() {
                return Ok(true);
            }
            layers.send(&self.out)?;
            self.out.clear();
        }
    }

    /// Reads once, and gives the number of bytes. `parse` gets the input and the output, and says how much it has used.
    pub(super) fn read(
        &mut self,
        buffer: &mut [u8],
        parse: impl FnOnce(&[u8], &mut Vec<u8>) -> Result<usize, Fault>,
    ) -> Result<usize, Fault> {
        let Some(length) = attempt(|| self.stream.read(buffer))? else { return Ok(0) };
        let bytes = &mut buffer[..length];
        match &mut self.layers {
            _ if length == 0 => return Err(Fault::Closed),
            None if self.input.is_empty() => {
                let used = parse(bytes, &mut self.out)?;
                self.input.extend_from_slice(&bytes[used..]);
                return Ok(length);
            }
            None => self.input.extend_from_slice(bytes),
            Some(layers) => layers.receive(bytes, &mut self.input)?,
        }
        let used = parse(&self.input, &mut self.out)?;
        self.input.drain(..used);
        Ok(length)
    }

    /// The result is known by now, so a failure to say goodbye changes nothing.
    pub(super) fn close(mut self) {
        let _ = self.flush();
        self.layers.iter_mut().for_each(Transport::close);
        let _ = self.flush();
    }
}

/// `None` if the socket is not ready.
fn attempt(mut call: impl FnMut() -> io::Result<usize>) -> io::Result<Option<usize>> {
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
            result => return result.map(Some),
        }
    }
}
