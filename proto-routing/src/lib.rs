//! The protocol between two Spinetail routers, with no socket or clock: its frames, and one state machine each for the
//! [`handshake`], the [`challenge`], the [`announce`]ment of routes and [`interest`], and [`flow`] control.
//!
//! Times are milliseconds on any clock that does not go back. `docs/link-protocol.md` specifies the protocol.
//!
//! ```
//! use spinetail_proto_routing::{Deframer, Frame};
//!
//! let mut bytes = Vec::new();
//! Frame::Confirm { transfers: 7 }.encode(&mut bytes);
//!
//! let (mut deframer, mut input) = (Deframer::default(), &bytes[..]);
//! let body = deframer.next(&mut input, 4096)?.expect("a whole frame");
//! assert_eq!(Frame::decode(body)?, Frame::Confirm { transfers: 7 });
//! # Ok::<(), spinetail_proto_routing::Error>(())
//! ```

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod announce;
pub mod challenge;
pub mod compression;
mod error;
pub mod flow;
mod frame;
pub mod handshake;
pub mod interest;
pub mod path;

pub use error::Error;
pub use frame::{
    Cargo, CargoKind, Condition, Deframer, Envelope, Frame, Hello, Limits, Position, Reach, Reading, Receipt, Report,
    Route, Stretch, Survey, Update, Version, Wish,
};
