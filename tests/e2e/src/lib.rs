//! Runs the Spinetail binaries as real processes on loopback, and talks to them as a user would.
//!
//! A test is a function of a [`Binary`], listed in [`on_every_binary!`]:
//!
//! ```text
//! fn a_retained_value_survives_a_kill(binary: Binary) {
//!     let mut broker = binary.start();
//!     broker.client(V5, "sensor").publish(Publish::new("a", "on").qos(1).retain());
//!     broker.kill_and_restart();
//!     broker.subscriber(V311, "panel", "a", 1).expect(["on"]);
//! }
//! on_every_binary!(a_retained_value_survives_a_kill);
//! ```
//!
//! Every method panics where the broker misbehaves, and a failing test prints the broker's log. Nothing sleeps: a test
//! waits for a packet, a log line or an exit, and shows that a message did *not* come with [`Client::expect_nothing`].
//!
//! Tests of several routers start from [`network`].
//!
//! The binaries are built on first use. `SPINETAIL_E2E_BINARY=PATH` runs that program in place of all three.

mod binary;
mod broker;
mod client;
mod config;
mod connection;
pub mod forwarding;
mod log;
pub mod network;
mod process;
mod setup;
pub mod store;
pub mod transports;

use std::time::Duration;

pub use binary::{Binary, Runtime, forget_package};
pub use broker::Broker;
pub use client::Client;
pub use config::Config;
pub use connection::Connection;
pub use log::Log;
pub use process::{Process, Signal};
pub use setup::Setup;

/// How long any wait lasts before the test fails. It detects hangs, and says nothing about speed.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// The numbers in `range` as text, for payloads whose order is checked.
pub fn numbered(range: std::ops::Range<usize>) -> impl Iterator<Item = String> {
    range.map(|number| number.to_string())
}

/// What most tests need.
pub mod prelude {
    pub use spinetail_wire::AckKind::{PubAck, PubComp, PubRec, PubRel};
    pub use spinetail_wire::Version::{V5, V31, V311};
    pub use spinetail_wire::*;

    pub use crate::{Binary, Broker, Client, Config, Connection, Signal, also_with_threads, numbered, on_every_binary};
}
