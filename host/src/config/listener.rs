//! The sockets of listeners and connectors, and what the operator is told about where they are bound.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::Note;
use crate::{
    access::{HostAccess, Verdict},
    transport::{ClientTransport, ServerTransport},
};

/// The socket side of one listener. The core's side is a [`ListenerSettings`](spinetail_core::ListenerSettings).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener {
    /// The local addresses.
    pub bind: Bind,
    /// 0 lets the system choose.
    pub port: u16,
    /// Whether connections get `TCP_NODELAY`.
    pub no_delay: bool,
    /// Who may connect.
    pub access: HostAccess,
    /// The load balancers, whose connections begin with a PROXY header. Empty for none.
    pub proxies: HostAccess,
    /// TLS and WebSocket.
    pub transport: ServerTransport,
}

/// The socket side of one connector. The core's side is a [`ConnectorSettings`](spinetail_core::ConnectorSettings).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Connector {
    /// Whether its link gets `TCP_NODELAY`.
    pub no_delay: bool,
    /// TLS.
    pub transport: ClientTransport,
}

/// The local addresses of a listener.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bind {
    /// This one.
    Address(IpAddr),
    /// 127.0.0.1, and ::1 where there is one.
    Loopback,
    /// Every IPv4 and IPv6 address.
    All,
}

impl Default for Listener {
    fn default() -> Self {
        Self {
            bind: Bind::Loopback,
            port: 1883,
            no_delay: true,
            access: HostAccess::default(),
            proxies: HostAccess::default(),
            transport: ServerTransport::default(),
        }
    }
}

impl Listener {
    pub(crate) fn is_proxy(&self, peer: IpAddr) -> bool {
        !self.proxies.is_empty() && self.proxies.check(peer) == Verdict::Allow
    }

    pub(super) fn collides_with(&self, other: &Self) -> bool {
        self.port != 0
            && self.port == other.port
            && (self.bind.takes_from(other.bind) || other.bind.takes_from(self.bind))
    }
}

impl Bind {
    /// Whether this includes an address of `other`. A wider `other` is found by asking the other way round.
    fn takes_from(self, other: Self) -> bool {
        match (self, other) {
            (Self::All | Self::Address(IpAddr::V6(Ipv6Addr::UNSPECIFIED)), _) => true,
            (Self::Address(IpAddr::V4(Ipv4Addr::UNSPECIFIED)), Self::Loopback | Self::Address(IpAddr::V4(_))) => true,
            (Self::Loopback, Self::Address(address)) => {
                address == Ipv4Addr::LOCALHOST || address == Ipv6Addr::LOCALHOST
            }
            _ => self == other,
        }
    }
}

pub(super) fn loopback_note(name: &str) -> Note {
    Note::info(&format!(
        "listener {name:?} is on loopback only, because nothing guards it; to open it to other machines, turn on \
         authentication, give it a <host-access-list> with entries, or set bindaddress=\"0.0.0.0\" to admit everybody"
    ))
}

pub(super) fn no_listener_note() -> Note {
    Note::warning(
        "sys$mqtt has no listener, so no client can connect; add <listeners><listener name=\"mqtt\"/></listeners>",
    )
}
