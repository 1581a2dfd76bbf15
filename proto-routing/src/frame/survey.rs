//! What a router reports of its links, for another's map of the network.

/// Asks a router for a [`Report`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Survey<'a> {
    /// The router whose operator wants to know.
    pub asker: &'a str,
    /// The router that is to answer.
    pub router: &'a str,
    /// How many relays may still pass it on.
    pub hops_left: u8,
}

/// Answers a [`Survey`], and retraces its way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report<'a> {
    /// The router that asked.
    pub asker: &'a str,
    /// The router that answers.
    pub router: &'a str,
    /// When its figures were taken, on a clock of its own. The difference between two reports turns totals into rates.
    pub taken_ms: u64,
    /// One encoded [`Reading`] for each of its neighbours.
    pub readings: &'a [u8],
}

impl Report<'_> {
    /// The most bytes of `readings`.
    pub const MAX_BYTES: usize = 64 << 10;
}

/// Whether two neighbours are connected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    /// No link joins them.
    #[default]
    Down = 0,
    /// A link is up.
    Up = 1,
    /// A link is up, and its receiver is full.
    Paused = 2,
}

/// A router's figures for all its links to one neighbour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// Whether any is up.
    pub condition: Condition,
    /// The latest round trip.
    pub round_trip_ms: u32,
    /// If the neighbour is away: how long ago it was last in contact.
    pub away_ms: Option<u64>,
    /// The messages sent to it. The total may start again from 0.
    pub messages: u64,
    /// Likewise the bytes, after compression.
    pub bytes: u64,
    /// The messages that are to go by way of it, and that it has not confirmed.
    pub backlog_messages: u64,
    /// Their size.
    pub backlog_bytes: u64,
}
