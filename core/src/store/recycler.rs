//! Files that the store no longer needs. Each is kept until a checkpoint without it is synced and its reads have
//! returned, and is then removed, or kept as a spare: overwriting a file is several times quicker than growing one.

use alloc::{collections::BTreeSet, vec, vec::Vec};

use super::loader::Loader;
use crate::{
    DiskOp, FileId, FileName,
    journal::{FileIds, SECTOR},
};

const MAX_SPARES: usize = 3;

/// A file and its length.
pub(crate) type SizedFile = (FileName, u64);

#[derive(Debug)]
enum Job {
    Remove(Vec<SizedFile>),
    Recycle(SizedFile, FileId),
    Ballast(SizedFile),
}

#[derive(Debug, Default)]
pub(super) struct Recycler {
    /// The last synced checkpoint may still need these.
    retired: Vec<SizedFile>,
    /// Only a backup still needs these.
    held: Vec<SizedFile>,
    released: Vec<SizedFile>,
    spares: Vec<(FileId, u32)>,
    /// Holds space on the volume, and is removed when others have filled it, so that the store can still be drained.
    ballast: Option<SizedFile>,
    job: Option<Job>,
}

fn total<'a>(files: impl IntoIterator<Item = &'a SizedFile>) -> u64 {
    files.into_iter().map(|(_, length)| length).sum()
}

impl Recycler {
    pub(super) fn retire(&mut self, files: impl IntoIterator<Item = SizedFile>) {
        self.retired.extend(files);
    }

    /// Takes files that no checkpoint needs.
    pub(super) fn release(&mut self, files: impl IntoIterator<Item = SizedFile>) {
        self.released.extend(files);
    }

    /// A checkpoint that was taken after all were retired is synced.
    pub(super) fn release_retired(&mut self, needed: &BTreeSet<FileName>) {
        self.held.append(&mut self.retired);
        self.release_held(needed);
    }

    /// Lets go of what was kept for backups, which have yet to copy only the `needed` files.
    pub(super) fn release_held(&mut self, needed: &BTreeSet<FileName>) {
        self.released.extend(self.held.extract_if(.., |(file, _)| !needed.contains(file)));
    }

    pub(super) fn held_bytes(&self) -> u64 {
        total(&self.held)
    }

    pub(super) fn retired_bytes(&self) -> u64 {
        total(&self.retired)
    }

    /// The bytes that are on their way out.
    pub(super) fn garbage_bytes(&self) -> u64 {
        let in_job = match &self.job {
            Some(Job::Remove(files)) => total(files),
            Some(Job::Recycle((_, length), _)) => *length,
            Some(Job::Ballast(_)) | None => 0,
        };
        total(&self.retired) + total(&self.held) + total(&self.released) + in_job
    }

    /// The bytes that are kept for later.
    pub(super) fn kept_bytes(&self) -> u64 {
        self.spares.iter().map(|(_, length)| u64::from(*length)).sum::<u64>() + total(&self.ballast)
    }

    pub(super) fn take_spare(&mut self) -> Option<(FileId, u32)> {
        self.spares.pop()
    }

    pub(super) fn drop_spares(&mut self) {
        self.released.extend(self.spares.drain(..).map(|(id, length)| (FileName::Spare(id), length.into())));
    }

    pub(super) fn drop_ballast(&mut self) {
        self.released.extend(self.ballast.take());
    }

    pub(super) fn has_released(&self) -> bool {
        !self.released.is_empty()
    }

    pub(super) fn has_work(&self, loader: &Loader) -> bool {
        self.released.iter().any(|(file, _)| !loader.is_reading(*file))
    }

    /// The steps that make the ballast, unless there is one.
    pub(super) fn make_ballast(&mut self, bytes: u32, ids: &mut FileIds) -> Option<Vec<DiskOp>> {
        if self.ballast.is_some() {
            return None;
        }
        let file = FileName::Spare(ids.next());
        self.job = Some(Job::Ballast((file, bytes.into())));
        Some(vec![DiskOp::Write { file, offset: 0, bytes: vec![0; bytes as usize] }])
    }

    /// The steps that get rid of released files. Some that have about `spare_bytes` become spares.
    pub(super) fn poll(&mut self, loader: &Loader, spare_bytes: Option<u32>, ids: &mut FileIds) -> Option<Vec<DiskOp>> {
        let wanted = spare_bytes.map(u64::from).filter(|_| self.spares.len() < MAX_SPARES);
        let is_reusable = |&(file, length): &SizedFile| {
            let fits = wanted.is_some_and(|bytes| (bytes / 2..bytes * 2).contains(&length));
            fits && length.is_multiple_of(SECTOR.into())
                && matches!(file, FileName::Segment(_))
                && !loader.is_reading(file)
        };
        if let Some(index) = self.released.iter().position(is_reusable) {
            let (old, id) = (self.released.swap_remove(index), ids.next());
            self.job = Some(Job::Recycle(old, id));
            return Some(vec![DiskOp::Rename { from: old.0, to: FileName::Spare(id) }]);
        }
        let files: Vec<_> = self.released.extract_if(.., |(file, _)| !loader.is_reading(*file)).collect();
        let ops: Vec<_> = files.iter().map(|(file, _)| DiskOp::Remove { file: *file }).collect();
        self.job = (!ops.is_empty()).then_some(Job::Remove(files));
        self.job.is_some().then_some(ops)
    }

    pub(super) fn finish(&mut self, succeeded: bool) {
        match self.job.take() {
            Some(Job::Recycle((_, length), id)) if succeeded => self.spares.push((id, length as u32)),
            // It may be gone, so it is not tried as a spare again.
            Some(Job::Recycle((file, _), id)) => self.release([(file, 0), (FileName::Spare(id), 0)]),
            Some(Job::Ballast(file)) if succeeded => self.ballast = Some(file),
            Some(Job::Ballast(file)) => self.release([file]),
            Some(Job::Remove(files)) if !succeeded => self.retire(files),
            Some(Job::Remove(_)) | None => {}
        }
    }
}
