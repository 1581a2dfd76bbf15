//! librdkafka's settings: those that delivery depends on, and those that a configuration may add.

use std::{collections::BTreeMap, fmt, time::Duration};

/// The options that a route may set. The others load code, run commands, read files or weaken delivery.
pub const ALLOWED_OPTIONS: &[&str] = &[
    "allow.auto.create.topics",
    "batch.num.messages",
    "batch.size",
    "broker.address.family",
    "broker.address.ttl",
    "client.dns.lookup",
    "client.id",
    "client.rack",
    "compression.level",
    "connections.max.idle.ms",
    "linger.ms",
    "max.in.flight.requests.per.connection",
    "message.max.bytes",
    "metadata.max.age.ms",
    "partitioner",
    "reconnect.backoff.max.ms",
    "reconnect.backoff.ms",
    "retry.backoff.max.ms",
    "retry.backoff.ms",
    "socket.keepalive.enable",
    "socket.nagle.disable",
    "socket.receive.buffer.bytes",
    "socket.send.buffer.bytes",
    "ssl.cipher.suites",
    "ssl.curves.list",
    "sticky.partitioning.linger.ms",
    "topic.metadata.propagation.max.ms",
    "topic.metadata.refresh.interval.ms",
];

/// Names and values, of which the values may be secrets.
#[derive(Clone, PartialEq, Eq)]
pub struct Options(BTreeMap<&'static str, String>);

impl Options {
    /// Unless it `gives_up`, librdkafka tries for ever. Only then does it keep each partition's order with no repeats.
    pub fn new(timeout: Duration, gives_up: bool) -> Self {
        let timeout = timeout.as_millis().to_string();
        let options = [
            ("acks", "all"),
            ("enable.idempotence", "true"),
            ("partitioner", "murmur2_random"),
            ("client.id", "spinetail"),
            ("message.timeout.ms", if gives_up { &timeout } else { "0" }),
            ("request.timeout.ms", &timeout),
            ("socket.timeout.ms", &timeout),
            ("socket.connection.setup.timeout.ms", &timeout),
            ("socket.keepalive.enable", "true"),
            ("reconnect.backoff.max.ms", "2000"),
            ("enable.metrics.push", "false"),
            // The core bounds what is out.
            ("queue.buffering.max.messages", "0"),
        ];
        Self(options.into_iter().map(|(name, value)| (name, value.into())).collect())
    }

    /// Sets one, or tells what is wrong with the value without repeating it.
    pub fn set(&mut self, name: &'static str, value: &str) -> Result<(), &'static str> {
        #[cfg(feature = "kafka")]
        if rdkafka::ClientConfig::new().set(name, value).create_native_config().is_err() {
            return Err("librdkafka does not accept this value; see its CONFIGURATION.md");
        }
        self.0.insert(name, value.into());
        Ok(())
    }

    /// Every option.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.0.iter().map(|(name, value)| (*name, &**value))
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
