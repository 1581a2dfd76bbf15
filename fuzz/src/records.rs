//! The store's record frame, written a second time so that forged records pass the checksums.

use spinetail_core::FileName;
use xxhash_rust::xxh3::xxh3_64;

const HEADER: usize = 12;
const JOINED: u32 = 1 << 31;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Record {
    pub(crate) offset: usize,
    pub(crate) joined: bool,
    pub(crate) body: Vec<u8>,
}

fn salt(file: FileName) -> u64 {
    let name = file.to_string();
    name.split(['-', '.']).nth(1).and_then(|hex| u64::from_str_radix(hex, 16).ok()).unwrap_or(0)
}

fn guard(salt: u64, offset: usize, length: u32) -> u32 {
    let product = u128::from(salt ^ ((offset as u64) << 32 | u64::from(length))) * 0x9e37_79b9_7f4a_7c15;
    ((product >> 64) as u64 ^ (product as u64) >> 32) as u32
}

/// A number as a record's body holds it.
pub(crate) fn varint(value: u64) -> Vec<u8> {
    match value {
        ..0x80 => vec![value as u8],
        _ => [vec![value as u8 | 0x80], varint(value >> 7)].concat(),
    }
}

impl Record {
    pub(crate) fn end(&self) -> usize {
        self.offset + HEADER + self.body.len()
    }

    /// Every record whose header is intact.
    pub(crate) fn all(file: FileName, bytes: &[u8]) -> Vec<Self> {
        let salt = salt(file);
        let at = |offset: usize| {
            let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(offset + at..)?.first_chunk()?));
            let length = word(0).filter(|length| *length != 0 && word(4) == Some(guard(salt, offset, *length)))?;
            let body = bytes.get(offset + HEADER..)?.get(..(length & !JOINED) as usize)?;
            Some(Self { offset, joined: length & JOINED != 0, body: body.into() })
        };
        let (mut records, mut offset) = (Vec::new(), 0);
        while offset < bytes.len() {
            let record = at(offset);
            offset = record.as_ref().map_or((offset + 1).next_multiple_of(4096), Self::end);
            records.extend(record);
        }
        records
    }

    pub(crate) fn write(&self, file: FileName, bytes: &mut Vec<u8>) {
        let (salt, length) = (salt(file), self.body.len() as u32 | if self.joined { JOINED } else { 0 });
        let header = [length, guard(salt, self.offset, length), (xxh3_64(&self.body) ^ salt) as u32];
        bytes.resize(bytes.len().max(self.end()), 0);
        bytes[self.offset..][..HEADER].copy_from_slice(header.map(u32::to_le_bytes).as_flattened());
        bytes[self.offset + HEADER..self.end()].copy_from_slice(&self.body);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rig::Rig;
    use crate::script::{Limits, Step};

    #[test]
    fn the_frame_is_the_one_that_the_router_writes() {
        let mut rig = Rig::new(Limits::default().settings());
        rig.play(&[Step::Unsubscribe(0, 0), Step::Stop]);
        let is_written = |file: &FileName| matches!(file, FileName::Checkpoint(_) | FileName::Segment(_));
        let mut found = 0;
        for (file, bytes) in rig.disk.files.iter().filter(|(file, _)| is_written(file)) {
            let mut copy = vec![0; bytes.len()];
            for record in Record::all(*file, bytes) {
                record.write(*file, &mut copy);
                found += 1;
            }
            assert!(copy == *bytes, "{file} differs");
        }
        assert!(found >= 4);
    }
}
