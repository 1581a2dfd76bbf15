//! A disk step without its bytes, for traces and observers.

use spinetail_core::{DiskOp, FileName};

/// A step that a disk has taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "these mirror `DiskOp`")]
pub enum DiskStep {
    Write { file: FileName, offset: u64, length: usize },
    Sync(FileName),
    SyncDirectory,
    Rename { from: FileName, to: FileName },
    Remove(FileName),
    SetAside(FileName),
    Read { file: FileName, offset: u64, length: usize },
    Measure,
}

impl DiskStep {
    pub(super) fn of(op: &DiskOp) -> Self {
        match *op {
            DiskOp::Write { file, offset, ref bytes } => Self::Write { file, offset, length: bytes.len() },
            DiskOp::Sync { file } => Self::Sync(file),
            DiskOp::SyncDirectory => Self::SyncDirectory,
            DiskOp::Rename { from, to } => Self::Rename { from, to },
            DiskOp::Remove { file } => Self::Remove(file),
            DiskOp::SetAside { file } => Self::SetAside(file),
            DiskOp::Read { file, offset, length, .. } => Self::Read { file, offset, length },
            DiskOp::Measure { .. } => Self::Measure,
        }
    }
}

impl std::fmt::Display for DiskStep {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Write { file, offset, length } => write!(f, "write {length} bytes to {file} at {offset}"),
            Self::Sync(file) => write!(f, "sync {file}"),
            Self::SyncDirectory => write!(f, "sync the directory"),
            Self::Rename { from, to } => write!(f, "rename {from} to {to}"),
            Self::Remove(file) => write!(f, "remove {file}"),
            Self::SetAside(file) => write!(f, "set {file} aside"),
            Self::Read { file, offset, length } => write!(f, "read {length} bytes of {file} at {offset}"),
            Self::Measure => write!(f, "measure the volume"),
        }
    }
}
