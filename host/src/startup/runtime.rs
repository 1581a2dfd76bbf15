//! What a binary brings to the broker: its event loop, and a console if it has one.

use std::{io, net::TcpListener};

use crate::{
    Operator, Worker,
    console::{Rules, Tokens},
};

/// An event loop, by which [`main`](crate::main) runs the whole broker.
#[derive(Clone, Copy, Debug)]
pub struct Runtime {
    /// The name of the binary.
    pub program: &'static str,
    /// The descriptors that one of its event loops keeps open for itself.
    pub open_files: usize,
    /// Runs an [`EventLoop`](crate::EventLoop) on the calling thread, until it stops.
    pub serve: fn(Worker) -> io::Result<()>,
    /// The HTTP console, if it has one.
    pub console: Option<Console>,
}

/// A server for operators, which runs beside the event loops on threads of its own.
#[derive(Clone, Copy, Debug)]
pub struct Console {
    /// The descriptors that it keeps open for itself, apart from its sockets.
    pub open_files: usize,
    /// Called after recovery, and before any client can connect.
    ///
    /// The result is dropped when the event loops have stopped. That must end its threads and drop its [`Operator`].
    pub start: fn(ConsoleContext) -> io::Result<Box<dyn Send>>,
}

/// What a [`Console`] is given at its start.
#[non_exhaustive]
pub struct ConsoleContext {
    /// They listen already, and do not block.
    pub sockets: Vec<TcpListener>,
    /// Who may connect, and with which TLS.
    pub rules: Rules,
    /// What callers must show.
    pub tokens: Tokens,
    /// The way to the router.
    pub operator: Operator,
}
