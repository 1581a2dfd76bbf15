//! Where one queue's messages lie in one file.

use alloc::{boxed::Box, vec, vec::Vec};

use crate::{
    clock::Time,
    codec::{Field, as_fields, stored_enum},
    message::{Message, Number},
};

/// Reading over this many bytes of other records is cheaper than another read.
const MAX_GAP_BYTES: u32 = 1024;
/// A consumer reads at least one extent at a time, so this bounds its memory, unless one message is larger.
const MAX_EXTENT_BYTES: u32 = 32 << 10;

/// Where a message record was written.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spot {
    offset: u32,
    length: u32,
    /// One recipient's part of `length`.
    pub(crate) share: u32,
    /// No extent reaches back past this offset, so each is either wholly synced or not at all.
    batch_start: u32,
}

impl Spot {
    #[inline]
    pub(crate) fn new(offset: u32, length: u32, recipients: u32, batch_start: u32) -> Self {
        let share = if recipients <= 1 { length } else { length.div_ceil(recipients) };
        Self { offset, length, share, batch_start }
    }
}

/// A run of records, among them some of the queue's messages up to `last`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub(crate) last: Number,
    pub(crate) offset: u32,
    pub(crate) length: u32,
}

as_fields!(Extent { last, offset, length });

impl Extent {
    #[inline]
    pub(crate) fn new(last: Number, spot: Spot) -> Self {
        Self { last, offset: spot.offset, length: spot.length }
    }

    #[inline]
    pub(crate) fn end(&self) -> u32 {
        self.offset.saturating_add(self.length)
    }

    /// Takes in the message at `spot` if it is near enough.
    #[inline]
    fn stretch(&mut self, number: Number, spot: Spot) -> bool {
        let length = (spot.offset + spot.length).wrapping_sub(self.offset);
        let near = spot.offset.wrapping_sub(self.end()) <= MAX_GAP_BYTES;
        let fits = near && self.offset >= spot.batch_start && length <= MAX_EXTENT_BYTES;
        if fits {
            (self.last, self.length) = (number, length);
        }
        fits
    }
}

/// Boxed, to keep the many spans that need no list small.
#[derive(Clone, Debug)]
#[allow(clippy::box_collection)]
pub(crate) struct ExtentList(pub(crate) Box<Vec<Extent>>);

impl Field<'_> for ExtentList {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Field::take(input).map(|extents| Self(Box::new(extents)))
    }
}

stored_enum! {
    #[derive(Clone, Debug)]
    enum Place {
        /// In one extent.
        0 => One { offset: u32, length: u32 },
        /// In several, which are in memory while their file has no index.
        1 => Listed { extents: ExtentList },
        /// In those that this index record lists.
        2 => Indexed { offset: u32, length: u32 },
    }
}

/// A queue's unsettled messages in one file.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    /// The number of the latest one. It also tells which file this is.
    pub(crate) last: Number,
    /// The first of them was published at this time or later.
    pub(crate) since: Time,
    pub(crate) messages: u32,
    /// Their weights.
    pub(crate) bytes: u32,
    /// This queue's part of their records.
    pub(crate) share: u32,
    pub(crate) place: Place,
}

as_fields!(Span { last, since, messages, bytes, share, place });

impl Span {
    #[inline]
    pub(crate) fn new(number: Number, message: &Message<'_>, spot: Spot) -> Self {
        let place = Place::One { offset: spot.offset, length: spot.length };
        Self { last: number, since: message.received, messages: 1, bytes: message.weight(), share: spot.share, place }
    }

    /// Adds a later message, and tells whether the span has just come to need an index record.
    #[inline]
    pub(crate) fn add(&mut self, number: Number, weight: u32, spot: Spot) -> bool {
        let last = core::mem::replace(&mut self.last, number);
        self.messages = self.messages.saturating_add(1);
        self.bytes = self.bytes.saturating_add(weight);
        self.share = self.share.saturating_add(spot.share);
        match &mut self.place {
            Place::One { offset, length } => {
                let mut extent = Extent { last, offset: *offset, length: *length };
                if !extent.stretch(number, spot) {
                    let extents = ExtentList(Box::new(vec![extent, Extent::new(number, spot)]));
                    self.place = Place::Listed { extents };
                    return true;
                }
                *length = extent.length;
            }
            Place::Listed { extents: ExtentList(extents) } => {
                if !extents.last_mut().is_some_and(|extent| extent.stretch(number, spot)) {
                    extents.push(Extent::new(number, spot));
                }
            }
            // A file gets no messages after its index.
            Place::Indexed { .. } => {}
        }
        false
    }

    /// Moves a list of extents out of memory, into the record that `write` makes of it.
    pub(crate) fn index(&mut self, write: impl FnOnce(Vec<Extent>) -> (u32, u32)) {
        if let Place::Listed { extents: ExtentList(extents) } = &mut self.place {
            let (offset, length) = write(core::mem::take(extents));
            self.place = Place::Indexed { offset, length };
        }
    }
}
