//! Outgoing connections as data, and the backoff of whatever keeps one open.

use alloc::string::String;
use core::time::Duration;

use crate::{connection::ConnectionKey, network::PeerKey, random::Random};

const FIRST_RETRY: Duration = Duration::from_secs(1);
/// A connection that was up for this long resets the backoff.
pub(crate) const LASTED: Duration = Duration::from_secs(5);

/// A connection to open, from [`Router::poll_dial`](crate::Router::poll_dial). Give it back with the result.
#[derive(Debug)]
pub struct Dial {
    /// What it is for.
    pub target: DialTarget,
    /// A name or an address. Resolve it afresh, and try each of its addresses.
    pub host: String,
    /// The port.
    pub port: u16,
    /// Give up after this long.
    pub timeout: Duration,
    /// Finds the dialler again, also after the settings have changed.
    pub(crate) ticket: u64,
}

/// What a [`Dial`] is for, by the settings at the time when it is given out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DialTarget {
    /// An index into [`NetworkSettings::connectors`](crate::NetworkSettings::connectors).
    Connector(usize),
    /// An index into [`Settings::bridges`](crate::Settings::bridges).
    Bridge(usize),
}

impl DialTarget {
    /// Its index in its own list.
    pub fn index(self) -> usize {
        let (Self::Connector(index) | Self::Bridge(index)) = self;
        index
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    Idle,
    /// With the dial's ticket.
    Dialling(u64),
    Connected(ConnectionKey),
}

/// Keeps one connection up while it is on.
#[derive(Debug)]
pub(crate) struct Dialler {
    pub(crate) enabled: bool,
    pub(crate) activity: Activity,
    retry: Duration,
    /// What has gone wrong since it last connected.
    pub(crate) last_error: Option<String>,
    /// The router that a connector last reached.
    pub(crate) met: Option<PeerKey>,
}

impl Dialler {
    pub(crate) fn new(enabled: bool) -> Self {
        Self { enabled, activity: Activity::Idle, retry: FIRST_RETRY, last_error: None, met: None }
    }

    pub(crate) fn set(&mut self, enabled: bool) {
        (self.enabled, self.retry) = (enabled, FIRST_RETRY);
    }

    /// The next dial, if it is on and has no connection.
    pub(crate) fn dial(
        &mut self,
        target: DialTarget,
        (host, port): (&str, u16),
        timeout: Duration,
        random: &mut Random,
    ) -> Option<Dial> {
        let ticket = (self.enabled && self.activity == Activity::Idle).then(|| random.draw())?;
        self.activity = Activity::Dialling(ticket);
        Some(Dial { target, host: host.into(), port, timeout, ticket })
    }

    pub(crate) fn awaits(&self, dial: &Dial) -> bool {
        self.activity == Activity::Dialling(dial.ticket)
    }

    /// Its dial or its connection has ended. Gives the pause before the next, which is short again if that `lasted`.
    pub(crate) fn retry(&mut self, lasted: bool, most: Duration, random: &mut Random) -> Duration {
        let longest = if lasted { FIRST_RETRY } else { self.retry }.min(most);
        (self.activity, self.retry) = (Activity::Idle, longest.saturating_mul(2));
        // Sites that lost their hub together must not all come back together.
        longest - longest / 4 / 256 * (random.draw() % 256) as u32
    }
}
