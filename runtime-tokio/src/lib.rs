//! A durable MQTT broker and store-and-forward router, to run inside an application or a test.
//!
//! ```
//! use spinetail::Broker;
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let broker = Broker::in_memory(64 << 20).listen(([127, 0, 0, 1], 0)).start().await?;
//! let address = broker.local_addr(); // for any MQTT client
//!
//! let mut readings = broker.subscribe("sensors/#").await?;
//! broker.publisher().await?.publish("sensors/boiler", "71.5").await?;
//! assert_eq!(readings.receive().await?.payload, b"71.5");
//!
//! broker.shut_down().await?;
//! # Ok(()) }
//! ```
//!
//! - [`Broker::in_memory`] and [`Broker::in_directory`] give a [`Builder`], which takes settings from code or XML.
//! - A [`Publisher`] and a [`Subscriber`] are clients without a socket. Every rule for a client holds for them.
//! - [`Broker::shut_down`], a [`Stopper`] or a drop ends the broker.
//!
//! The process stays the application's. The library installs no signal handler, panic hook or logger, changes no limit,
//! and never exits. It logs through [`tracing`](https://docs.rs/tracing), and leaves a quarter of the limit on open
//! files to the application. A broker that has stopped leaves no thread, descriptor, port or lock behind.
//!
//! An application needs neither of the default features, `kafka` and `console`, unless it forwards to Kafka.

mod broker;
mod builder;
#[cfg(feature = "console")]
mod console;
mod event_loop;
mod reactor;

use std::process::ExitCode;

/// The router's own types, among them the [`Settings`](router::Settings) that [`Builder::settings`] changes.
pub use spinetail_core as router;
use spinetail_host::Runtime;
#[doc(inline)]
pub use spinetail_host::{
    BrokerError as Error, ListenerAddress, Stopper,
    client::{ClientBuilder, Error as ClientError, Fault, Message, Properties, Publisher, QoS, ReasonCode, Subscriber},
    users::Login,
};

pub use crate::{broker::Broker, builder::Builder};

const RUNTIME: Runtime = Runtime {
    program: "spinetail",
    open_files: 4,
    serve: event_loop::serve,
    #[cfg(feature = "console")]
    console: Some(console::CONSOLE),
    #[cfg(not(feature = "console"))]
    console: None,
};

/// The whole of the `spinetail` program, which takes over the process: its arguments, signals and log.
#[doc(hidden)]
pub fn main() -> ExitCode {
    spinetail_host::main(RUNTIME)
}
