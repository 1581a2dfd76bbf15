//! Recovery from a store that a real router wrote, and that was then damaged or given forged records.

use arbitrary::Arbitrary;
use spinetail_core::{FileName, OpenError};

use crate::disk::Disk;
use crate::records::{Record, varint};
use crate::rig::{Rig, Tampering};
use crate::script::{self, Message, Script, Step, Subscription};

const EXTREMES: [u64; 7] = [0, 1, u16::MAX as u64, u32::MAX as u64, i64::MAX as u64, u64::MAX - 1, u64::MAX];

/// A store, and what is done to it.
#[derive(Arbitrary, Clone, Debug, Default)]
pub struct Case {
    /// Each picks a file, and changes it.
    pub changes: [Option<(u8, Change)>; 6],
    /// Builds the store, and ends as in a crash.
    pub script: Script,
}

/// What is done to one file. Offsets and indexes wrap around.
#[derive(Arbitrary, Clone, Debug)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Change {
    /// Flips a bit in a record, its frame included.
    Flip { record: u8, at: u8, bit: u8 },
    /// Zeroes a stretch.
    Zero { at: u16, length: u16 },
    /// Cuts the file here.
    Truncate { at: u16 },
    /// Removes the file.
    Remove,
    /// Replaces its contents.
    Replace(Vec<u8>),
    /// Sets one byte of a record's body, with a valid checksum.
    Poke { record: u8, at: u8, byte: u8 },
    /// Replaces a number in a record's body with one at the edge of its range, with a valid checksum.
    Extreme { record: u8, at: u8, value: u8 },
    /// Replaces `remove` bytes of a record's body, with a valid checksum.
    Splice { record: u8, at: u8, remove: u8, insert: Vec<u8> },
    /// Puts a new record behind another.
    Insert { record: u8, joined: bool, body: Vec<u8> },
    /// Puts a copy of the record `from` behind another.
    Repeat { record: u8, from: u8 },
}

/// Whatever is in the files, a router must start, serve its clients and stop, and leave a store that opens again.
pub fn check(case: &Case) {
    let mut rig = Rig::new(case.script.limits.settings());
    // So that even the shortest script leaves something to lose.
    let work = [
        Step::Subscribe(0, Subscription { qos: 2, ..Subscription::default() }),
        Step::Burst(1, Message { qos: 2, size: 2, retain: true, ..Message::default() }, 3),
    ];
    rig.play(&work);
    rig.play(&case.script.steps);
    for (file, change) in case.changes.iter().flatten() {
        rig.tampering = rig.tampering.max(change.apply(&mut rig.disk, *file).unwrap_or(Tampering::None));
    }
    match rig.verify().and_then(|()| rig.restart()) {
        Ok(()) => {}
        Err(OpenError::NewerFormat { .. }) => return,
        Err(error) => panic!("the store does not open: {error}"),
    }
    for _ in 0..2 {
        assert!(rig.drain() || rig.tampering == Tampering::Forged, "a client was not served");
        rig.play(&work);
        rig.play(&[Step::Stop]);
    }
}

fn wrap(index: impl Into<usize>, length: usize) -> Option<usize> {
    index.into().checked_rem(length)
}

impl Change {
    /// `None` if there was nothing to change.
    fn apply(&self, disk: &mut Disk, file: u8) -> Option<Tampering> {
        let file = *disk.files.keys().nth(wrap(file, disk.files.len())?)?;
        let bytes = disk.files.get_mut(&file)?;
        let records = Record::all(file, bytes);
        let pick = |index: u8| records.get(wrap(index, records.len())?).cloned();
        match *self {
            Self::Flip { record, at, bit } => {
                let record = pick(record)?;
                bytes[record.offset + wrap(at, record.end() - record.offset)?] ^= 1 << (bit % 8);
            }
            Self::Zero { at, length } => {
                let at = wrap(at, bytes.len())?;
                bytes[at..].iter_mut().take(length.into()).for_each(|byte| *byte = 0);
            }
            Self::Truncate { at } => bytes.truncate(wrap(at, bytes.len())?),
            Self::Remove => drop(disk.files.remove(&file)),
            Self::Replace(ref contents) => bytes.clone_from(contents),
            Self::Poke { record, at, byte } => {
                return Self::Splice { record, at, remove: 1, insert: vec![byte] }.forge(file, bytes, records);
            }
            Self::Extreme { record, at, value } => {
                let body = pick(record)?.body;
                let remove = body[wrap(at, body.len())?..].iter().take(10).position(|byte| *byte < 0x80)? as u8 + 1;
                let insert = varint(script::pick(&EXTREMES, value));
                return Self::Splice { record, at, remove, insert }.forge(file, bytes, records);
            }
            Self::Splice { .. } | Self::Insert { .. } | Self::Repeat { .. } => return self.forge(file, bytes, records),
        }
        Some(Tampering::Damaged)
    }

    /// Changes the list of records, and writes it back with each batch closed up.
    fn forge(&self, file: FileName, bytes: &mut Vec<u8>, records: Vec<Record>) -> Option<Tampering> {
        let count = records.len();
        // Only the first record of a batch has a place of its own.
        let starts_batch = |record: &Record| record.offset.is_multiple_of(4096);
        let mut forged = Vec::from_iter(records.into_iter().map(|record| (starts_batch(&record), record)));
        match *self {
            Self::Splice { record, at, remove, ref insert } => {
                let body = &mut forged[wrap(record, count)?].1.body;
                let at = wrap(at, body.len())?;
                body.splice(at..body.len().min(at + usize::from(remove)), insert.iter().copied());
            }
            Self::Insert { record, joined, ref body } => {
                forged.insert(wrap(record, count)? + 1, (false, Record { offset: 0, joined, body: body.clone() }));
            }
            Self::Repeat { record, from } => {
                forged.insert(wrap(record, count)? + 1, (false, forged[wrap(from, count)?].1.clone()));
            }
            _ => return None,
        }
        bytes.fill(0);
        let mut end = 0;
        for (stays, record) in forged {
            let record = Record { offset: if stays { record.offset } else { end }, ..record };
            record.write(file, bytes);
            end = record.end();
        }
        Some(Tampering::Forged)
    }
}
