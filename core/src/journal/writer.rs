//! Group commit. Records gather in a batch while the one before it is written and synced.
//!
//! One commit is out at a time, so a batch on disk proves that all before it were synced. A commit that fails is
//! written again, whole: after a failed sync the kernel may have forgotten which bytes it still owed the disk.

use alloc::{collections::VecDeque, vec, vec::Vec};
use core::{mem, time::Duration};

use super::{Entry, FileId, FileName, RecordBuffer, SECTOR, Stamp};
use crate::{
    DiskError, DiskOp,
    clock::{Moment, Time},
    codec::{Field, as_number},
    message::{Message, Number},
    queue::{QueueId, Spot},
};

/// How long a batch that nobody waits for may gather.
const LINGER: Duration = Duration::from_millis(20);
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// Notes are framed at about this size, which bounds what one damaged record forgets.
const NOTES_PER_RECORD_BYTES: usize = 2048;
/// Syncing bytes that the file already has is several times quicker, so small batches write zeros ahead.
const WRITE_AHEAD_BYTES: u32 = 256 << 10;

/// Batches are numbered from 1 at each start. What must not leave before a record is synced waits for its batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Batch(u64);

as_number!(Batch, |batch| batch.0, |number| Some(Batch(number)));

impl Batch {
    /// Waits for nothing.
    pub(crate) const NONE: Self = Self(0);
    /// Syncs what recovery found.
    pub(crate) const OPENING: Self = Self(1);

    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// A batch that is on disk: `segment` can be read up to `length`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Committed {
    batch: Batch,
    /// It holds no message with this number or a later one.
    next_number: Number,
    pub(crate) segment: FileId,
    pub(crate) length: u32,
}

#[derive(Debug)]
struct Commit {
    result: Committed,
    /// Empty while the job is out.
    ops: Vec<DiskOp>,
    bytes: usize,
    /// The last step writes the next batch's mark, which acknowledgements do not depend on.
    ends_with_mark: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Progress {
    Idle,
    Out,
    RetryAt(Time),
}

#[derive(Debug)]
pub(crate) struct Journal {
    stamp: Stamp,
    /// The moment in the latest mark.
    marked: Moment,
    sync: bool,

    segment: FileId,
    pub(crate) segment_bytes: u32,
    /// The length of the segment's file, once all closed batches are written.
    allocated: u32,
    /// The end of the last record of the last closed batch.
    length: u32,
    messages: u32,

    open: RecordBuffer,
    open_batch: Batch,
    opened: Option<Time>,
    /// The latest batch that something waits for.
    awaited: Batch,
    /// Entries that need not keep their order with messages, and share a record.
    notes: Vec<u8>,
    /// The last record, if the current operation wrote it.
    last_in_operation: Option<u32>,
    spare_buffer: Vec<u8>,

    closed: VecDeque<Commit>,
    closed_bytes: usize,
    progress: Progress,
    failed: bool,
    synced: Batch,
    synced_before: Number,
    /// Later batches are held back.
    limit: Option<Batch>,
    /// The bytes of all closed batches since the start, padding included.
    written: u64,
}

/// The steps that give `file` these bytes or leave it as it was. A `SyncDirectory` must follow.
pub(crate) fn replace_file(spare: FileId, file: FileName, bytes: Vec<u8>) -> [DiskOp; 3] {
    let spare = FileName::Spare(spare);
    [
        DiskOp::Write { file: spare, offset: 0, bytes },
        DiskOp::Sync { file: spare },
        DiskOp::Rename { from: spare, to: file },
    ]
}

impl Journal {
    /// The first commit runs `preparation` and creates `segment`. Later ones wait for [`Self::release`].
    pub(crate) fn new(
        stamp: Stamp,
        sync: bool,
        segment: FileId,
        segment_bytes: u32,
        mut preparation: Vec<DiskOp>,
    ) -> Self {
        let mut journal = Self {
            stamp,
            marked: stamp.moment,
            sync,
            segment,
            segment_bytes,
            allocated: 0,
            length: 0,
            messages: 0,
            open: RecordBuffer::new(segment.salt, SECTOR, Vec::new()),
            open_batch: Batch::OPENING,
            opened: None,
            awaited: Batch::NONE,
            notes: Vec::new(),
            last_in_operation: None,
            spare_buffer: Vec::new(),
            closed: VecDeque::new(),
            closed_bytes: 0,
            progress: Progress::Idle,
            failed: false,
            synced: Batch::NONE,
            synced_before: Number::default(),
            limit: Some(Batch::OPENING),
            written: 0,
        };
        preparation.extend(journal.begin_segment(segment, (segment, 0)));
        journal.queue_commit(preparation, 0, false);
        journal
    }

