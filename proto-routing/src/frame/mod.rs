//! Frames: a 32-bit length, a type and that type's fields. Numbers are big-endian.

mod cargo;
mod decode;
mod deframer;
mod encode;
mod survey;

pub use cargo::{Cargo, CargoKind};
pub use deframer::Deframer;
pub use survey::{Condition, Reading, Report, Survey};

use crate::handshake::MAX_ANCESTORS;

const MAGIC: &[u8] = b"SPINETAIL";

/// The type bytes.
mod kind {
    pub(super) const HELLO: u8 = 1;
    pub(super) const PROOF: u8 = 2;
    pub(super) const CLOSE: u8 = 3;
    pub(super) const PING: u8 = 4;
    pub(super) const PONG: u8 = 5;
    pub(super) const COMPRESSED: u8 = 6;
    pub(super) const ROUTE: u8 = 16;
    pub(super) const INTEREST: u8 = 17;
    pub(super) const WANT: u8 = 18;
    pub(super) const OUTDATED: u8 = 19;
    pub(super) const TRANSFER: u8 = 32;
    pub(super) const DATAGRAM: u8 = 33;
    pub(super) const CONFIRM: u8 = 34;
    pub(super) const PAUSE: u8 = 35;
    pub(super) const PAUSED: u8 = 36;
    pub(super) const RESUME: u8 = 37;
    pub(super) const RECEIPT: u8 = 38;
    pub(super) const SURVEY: u8 = 48;
    pub(super) const REPORT: u8 = 49;
}

