//! One machine's data directory, with its page cache.
//!
//! Fault model:
//! - Each step of a job takes a random time, now and then a very long one. Jobs that are out together interleave.
//! - A crash stops each job between two steps, or part of the way through a write.
//! - A killed process leaves the page cache as it is. A later power cut can still lose what it had not synced.
//! - A power cut keeps, loses or garbles each unsynced sector by itself. It keeps or loses unsynced growth of a file,
//!   and each unsynced creation, rename and removal by itself. A rename is atomic.
//! - A failed write may have written a prefix. A failed sync marks the dirty sectors clean without making them durable,
//!   as Linux does: they read back well, and a later sync succeeds and skips them unless they are written again.
//! - Any other step can fail, with no effect.
//! - The volume has a size, and other programs can fill and empty it.
//! - Synced bytes change only through [`Disk::edit`], which is how bits are flipped and sectors zeroed.

mod directory;
mod file;
mod step;

use std::{collections::BTreeMap, time::Duration};

use spinetail_core::{DiskError, DiskJob, DiskOp, FileName, Lane};

use self::{directory::Directory, file::File};
pub use self::{file::SECTOR_BYTES, step::DiskStep};
use super::{
    NodeId,
    agenda::{Agenda, Due},
};
use crate::random::Random;

/// How a [`Disk`] misbehaves. The default is quick and sound.
#[derive(Clone, Copy, Debug)]
pub struct DiskFaults {
    /// The longest that a step usually takes.
    pub latency: Duration,
    /// The chance that a step takes up to a thousand times longer.
    pub slow: f64,
    /// The chance that a write fails.
    pub failed_write: f64,
    /// The chance that a sync of a file fails.
    pub failed_sync: f64,
    /// The chance that a read fails.
    pub failed_read: f64,
    /// The chance that any other step fails.
    pub failed_other: f64,
    /// No step ends in these lanes.
    pub stalled: &'static [Lane],
}

impl Default for DiskFaults {
    fn default() -> Self {
        Self {
            latency: Duration::from_micros(100),
            slow: 0.0,
            failed_write: 0.0,
            failed_sync: 0.0,
            failed_read: 0.0,
            failed_other: 0.0,
            stalled: &[],
        }
    }
}

/// A copy of a data directory, from [`Disk::copy`].
#[derive(Clone, Debug, Default)]
pub struct Backup(Vec<(FileName, Vec<u8>)>);

/// What one step of a job came to.
pub(crate) struct Stepped {
    pub(crate) lane: Lane,
    pub(crate) step: Option<DiskStep>,
    pub(crate) failed: bool,
    pub(crate) ended: Option<(DiskJob, Result<(), DiskError>)>,
}

/// A simulated volume that holds one data directory.
#[derive(Debug)]
pub struct Disk {
    /// May be changed at any time.
    pub faults: DiskFaults,
    /// The size of the volume.
    pub volume_bytes: u64,
    /// What other programs have put on the volume.
    pub filler_bytes: u64,
    node: NodeId,
    directory: Directory,
    set_aside: BTreeMap<FileName, Vec<u8>>,
    /// Each job that is out, with the index of its next step.
    jobs: BTreeMap<u64, (DiskJob, usize)>,
    submitted: u64,
    changes: u64,
    random: Random,
}

impl Disk {
    pub(crate) fn new(node: NodeId, random: Random) -> Self {
        Self {
            faults: DiskFaults::default(),
            volume_bytes: 1 << 40,
            filler_bytes: 0,
            node,
            directory: Directory::default(),
            set_aside: BTreeMap::new(),
            jobs: BTreeMap::new(),
            submitted: 0,
            changes: 0,
            random,
        }
    }

    /// The store's files with their bytes, by kind and then oldest first.
    pub fn files(&self) -> impl Iterator<Item = (FileName, &[u8])> {
        self.directory.iter().map(|(name, file)| (name, &file.bytes[..]))
    }

    /// The copy that was kept of a damaged file.
    pub fn set_aside(&self, file: FileName) -> Option<&[u8]> {
        self.set_aside.get(&file).map(Vec::as_slice)
    }

    /// Changes or creates a file on the medium itself.
    pub fn edit(&mut self, name: FileName, change: impl FnOnce(&mut Vec<u8>)) {
        let file = self.directory.get_or_create(name);
        let mut bytes = std::mem::take(&mut file.bytes);
        change(&mut bytes);
        *file = File::synced(bytes);
    }

    /// A plain copy of the directory, as programs see it now.
    pub fn copy(&self) -> Backup {
        Backup(self.files().map(|(name, bytes)| (name, bytes.to_vec())).collect())
    }

    /// Replaces the directory with a copy. The router should be down.
    pub fn restore(&mut self, backup: &Backup) {
        (self.directory, self.set_aside) = Default::default();
        backup.0.iter().for_each(|(name, copy)| self.edit(*name, |bytes| bytes.clone_from(copy)));
        self.directory.sync();
    }

    /// Empties the directory. The router should be down.
    pub fn wipe(&mut self) {
        self.restore(&Backup::default());
    }

    /// The bytes in the store's files.
    pub fn used_bytes(&self) -> u64 {
        self.files().map(|(_, bytes)| bytes.len() as u64).sum()
    }

    /// How many steps have changed or synced anything.
    pub fn changes(&self) -> u64 {
        self.changes
    }

    fn free_bytes(&self) -> u64 {
        let copies: u64 = self.set_aside.values().map(|bytes| bytes.len() as u64).sum();
        self.volume_bytes.saturating_sub(self.filler_bytes + self.used_bytes() + copies)
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.jobs.is_empty()
    }

