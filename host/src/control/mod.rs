//! Operator commands for a running broker, and the socket in its data directory that carries them.
//!
//! A connection carries one [`Request`] and one [`Response`], each as a line of JSON.

mod client;
mod command;
mod operator;
mod server;
mod socket;
#[cfg(test)]
mod tests;
mod wire;

pub use operator::Operator;
pub(crate) use {
    client::{ControlError, ask},
    command::{Request, Response, execute},
    server::{MAX_OPEN_FILES, serve},
    socket::NAME as SOCKET_NAME,
};
