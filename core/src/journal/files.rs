//! The names of the store's files.
//!
//! A name holds the salt of its file's checksums, so no damage inside a file can make its other records unreadable,
//! and the old records of a reused file are not valid under its new name.

use core::{fmt, str::FromStr};

use crate::{codec::as_fields, random::Random};

/// Tells one segment, pack or checkpoint from every other. Numbers rise with the messages in the files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId {
    pub(crate) number: u64,
    pub(crate) salt: u64,
}

as_fields!(FileId { number, salt });

/// Makes the ids of new files.
#[derive(Debug)]
pub(crate) struct FileIds {
    pub(crate) last_number: u64,
    pub(crate) random: Random,
}

impl FileIds {
    pub(crate) fn next(&mut self) -> FileId {
        self.last_number += 1;
        self.numbered(self.last_number)
    }

    /// A pack takes the number of the first file that it replaces, so that names sort in the order of messages.
    pub(crate) fn numbered(&mut self, number: u64) -> FileId {
        FileId { number, salt: self.random.draw() }
    }
}

/// A file in the data directory. It displays as, and parses from, its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FileName {
    /// `format`: the version of the store's format, as text.
    Format,
    /// `.segment`: a stretch of the journal.
    Segment(FileId),
    /// `.pack`: the live messages of segments that compaction has replaced.
    Pack(FileId),
    /// `.checkpoint`: the state at one place in the journal, and the list of live files.
    Checkpoint(FileId),
    /// `.mirror`: a second copy of a checkpoint.
    Mirror(FileId),
    /// `.spare`: a file that is not part of the store yet, or any more.
    Spare(FileId),
}

impl FileName {
    pub(crate) fn id(self) -> Option<FileId> {
        match self {
            Self::Format => None,
            Self::Segment(id) | Self::Pack(id) | Self::Checkpoint(id) | Self::Mirror(id) | Self::Spare(id) => Some(id),
        }
    }

    pub(crate) fn salt(self) -> u64 {
        self.id().map_or(0, |id| id.salt)
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Format => "format",
            Self::Segment(_) => "segment",
            Self::Pack(_) => "pack",
            Self::Checkpoint(_) => "checkpoint",
            Self::Mirror(_) => "mirror",
            Self::Spare(_) => "spare",
        }
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(FileId { number, salt }) = self.id() {
            write!(f, "{number:010}-{salt:016x}.")?;
        }
        f.write_str(self.extension())
    }
}

/// The name is not one that the store gives to a file. Such files are left alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a file of the store")]
pub struct ForeignFile;

impl FromStr for FileName {
    type Err = ForeignFile;

    fn from_str(name: &str) -> Result<Self, ForeignFile> {
        let with_id = || {
            let (number, rest) = name.split_once('-')?;
            let (salt, extension) = rest.split_once('.')?;
            let number = number.parse().ok().filter(|number| *number < u64::MAX / 2)?;
            let id = FileId { number, salt: u64::from_str_radix(salt, 16).ok()? };
            let kinds = [Self::Segment, Self::Pack, Self::Checkpoint, Self::Mirror, Self::Spare];
            kinds.map(|kind| kind(id)).into_iter().find(|file| file.extension() == extension)
        };
        let file = with_id().unwrap_or(Self::Format);
        if alloc::format!("{file}") == name { Ok(file) } else { Err(ForeignFile) }
    }
}
