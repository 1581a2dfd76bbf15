//! Certificates, and clients for TLS and WebSocket that share no code with the broker's own layers.

mod certificates;
mod peer;
mod websocket;

pub use certificates::{Authority, Pair, TlsStream};
pub use peer::{Peer, socket};
pub use websocket::{UPGRADE, WebSocket, frame, read_http};
