//! Where a connection came from. Indices hold for one configuration, and names from one to the next.

use spinetail_core::DialTarget;

use super::ListenerId;
use crate::{
    config::Config,
    transport::{ClientTransport, Transport, TransportError},
};

const BRIDGE_INPUT_BYTES_PER_TURN: usize = 128 << 10;

/// A listener, a connector or a bridge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Endpoint {
    Listener(ListenerId),
    Connector(usize),
    Bridge(usize),
}

/// An [`Endpoint`] in two bytes, to keep for every connection.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PackedEndpoint(u16);

impl Endpoint {
    pub(crate) fn all(config: &Config) -> impl Iterator<Item = Self> {
        ListenerId::all(config).map(Self::Listener).chain(Self::diallers(config))
    }

    /// Those that dial.
    pub(crate) fn diallers(config: &Config) -> impl Iterator<Item = Self> {
        (0..config.connectors.len()).map(Self::Connector).chain((0..config.router.bridges.len()).map(Self::Bridge))
    }

    pub(crate) fn of_dial(target: DialTarget) -> Self {
        match target {
            DialTarget::Connector(index) => Self::Connector(index),
            DialTarget::Bridge(index) => Self::Bridge(index),
        }
    }

    pub(crate) fn kind(self) -> &'static str {
        match self {
            Self::Listener(ListenerId::Mqtt(_)) => "listener",
            Self::Listener(ListenerId::Link(_)) => "link listener",
            Self::Connector(_) => "connector",
            Self::Bridge(_) => "bridge",
        }
    }

    pub(crate) fn name(self, config: &Config) -> &str {
        match self {
            Self::Listener(listener) => listener.name(config),
            Self::Connector(index) => &config.router.network.connectors[index].link.name,
            Self::Bridge(index) => &config.router.bridges[index].name,
        }
    }

    /// The one of the same kind and name in `to`, for this one in `from`.
    pub(crate) fn find(self, from: &Config, to: &Config) -> Option<Self> {
        if std::ptr::eq(from, to) {
            return Some(self);
        }
        Self::all(to).find(|other| other.kind() == self.kind() && other.name(to) == self.name(from))
    }

    pub(crate) fn input_bytes_per_turn(self, config: &Config) -> usize {
        match self {
            Self::Listener(ListenerId::Mqtt(index)) => config.router.listeners[index].input_bytes_per_turn,
            Self::Listener(ListenerId::Link(index)) => config.router.network.listeners[index].input_bytes_per_turn,
            Self::Connector(index) => config.router.network.connectors[index].link.input_bytes_per_turn,
            Self::Bridge(_) => BRIDGE_INPUT_BYTES_PER_TURN,
        }
    }

    pub(crate) fn no_delay(self, config: &Config) -> bool {
        match self {
            Self::Listener(listener) => listener.rules(config).no_delay,
            Self::Connector(index) => config.connectors[index].no_delay,
            Self::Bridge(_) => true,
        }
    }

    /// The layers for a new connection, unless it is plain.
    pub(crate) fn transport(self, config: &Config) -> Result<Option<Transport>, TransportError> {
        match self {
            Self::Listener(listener) => {
                let settings = &listener.rules(config).transport;
                (!settings.is_plain()).then(|| settings.accept()).transpose()
            }
            Self::Connector(_) | Self::Bridge(_) => {
                self.dialling(config).filter(|settings| !settings.is_plain()).map(ClientTransport::connect).transpose()
            }
        }
    }

    /// The layers with which it dials, unless it is a listener.
    pub(crate) fn dialling(self, config: &Config) -> Option<&ClientTransport> {
        match self {
            Self::Listener(_) => None,
            Self::Connector(index) => Some(&config.connectors[index].transport),
            Self::Bridge(index) => Some(&config.bridge_connection(index).expect("a bridge has a connection").transport),
        }
    }

    /// A configuration has at most 1,024 of each kind, so the index leaves room for the kind.
    pub(crate) fn pack(self) -> PackedEndpoint {
        let (kind, index) = match self {
            Self::Listener(ListenerId::Mqtt(index)) => (0, index),
            Self::Listener(ListenerId::Link(index)) => (1, index),
            Self::Connector(index) => (2, index),
            Self::Bridge(index) => (3, index),
        };
        PackedEndpoint((index as u16) << 2 | kind)
    }
}

impl PackedEndpoint {
    /// A connection whose endpoint has left the configuration.
    pub(crate) const GONE: Self = Self(u16::MAX);

    pub(crate) fn unpack(self) -> Option<Endpoint> {
        let index = usize::from(self.0 >> 2);
        match self.0 & 3 {
            0 => Some(Endpoint::Listener(ListenerId::Mqtt(index))),
            1 => Some(Endpoint::Listener(ListenerId::Link(index))),
            2 => Some(Endpoint::Connector(index)),
            _ => (self.0 != Self::GONE.0).then_some(Endpoint::Bridge(index)),
        }
    }
}
