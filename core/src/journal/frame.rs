//! A record's frame: its length, a guard and a checksum, each 32 bits and little-endian, and then its body.
//!
//! The guard binds the length to the file's salt and the record's offset. So the start of the next record can be found
//! after damage at little cost, and neither a payload nor an old record in a reused file can pass for one.

use alloc::vec::Vec;

use xxhash_rust::xxh3::xxh3_64;

use super::Entry;
use crate::{
    codec::Field,
    message::{Message, Number},
    queue::Spot,
};

/// A torn write may spoil a whole sector, so no sector is written again once a sync has covered it.
pub(crate) const SECTOR: u32 = 4096;
pub(super) const HEADER: usize = 12;
/// Set in the length of a record that counts only together with the next.
pub(super) const JOINED: u32 = 1 << 31;

#[inline]
pub(super) fn guard(salt: u64, offset: u32, length: u32) -> u32 {
    let product = u128::from(salt ^ (u64::from(offset) << 32 | u64::from(length))) * 0x9e37_79b9_7f4a_7c15;
    ((product >> 64) as u64 ^ (product as u64) >> 32) as u32
}

#[inline]
pub(super) fn checksum(salt: u64, body: &[u8]) -> u32 {
    (xxh3_64(body) ^ salt) as u32
}

/// Records on their way to one place in one file.
#[derive(Debug)]
pub(crate) struct RecordBuffer {
    pub(crate) bytes: Vec<u8>,
    salt: u64,
    /// The offset in the file of the first byte.
    base: u32,
}

impl RecordBuffer {
    pub(crate) fn new(salt: u64, base: u32, mut bytes: Vec<u8>) -> Self {
        bytes.clear();
        Self { bytes, salt, base }
    }

    pub(crate) fn base(&self) -> u32 {
        self.base
    }

    /// The offset in the file of the next record.
    #[inline]
    pub(crate) fn end(&self) -> u32 {
        self.base.wrapping_add(self.bytes.len() as u32)
    }

    /// Frames what `body` writes, and gives the record's offset in the file.
    #[inline]
    pub(crate) fn push_with(&mut self, body: impl FnOnce(&mut Vec<u8>)) -> u32 {
        let (offset, at) = (self.end(), self.bytes.len());
        self.bytes.extend_from_slice(&[0; HEADER]);
        body(&mut self.bytes);
        let sum = checksum(self.salt, &self.bytes[at + HEADER..]);
        self.bytes[at + 8..at + HEADER].copy_from_slice(&sum.to_le_bytes());
        self.set_length(offset, (self.bytes.len() - at - HEADER) as u32);
        offset
    }

    pub(crate) fn push(&mut self, entry: &Entry<'_>) -> u32 {
        self.push_with(|out| entry.put(out))
    }

    /// Writes a message record for `count` recipients.
    #[inline]
    pub(crate) fn push_message(
        &mut self,
        number: Number,
        recipients: &[u8],
        count: u32,
        message: &Message<'_>,
    ) -> Spot {
        let offset = self.push_with(|out| Entry::Message { number, recipients, message: *message }.put(out));
        Spot::new(offset, self.end() - offset, count, self.base)
    }

    /// Marks the last record, which is at `offset`, as counting only together with the next.
    pub(super) fn join(&mut self, offset: u32) {
        self.set_length(offset, (self.end() - offset - HEADER as u32) | JOINED);
    }

    #[inline]
    fn set_length(&mut self, offset: u32, length: u32) {
        let at = offset.wrapping_sub(self.base) as usize;
        let words = u64::from(length) | u64::from(guard(self.salt, offset, length)) << 32;
        self.bytes[at..at + 8].copy_from_slice(&words.to_le_bytes());
    }

    /// Fills up with zeros to `offset`.
    pub(crate) fn pad_to(&mut self, offset: u32) {
        self.bytes.resize((offset - self.base) as usize, 0);
    }
}