    /// Lets batches be written, now that a checkpoint says where the journal before them ends.
    pub(crate) fn release(&mut self) {
        self.limit = None;
    }

    #[inline]
    pub(crate) fn set_moment(&mut self, moment: Moment) {
        self.stamp.moment = moment;
    }

    #[inline]
    pub(crate) fn now(&self) -> Time {
        self.stamp.moment.time
    }

    pub(crate) fn stamp(&self) -> Stamp {
        self.stamp
    }

    #[inline]
    pub(crate) fn next_number(&mut self) -> Number {
        let next = self.stamp.next_number.next();
        mem::replace(&mut self.stamp.next_number, next)
    }

    pub(crate) fn next_queue_id(&mut self) -> QueueId {
        self.stamp.take_queue_id()
    }

    /// Writes a mark if the wall clock was set, so that the next start does not count the jump as downtime.
    pub(crate) fn follow_wall_clock(&mut self) {
        if self.stamp.moment.jumped_since(self.marked) {
            self.open();
        }
    }

    /// Adds an entry in a record of its own, and gives the record's offset and length.
    pub(crate) fn record(&mut self, entry: &Entry<'_>) -> (u32, u32) {
        self.frame_notes();
        self.join();
        let offset = self.open.push(entry);
        (offset, self.open.end() - offset)
    }

    /// Adds a message for `count` encoded recipients.
    #[inline]
    pub(crate) fn record_message(
        &mut self,
        number: Number,
        recipients: &[u8],
        count: u32,
        message: &Message<'_>,
    ) -> Spot {
        self.join();
        self.messages += 1;
        self.open.push_message(number, recipients, count, message)
    }

    /// Adds a small entry about a consumer's progress. Messages that are added later may overtake it.
    #[inline(always)]
    pub(crate) fn note(&mut self, entry: &Entry<'_>) {
        self.open();
        entry.put(&mut self.notes);
    }

    /// The records of one operation survive a crash together or not at all, and so do its notes.
    #[inline]
    pub(crate) fn end_operation(&mut self) {
        if self.notes.len() >= NOTES_PER_RECORD_BYTES {
            self.frame_notes();
        }
        self.last_in_operation = None;
    }

    /// Whether the current operation has added a record.
    #[inline]
    pub(crate) fn operation_has_records(&self) -> bool {
        self.last_in_operation.is_some()
    }

    /// The batch to wait for, to know that everything added so far is on disk. It is committed without delay.
    #[inline]
    pub(crate) fn gate(&mut self) -> Batch {
        self.awaited = Batch(self.open_batch.0 - u64::from(self.opened.is_none()));
        self.awaited
    }

    /// The same for what the current operation is about to add.
    #[inline]
    pub(crate) fn next_gate(&mut self) -> Batch {
        self.open();
        self.gate()
    }

    pub(crate) fn synced(&self) -> Batch {
        self.synced
    }

    /// Every stored message before this number is synced.
    #[inline]
    pub(crate) fn synced_before(&self) -> Number {
        self.synced_before
    }

    #[inline]
    pub(crate) fn has_failed(&self) -> bool {
        self.failed
    }

    pub(crate) fn is_out(&self) -> bool {
        self.progress == Progress::Out
    }

    pub(crate) fn is_flushed(&self) -> bool {
        self.closed.is_empty() && self.opened.is_none()
    }

    /// The bytes that wait in memory.
    #[inline]
    pub(crate) fn pending_bytes(&self) -> usize {
        self.closed_bytes + self.open.bytes.len() + self.notes.len()
    }

    /// The part of those that [`Self::allocated`] already counts.
    pub(crate) fn unwritten_bytes(&self) -> u64 {
        self.closed_bytes as u64
    }

