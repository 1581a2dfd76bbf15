//! One socket's state: what can be read and written, and how it ends. An idle one owns no buffer.

use std::{io::ErrorKind, mem, os::fd::AsFd};

use spinetail_core::{ConnectionId, Flow, Output};

use super::{
    reactor::{Interest, Readiness},
    stream,
};
use crate::process::open_files::Permit;

pub(super) struct Connection<S> {
    pub(super) source: S,
    pub(super) id: ConnectionId,
    /// As the router last gave it.
    pub(super) flow: Flow,
    /// As the reactor was last told.
    pub(super) interest: Interest,
    pub(super) queued_to_read: bool,
    pub(super) queued_to_write: bool,
    read_limit: u32,
    input: Input,
    sending: Sending,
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
    /// The socket did not take this. `writable` is set once it has been reported to have room again.
    Blocked {
        unsent: Box<Output>,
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

impl<S: AsFd> Connection<S> {
    pub(super) fn new(source: S, id: ConnectionId, read_limit: u32, permit: Option<Permit>) -> Self {
        Self {
            source,
            id,
            flow: Flow::Open,
            interest: Interest::READ,
            queued_to_read: false,
            queued_to_write: false,
            read_limit,
            input: Input::Empty,
            sending: Sending::Clear,
            _permit: permit,
        }
    }

    pub(super) fn notify(&mut self, readiness: Readiness) {
        match self.input {
            Input::Empty | Input::Waiting if readiness.read_closed => self.input = Input::Closing,
            Input::Empty if readiness.readable => self.input = Input::Waiting,
            _ => {}
        }
        if let Sending::Blocked { writable, .. } = &mut self.sending {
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
        matches!(self.sending, Sending::Blocked { writable: true, .. })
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

    /// Writes `output` and leaves it empty. What the socket does not take stays with the connection.
    pub(super) fn write(&mut self, output: &mut Output) {
        if matches!(self.sending, Sending::Clear) {
            match stream::write(&self.source, output) {
                Ok(()) if output.is_empty() => return,
                Ok(()) => self.sending = Sending::Blocked { unsent: Box::new(mem::take(output)), writable: false },
                Err(_) => self.fail_sending(),
            }
        }
        output.advance(output.len());
    }

    /// Writes more of what a blocked socket did not take, if it has room.
    pub(super) fn resume_writing(&mut self) {
        if let Sending::Blocked { unsent, writable } = &mut self.sending
            && mem::take(writable)
        {
            match stream::write(&self.source, unsent) {
                Ok(()) if unsent.is_empty() => self.sending = Sending::Clear,
                Ok(()) => {}
                Err(_) => self.fail_sending(),
            }
        }
    }

    /// Takes the next step towards closing that is due, and tells whether the socket is done with.
    pub(super) fn wind_down(&mut self) -> bool {
        if self.flow == Flow::Finish && matches!(self.sending, Sending::Clear) {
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
