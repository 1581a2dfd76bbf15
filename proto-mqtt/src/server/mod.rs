//! A broker's side of one connection, in two halves that can be borrowed apart.
//!
//! [`Inbound`] turns a client's bytes into [`Request`]s, and [`Outbound`] turns messages and [`Reply`]s into bytes.
//! Between them they deal with the order of packets, topic aliases, packet size limits and the differences between
//! versions. Sessions, packet identifiers and timers belong to the caller. Neither half owns heap memory until a topic
//! alias is used.

mod alias;
mod inbound;
mod outbound;
mod reply;
mod request;

pub use inbound::{Decoded, Inbound};
pub use outbound::{Outbound, Outgoing};
pub use reply::Reply;
pub(crate) use request::Sorted;
pub use request::{Connect, Incoming, Request, Subscribe, Unsubscribe, Will};

pub use crate::TooLarge;
pub use crate::packet::connect::client_id_hint;
