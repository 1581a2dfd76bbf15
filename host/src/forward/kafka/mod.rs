//! The Kafka sender, and the settings that it gives librdkafka. The sender needs the `kafka` feature.

#[cfg(feature = "kafka")]
mod connect;
#[cfg(feature = "kafka")]
mod ledger;
mod options;
#[cfg(feature = "kafka")]
mod record;
#[cfg(feature = "kafka")]
mod worker;

pub use options::{ALLOWED_OPTIONS, Options};
#[cfg(feature = "kafka")]
pub(super) use worker::start;

use super::Template;

/// Why a build without the feature refuses a Kafka forwarder.
pub(crate) const NOT_BUILT: &str = "this build has no Kafka support; build it with the cargo feature \"kafka\"";

/// A Kafka cluster, and what to write there.
#[derive(Clone, Debug, PartialEq)]
pub struct Kafka {
    /// `host:port`, with commas between them.
    pub brokers: String,
    /// The Kafka topic.
    pub topic: Template,
    /// The record's key, if it has one.
    pub key: Option<Template>,
    /// A shipment that waits this long counts as failing.
    pub timeout: std::time::Duration,
    /// For librdkafka.
    pub options: Options,
}

#[cfg(not(feature = "kafka"))]
pub(super) fn start(
    _: &std::sync::Arc<super::Destination>,
    _: &Kafka,
    _: super::senders::Depot,
) -> Result<std::sync::mpsc::Sender<spinetail_core::Shipment>, crate::error::Error> {
    Err(crate::error::Error::Config(NOT_BUILT.into()))
}
