//! Where a store lives: in a directory, or in memory.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use spinetail_core::{DiskError, DiskOp, FileName, Recovery};

use super::{Directory, memory::Memory};
use crate::error::Error;

/// Where a broker keeps its messages, sessions and retained values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage {
    /// A data directory, which is created if there is none and is locked while the broker runs.
    Directory(PathBuf),
    /// Memory, so all is lost when the broker stops. When it is full, publishes are refused as on a full disk.
    Memory {
        /// The most that the store holds.
        max_bytes: u64,
    },
}

/// A [`Storage`] that a broker has taken.
#[derive(Debug)]
pub(crate) enum Volume {
    Directory(Directory),
    Memory(Memory),
}

impl Storage {
    pub(crate) fn claim(&self) -> Result<Volume, Error> {
        match self {
            Self::Directory(path) => Directory::claim(path).map(Volume::Directory),
            Self::Memory { max_bytes } => Ok(Volume::Memory(Memory::new(*max_bytes))),
        }
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        if let Self::Directory(path) = self { Some(path) } else { None }
    }
}

impl fmt::Display for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directory(path) => write!(f, "data directory {path:?}"),
            Self::Memory { max_bytes } => write!(f, "a store of {max_bytes} bytes in memory"),
        }
    }
}

impl Volume {
    pub(crate) fn list(&self) -> Result<Vec<(FileName, u64)>, Error> {
        match self {
            Self::Directory(directory) => directory.list(),
            Self::Memory(_) => Ok(Vec::new()),
        }
    }

    /// Does all the reading that `recovery` asks for.
    pub(crate) fn recover(&self, recovery: &mut Recovery) -> Result<(), Error> {
        if let Self::Directory(directory) = self {
            return directory.recover(recovery);
        }
        while let Some(mut job) = recovery.poll_disk() {
            let result = self.run(&mut job.ops);
            recovery.handle_disk(job, result).expect("reading empty memory does not fail");
        }
        Ok(())
    }

    /// Runs the steps of a job, up to the first that fails.
    pub(super) fn run(&self, ops: &mut [DiskOp]) -> Result<(), DiskError> {
        match self {
            Self::Directory(directory) => directory.run(ops),
            Self::Memory(memory) => memory.run(ops),
        }
    }
}
