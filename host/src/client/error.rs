//! Why a call on the client failed, and whether its connection is still of use.

use std::{io, time::Duration};

use spinetail_proto_mqtt::ReasonCode;

use crate::transport::TransportError;

/// A [`Fault`], and where it happened.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {fault}")]
pub struct Error {
    /// The broker's host and port, or the connection that was asked for.
    pub place: String,
    /// What went wrong.
    pub fault: Fault,
}

/// What went wrong. No message holds a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what it means")]
pub enum Fault {
    #[error("there is no such <connection> in sys$bridge")]
    NoSuchConnection,
    #[error("cannot connect: {0}; check the host and the port, and that the broker runs")]
    Unreachable(io::Error),
    #[error("the broker refused the connection: {0}")]
    ConnectionRefused(ReasonCode),
    /// The connection is closed, and the broker may or may not have what it did not acknowledge.
    #[error("the broker did not answer within {} s", .0.as_secs_f64())]
    Timeout(Duration),
    #[error("the broker ended the connection: {0}")]
    Disconnected(ReasonCode),
    #[error("the broker closed the connection")]
    Closed,
    #[error("the connection failed: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Transport(#[from] TransportError),
    #[error("the answer is not valid MQTT ({0}); check the port, and whether it needs TLS or WebSocket")]
    Protocol(spinetail_proto_mqtt::Error),
    #[error("too many messages have arrived that were not taken; call receive between publishes")]
    Backlog,
    #[error("this connection has failed before; take another")]
    Broken,
    /// Nothing was sent.
    #[error("{0}")]
    Invalid(String),
    /// Of `count` refused messages, the first.
    #[error("the broker refused the message to {topic:?}{}: {reason}", others(*count))]
    PublishRefused { topic: String, reason: ReasonCode, count: u64 },
    #[error("the broker refused the subscription to {filter:?}: {reason}")]
    SubscribeRefused { filter: String, reason: ReasonCode },
}

impl Fault {
    /// Whether the client can go on. If not, every later call fails too.
    pub(crate) fn leaves_connection_open(&self) -> bool {
        matches!(self, Self::Invalid(_) | Self::PublishRefused { .. } | Self::SubscribeRefused { .. })
    }
}

fn others(count: u64) -> String {
    if count > 1 { format!(", and {} more", count - 1) } else { String::new() }
}
