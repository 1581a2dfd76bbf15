//! Disk work as data. The router says what to do to the files of one directory, and its host does it.

use alloc::{string::String, vec::Vec};

use crate::journal::FileName;

/// Steps to run in order, stopping at the first that fails. Give the job back when it has ended, either way.
///
/// Jobs that are out at the same time do not depend on each other, and may run side by side or in any order.
#[derive(Debug)]
pub struct DiskJob {
    /// A host with threads gives each lane its own, so that no lane waits for another.
    pub lane: Lane,
    /// The steps. The host fills in what [`DiskOp::Read`] and [`DiskOp::Measure`] ask for.
    pub ops: Vec<DiskOp>,
    pub(crate) ticket: u64,
}

/// The kind of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Group commit. Acknowledgements wait for it.
    Commit,
    /// Reads of a backlog. Consumers wait for them.
    Read,
    /// Checkpoints, compaction and removal. Nobody waits for them.
    Upkeep,
}

/// One step of a [`DiskJob`]. A file's name in the directory is its [`FileName`] as displayed.
#[derive(Debug)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum DiskOp {
    /// Write all of `bytes` at `offset`, creating the file if there is none.
    Write { file: FileName, offset: u64, bytes: Vec<u8> },
    /// Make the file's bytes and length survive a power cut, as `fdatasync` does.
    Sync { file: FileName },
    /// Make all earlier creations, renames and removals survive a power cut.
    SyncDirectory,
    /// Rename atomically, replacing any file named `to`.
    Rename { from: FileName, to: FileName },
    /// Remove the file. It is no failure if there is none.
    Remove { file: FileName },
    /// Copy a damaged file to its name plus `.damaged`, unless that copy exists or the file does not.
    SetAside { file: FileName },
    /// Put `length` bytes from `offset` into `bytes`, which starts empty. Give fewer where the file is shorter, none
    /// where it is missing, and zeros for sectors that the medium has lost: none of those is a failure.
    Read { file: FileName, offset: u64, length: usize, bytes: Vec<u8> },
    /// Fill in the size of the volume, and how much of it this process could still fill.
    Measure { total_bytes: u64, free_bytes: u64 },
}

impl DiskOp {
    pub(crate) fn read(file: FileName, offset: u32, length: u32) -> Self {
        Self::Read { file, offset: offset.into(), length: length as usize, bytes: Vec::new() }
    }
}

/// Why a step failed. The router tries again, so a host need not.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct DiskError {
    /// The index in [`DiskJob::ops`] of the step that failed.
    pub step: usize,
    /// For the log: the action, the file and the system's reason.
    pub message: String,
}
