//! What a binary brings to the broker: its event loop, and a console if it has one.

use std::{io, path::Path, sync::Arc};

use crate::{Operator, Worker, config::Config};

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
    /// The most descriptors that it opens once it has started. They are kept from clients.
    pub open_files: fn(&Config) -> usize,
    /// Called after recovery, and before any client can connect. An error is for the operator, and ends the start.
    ///
    /// The result is dropped when the event loops have stopped. That must end its threads and drop its [`Operator`].
    pub start: fn(ConsoleContext<'_>) -> Result<Box<dyn Send>, String>,
}

/// What a [`Console`] is given at its start.
#[non_exhaustive]
pub struct ConsoleContext<'a> {
    /// The configuration at the start.
    pub config: &'a Arc<Config>,
    /// The data directory, which is locked. `None` if the store is in memory.
    pub data_directory: Option<&'a Path>,
    /// Whether the configuration came from a file.
    pub has_config_file: bool,
    /// The way to the router.
    pub operator: Operator,
}
