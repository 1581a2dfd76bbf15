//! MQTT 3.1, 3.1.1 and 5 without I/O: bytes in, packets out, and back.
//!
//! - [`packet`] and [`property`] are the codec, for all fifteen packet types in both directions.
//! - [`topic`] has the rules for topic names and filters.
//! - [`server`] is a broker's side of one connection. It sits on the codec and hides the differences between versions.
//! - [`client`] is the other side, as a bridge needs it.
//!
//! Packets borrow from the bytes they were read from, and nothing here buffers input. Parsing is strict: whatever the
//! standard forbids is an [`Error`], which knows the reason code to close the connection with.
//!
//! ```
//! use spinetail_proto_mqtt::server::{Decoded, Inbound, Outbound, Reply, Request};
//! use spinetail_proto_mqtt::{ReasonCode, Version};
//!
//! let mut inbound = Inbound::new(1024, 16);
//! let (mut scratch, mut out) = (Vec::new(), Vec::new());
//! let input = b"\x10\x0f\0\x04MQTT\x04\x02\0\x3c\0\x03ann\x32\x09\0\x03a/b\0\x07hi";
//!
//! // Half a packet: keep the bytes, and call again when there are `needed` of them.
//! assert_eq!(inbound.decode(&input[..5], &mut scratch)?, Decoded::Incomplete { needed: 17 });
//!
//! let Decoded::Packet { request: Request::Connect(connect), length } = inbound.decode(input, &mut scratch)? else {
//!     unreachable!()
//! };
//! assert_eq!((connect.version, connect.client_id), (Version::V311, "ann"));
//! let outbound = Outbound::for_client(&connect, 16);
//!
//! let Decoded::Packet { request: Request::Publish(message), .. } = inbound.decode(&input[length..], &mut scratch)?
//! else {
//!     unreachable!()
//! };
//! assert_eq!((message.topic, message.payload), (&b"a/b"[..], &b"hi"[..]));
//! outbound.reply(&mut out, &Reply::PubAck { packet_id: message.packet_id, reason: ReasonCode::SUCCESS });
//! assert_eq!(out, b"\x40\x02\0\x07");
//!
//! // The first byte is enough to reject a second CONNECT.
//! let error = inbound.decode(b"\x10", &mut scratch).unwrap_err();
//! assert_eq!(error.reason_code(), ReasonCode::PROTOCOL_ERROR);
//! # Ok::<(), spinetail_proto_mqtt::Error>(())
//! ```
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod client;
mod error;
mod options;
pub mod packet;
pub mod property;
mod reason;
pub mod server;
pub mod topic;
mod version;
mod wire;

pub use error::{Error, Field, TooLarge};
pub use options::{QoS, RetainHandling, SubscriptionOptions};
pub use property::put_subscription_id;
pub use reason::ReasonCode;
pub use version::Version;
pub use wire::MAX_PACKET_BYTES;
