//! One socket's state: what can be read and written, and how it ends. An idle one owns no buffer.

use std::{
    io::{self, ErrorKind},
    mem,
    net::SocketAddr,
    os::fd::AsFd,
};

use spinetail_core::{ConnectionId, Flow, Output};

use super::{
    layers::Layers,
    reactor::{Interest, Readiness},
    stream,
};
use crate::{
    process::open_files::Permit,
    transport::{Transport, TransportError},
};

const FLOOD_BYTES: usize = 32 << 10;

pub(super) struct Connection<S> {
    pub(super) source: S,
    pub(super) id: ConnectionId,
    /// As the router last gave it.
    pub(super) flow: Flow,
    /// As the reactor was last told.
    pub(super) interest: Interest,
    pub(super) queued_to_read: bool,
    pub(super) queued_to_write: bool,
    /// Its last read was a large one.
    pub(super) is_flooding: bool,
    read_limit: u32,
    input: Input,
    sending: Sending,
    /// While sending is blocked: what the socket did not take.
    unsent: Option<Box<Output>>,
    layers: Option<Box<Layers>>,
    /// A connector's socket needs none, for its descriptors are reserved.
    _permit: Option<Permit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Input {
    Empty,
    Waiting,
    /// The peer has closed, so no further report will come: read until the end shows.
    Closing,
    Ended,
    Failed,
}

#[derive(Debug)]
enum Sending {
    Clear,
    /// `writable` is set once the socket has been reported to have room again.
    Blocked {
        writable: bool,
    },
    Ended,
    /// A write failed. The input is still read to its end, for it may hold the client's last publishes and DISCONNECT.
    Failed,
}

/// What a read has for the router.
#[derive(Clone, Copy, Debug)]
pub(super) enum Received {
    Bytes(usize),
    End,
}

/// What the layers have found besides bytes.
#[derive(Debug)]
pub(super) struct Decoded {
    pub(super) certified_name: Option<String>,
    pub(super) result: Result<(), TransportError>,
    pub(super) has_ended: bool,
}

impl<S: AsFd> Connection<S> {
    pub(super) fn new(
        source: S,
        id: ConnectionId,
        read_limit: u32,
        layers: Option<Box<Layers>>,
        permit: Option<Permit>,
    ) -> Self {
        Self {
            source,
            id,
            flow: Flow::Open,
            interest: Interest::READ,
            queued_to_read: false,
            queued_to_write: false,
            is_flooding: false,
            read_limit,
            input: Input::Empty,
            sending: Sending::Clear,
            unsent: None,
            layers,
            _permit: permit,
        }
    }

    pub(super) fn notify(&mut self, readiness: Readiness) {
        match self.input {
            Input::Empty | Input::Waiting if readiness.read_closed => self.input = Input::Closing,
            Input::Empty if readiness.readable => self.input = Input::Waiting,
            _ => {}
        }
        if let Sending::Blocked { writable } = &mut self.sending {
            *writable |= readiness.writable;
        }
    }

    pub(super) fn wanted_interest(&self) -> Interest {
        let read = matches!(self.flow, Flow::Open | Flow::Finish) && self.input != Input::Ended;
        Interest { read, write: self.is_blocked() }
    }

    pub(super) fn can_read(&self) -> bool {
        self.wanted_interest().read && self.input != Input::Empty
    }

    pub(super) fn is_blocked(&self) -> bool {
        matches!(self.sending, Sending::Blocked { .. })
    }

    pub(super) fn can_resume_writing(&self) -> bool {
        matches!(self.sending, Sending::Blocked { writable: true })
    }

    pub(super) fn is_in_tls_handshake(&self) -> bool {
        self.layers.as_ref().is_some_and(|layers| layers.is_in_tls_handshake())
    }

