//! A data directory in memory. What is written stays, as after `kill -9`; power cuts are the simulator's job.

use std::collections::BTreeMap;

use spinetail_core::{DiskError, DiskOp, FileName};

const VOLUME_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug, Default)]
pub(crate) struct Disk {
    pub(crate) files: BTreeMap<FileName, Vec<u8>>,
}

impl Disk {
    pub(crate) fn listing(&self) -> impl Iterator<Item = (FileName, u64)> {
        // By way of the name, as in a real directory.
        self.files.iter().filter_map(|(file, bytes)| Some((file.to_string().parse().ok()?, bytes.len() as u64)))
    }

    /// Runs the steps before `fail_at`.
    pub(crate) fn run(&mut self, ops: &mut [DiskOp], fail_at: Option<usize>) -> Result<(), DiskError> {
        for (step, op) in ops.iter_mut().enumerate() {
            if fail_at == Some(step) || self.apply(op).is_none() {
                return Err(DiskError { step, message: "the disk failed".into() });
            }
        }
        Ok(())
    }

    fn apply(&mut self, op: &mut DiskOp) -> Option<()> {
        match op {
            DiskOp::Write { file, offset, bytes } => {
                let end = Some(*offset + bytes.len() as u64).filter(|end| *end <= VOLUME_BYTES)? as usize;
                let stored = self.files.entry(*file).or_default();
                stored.resize(stored.len().max(end), 0);
                stored[*offset as usize..end].copy_from_slice(bytes);
            }
            DiskOp::Rename { from, to } => {
                let bytes = self.files.remove(from)?;
                self.files.insert(*to, bytes);
            }
            DiskOp::Remove { file } => drop(self.files.remove(file)),
            DiskOp::Read { file, offset, length, bytes } => {
                let rest = self.files.get(file).and_then(|stored| stored.get(*offset as usize..)).unwrap_or_default();
                bytes.extend_from_slice(&rest[..rest.len().min(*length)]);
            }
            DiskOp::Measure { total_bytes, free_bytes } => {
                let used = self.files.values().map(|bytes| bytes.len() as u64).sum();
                (*total_bytes, *free_bytes) = (VOLUME_BYTES, VOLUME_BYTES.saturating_sub(used));
            }
            DiskOp::Sync { .. } | DiskOp::SyncDirectory | DiskOp::SetAside { .. } => {}
        }
        Some(())
    }
}
