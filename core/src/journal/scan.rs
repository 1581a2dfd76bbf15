//! Finds the intact records in stored bytes, and names every stretch between them that is not padding.

use core::ops::Range;

use super::{
    Entry,
    frame::{HEADER, JOINED, SECTOR, checksum, guard},
};
use crate::{
    DiskOp,
    codec::{Field, fields},
};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Record<'a> {
    pub(crate) offset: u32,
    /// It counts only together with the next record.
    pub(crate) joined: bool,
    body: &'a [u8],
}

impl<'a> Record<'a> {
    pub(crate) fn end(&self) -> u32 {
        self.offset.wrapping_add((HEADER + self.body.len()) as u32)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry<'a>> + use<'a> {
        fields(self.body)
    }

    /// The first entry, which is the only one for the kinds that have a record to themselves.
    #[inline]
    pub(crate) fn entry(&self) -> Option<Entry<'a>> {
        Entry::take(&mut { self.body })
    }

    /// Whether it ends a checkpoint.
    pub(crate) fn is_end(&self) -> bool {
        self.body.len() == 1 && matches!(self.entry(), Some(Entry::End))
    }

    /// Where the record before it ended, if it is a mark.
    pub(crate) fn marks(&self) -> Option<u32> {
        match self.offset.is_multiple_of(SECTOR).then(|| self.entry())? {
            Some(Entry::Mark { previous_end, .. }) => Some(previous_end),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Found<'a> {
    Record(Record<'a>),
    Damage(Range<u32>),
}

#[derive(Clone, Debug)]
pub(crate) struct Scan<'a> {
    bytes: &'a [u8],
    salt: u64,
    base: u32,
    /// Records are known to reach this far.
    expected_end: u32,
    /// The end of what has been reported.
    at: u32,
    after_damage: Option<Record<'a>>,
}

impl<'a> Scan<'a> {
    /// Scans `bytes`, read from the start of `expected` in a file whose records fill at least that range.
    pub(crate) fn new(bytes: &'a [u8], salt: u64, expected: Range<u32>) -> Self {
        let bytes = &bytes[..bytes.len().min((u32::MAX - SECTOR).saturating_sub(expected.start) as usize)];
        Self { bytes, salt, base: expected.start, expected_end: expected.end, at: expected.start, after_damage: None }
    }

    /// Scans the result of a step that read whole records.
    pub(crate) fn of_read(op: &'a DiskOp) -> Option<Self> {
        let DiskOp::Read { file, offset, length, bytes } = op else { return None };
        Some(Self::new(bytes, file.salt(), *offset as u32..(*offset as u32).saturating_add(*length as u32)))
    }

    /// The length and checksum of the record that was begun at `offset`, whether or not its body is whole.
    #[inline]
    fn header_at(&self, offset: u32) -> Option<(u32, u32)> {
        let header = self.bytes.get(offset.checked_sub(self.base)? as usize..)?.first_chunk::<HEADER>()?;
        let word = |at: usize| u32::from_le_bytes([header[at], header[at + 1], header[at + 2], header[at + 3]]);
        (word(0) != 0 && word(4) == guard(self.salt, offset, word(0))).then(|| (word(0), word(8)))
    }

    #[inline]
    pub(crate) fn record_at(&self, offset: u32) -> Option<Record<'a>> {
        let (length, sum) = self.header_at(offset)?;
        let body = self.bytes[(offset - self.base) as usize + HEADER..].get(..(length & !JOINED) as usize)?;
        (sum == checksum(self.salt, body)).then_some(Record { offset, joined: length & JOINED != 0, body })
    }

    fn offsets_from(&self, offset: u32) -> Range<u32> {
        offset..self.base + self.bytes.len() as u32
    }

    /// Whether any record was begun at `offset` or later.
    pub(crate) fn has_traces_from(&self, offset: u32) -> bool {
        self.offsets_from(offset).any(|offset| self.header_at(offset).is_some())
    }

    /// The last mark, which tells how far the file was synced.
    pub(crate) fn last_mark(&self) -> Option<Record<'a>> {
        let sectors = self.offsets_from(self.base).step_by(SECTOR as usize).rev();
        sectors.filter_map(|offset| self.record_at(offset)).find(|record| record.marks().is_some())
    }