    pub(crate) fn submit(&mut self, agenda: &mut Agenda, job: DiskJob) {
        self.submitted += 1;
        self.jobs.insert(self.submitted, (job, 0));
        self.plan_step(agenda, self.submitted);
    }

    fn is_stalled(&self, number: u64) -> bool {
        self.jobs.get(&number).is_some_and(|(job, _)| self.faults.stalled.contains(&job.lane))
    }

    fn plan_step(&mut self, agenda: &mut Agenda, number: u64) {
        let factor = if self.is_stalled(number) || self.random.chance(self.faults.slow) { 1000 } else { 1 };
        let latency = self.random.up_to(self.faults.latency * factor) + Duration::from_micros(1);
        agenda.plan(agenda.now + latency, Due::DiskStep(self.node, number));
    }

    /// Takes the next step of a job, unless a crash has ended that job.
    pub(crate) fn step(&mut self, agenda: &mut Agenda, number: u64) -> Option<Stepped> {
        if self.is_stalled(number) {
            self.plan_step(agenda, number);
            return None;
        }
        let (mut job, index) = self.jobs.remove(&number)?;
        let (lane, step) = (job.lane, job.ops.get(index).map(DiskStep::of));
        let mut result = Ok(());
        if let Some(step) = step {
            if let DiskOp::Write { bytes, .. } = &job.ops[index] {
                agenda.trace.absorb(agenda.now, bytes);
            }
            self.changes += u64::from(!matches!(step, DiskStep::Read { .. } | DiskStep::Measure));
            let outcome = self.run(&mut job.ops[index]);
            agenda.note(format_args!("{} {lane:?}: {step}: {}", self.node, outcome.err().unwrap_or("done")));
            result = outcome.map_err(|why| DiskError { step: index, message: format!("cannot {step}: {why}") });
        }
        let failed = result.is_err();
        if failed || index + 1 >= job.ops.len() {
            return Some(Stepped { lane, step, failed, ended: Some((job, result)) });
        }
        self.jobs.insert(number, (job, index + 1));
        self.plan_step(agenda, number);
        Some(Stepped { lane, step, failed, ended: None })
    }

    fn run(&mut self, op: &mut DiskOp) -> Result<(), &'static str> {
        const BROKEN: &str = "input/output error";
        const MISSING: &str = "no such file";
        let fails = self.random.chance(match op {
            DiskOp::Write { .. } => self.faults.failed_write,
            DiskOp::Sync { .. } => self.faults.failed_sync,
            DiskOp::Read { .. } => self.faults.failed_read,
            _ => self.faults.failed_other,
        });
        match op {
            DiskOp::Write { file, offset, bytes } if fails => {
                self.write_prefix(*file, *offset, bytes);
                return Err(BROKEN);
            }
            DiskOp::Sync { file } if fails => {
                self.directory.get_mut(*file).ok_or(MISSING)?.fail_sync(&mut self.random);
                return Err(BROKEN);
            }
            _ if fails => return Err(BROKEN),
            DiskOp::Write { file, offset, bytes } => self.write(*file, *offset, bytes)?,
            DiskOp::Sync { file } => self.directory.get_mut(*file).ok_or(MISSING)?.sync(),
            DiskOp::SyncDirectory => self.directory.sync(),
            DiskOp::Rename { from, to } => self.directory.rename(*from, *to).ok_or(MISSING)?,
            DiskOp::Remove { file } => self.directory.remove(*file),
            DiskOp::SetAside { file } => {
                if let Some(damaged) = self.directory.get(*file) {
                    self.set_aside.entry(*file).or_insert_with(|| damaged.bytes.clone());
                }
            }
            DiskOp::Read { file, offset, length, bytes } => {
                let rest = self.directory.get(*file).and_then(|file| file.bytes.get(*offset as usize..));
                let rest = rest.unwrap_or_default();
                bytes.extend_from_slice(&rest[..rest.len().min(*length)]);
            }
            DiskOp::Measure { total_bytes, free_bytes } => {
                (*total_bytes, *free_bytes) = (self.volume_bytes, self.free_bytes());
            }
        }
        Ok(())
    }

    fn write(&mut self, name: FileName, offset: u64, bytes: &[u8]) -> Result<(), &'static str> {
        let free = self.free_bytes();
        let file = self.directory.get_or_create(name);
        let fits = (file.bytes.len() as u64 + free).saturating_sub(offset).min(bytes.len() as u64) as usize;
        file.write(offset as usize, &bytes[..fits]);
        if fits < bytes.len() { Err("no space left on device") } else { Ok(()) }
    }

    fn write_prefix(&mut self, name: FileName, offset: u64, bytes: &[u8]) {
        let length = self.random.within(0..=bytes.len()) >> self.random.pick(&[0, 0, 0, 5]);
        // The write is reported as failed, or not at all, whether or not the prefix fits.
        let _ = self.write(name, offset, &bytes[..length]);
    }

    /// The process has ended, and its jobs with it.
    pub(crate) fn abandon_jobs(&mut self) {
        for (job, index) in std::mem::take(&mut self.jobs).into_values() {
            if let Some(DiskOp::Write { file, offset, bytes }) = job.ops.get(index)
                && self.random.chance(0.5)
            {
                self.write_prefix(*file, *offset, bytes);
            }
        }
    }

    pub(crate) fn cut_power(&mut self) {
        self.directory.cut_power(&mut self.random);
    }
}
