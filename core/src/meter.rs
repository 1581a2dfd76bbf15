//! Totals and rates that cost nothing while nothing happens.
//!
//! A message adds one to a plain counter on its connection. Once for each read or write, those counters go into a
//! [`Meter`], which keeps the last two collect intervals apart. A rate is worked out only when somebody asks.

use alloc::boxed::Box;
use core::{mem, time::Duration};

use crate::{
    broker::Parts,
    clock::Time,
    connection::{ConnectionKey, Phase},
    inspect::{Figure, Traffic},
};

/// The collect interval that is running.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Period {
    index: u32,
    until: Time,
    /// Of the one before, or 0 if there are no rates.
    last_length_ms: u64,
    length_ms: u64,
}

impl Period {
    #[inline]
    pub(crate) fn is_over(&self, now: Time) -> bool {
        self.until <= now
    }

    /// Goes on to the interval that holds `now`.
    pub(crate) fn roll(&mut self, now: Time, interval: Option<Duration>) {
        let step_ms = interval.map_or(1000, |interval| interval.as_millis().clamp(1, u32::MAX.into()) as u64);
        let skipped = now.since(self.until).as_millis() as u64 / step_ms;
        self.index = self.index.wrapping_add(1 + u32::from(skipped > 0));
        self.until = self.until + Duration::from_millis((skipped + 1) * step_ms);
        self.last_length_ms = mem::replace(&mut self.length_ms, if interval.is_some() { step_ms } else { 0 });
    }
}

/// Counts `N` things that happen together.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Meter<const N: usize> {
    totals: [u64; N],
    /// In the interval `period`, and in the one before it.
    current: [u64; N],
    previous: [f32; N],
    period: u32,
}

impl<const N: usize> Default for Meter<N> {
    fn default() -> Self {
        Self { totals: [0; N], current: [0; N], previous: [0.0; N], period: 0 }
    }
}

impl<const N: usize> Meter<N> {
    #[inline]
    pub(crate) fn add(&mut self, counts: [u64; N], period: &Period) {
        if self.period != period.index {
            (self.previous, self.current, self.period) = (self.last_whole(period), [0; N], period.index);
        }
        for ((total, current), count) in self.totals.iter_mut().zip(&mut self.current).zip(counts) {
            (*total, *current) = (total.wrapping_add(count), current.wrapping_add(count));
        }
    }

    fn last_whole(&self, period: &Period) -> [f32; N] {
        match period.index.wrapping_sub(self.period) {
            0 => self.previous,
            1 => self.current.map(|count| count as f32),
            _ => [0.0; N],
        }
    }

    pub(crate) fn figures(&self, period: &Period) -> [Figure; N] {
        let counts = self.last_whole(period);
        let hundredths = |count: f32| (count as u64).saturating_mul(100_000).checked_div(period.last_length_ms);
        core::array::from_fn(|index| Figure {
            total: self.totals[index],
            rate: hundredths(counts[index]).unwrap_or(0) as f64 / 100.0,
        })
    }
}

/// Messages received and sent, and then bytes received and sent.
pub(crate) type Usage = Meter<4>;

impl Usage {
    pub(crate) fn traffic(&self, period: &Period) -> Traffic {
        let [received, sent, bytes_received, bytes_sent] = self.figures(period);
        Traffic { received, sent, bytes_received, bytes_sent }
    }
}

/// One connection's figures. It gets a meter with its first message, so one that only pings has no rates.
#[derive(Debug, Default)]
pub(crate) struct Tab {
    pub(crate) opened: Time,
    /// The messages since it was last [settled](settle).
    received: u32,
    sent: u32,
    /// Received and sent before it had a meter.
    early_bytes: [u32; 2],
    usage: Option<Box<Usage>>,
}

impl Tab {
    pub(crate) fn new(opened: Time) -> Self {
        Self { opened, ..Self::default() }
    }

    #[inline]
    pub(crate) fn count_received(&mut self, messages: u32) {
        self.received = self.received.wrapping_add(messages);
    }

    #[inline]
    pub(crate) fn count_sent(&mut self, messages: u32) {
        self.sent = self.sent.wrapping_add(messages);
    }

    #[inline]
    fn add(&mut self, counts @ [received, sent, bytes_received, bytes_sent]: [u64; 4], period: &Period) {
        if self.usage.is_some() || received + sent > 0 {
            return self.usage.get_or_insert_default().add(counts, period);
        }
        for (early, bytes) in self.early_bytes.iter_mut().zip([bytes_received, bytes_sent]) {
            *early = early.saturating_add(bytes as u32);
        }
    }

    pub(crate) fn traffic(&self, period: &Period) -> Traffic {
        let mut traffic = self.usage.as_ref().map(|usage| usage.traffic(period)).unwrap_or_default();
        traffic.bytes_received.total += u64::from(self.early_bytes[0]);
        traffic.bytes_sent.total += u64::from(self.early_bytes[1]);
        traffic
    }
}

/// Puts these bytes, and the messages that a connection has counted, into the meters of whoever is at its other end.
#[inline]
pub(crate) fn settle(parts: &mut Parts, key: ConnectionKey, bytes_received: usize, bytes_sent: usize) {
    let Parts { connections, report, settings, links, state, bridges, .. } = parts;
    let (connection, period) = (&mut connections[key], &report.period);
    let tab = &mut connection.tab;
    let (received, sent) = (mem::take(&mut tab.received), mem::take(&mut tab.sent));
    let counts = [received.into(), sent.into(), bytes_received as u64, bytes_sent as u64];
    match connection.phase {
        Phase::Link => {
            report.links.add(counts, period);
            if let Some(neighbour) = links.neighbour(key) {
                state.network[neighbour].usage.add(counts, period);
            }
        }
        Phase::Bridge(index) => bridges[index as usize].usage.add(counts, period),
        _ if (connection.listener as usize) < settings.listeners.len() => {
            report.clients.add(counts, period);
            tab.add(counts, period);
        }
        _ => {}
    }
}

/// Keeps the message totals of a connection that is ending with its session.
pub(crate) fn close(parts: &mut Parts, key: ConnectionKey) {
    settle(parts, key, 0, 0);
    let connection = &parts.connections[key];
    if let (Phase::Online(session), Some(usage)) = (connection.phase, &connection.tab.usage)
        && let Some(session) = parts.state.sessions.get_mut(session)
    {
        let earlier = session.earlier_messages.get_or_insert_default();
        **earlier = [earlier[0] + usage.totals[0], earlier[1] + usage.totals[1]];
    }
}

/// How long commits take.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Syncs {
    /// Of the one that is out, on the host's monotonic clock.
    pub(crate) began: Duration,
    pub(crate) count: u64,
    pub(crate) total: Duration,
    pub(crate) average: Duration,
    pub(crate) longest: Duration,
}

impl Syncs {
    pub(crate) fn ended(&mut self, monotonic: Duration) {
        let took = monotonic.saturating_sub(self.began);
        self.average = if self.count == 0 { took } else { self.average - self.average / 8 + took / 8 };
        (self.count, self.total, self.longest) =
            (self.count + 1, self.total.saturating_add(took), self.longest.max(took));
    }
}
