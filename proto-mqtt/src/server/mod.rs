//! A broker's side of one connection, in two halves that can be borrowed apart.
//!
//! [`Inbound`] turns a client's bytes into [`Request`]s, and [`Outbound`] turns messages and [`Reply`]s into bytes.
//! Between them they deal with the order of packets, topic aliases, packet size limits and the differences between
//! versions. Sessions, packet identifiers and timers belong to the caller. Neither half owns heap memory until a topic
//! alias is used.
//!
//! A message is written as a header and then its payload, so that many connections can share one copy of the payload:
//!
//! ```
//! use spinetail_proto_mqtt::Version;
//! use spinetail_proto_mqtt::server::{Outbound, Outgoing};
//!
//! let message = Outgoing { topic: b"a", payload_len: 2, ..Outgoing::default() };
//! let (mut old, mut new) = (Vec::new(), Vec::new());
//! Outbound::new(Version::V311).publish_header(&mut old, &message)?;
//! Outbound::new(Version::V5).publish_header(&mut new, &message)?;
//! assert_eq!(old, b"\x30\x05\0\x01a");
//! assert_eq!(new, b"\x30\x06\0\x01a\0");
//! # Ok::<(), spinetail_proto_mqtt::TooLarge>(())
//! ```

mod alias;
mod inbound;
mod outbound;
mod reply;
mod request;

pub use inbound::{Decoded, Inbound};
pub use outbound::{Outbound, Outgoing};
pub use reply::Reply;
pub(crate) use request::Sorted;
pub use request::{Incoming, Request, Subscribe, Unsubscribe, Will};

pub use crate::TooLarge;
pub use crate::packet::connect::{Connect, client_id_hint};
