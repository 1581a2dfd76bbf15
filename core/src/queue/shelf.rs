//! Messages that wait in memory, first in and first out, packed into blocks so that none needs an allocation.

use alloc::{collections::VecDeque, vec::Vec};

use bytes::Bytes;
use spinetail_proto_mqtt::QoS;

use crate::{
    codec::{Field, as_fields},
    journal::{Batch, Carried},
    message::{Delivery, Message, Number, SHARE_FROM_BYTES},
};

const BLOCK_BYTES: usize = 16 << 10;
/// Each item starts with its number, the length of the rest, its weight and its flags.
const HEAD: usize = 17;
const QOS_0: u8 = 1;
const STORED: u8 = 2;
const SHARED: u8 = 4;

/// A message in one queue.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Item<'a> {
    pub(crate) number: Number,
    /// It is in the journal too, and so in the queue's backlog.
    pub(crate) stored: bool,
    /// It must not reach a consumer before this batch is synced.
    pub(crate) gate: Batch,
    pub(crate) delivery: Delivery<'a>,
    pub(crate) message: Message<'a>,
}

as_fields!(Item<'a> { gate, delivery, message; number, stored });

impl<'a> From<Item<'a>> for Carried<'a> {
    fn from(Item { delivery, message, .. }: Item<'a>) -> Self {
        Self::Inline { delivery, message }
    }
}

/// The sizes of what is on a shelf. Each message counts with its tag.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Load {
    pub(crate) qos0_messages: u64,
    pub(crate) qos0_bytes: usize,
    /// The weight of the QoS 1 and 2 messages.
    pub(crate) cached_bytes: usize,
    /// Those of them that are not in the journal.
    pub(crate) unstored_messages: u64,
    pub(crate) unstored_bytes: usize,
}

#[derive(Debug, Default)]
pub(super) struct Shelf {
    /// None is empty.
    blocks: VecDeque<Vec<u8>>,
    /// Where the first item starts in the first block.
    start: usize,
    payloads: VecDeque<Bytes>,
    pub(super) load: Load,
}

impl Shelf {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    pub(super) fn memory(&self, shared: &mut impl FnMut(&[u8]) -> usize) -> usize {
        self.blocks.iter().map(Vec::capacity).chain(self.payloads.iter().map(|payload| shared(payload))).sum()
    }

    pub(super) fn push(&mut self, item: &Item<'_>) {
        // With many overlapping filters, the subscription identifiers can far outweigh the message.
        let weight = item.message.weight().saturating_add(item.delivery.tag.len() as u32);
        let mut inline = *item;
        let mut flags =
            if item.stored { STORED } else { 0 } | if item.delivery.qos == QoS::AtMostOnce { QOS_0 } else { 0 };
        if item.message.payload.len() >= SHARE_FROM_BYTES {
            self.payloads.push_back(item.message.payload_bytes());
            inline.message.payload = &[];
            flags |= SHARED;
        }
        self.count(flags, weight, 1);

        let most = inline.message.weight() as usize + item.delivery.tag.len() + 64;
        if self.blocks.back().is_none_or(|block| block.len() + most > BLOCK_BYTES) {
            self.blocks.push_back(Vec::with_capacity(if self.blocks.is_empty() {
                most
            } else {
                most.max(BLOCK_BYTES)
            }));
        }
        let Some(block) = self.blocks.back_mut() else { return };
        let at = block.len();
        let mut head = [flags; HEAD];
        head[..8].copy_from_slice(&item.number.to_bytes());
        head[12..16].copy_from_slice(&weight.to_le_bytes());
        block.extend_from_slice(&head);
        inline.put(block);
        let length = (block.len() - at - HEAD) as u32;
        block[at + 8..at + 12].copy_from_slice(&length.to_le_bytes());
    }

    #[inline]
    fn count(&mut self, flags: u8, weight: u32, sign: i8) {
        let (load, bytes) = (&mut self.load, weight as isize * isize::from(sign));
        if flags & QOS_0 != 0 {
            load.qos0_messages = load.qos0_messages.wrapping_add_signed(sign.into());
            load.qos0_bytes = load.qos0_bytes.wrapping_add_signed(bytes);
            return;
        }
        load.cached_bytes = load.cached_bytes.wrapping_add_signed(bytes);
        if flags & STORED == 0 {
            load.unstored_messages = load.unstored_messages.wrapping_add_signed(sign.into());
            load.unstored_bytes = load.unstored_bytes.wrapping_add_signed(bytes);
        }
    }

    #[inline]
    fn first(&self) -> Option<(&[u8; HEAD], &[u8])> {
        self.blocks.front()?[self.start..].split_first_chunk()
    }

    #[inline]
    pub(super) fn front_number(&self) -> Option<Number> {
        self.first()?.0.first_chunk().copied().map(Number::from_bytes)
    }

    #[inline]
    pub(super) fn front(&self) -> Option<Item<'_>> {
        let (head, mut rest) = self.first()?;
        decode(head, &mut rest, || self.payloads.front())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Item<'_>> {
        let mut blocks = self.blocks.iter();
        let (mut rest, mut payloads) =
            (blocks.next().map_or(&[][..], |block| &block[self.start..]), self.payloads.iter());
        core::iter::from_fn(move || {
            let head;
            (head, rest) = if rest.is_empty() { blocks.next()? } else { rest }.split_first_chunk()?;
            decode(head, &mut rest, || payloads.next())
        })
    }

    #[inline]
    pub(super) fn pop(&mut self) {
        let Some((&[.., l0, l1, l2, l3, w0, w1, w2, w3, flags], rest)) = self.first() else { return };
        let length = u32::from_le_bytes([l0, l1, l2, l3]) as usize;
        if rest.len() == length {
            self.blocks.pop_front();
            self.start = 0;
        } else {
            self.start += HEAD + length;
        }
        if flags & SHARED != 0 {
            self.payloads.pop_front();
        }
        self.count(flags, u32::from_le_bytes([w0, w1, w2, w3]), -1);
    }
}

/// Takes the item that has this head off `rest`.
#[inline(always)]
fn decode<'a>(head: &[u8; HEAD], rest: &mut &'a [u8], payload: impl FnOnce() -> Option<&'a Bytes>) -> Option<Item<'a>> {
    let (number, flags) = (Number::from_bytes(*head.first_chunk()?), head[HEAD - 1]);
    let mut item = Item { number, stored: flags & STORED != 0, ..Item::take(rest)? };
    if flags & SHARED != 0 {
        let payload = payload()?;
        (item.message.payload, item.message.shared) = (payload, Some(payload));
    }
    Some(item)
}
