//! The router's counters. Every discarded message is counted under one reason.

use core::fmt;

/// Why a message was discarded. A message counts once for each queue that it is discarded from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DropReason {
    /// QoS 0, and the subscriber was further behind than its byte limit.
    SlowSubscriber,
    /// QoS 0, and the subscriber was not connected.
    Absent,
    /// Its MQTT 5 expiry interval passed.
    Expired,
    /// It was larger than the subscriber's Maximum Packet Size.
    TooLarge,
    /// Its session or shared subscription ended, as its client had asked.
    SessionEnded,
    /// Its queue was at a limit, and drops its oldest messages or belonged to a clean session.
    QueueLimit,
    /// It was a dead letter, and the store needed the space.
    DeadLetterEvicted,
    /// Its record on disk was damaged.
    Damaged,
    /// The subscriber answered with an MQTT 5 failure code.
    Rejected,
    /// QoS 0, and no route to its router was up.
    NoRoute,
    /// It waited for a router that an operator had forgotten.
    RouterForgotten,
    /// Its sender or its recipient had no grant for it, or an announce filter keeps it from this router.
    NotAllowed,
    /// A forwarder that discards had used up its tries.
    RetriesExhausted,
    /// An operator purged its queue, or deleted its session.
    Purged,
}

impl DropReason {
    /// Every reason.
    pub const ALL: [Self; 14] = [
        Self::SlowSubscriber,
        Self::Absent,
        Self::Expired,
        Self::TooLarge,
        Self::SessionEnded,
        Self::QueueLimit,
        Self::DeadLetterEvicted,
        Self::Damaged,
        Self::Rejected,
        Self::NoRoute,
        Self::RouterForgotten,
        Self::NotAllowed,
        Self::RetriesExhausted,
        Self::Purged,
    ];

    /// A short name that stays the same, for scripts and metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::SlowSubscriber => "slow_subscriber",
            Self::Absent => "absent",
            Self::Expired => "expired",
            Self::TooLarge => "too_large",
            Self::SessionEnded => "session_ended",
            Self::QueueLimit => "queue_limit",
            Self::DeadLetterEvicted => "dead_letter_evicted",
            Self::Damaged => "damaged",
            Self::Rejected => "rejected",
            Self::NoRoute => "no_route",
            Self::RouterForgotten => "router_forgotten",
            Self::NotAllowed => "not_allowed",
            Self::RetriesExhausted => "retries_exhausted",
            Self::Purged => "purged",
        }
    }
}

impl fmt::Display for DropReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SlowSubscriber => "QoS 0 for a slow subscriber past its byte limit",
            Self::Absent => "QoS 0 for an absent subscriber",
            Self::Expired => "expired",
            Self::TooLarge => "larger than the subscriber's maximum packet size",
            Self::SessionEnded => "their session ended",
            Self::QueueLimit => "their queue was at its limit",
            Self::DeadLetterEvicted => "dead letters evicted from a full store",
            Self::Damaged => "damaged on disk",
            Self::Rejected => "rejected by the subscriber",
            Self::NoRoute => "QoS 0 for a router with no route up",
            Self::RetriesExhausted => "a route had used up its redeliveries",
            Self::NotAllowed => "not allowed by the grants or the announce filters",
            Self::Purged => "purged by an operator",
            Self::RouterForgotten => "their router was forgotten",
        })
    }
}

/// Totals since the router started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Publishes taken from clients.
    pub received: u64,
    /// Publishes sent to clients, resends included.
    pub sent: u64,
    /// Publishes turned away, unacknowledged or with a failure code, by a limit or for want of a grant.
    pub refused: u64,
    /// Messages sent to other routers as their origin, resends included.
    pub forwarded: u64,
    /// Messages taken from other routers as their destination.
    pub arrived: u64,
    /// Bytes written to links, after compression.
    pub link_bytes: u64,
    /// The bytes of routes and interest among them, before compression.
    pub announcement_bytes: u64,
    pub(crate) dropped: [u64; DropReason::ALL.len()],
}

impl Counters {
    /// How many messages were discarded for `reason`.
    pub fn dropped(&self, reason: DropReason) -> u64 {
        self.dropped[reason as usize]
    }
}

/// A snapshot from [`Router::stats`](crate::Router::stats).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Totals since the start.
    pub counters: Counters,
    /// Open sockets, whether or not they have sent a CONNECT.
    pub connections: usize,
    /// The links among them that are up.
    pub links: usize,
    /// Sessions, clean and persistent.
    pub sessions: usize,
    /// Retained values.
    pub retained: usize,
    /// Messages in the journal that are not yet acknowledged by their consumer, once for each queue.
    pub stored_messages: u64,
    /// The part of `stored_messages` that is in dead-letter queues, `unroutable` among them.
    pub dead_letters: u64,
    /// Bytes of waiting messages, unsent output, unfinished input and unwritten journal in memory.
    pub buffered_bytes: usize,
    /// Bytes in the store's files.
    pub disk_bytes: u64,
}