    /// Whether the disk is behind, so that those who add to the journal should wait.
    #[inline]
    pub(crate) fn is_backed_up(&self) -> bool {
        self.pending_bytes() > self.segment_bytes as usize / 2
    }

    /// The bytes added since the start.
    #[inline]
    pub(crate) fn total_bytes(&self) -> u64 {
        self.written + self.open.bytes.len() as u64
    }

    /// How far the segment is filled.
    #[inline]
    pub(crate) fn position(&self) -> u32 {
        self.open.end()
    }

    /// The length of the segment's file, once all closed batches are written.
    pub(crate) fn allocated(&self) -> u32 {
        self.allocated
    }

    /// The end of the last closed batch's records.
    pub(crate) fn length(&self) -> u32 {
        self.length
    }

    pub(crate) fn free_buffers(&mut self) {
        self.spare_buffer = Vec::new();
        self.open.bytes.shrink_to_fit();
        self.notes.shrink_to_fit();
    }

    fn mark(&mut self) -> Entry<'static> {
        self.marked = self.stamp.moment;
        Entry::Mark { previous_end: self.length, messages: self.messages, stamp: self.stamp }
    }

    #[inline]
    fn open(&mut self) {
        #[cold]
        fn begin_batch(journal: &mut Journal) {
            journal.opened = Some(journal.now());
            let mark = journal.mark();
            journal.open.push(&mark);
        }
        if self.opened.is_none() {
            begin_batch(self);
        }
    }

    /// Prepares for one more record of the current operation.
    #[inline]
    fn join(&mut self) {
        self.open();
        if let Some(previous) = self.last_in_operation.replace(self.open.end()) {
            self.open.join(previous);
        }
    }

    fn frame_notes(&mut self) {
        if !self.notes.is_empty() {
            self.join();
            self.open.push_with(|out| out.append(&mut self.notes));
        }
    }

    /// Closes the open batch, if there is one, between two operations. With `must_sync` it is synced even where
    /// acknowledgements do not wait for that.
    pub(crate) fn close_batch(&mut self, must_sync: bool) {
        if self.opened.is_some() {
            let (ops, bytes) = self.take_batch(must_sync);
            self.queue_commit(ops, bytes, true);
        } else if must_sync && !self.sync && self.open.base() > SECTOR {
            self.queue_commit(vec![DiskOp::Sync { file: FileName::Segment(self.segment) }], 0, false);
        }
    }

    /// Ends the segment and goes on in `next`, which takes over the `spare` file of the given length if there is one.
    /// Gives the old segment's length and its file's.
    pub(crate) fn roll(&mut self, next: FileId, spare: Option<(FileId, u32)>) -> (u32, u32) {
        self.record(&Entry::Seal { next });
        let (last_batch, bytes) = self.take_batch(true);
        let (old, lengths) = (self.segment, (self.length, self.allocated));
        // The next segment comes first, so that a seal without one is damage and never a crash.
        let mut ops = self.begin_segment(next, spare.unwrap_or((next, 0)));
        ops.extend(last_batch);
        self.queue_commit(ops, bytes, true);
        if let Some(commit) = self.closed.back_mut() {
            (commit.result.segment, commit.result.length) = (old, lengths.0);
        }
        lengths
    }

    /// A file gets a segment's name only once its first mark is synced, so a segment without that mark is damaged.
    fn begin_segment(&mut self, segment: FileId, (spare, spare_length): (FileId, u32)) -> Vec<DiskOp> {
        (self.segment, self.length, self.messages) = (segment, 0, 0);
        let mut first = RecordBuffer::new(segment.salt, 0, Vec::new());
        first.push(&self.mark());
        self.length = first.end();
        first.pad_to(SECTOR);
        self.allocated = spare_length.max(SECTOR);
        self.open = RecordBuffer::new(segment.salt, SECTOR, mem::take(&mut self.open.bytes));
        let mut ops = Vec::from(replace_file(spare, FileName::Segment(segment), first.bytes));
        ops.push(DiskOp::SyncDirectory);
        ops
    }

