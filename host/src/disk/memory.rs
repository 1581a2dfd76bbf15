//! A store's files in memory. To the router it is a small disk, so the same limits and refusals hold.

use std::{collections::HashMap, sync::Mutex};

use spinetail_core::{DiskError, DiskOp, FileName};

use crate::lock;

#[derive(Debug)]
pub(crate) struct Memory(Mutex<Files>);

#[derive(Debug)]
struct Files {
    by_name: HashMap<FileName, Vec<u8>>,
    /// The files' lengths and `free_bytes` add up to this.
    total_bytes: u64,
    free_bytes: u64,
}

impl Memory {
    pub(super) fn new(total_bytes: u64) -> Self {
        Self(Mutex::new(Files { by_name: HashMap::new(), total_bytes, free_bytes: total_bytes }))
    }

    pub(super) fn run(&self, ops: &mut [DiskOp]) -> Result<(), DiskError> {
        let apply = |(step, op)| lock(&self.0).apply(op).map_err(|message| DiskError { step, message });
        ops.iter_mut().enumerate().try_for_each(apply)
    }
}

impl Files {
    fn apply(&mut self, op: &mut DiskOp) -> Result<(), String> {
        match op {
            DiskOp::Write { file, offset, bytes } => {
                self.write(*file, *offset, bytes).ok_or_else(|| format!("cannot write {file}: no room in memory"))?;
            }
            DiskOp::Rename { from, to } => {
                let moved =
                    self.by_name.remove(from).ok_or_else(|| format!("cannot rename {from}: it is not there"))?;
                self.remove(*to);
                self.by_name.insert(*to, moved);
            }
            DiskOp::Remove { file } => self.remove(*file),
            DiskOp::Read { file, offset, length, bytes } => {
                let rest = self.by_name.get(file).and_then(|file| file.get(usize::try_from(*offset).ok()?..));
                bytes.extend_from_slice(rest.map_or(&[], |rest| &rest[..rest.len().min(*length)]));
            }
            DiskOp::Measure { total_bytes, free_bytes } => {
                (*total_bytes, *free_bytes) = (self.total_bytes, self.free_bytes);
            }
            DiskOp::Sync { .. } | DiskOp::SyncDirectory | DiskOp::SetAside { .. } => {}
        }
        Ok(())
    }

    fn write(&mut self, name: FileName, offset: u64, bytes: &[u8]) -> Option<()> {
        let (file, start) = (self.by_name.entry(name).or_default(), usize::try_from(offset).ok()?);
        let end = start.checked_add(bytes.len())?;
        let growth = end.saturating_sub(file.len());
        let free_bytes = self.free_bytes.checked_sub(growth as u64)?;
        // What a doubling reserves is not touched until it is written, so it takes no memory.
        file.try_reserve(growth).ok()?;
        file.resize(file.len() + growth, 0);
        file[start..end].copy_from_slice(bytes);
        self.free_bytes = free_bytes;
        Some(())
    }

    fn remove(&mut self, name: FileName) {
        self.free_bytes += self.by_name.remove(&name).map_or(0, |file| file.len() as u64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_beyond_the_size_fails_and_a_removal_makes_room() {
        let (memory, file) = (Memory::new(10), FileName::Format);
        let write = |offset, bytes: &[u8]| memory.run(&mut [DiskOp::Write { file, offset, bytes: bytes.into() }]);
        write(2, b"abcdefgh").unwrap();
        write(3, b"X").unwrap();
        assert_eq!(write(10, b"!").unwrap_err().step, 0);

        let read = DiskOp::Read { file, offset: 1, length: 99, bytes: Vec::new() };
        let mut ops = [read, DiskOp::Remove { file }, DiskOp::Measure { total_bytes: 0, free_bytes: 0 }];
        memory.run(&mut ops).unwrap();
        assert!(matches!(&ops[0], DiskOp::Read { bytes, .. } if bytes == b"\0aXcdefgh"));
        assert!(matches!(ops[2], DiskOp::Measure { total_bytes: 10, free_bytes: 10 }));
    }
}
