//! Sends the core's shipments to Kafka and REST, on threads that no client waits for.
//!
//! The core decides what goes when, and what a failure costs. This side converts, dials, sends, and tells of each
//! message what became of it. Every shipment is given back, also by a sender that a reload has replaced.

pub mod convert;
mod guard;
pub mod kafka;
mod rest;
mod senders;
mod template;

pub(crate) use senders::{Prepared, Senders};
pub use {
    convert::Converter,
    guard::{Blocked, Guard, ListEntry},
    kafka::Kafka,
    rest::{Method, Rest, Url},
    template::Template,
};

/// The host's half of a forwarder.
#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    /// That of its [`ForwarderSettings`](spinetail_core::ForwarderSettings).
    pub name: String,
    /// Whether the configuration has it turned on.
    pub enabled: bool,
    /// What is sent for each message.
    pub converter: Converter,
    /// Which addresses it may dial.
    pub guard: Guard,
    /// Where it sends.
    pub service: Service,
}

/// The kinds of destination, which the configuration calls templates.
#[derive(Clone, Debug, PartialEq)]
pub enum Service {
    /// An HTTP endpoint.
    Rest(Box<Rest>),
    /// A Kafka cluster.
    Kafka(Kafka),
}

impl Destination {
    /// The descriptors to keep for it. A Kafka cluster's size is not known beforehand, and each broker takes three.
    pub(crate) fn open_files(&self) -> usize {
        match &self.service {
            Service::Rest(rest) => 2 * rest.parallel_requests,
            Service::Kafka(_) => 48,
        }
    }
}