    /// Reads once, into a `buffer` with room for the connection's limit.
    pub(super) fn read(&mut self, buffer: &mut [u8]) -> Option<Received> {
        let buffer = &mut buffer[..self.read_limit as usize];
        let received = match stream::read(&self.source, buffer) {
            Ok(0) => {
                self.input = Input::Ended;
                Received::End
            }
            Ok(length) => {
                self.is_flooding = length >= FLOOD_BYTES;
                if length < buffer.len() && self.input == Input::Waiting {
                    self.input = Input::Empty;
                }
                Received::Bytes(length)
            }
            Err(error) => {
                self.input = if error.kind() == ErrorKind::WouldBlock { Input::Empty } else { Input::Failed };
                return None;
            }
        };
        (self.flow != Flow::Finish).then_some(received)
    }

    /// Passes what was read through the layers into `plain`, and writes their answers. `None` if there are no layers.
    pub(super) fn decode(
        &mut self,
        wire: &mut [u8],
        plain: &mut Vec<u8>,
        admit: impl FnOnce(SocketAddr) -> bool,
    ) -> Option<Decoded> {
        let layers = self.layers.as_mut()?;
        let mut decoded =
            Decoded { result: layers.receive(wire, plain, admit), certified_name: None, has_ended: false };
        if let Some(transport) = layers.transport() {
            (decoded.certified_name, decoded.has_ended) = (transport.take_certified_name(), transport.has_ended());
        }
        self.layers.take_if(|layers| layers.are_spent());
        if decoded.has_ended {
            self.input = Input::Ended;
        }
        self.write(&mut Output::default());
        Some(decoded)
    }

    /// Writes `output` and leaves it empty. What the socket does not take stays with the connection.
    pub(super) fn write(&mut self, output: &mut Output) {
        if matches!(self.sending, Sending::Clear) {
            match self.send(output) {
                Ok(true) => return,
                Ok(false) => {
                    (self.sending, self.unsent) =
                        (Sending::Blocked { writable: false }, Some(mem::take(output).into()));
                }
                Err(_) => self.fail_sending(),
            }
        }
        output.advance(output.len());
    }

    /// Writes more of what a blocked socket did not take, if it has room.
    pub(super) fn resume_writing(&mut self) {
        if let Sending::Blocked { writable } = &mut self.sending
            && mem::take(writable)
            && let Some(mut unsent) = self.unsent.take()
        {
            match self.send(&mut unsent) {
                Ok(true) => self.sending = Sending::Clear,
                Ok(false) => self.unsent = Some(unsent),
                Err(_) => self.fail_sending(),
            }
        }
    }

    /// Tells whether the socket took everything.
    fn send(&mut self, output: &mut Output) -> io::Result<bool> {
        match &mut self.layers {
            None => stream::write(&self.source, output).map(|()| output.is_empty()),
            Some(layers) => layers.write(&self.source, output),
        }
    }

    /// Takes the next step towards closing that is due, and tells whether the socket is done with.
    pub(super) fn wind_down(&mut self) -> bool {
        let is_finishing =
            |connection: &Self| connection.flow == Flow::Finish && matches!(connection.sending, Sending::Clear);
        if is_finishing(self)
            && self.layers.as_mut().and_then(|layers| layers.transport()).map(Transport::close).is_some()
        {
            self.write(&mut Output::default());
        }
        if is_finishing(self) {
            let ended = self.input == Input::Ended || stream::end_output(&self.source).is_ok();
            self.sending = if ended { Sending::Ended } else { Sending::Failed };
        }
        match (self.flow, self.input, &self.sending) {
            (Flow::Abort, ..) | (_, Input::Failed, _) | (_, Input::Ended, Sending::Ended) => true,
            (Flow::Finish, _, Sending::Failed) | (_, Input::Ended | Input::Empty, Sending::Failed) => true,
            (..) => false,
        }
    }

    fn fail_sending(&mut self) {
        self.sending = Sending::Failed;
        self.notify(Readiness { read_closed: true, ..Readiness::default() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_connection_is_small() {
        assert!(size_of::<Connection<std::os::fd::OwnedFd>>() <= 48);
    }
}
