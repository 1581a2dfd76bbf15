//! A small blocking MQTT client for applications, with a pool for each named connection. It needs no runtime and starts
//! no thread. `docs/client.md` is its manual.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use spinetail_host::client::{Brokers, Message, QoS};
//! use spinetail_host::config::Config;
//!
//! let brokers = Brokers::new(&Config::load("routerconfig.xml".as_ref())?);
//!
//! let mut client = brokers.home()?;
//! client.subscribe("commands/#", QoS::AtLeastOnce)?;
//! client.publish(&Message::new("sensors/boiler", "71.5").qos(QoS::AtLeastOnce))?;
//! if let Some(command) = client.receive(Duration::from_secs(5))? {
//!     println!("{}: {} bytes", command.topic, command.payload.len());
//! }
//! client.give_back()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Brokers`] has a [`Pool`] for each connection, which lends a [`Client`]. That waits on a `wire` until its `exchange`
//! has seen the right packets. [`ClientBuilder`] puts the same `exchange` on a broker in this process.

mod blocking;
mod error;
mod exchange;
mod local;
mod message;
mod pool;
mod wire;

pub use spinetail_proto_mqtt::{QoS, ReasonCode, Version};

pub use self::{
    blocking::{Client, Session},
    error::{Error, Fault},
    local::{ClientBuilder, Publisher, Subscriber},
    message::{Message, Properties},
    pool::{Brokers, Lease, Pool},
};
