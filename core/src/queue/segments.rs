//! The live files of the journal in the order of their messages, each with a count of what still needs it.

use alloc::vec::Vec;
use core::ops::Range;

use crate::{Event, FileId, FileName, clock::Time, codec::as_fields, message::Number, report::Report};

/// What a checkpoint says about a file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ListedFile {
    pub(crate) id: FileId,
    /// For a pack, its live bytes when it was made.
    pub(crate) packed: Option<u32>,
    /// The file holds the messages from this number up to the next file's.
    pub(crate) first: Number,
    /// The end of its last record.
    pub(crate) length: u32,
}

as_fields!(ListedFile { id, packed, first, length });

impl ListedFile {
    pub(crate) fn name(&self) -> FileName {
        if self.packed.is_some() { FileName::Pack(self.id) } else { FileName::Segment(self.id) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Health {
    Sound,
    /// A crash left it without an index, so its queues keep their extents in memory.
    Unindexed,
    Damaged,
}

/// A segment or a pack.
#[derive(Debug)]
pub(crate) struct Segment {
    pub(crate) file: ListedFile,
    /// The file's length on disk.
    pub(crate) allocated: u32,
    /// How far it has been written. Less than its length while commits are under way.
    pub(crate) readable: u32,
    /// Commits to it are still to come.
    pub(crate) growing: bool,
    /// The number of queues with messages here. At zero the file is dead.
    pub(crate) spans: u32,
    /// The bytes of those messages, each shared out among its recipients. It only guides compaction.
    pub(crate) live_bytes: u64,
    /// When it was last written or read.
    pub(crate) used: Time,
    pub(crate) health: Health,
}

impl Segment {
    pub(crate) fn new(file: ListedFile, allocated: u32) -> Self {
        let (readable, used) = (file.length, Time::default());
        Self { file, allocated, readable, growing: false, spans: 0, live_bytes: 0, used, health: Health::Sound }
    }

    /// A segment that is still to be written.
    pub(crate) fn empty(id: FileId, first: Number) -> Self {
        Self { growing: true, ..Self::new(ListedFile { id, packed: None, first, length: 0 }, 0) }
    }
}

/// The last segment is the one being written.
#[derive(Debug, Default)]
pub(crate) struct Segments {
    pub(crate) all: Vec<Segment>,
    /// Damaged files that have not been set aside yet.
    pub(crate) damaged: Vec<FileName>,
    /// Set when a queue stops needing a file.
    pub(crate) changed: bool,
}

impl Segments {
    /// The file that holds the message.
    #[inline]
    pub(crate) fn holding(&mut self, number: Number) -> Option<&mut Segment> {
        if self.all.last()?.file.first <= number {
            return self.all.last_mut();
        }
        let index = self.all.partition_point(|segment| segment.file.first <= number).checked_sub(1)?;
        self.all.get_mut(index)
    }

    pub(crate) fn named(&mut self, name: FileName) -> Option<&mut Segment> {
        self.all.iter_mut().rfind(|segment| segment.file.name() == name)
    }

    /// All but the one being written.
    pub(crate) fn sealed(&self) -> &[Segment] {
        self.all.split_last().map_or(&[], |(_, sealed)| sealed)
    }

    /// The bytes of the sealed files in which no queue has a message.
    pub(crate) fn dead_bytes(&self) -> u64 {
        self.sealed().iter().filter(|segment| segment.spans == 0).map(|segment| u64::from(segment.allocated)).sum()
    }

    /// Reports damage, has the file set aside, and has compaction save its intact records.
    pub(crate) fn found_damage(&mut self, file: FileName, range: Range<u32>, report: &mut Report) {
        report.event(Event::Damage { file, offset: range.start.into(), bytes: range.len() as u64 });
        if !self.damaged.contains(&file) {
            self.damaged.push(file);
        }
        if let Some(segment) = self.named(file) {
            segment.health = Health::Damaged;
        }
        self.changed = true;
    }
}
