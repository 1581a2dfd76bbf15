//! Outgoing connections as data.

use alloc::string::String;
use core::time::Duration;

/// A connection to open, from [`Router::poll_dial`](crate::Router::poll_dial). Give it back with the result.
#[derive(Debug)]
pub struct Dial {
    /// An index into [`NetworkSettings::connectors`](crate::NetworkSettings::connectors).
    pub connector: usize,
    /// A name or an address. Resolve it afresh, and try each of its addresses.
    pub host: String,
    /// The port.
    pub port: u16,
    /// Give up after this long.
    pub timeout: Duration,
    /// Finds the connector again, also after the settings have changed.
    pub(crate) ticket: u64,
}
