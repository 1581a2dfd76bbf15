//! Listeners for clients and for links are served alike. This is where they differ.

use std::mem;

use crate::config::{Config, Listener};

/// A listener's kind, and its index among those of that kind in the configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ListenerId {
    Mqtt(usize),
    Link(usize),
}

impl ListenerId {
    /// Those for links come first, so that every port is open once a client can connect.
    pub(crate) fn all(config: &Config) -> impl Iterator<Item = Self> {
        (0..config.link_listeners.len()).map(Self::Link).chain((0..config.listeners.len()).map(Self::Mqtt))
    }

    pub(crate) fn rules(self, config: &Config) -> &Listener {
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

    /// The listener of `new` that takes over this one's sockets: the one at the same address. A port that the system
    /// has chosen goes by the listener's name.
    pub(crate) fn heir(self, old: &Config, new: &Config) -> Option<Self> {
        let before = self.rules(old);
        Self::all(new).find(|other| {
            let is_namesake = mem::discriminant(other) == mem::discriminant(&self) && other.name(new) == self.name(old);
            let after = other.rules(new);
            (after.bind, after.port) == (before.bind, before.port) && (after.port != 0 || is_namesake)
        })
    }
}