/// One frame, borrowed from its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Frame<'a> {
    /// Opens the handshake. The part after the lowest and highest protocol `versions` is read with [`Hello::decode`].
    Hello { versions: (u16, u16), rest: &'a [u8] },
    /// The answer to the challenge. It is empty where no password is set.
    Proof(&'a [u8]),
    /// Ends the link, and says why. A `fault` is something for an operator to look into.
    Close { fault: bool, cause: &'a str },
    /// A keepalive, with the sender's hybrid logical `clock`.
    Ping { token: u64, clock: u64 },
    /// Answers a ping.
    Pong { token: u64 },
    /// The next piece of the deflated stream of frames.
    Compressed(&'a [u8]),
    /// How the sender reaches a router.
    Route(Route<'a>),
    /// Changes to the interest of `router`. With `more`, the next such frame goes on with the same update.
    Interest { router: &'a str, update: Update<'a>, more: bool },
    /// Asks for the interest of `router`, of which the sender has this version.
    Want { router: &'a str, have: Version },
    /// Tells `router`, over at most `hops_left` more hops, that others hold a later version than the one it announces.
    Outdated { router: &'a str, held: Version, hops_left: u8 },
    /// A transaction of QoS 1 and 2 messages. One that covers no number only asks for a receipt.
    Transfer(Envelope<'a>, Stretch),
    /// QoS 0 messages, numbered in this epoch of their origin.
    Datagram(Envelope<'a>, u64),
    /// This many `transfers` of the link have been taken over in all.
    Confirm { transfers: u64 },
    /// The sender is full, and has discarded every transfer that it has not confirmed.
    Pause,
    /// Answers a pause. No transfer follows until the resume.
    Paused,
    /// The sender has room again.
    Resume,
    /// How far a destination has applied a stream.
    Receipt(Receipt<'a>),
    /// Asks a router for the figures of its links.
    Survey(Survey<'a>),
    /// Gives them.
    Report(Report<'a>),
}

/// What a router says about itself, and asks of a link.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hello<'a> {
    /// Its name.
    pub name: &'a str,
    /// Drawn at each start.
    pub epoch: u64,
    /// The epochs before it, latest first.
    pub ancestors: heapless::Vec<u64, MAX_ANCESTORS>,
    /// Fresh for each handshake.
    pub nonce: [u8; 32],
    /// Its challenge/response mechanism, or nothing if it has no password.
    pub mechanism: &'a str,
    /// It can compress.
    pub can_compress: bool,
    /// It asks for compression.
    pub wants_compression: bool,
    /// It asks that transfers are synced before they are confirmed.
    pub wants_xa: bool,
    /// It expects to hear something this often, or never if 0.
    pub keepalive_ms: u32,
    /// What it takes in one transfer.
    pub limits: Limits,
    /// The most unconfirmed transfers that it takes, or 0 to let the sender adapt.
    pub window: u32,
    /// The most bytes per second in each direction, or 0 for any.
    pub bandwidth: u64,
}

/// What a link, or every link of a path, takes in one transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The largest message, as [`Cargo::size`] counts.
    pub message_bytes: u32,
    /// The most messages.
    pub messages: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { message_bytes: Self::MAX_MESSAGE_BYTES, messages: u32::MAX }
    }
}

impl Limits {
    /// A little more than the largest MQTT packet.
    pub const MAX_MESSAGE_BYTES: u32 = 257 << 20;

    /// The stricter of each.
    #[must_use]
    pub fn min(self, other: Self) -> Self {
        Self { message_bytes: self.message_bytes.min(other.message_bytes), messages: self.messages.min(other.messages) }
    }

    /// The largest frame that a sender within these limits can need.
    pub fn frame_bytes(self) -> usize {
        self.message_bytes as usize + (512 << 10)
    }
}

/// A version of one router's interest. Later ones compare as greater, and the default is before all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    /// Rises with each start of the router, and when it is told that it is outdated.
    pub generation: u64,
    /// That start's epoch.
    pub epoch: u64,
    /// The number of the latest change since then.
    pub change: u64,
}

impl Version {
    /// Whether their changes are numbered together.
    pub fn continues(self, other: Self) -> bool {
        (self.generation, self.epoch) == (other.generation, other.epoch)
    }
}

/// The state of an announced route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The sender has no path to offer.
    Gone = 0,
    /// The path is the last that worked.
    Away = 1,
    /// Every link of the path is up.
    Live = 2,
}

/// How the sender reaches a router. It replaces what the link said before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route<'a> {
    /// The destination.
    pub router: &'a str,
    /// Whether the route can be used.
    pub reach: Reach,
    /// The routers after the sender, ending with the destination. Empty if that is the sender, or the route is gone.
    pub path: &'a str,
    /// What that path takes.
    pub limits: Limits,
    /// The version of the destination's interest that the sender holds.
    pub interest: Version,
}

/// The state of one entry of an interest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wish {
    /// It is no longer wanted.
    Withdrawn = 0,
    /// A topic filter.
    Filter = 1,
    /// A shared subscription with no member connected.
    AbsentGroup = 2,
    /// A shared subscription with a member connected.
    PresentGroup = 3,
    /// An announce filter.
    Rule = 4,
}

/// Brings an interest to a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update<'a> {
    /// The version that it leads to.
    pub version: Version,
    /// It holds every change after this one. `None` if it is the whole interest.
    pub since: Option<u64>,
    /// The encoded entries.
    pub changes: &'a [u8],
}

/// A place in a stream: a message's number in the epoch in which its origin stored it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The origin's epoch.
    pub epoch: u64,
    /// Numbers rise, with gaps.
    pub number: u64,
}

/// Messages on their way from one router to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope<'a> {
    /// Where they were published.
    pub origin: &'a str,
    /// Where they are wanted.
    pub destination: &'a str,
    /// The relays so far, in order and without loops.
    pub trail: &'a str,
    /// The relays so far, loops included.
    pub hops: u8,
    /// How long it has waited on relays.
    pub waited_ms: u64,
    /// The encoded [`Cargo`].
    pub cargo: &'a [u8],
}

/// The part of a stream that a transfer covers: all its messages behind `after`, up to `last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stretch {
    /// The end of the transfer before it, if there was one.
    pub after: Option<Position>,
    /// Its messages are of this epoch.
    pub last: Position,
    /// The origin holds nothing before it, so the destination must not wait for anything.
    pub is_first: bool,
    /// Changes each time that the origin starts again from its last receipt.
    pub round: u32,
}

/// A destination's word on one stream. It replaces earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receipt<'a> {
    /// The stream's origin, to which the receipt goes.
    pub origin: &'a str,
    /// The stream's destination, from which it comes.
    pub destination: &'a str,
    /// The relays that it has still to pass, last first.
    pub trail: &'a str,
    /// Everything up to here is applied and synced.
    pub applied: Option<Position>,
    /// Something that was sent in this round has not arrived.
    pub missing: Option<u32>,
}