    fn take_batch(&mut self, must_sync: bool) -> (Vec<DiskOp>, usize) {
        self.frame_notes();
        (self.last_in_operation, self.opened) = (None, None);
        self.length = self.open.end();
        let next = self.length.next_multiple_of(SECTOR);
        let mut batch =
            mem::replace(&mut self.open, RecordBuffer::new(self.segment.salt, next, mem::take(&mut self.spare_buffer)));
        let bytes = batch.bytes.len();
        self.written += u64::from(next - batch.base());

        let mut end = next;
        if next + SECTOR > self.allocated {
            let ahead = WRITE_AHEAD_BYTES.min(self.segment_bytes / 8);
            let worth_it = bytes < ahead as usize / 4 && next < self.segment_bytes;
            end = (next + if worth_it { ahead } else { SECTOR }).next_multiple_of(SECTOR);
            self.allocated = end;
        }
        batch.pad_to(end);

        // Written after the sync, where the next batch will start, this tells later damage from a torn tail.
        let mut mark = RecordBuffer::new(self.segment.salt, next, Vec::new());
        mark.push(&self.mark());

        let file = FileName::Segment(self.segment);
        let mut ops = Vec::with_capacity(3);
        ops.push(DiskOp::Write { file, offset: batch.base().into(), bytes: batch.bytes });
        ops.extend((self.sync || must_sync).then_some(DiskOp::Sync { file }));
        ops.push(DiskOp::Write { file, offset: next.into(), bytes: mark.bytes });
        (ops, bytes)
    }

    fn queue_commit(&mut self, ops: Vec<DiskOp>, bytes: usize, ends_with_mark: bool) {
        let result = Committed {
            batch: self.open_batch,
            next_number: self.stamp.next_number,
            segment: self.segment,
            length: self.length,
        };
        self.closed.push_back(Commit { result, ops, bytes, ends_with_mark });
        self.closed_bytes += bytes;
        self.open_batch.0 += 1;
    }

    /// When [`Self::poll`] will have a commit to give.
    pub(crate) fn deadline(&self) -> Option<Time> {
        match self.progress {
            Progress::Out => None,
            Progress::RetryAt(at) => Some(at),
            Progress::Idle if self.limit.is_some_and(|limit| self.synced >= limit) => None,
            Progress::Idle => {
                let large = self.pending_bytes() >= WRITE_AHEAD_BYTES.min(self.segment_bytes / 4) as usize;
                let at_once = !self.closed.is_empty() || self.awaited == self.open_batch || large;
                if at_once { Some(self.now()) } else { self.opened.map(|opened| opened + LINGER) }
            }
        }
    }

    /// The steps of the next commit.
    pub(crate) fn poll(&mut self) -> Option<Vec<DiskOp>> {
        self.deadline().filter(|at| *at <= self.now())?;
        if self.closed.is_empty() {
            self.close_batch(false);
        }
        let ops = mem::take(&mut self.closed.front_mut()?.ops);
        self.progress = Progress::Out;
        Some(ops)
    }

    /// Takes back the steps from [`Self::poll`].
    pub(crate) fn finish(
        &mut self,
        mut ops: Vec<DiskOp>,
        result: Result<(), DiskError>,
    ) -> Result<Option<Committed>, DiskError> {
        let Some(commit) = self.closed.front_mut() else { return Ok(None) };
        if let Err(error) = result
            && !(commit.ends_with_mark && error.step + 1 == ops.len())
        {
            let finished = &ops[..error.step.min(ops.len())];
            let safe = finished.iter().rposition(|op| !matches!(op, DiskOp::Write { .. }));
            ops.drain(..safe.map_or(0, |step| step + 1));
            commit.ops = ops;
            (self.progress, self.failed) = (Progress::RetryAt(self.stamp.moment.time + RETRY_AFTER), true);
            return Err(error);
        }
        let result = commit.result;
        self.closed_bytes -= commit.bytes;
        self.closed.pop_front();
        (self.progress, self.failed, self.synced) = (Progress::Idle, false, result.batch);
        self.synced_before = result.next_number;
        for op in ops {
            if let DiskOp::Write { bytes, .. } = op
                && (self.spare_buffer.capacity()..=self.segment_bytes as usize).contains(&bytes.capacity())
            {
                self.spare_buffer = bytes;
            }
        }
        Ok(Some(result))
    }
}
