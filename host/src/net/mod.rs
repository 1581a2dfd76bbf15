//! How a socket comes to be: listening, dialling, and the checks before the router hears of it.

mod dial;
mod endpoint;
mod gate;
mod listen;
mod listener_id;
mod names;

use std::{
    net::{SocketAddr, TcpStream},
    sync::Arc,
};

pub use listen::ListenerAddress;
pub(crate) use {
    dial::{Dialed, Dialers, OPEN_FILES_PER_CONNECTOR, Order},
    endpoint::{Endpoint, PackedEndpoint},
    gate::Gate,
    listen::{Bound, Listening, open},
    listener_id::ListenerId,
    names::MAX_OPEN_FILES,
};

use crate::{config::Config, process::open_files::Permit};

/// A non-blocking socket on its way to an event loop.
#[derive(Debug)]
pub(crate) struct Arrival {
    pub(crate) socket: TcpStream,
    pub(crate) peer: SocketAddr,
    pub(crate) listener: ListenerId,
    /// The one that `listener` belongs to.
    pub(crate) config: Arc<Config>,
    pub(crate) permit: Permit,
}
