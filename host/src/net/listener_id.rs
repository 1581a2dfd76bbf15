//! Listeners for clients and for links are served alike. This is where they differ.

use crate::config::{Config, Listener};

/// A listener's kind, and its index among those of that kind in the configuration.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ListenerId {
    Mqtt(usize),
    Link(usize),
}

impl ListenerId {
    /// Those for links come first, so that every port is open once a client can connect.
    pub(crate) fn all(config: &Config) -> impl Iterator<Item = Self> {
        (0..config.link_listeners.len()).map(Self::Link).chain((0..config.listeners.len()).map(Self::Mqtt))
    }

    pub(super) fn rules(self, config: &Config) -> &Listener {
        match self {
            Self::Mqtt(index) => &config.listeners[index],
            Self::Link(index) => &config.link_listeners[index],
        }
    }

    pub(super) fn name(self, config: &Config) -> &str {
        match self {
            Self::Mqtt(index) => &config.router.listeners[index].name,
            Self::Link(index) => &config.router.network.listeners[index].name,
        }
    }

    pub(crate) fn input_bytes_per_turn(self, config: &Config) -> usize {
        match self {
            Self::Mqtt(index) => config.router.listeners[index].input_bytes_per_turn,
            Self::Link(index) => config.router.network.listeners[index].input_bytes_per_turn,
        }
    }
}