    #[cold]
    fn after_gap(&mut self) -> Option<Found<'a>> {
        let from = self.at;
        let after_padding = from.checked_next_multiple_of(SECTOR).and_then(|offset| self.record_at(offset));
        let next = after_padding
            .filter(|record| record.marks() == Some(from))
            .or_else(|| self.offsets_from(from).find_map(|offset| self.record_at(offset)));
        let Some(record) = next else {
            self.at = u32::MAX;
            return (from < self.expected_end).then_some(Found::Damage(from..self.expected_end));
        };
        self.at = record.end();
        let damage_end = record.marks().unwrap_or(record.offset);
        if damage_end <= from {
            return Some(Found::Record(record));
        }
        self.after_damage = Some(record);
        Some(Found::Damage(from..damage_end))
    }
}

impl<'a> Iterator for Scan<'a> {
    type Item = Found<'a>;

    #[inline]
    fn next(&mut self) -> Option<Found<'a>> {
        let Some(record) = self.after_damage.take().or_else(|| self.record_at(self.at)) else {
            return self.after_gap();
        };
        self.at = record.end();
        Some(Found::Record(record))
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use super::*;
    use crate::journal::{RecordBuffer, Stamp};

    const SALT: u64 = 0x1234_5678_9abc_def0;

    /// Two batches of three records, with the offsets of all eight records.
    fn two_batches() -> (RecordBuffer, Vec<u32>) {
        let (mut buffer, mut offsets) = (RecordBuffer::new(SALT, 0, Vec::new()), Vec::new());
        for _ in 0..2 {
            let previous_end = buffer.end();
            buffer.pad_to(previous_end.next_multiple_of(SECTOR));
            offsets.push(buffer.push(&Entry::Mark { previous_end, messages: 0, stamp: Stamp::default() }));
            offsets.extend((0..3).map(|_| buffer.push_with(|out| out.extend([42; 20]))));
        }
        (buffer, offsets)
    }

    fn scan(bytes: &[u8], salt: u64, end: u32) -> (Vec<u32>, Vec<Range<u32>>) {
        let (mut records, mut damage) = (Vec::new(), Vec::new());
        for found in Scan::new(bytes, salt, 0..end) {
            match found {
                Found::Record(record) => records.push(record.offset),
                Found::Damage(range) => damage.push(range),
            }
        }
        (records, damage)
    }

    #[test]
    fn a_flipped_bit_costs_its_own_record_and_is_reported() {
        let (buffer, offsets) = two_batches();
        let first_batch_end = offsets[3] + 32;
        for at in (0..first_batch_end).chain(SECTOR..buffer.end()) {
            let mut bytes = buffer.bytes.clone();
            bytes[at as usize] ^= 1 << (at % 8);
            let (records, damage) = scan(&bytes, SALT, buffer.end());
            let mut expected = offsets.clone();
            expected.remove(offsets.partition_point(|offset| *offset <= at) - 1);
            assert_eq!(records, expected, "byte {at}");
            assert!(matches!(&damage[..], [range] if range.contains(&at)), "byte {at}: {damage:?}");
        }
    }

    #[test]
    fn zeros_in_place_of_a_record_are_not_taken_for_padding() {
        let (mut buffer, offsets) = two_batches();
        assert_eq!(scan(&buffer.bytes, SALT, buffer.end()), (offsets.clone(), Vec::new()));
        buffer.bytes[offsets[3] as usize..SECTOR as usize].fill(0);
        assert_eq!(scan(&buffer.bytes, SALT, buffer.end()).1, [offsets[3]..offsets[3] + 32; 1]);
    }

    #[test]
    fn records_are_not_valid_under_another_salt() {
        let (buffer, _) = two_batches();
        assert_eq!(scan(&buffer.bytes, SALT ^ 1 << 40, 0), (Vec::new(), Vec::new()));
    }
}
