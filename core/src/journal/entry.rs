//! Everything that the store can say. A record holds one or more entries.
//!
//! Tags and field order are the stored format: a change needs a new format version and a migration.

use alloc::vec::Vec;

use spinetail_proto_mqtt::{QoS, SubscriptionOptions};

use spinetail_proto_routing::{Limits, Position, Update, Version};

use super::FileId;
use crate::{
    clock::{Moment, Time},
    codec::{as_fields, stored_enum},
    message::{Delivery, Message, Number},
    queue::{Extent, ListedFile, QueueId, Span, Taken},
    topics::Holder,
};

stored_enum! {
    #[derive(Debug)]
    enum Entry<'a> {
        /// Starts a batch, on a fresh sector, and proves that all before it was synced. The record before it ended at
        /// `previous_end`, and the segment holds `messages` message records so far.
        1 => Mark { previous_end: u32, messages: u32, stamp: Stamp },
        /// Ends a segment. The `next` one already exists.
        2 => Seal { next: FileId },
        /// Where the messages of `queue` lie in this file.
        3 => Index { queue: QueueId, extents: Vec<Extent> },
        /// A message, and the encoded [`Recipient`]s in whose queues it waits. Always alone in its record.
        4 => Message { number: Number, recipients: &'a [u8], message: Message<'a> },

        /// The queue's consumer has taken a message, and has not finished with it.
        10 => Take { queue: QueueId, number: Number, weight: u32 },
        /// The queue's consumer has finished with a message.
        11 => Settle { queue: QueueId, number: Number },
        /// The queue's messages before `cursor` that were not taken could not be read.
        12 => Skip { queue: QueueId, cursor: Number },
        /// The queue is gone, with its consumer.
        13 => Close { queue: QueueId },
        /// The queue's consumer is gone, and its messages stay under `name`.
        14 => DeadLetter { queue: QueueId, name: &'a str },
        /// The queue's messages before `cursor` are gone, taken or not.
        16 => Purge { queue: QueueId, cursor: Number },
        /// The queue belongs to the shared subscription `name`.
        15 => Group { queue: QueueId, name: &'a str },

        /// The queue belongs to this session. An MQTT 3 session has no `expiry` of its own.
        20 => Session { queue: QueueId, client_id: &'a str, user: Option<&'a str>, expiry: Option<u32>, absent_since: Option<Time> },
        21 => Subscribe { queue: QueueId, filter: &'a str, options: SubscriptionOptions, id: Option<u32> },
        22 => Unsubscribe { queue: QueueId, filter: &'a str },
        /// The client's QoS 2 message with this id has been published, and must not be again.
        23 => Hold { queue: QueueId, packet_id: u16 },
        /// The client has released that id.
        24 => Release { queue: QueueId, packet_id: u16 },
        /// A message is on its way to the client. One from the session's own queue is thereby taken.
        25 => Send { queue: QueueId, packet_id: u16, qos: QoS, carried: Carried<'a> },
        /// The client has sent PUBREC. The message is thereby settled.
        26 => Received { queue: QueueId, packet_id: u16 },
        /// The exchange is over. The message is thereby settled.
        27 => Done { queue: QueueId, packet_id: u16 },
        /// The session is owed the values that were retained before `at`, match `filter` and sort behind `after`.
        28 => Replay { queue: QueueId, at: Number, filter: &'a str, qos: QoS, id: Option<u32>, after: &'a [u8] },
        /// That replay has sent `topic`, or has ended.
        29 => ReplayStep { queue: QueueId, at: Number, topic: Option<&'a [u8]> },

        /// A bridge's session at its remote has this subscription, or with `None` no longer has it.
        70 => Subscribed { queue: QueueId, filter: &'a str, qos: Option<QoS> },
        /// A bridge's remote has yet to be sent this retained topic's value, or has now been.
        71 => Missed { queue: QueueId, topic: &'a [u8], is_missed: bool },

        /// A retained value. An empty payload deletes it.
        30 => Retain { number: Number, clock: u64, holder: Holder<&'a str>, message: Message<'a> },
        /// The will of the connection to the session of `queue`, which need not be durable, with its user and client id.
        31 => Will { queue: QueueId, author: Option<(&'a str, &'a str)>, delay: u32, message: Message<'a> },
        /// The connection is gone, and its will is published at `due`.
        32 => WillDue { queue: QueueId, due: Time },
        /// The will has been published or withdrawn.
        33 => WillEnd { queue: QueueId },

        /// Starts a checkpoint. The journal goes on behind the last of `files`.
        40 => Manifest { stamp: Stamp, files: Vec<ListedFile> },
        /// In a checkpoint, a queue's positions.
        41 => Backlog { queue: QueueId, cursor: Number, expires: Option<Time>, taken: Vec<Taken>, spans: Vec<Span> },
        /// In a checkpoint, when some of the waiting messages were published.
        43 => Timeline { points: Vec<(Number, Time)> },
        /// Ends a checkpoint.
        42 => End,

        /// In a checkpoint, one of the router's starts, with the number of its first message.
        50 => Epoch { epoch: u64, first: Number },
        /// The generation of the router's own interest.
        51 => Generation { generation: u64 },
        /// The queue holds this router's messages for the router `name`. The entries below are about that router.
        52 => Peer { queue: QueueId, name: &'a str },
        /// The queue holds other routers' envelopes, with this many `messages` in them, for the router of the queue `of`.
        53 => Transit { queue: QueueId, of: QueueId, messages: u64 },
        /// Its last path.
        54 => Path { queue: QueueId, path: &'a str, limits: Limits },
        55 => Interest { queue: QueueId, update: Update<'a> },
        /// How far the stream to it has come.
        56 => Stream { queue: QueueId, receipted: Option<Position>, handed: Option<Position>, round: u32, values_sent: Number },
        /// That stream's messages before `cursor` are done with. At least this many, of this weight, were among them.
        57 => Discard { queue: QueueId, cursor: Number, messages: u64, bytes: u64 },
        /// That stream leaves this message out.
        58 => Diverted { queue: QueueId, number: Number },
        /// The stream from it is applied up to here.
        59 => Applied { queue: QueueId, position: Position },
        /// It is owed the retained values under `filter`: all, or those changed at QoS 0 `since` a number.
        60 => Owe { queue: QueueId, filter: &'a str, since: Option<Number> },
        61 => Paid { queue: QueueId, filter: &'a str },
        /// A receipt waits for a link to it.
        62 => Mail { queue: QueueId, frame: &'a [u8] },
        /// All such receipts have been sent.
        63 => Mailed { queue: QueueId },
        /// It last joined on this listener, which has an entry for it, or with no name on one that has none.
        65 => Joined { queue: QueueId, listener: &'a str },
        /// The last route to it ended at `lost`, or with `None` one is up.
        66 => Contact { queue: QueueId, lost: Option<Time> },
        /// An operator has forgotten it, when its interest was at `version`.
        64 => Forget { queue: QueueId, version: Version },
    }
}

impl Entry<'_> {
    /// The one queue that it is about.
    pub(crate) fn queue(&self) -> Option<QueueId> {
        match *self {
            Self::Mark { .. } | Self::Seal { .. } | Self::Message { .. } | Self::Retain { .. } => None,
            Self::Timeline { .. } => None,
            Self::Manifest { .. } | Self::End | Self::Epoch { .. } | Self::Generation { .. } => None,
            Self::Index { queue, .. }
            | Self::Take { queue, .. }
            | Self::Settle { queue, .. }
            | Self::Skip { queue, .. }
            | Self::Close { queue }
            | Self::DeadLetter { queue, .. }
            | Self::Group { queue, .. }
            | Self::Session { queue, .. }
            | Self::Subscribe { queue, .. }
            | Self::Unsubscribe { queue, .. }
            | Self::Hold { queue, .. }
            | Self::Release { queue, .. }
            | Self::Send { queue, .. }
            | Self::Received { queue, .. }
            | Self::Done { queue, .. }
            | Self::Replay { queue, .. }
            | Self::ReplayStep { queue, .. }
            | Self::Will { queue, .. }
            | Self::WillDue { queue, .. }
            | Self::WillEnd { queue }
            | Self::Backlog { queue, .. }
            | Self::Purge { queue, .. }
            | Self::Peer { queue, .. }
            | Self::Transit { queue, .. }
            | Self::Path { queue, .. }
            | Self::Interest { queue, .. }
            | Self::Stream { queue, .. }
            | Self::Discard { queue, .. }
            | Self::Diverted { queue, .. }
            | Self::Applied { queue, .. }
            | Self::Owe { queue, .. }
            | Self::Paid { queue, .. }
            | Self::Mail { queue, .. }
            | Self::Forget { queue, .. }
            | Self::Subscribed { queue, .. }
            | Self::Missed { queue, .. }
            | Self::Joined { queue, .. }
            | Self::Contact { queue, .. }
            | Self::Mailed { queue } => Some(queue),
        }
    }
}

stored_enum! {
    /// The message of an [`Entry::Send`].
    #[derive(Debug)]
    enum Carried<'a> {
        /// Only the packet id is left.
        0 => Nothing,
        /// It waits in the session's own queue.
        1 => Queued { number: Number, weight: u32 },
        /// It came from elsewhere: the retained values, or a shared subscription.
        2 => Inline { delivery: Delivery<'a>, message: Message<'a> },
    }
}

/// One of the queues that a message record is for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recipient<'a> {
    pub(crate) queue: QueueId,
    /// Unset for the overflow of a clean session, which a restart forgets.
    pub(crate) durable: bool,
    pub(crate) delivery: Delivery<'a>,
}

as_fields!(Recipient<'a> { queue, durable, delivery });

/// The router's clocks and counters, stored with every batch so that a restart goes on from them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stamp {
    pub(crate) moment: Moment,
    pub(crate) next_number: Number,
    pub(crate) next_queue: QueueId,
}

as_fields!(Stamp { moment, next_number, next_queue });

impl Stamp {
    pub(crate) fn take_queue_id(&mut self) -> QueueId {
        let next = self.next_queue.next();
        core::mem::replace(&mut self.next_queue, next)
    }
}
