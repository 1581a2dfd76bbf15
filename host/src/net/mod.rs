//! How a client's socket comes to be: listening, and the checks before the router hears of it.

mod gate;
mod listen;
mod names;

use std::net::{SocketAddr, TcpStream};

pub(crate) use {gate::Gate, listen::Bound, names::MAX_OPEN_FILES};

use crate::process::open_files::Permit;

/// A non-blocking socket on its way to an event loop.
#[derive(Debug)]
pub(crate) struct Arrival {
    pub(crate) socket: TcpStream,
    pub(crate) peer: SocketAddr,
    /// The index of its listener in the configuration.
    pub(crate) listener: usize,
    pub(crate) permit: Permit,
}
