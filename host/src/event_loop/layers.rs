//! What a connection has between its socket and the router, unless it is plain. It all runs outside the router's lock.

use std::{io, net::SocketAddr, os::fd::AsFd};

use spinetail_core::Output;

use super::stream;
use crate::transport::{Transport, TransportError, proxy::HeaderReader};

/// How much output is sealed at a time. A full socket thus holds no more than this of its own, and a large payload
/// stays shared with its other receivers.
const SLICE_BYTES: usize = 64 << 10;

pub(super) struct Layers {
    /// Until a load balancer's header is complete. Its own address counts if it names no client.
    proxy: Option<Box<(HeaderReader, SocketAddr)>>,
    transport: Option<Transport>,
    /// What more comes from the peer is thrown away.
    is_refused: bool,
}

impl Layers {
    pub(super) fn new(balancer: Option<SocketAddr>, transport: Option<Transport>) -> Option<Box<Self>> {
        let proxy = balancer.map(|address| Box::new((HeaderReader::default(), address)));
        (proxy.is_some() || transport.is_some()).then(|| Box::new(Self { proxy, transport, is_refused: false }))
    }

    /// Whether nothing is left to do, as after the header of a connection that is otherwise plain.
    pub(super) fn are_spent(&self) -> bool {
        self.proxy.is_none() && self.transport.is_none() && !self.is_refused
    }

    pub(super) fn transport(&mut self) -> Option<&mut Transport> {
        self.transport.as_mut()
    }

    pub(super) fn is_in_tls_handshake(&self) -> bool {
        self.transport.as_ref().is_some_and(Transport::is_in_tls_handshake)
    }

    /// Appends the router's bytes among `wire` to `plain`. `admit` judges the client that a load balancer names, before
    /// any work is done for it.
    pub(super) fn receive(
        &mut self,
        mut wire: &mut [u8],
        plain: &mut Vec<u8>,
        admit: impl FnOnce(SocketAddr) -> bool,
    ) -> Result<(), TransportError> {
        if let Some(&mut (ref mut reader, balancer)) = self.proxy.as_deref_mut() {
            let Some(header) = reader.read(wire).transpose() else { return Ok(()) };
            (self.proxy, self.is_refused) = (None, true);
            let header = header?;
            self.is_refused = !admit(header.client.unwrap_or(balancer));
            wire = &mut wire[header.taken..];
        }
        match &mut self.transport {
            _ if self.is_refused => {}
            Some(transport) => transport.receive(wire, plain)?,
            None => plain.extend_from_slice(wire),
        }
        Ok(())
    }

    /// Writes what the layers have and then `output`, and tells whether the socket took it all.
    pub(super) fn write(&mut self, socket: impl AsFd, output: &mut Output) -> io::Result<bool> {
        let Some(transport) = &mut self.transport else {
            return stream::write(socket, output).map(|()| output.is_empty());
        };
        loop {
            while let offered @ 1.. = transport.outgoing().len() {
                let written = stream::write_bytes(&socket, transport.outgoing())?;
                transport.advance(written);
                if written < offered {
                    return Ok(false);
                }
            }
            if output.is_empty() {
                return Ok(true);
            }
            let mut room = SLICE_BYTES;
            let slice = output.chunks().map_while(|chunk| {
                let part = &chunk[..chunk.len().min(room)];
                room -= part.len();
                (!part.is_empty()).then_some(part)
            });
            transport.send_chunks(slice, output.len().min(SLICE_BYTES)).map_err(io::Error::other)?;
            output.advance(output.len().min(SLICE_BYTES));
        }
    }
}
