//! Backups of a running store. A backup is a fresh checkpoint with the files that it lists, which the host copies.
//!
//! Bytes that a checkpoint covers never change, so it is enough to keep those files from removal and reuse. They are
//! kept only on a lease, and never at the cost of a message: a store that needs their space gives the backup up.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::{String, ToString},
    vec::Vec,
};
use core::time::Duration;

use serde::{Deserialize, Serialize};

use super::SizedFile;
use crate::{FileName, clock::Time, journal::SECTOR, queue::Segment};

/// What the `format` file of a copy says until the copy is whole. No router opens such a directory.
pub const UNFINISHED_BACKUP: &str = "unfinished spinetail backup\n";

const LEASE: Duration = Duration::from_secs(60);
const MAX_BACKUPS: usize = 8;

/// One step of a backup, for [`Router::backup`](crate::Router::backup). Each renews the backup's lease of a minute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BackupStep {
    /// Begins a backup of all that the router has taken so far.
    Begin,
    /// Asks for the files. Repeat it while the answer is [`BackupProgress::Preparing`].
    List {
        /// From that answer.
        id: u64,
    },
    /// The first files of the list have been read. Success proves that they were unchanged until now.
    Copied {
        /// The backup.
        id: u64,
        /// How many. All of them, or more, end the backup.
        files: usize,
    },
}

/// The answer to a [`BackupStep`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BackupProgress {
    /// Its checkpoint is not yet on disk.
    Preparing {
        /// Names the backup in later steps.
        id: u64,
    },
    /// These files, and the store's `format` file, make a store.
    Files(Vec<BackupFile>),
    /// What was copied is sound.
    Sound,
}

/// A file in the data directory, whose start belongs to a backup.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BackupFile {
    /// Its name, which is a [`FileName`].
    pub name: String,
    /// How much of it to copy.
    pub bytes: u64,
}

/// Why a backup cannot go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum BackupError {
    /// The router does not know it.
    #[error("the broker has given the backup up, since it restarted or the copy stalled for a minute; try again")]
    Unknown,
    /// Its files were in the way of new messages.
    #[error("the store needed the space of files that were not yet copied; give it more room, or try at a quiet time")]
    NoRoom,
    /// Its checkpoint could not be stored.
    #[error("the broker cannot write to its store; repair that, or stop the broker and copy its data directory")]
    DiskFailing,
    /// Too many are under way.
    #[error("{MAX_BACKUPS} other backups are under way; try again in a minute")]
    Busy,
}

#[derive(Debug)]
enum Stage {
    Waiting,
    /// The checkpoint that is being written lists these.
    Checkpointing(Vec<SizedFile>),
    Copying {
        files: Vec<SizedFile>,
        copied: usize,
    },
    Failed(BackupError),
}

#[derive(Debug)]
struct Backup {
    stage: Stage,
    until: Time,
}

#[derive(Debug, Default)]
pub(super) struct Backups(BTreeMap<u64, Backup>);

impl Backups {
    pub(super) fn begin(&mut self, id: u64, now: Time) -> Result<BackupProgress, BackupError> {
        if self.0.len() >= MAX_BACKUPS {
            return Err(BackupError::Busy);
        }
        self.0.insert(id, Backup { stage: Stage::Waiting, until: now + LEASE });
        Ok(BackupProgress::Preparing { id })
    }

    /// Takes a [`BackupStep::Copied`], or without `read` a [`BackupStep::List`].
    pub(super) fn step(&mut self, id: u64, read: Option<usize>, now: Time) -> Result<BackupProgress, BackupError> {
        let backup = self.0.get_mut(&id).ok_or(BackupError::Unknown)?;
        backup.until = now + LEASE;
        let (answer, is_over) = match (&mut backup.stage, read) {
            (Stage::Failed(error), _) => (Err(*error), true),
            (Stage::Waiting | Stage::Checkpointing(_), _) => (Ok(BackupProgress::Preparing { id }), read > Some(0)),
            (Stage::Copying { files, .. }, None) => {
                let describe = |(name, bytes): &SizedFile| BackupFile { name: name.to_string(), bytes: *bytes };
                (Ok(BackupProgress::Files(files.iter().map(describe).collect())), false)
            }
            (Stage::Copying { files, copied }, Some(read)) => {
                *copied = read.max(*copied);
                (Ok(BackupProgress::Sound), read >= files.len())
            }
        };
        if is_over {
            self.0.remove(&id);
        }
        answer
    }

    fn stages(&mut self) -> impl Iterator<Item = &mut Stage> {
        self.0.values_mut().map(|backup| &mut backup.stage)
    }

    pub(super) fn want_checkpoint(&self) -> bool {
        self.0.values().any(|backup| matches!(backup.stage, Stage::Waiting))
    }

    /// A checkpoint has been taken, whose own files are `copies`.
    pub(super) fn checkpoint_taken(&mut self, copies: [SizedFile; 2], segments: &[Segment]) {
        // The journal goes on in the last segment, on its next sector.
        let covered = |(index, Segment { file, .. }): (usize, &Segment)| {
            let length = if index + 1 == segments.len() { file.length.next_multiple_of(SECTOR) } else { file.length };
            (file.name(), length.into())
        };
        for stage in self.stages().filter(|stage| matches!(stage, Stage::Waiting)) {
            // In the order in which the store is likely to be done with them.
            *stage = Stage::Checkpointing(copies.into_iter().chain(segments.iter().enumerate().map(covered)).collect());
        }
    }

    pub(super) fn checkpoint_stored(&mut self) {
        for stage in self.stages() {
            if let Stage::Checkpointing(files) = stage {
                *stage = Stage::Copying { files: core::mem::take(files), copied: 0 };
            }
        }
    }

    /// Ends those that wait for a write. The others only read.
    pub(super) fn disk_failed(&mut self) {
        for stage in self.stages().filter(|stage| matches!(stage, Stage::Waiting | Stage::Checkpointing(_))) {
            *stage = Stage::Failed(BackupError::DiskFailing);
        }
    }

    /// Ends those that keep files.
    pub(super) fn give_up(&mut self) {
        for stage in self.stages().filter(|stage| matches!(stage, Stage::Copying { .. })) {
            *stage = Stage::Failed(BackupError::NoRoom);
        }
    }

    /// When the next lease ends.
    pub(super) fn deadline(&self) -> Option<Time> {
        self.0.values().map(|backup| backup.until).min()
    }

    pub(super) fn expire(&mut self, now: Time) {
        self.0.retain(|_, backup| backup.until > now);
    }

    /// The files that have yet to be copied.
    pub(super) fn needed(&self) -> BTreeSet<FileName> {
        let left = self.0.values().filter_map(|backup| match &backup.stage {
            Stage::Copying { files, copied } => files.get(*copied..),
            _ => None,
        });
        left.flatten().map(|(name, _)| *name).collect()
    }
}
