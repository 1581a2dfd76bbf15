//! A forwarder's work as data: messages for the host to send, and what became of each.

use alloc::{format, string::String, sync::Arc, vec::Vec};
use core::time::Duration;

use spinetail_proto_mqtt::{
    QoS,
    packet::{PacketType, Sender},
    property::{Place, Properties},
};

use super::source::levels_from_account;
use crate::{
    clock::Time,
    message::{Number, OwnedMessage},
};

/// Messages to send in order, from [`Router::poll_shipment`](crate::Router::poll_shipment). Set the outcome of each
/// that was tried, stop at the first that fails unless the sender keeps their order by itself, and give it back.
#[derive(Debug)]
pub struct Shipment {
    /// The forwarder's name.
    pub forwarder: Arc<str>,
    /// Shipments of different lanes share no topic.
    pub lane: usize,
    /// No other shipment of its lane was out when it was made. A sender that has given back a message untried keeps
    /// the order by giving back every later shipment untried too, up to the next one that leads.
    pub leads: bool,
    /// Never empty.
    pub messages: Vec<Consignment>,
    pub(super) ticket: u64,
    /// When it was handed out.
    pub(super) left: Time,
}

/// What became of one message.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    /// It was not tried.
    #[default]
    NotTried,
    /// The destination has confirmed it.
    Delivered,
    /// The destination cannot take any message now.
    Outage {
        /// For the log and the forwarder's status.
        cause: Arc<str>,
        /// How long the destination asked to be left alone.
        retry_after: Option<Duration>,
    },
    /// The destination will not take this message, for this cause.
    Rejected(Arc<str>),
    /// The same, after the sender has tried for long enough by itself. That uses up every try.
    Undeliverable(Arc<str>),
    /// The destination has rejected it together with others. That uses up no try, and it goes alone the next time.
    Suspected(Arc<str>),
    /// The destination may not be dialled, for this cause. That never costs a message.
    Blocked(Arc<str>),
}

impl Outcome {
    /// Why it failed, if it did.
    pub fn cause(&self) -> Option<&str> {
        match self {
            Self::NotTried | Self::Delivered => None,
            Self::Outage { cause, .. }
            | Self::Rejected(cause)
            | Self::Undeliverable(cause)
            | Self::Suspected(cause)
            | Self::Blocked(cause) => Some(cause),
        }
    }
}

/// One message of a [`Shipment`].
#[derive(Debug)]
pub struct Consignment {
    /// For the host to set.
    pub outcome: Outcome,
    /// When this router received it, since 1970.
    pub received: Duration,
    pub(super) message: OwnedMessage,
    pub(super) epoch: u64,
    pub(super) number: Number,
    pub(super) stored: bool,
    /// The failures that have used up a try.
    pub(super) failures: u32,
    /// It has been rejected, so it goes alone and takes no other message down with it.
    pub(super) is_suspect: bool,
}

impl Consignment {
    pub(super) fn weight(&self) -> usize {
        self.message.view().weight() as usize
    }

    /// The same each time that the message is sent, also after a restart, and no other message's.
    pub fn id(&self) -> String {
        format!("{:016x}-{}", self.epoch, u64::from(self.number))
    }

    /// Its topic.
    pub fn topic(&self) -> &str {
        str::from_utf8(self.message.topic()).unwrap_or_default()
    }

    /// The first level of its topic, or the second under `$EDC` and `$LOG`.
    pub fn account(&self) -> &str {
        self.level(0).unwrap_or_default()
    }

    /// The level after that.
    pub fn device(&self) -> Option<&str> {
        self.level(1)
    }

    fn level(&self, index: usize) -> Option<&str> {
        str::from_utf8(levels_from_account(self.message.topic()).nth(index)?).ok()
    }

    /// Its payload.
    pub fn payload(&self) -> &[u8] {
        self.message.view().payload
    }

    /// The QoS that it was published with.
    pub fn qos(&self) -> QoS {
        self.message.view().qos
    }

    /// Whether it was published as retained.
    pub fn retain(&self) -> bool {
        self.message.view().retain
    }

    /// Its MQTT 5 properties.
    pub fn properties(&self) -> Properties<'_> {
        Properties::new(self.message.view().properties, Place::Packet(PacketType::Publish), Sender::Client)
            .unwrap_or(Properties::EMPTY)
    }
}
