//! Rewrites the live messages of neighbouring, mostly dead files into one pack, so that a sleeping session pins no disk.
//!
//! Messages keep their numbers, and the journal names messages by number alone. So a pack takes the place of its files
//! in memory at once, and on disk with the next checkpoint; a crash between the two finds the old files.

use alloc::{collections::BTreeMap, vec, vec::Vec};
use core::{ops::Range, time::Duration};

use crate::{
    DiskOp, FileId, FileName,
    clock::Time,
    codec::Field,
    journal::{Entry, FileIds, Found, RecordBuffer, SECTOR, Scan, replace_file},
    queue::{Health, ListedFile, QueueId, Queues, Segment, Span},
    report::Report,
};

const MAX_FILES: usize = 16;
/// This many small files in a row are merged even if nothing in them is dead.
const MERGE_FILES: usize = 8;
/// A file that was used this recently is likely to die by itself.
pub(super) const SETTLE: Duration = Duration::from_secs(1);

/// What decides which files are worth the work.
#[derive(Clone, Copy, Debug)]
pub(super) struct Policy {
    pub(super) segment_bytes: u64,
    pub(super) now: Time,
    /// Space is short.
    pub(super) tight: bool,
}

impl Policy {
    /// Whether the file should be rewritten for its own sake. `newer` files follow it.
    fn wants(&self, segment: &Segment, newer: usize) -> bool {
        let (size, live) = (u64::from(segment.file.packed.unwrap_or(segment.allocated)), segment.live_bytes);
        let gain = size.saturating_sub(live);
        let settled = segment.used + SETTLE <= self.now || newer > 4 && live < size / 8;
        match segment.health {
            _ if segment.spans == 0 => false,
            Health::Damaged => true,
            Health::Unindexed if u64::from(segment.file.length) > self.segment_bytes / 4 && settled => true,
            _ if self.tight => gain > size / 8 && gain >= (2 * SECTOR).into() && (settled || live < size / 4),
            _ => settled && gain > size / 2 && gain >= self.segment_bytes / 16,
        }
    }

    /// The first run of sealed files that is worth rewriting.
    pub(super) fn choose(&self, sealed: &[Segment]) -> Option<Range<usize>> {
        let (mut start, mut live, mut files, mut wanted) = (0, 0, 0, false);
        for (index, segment) in sealed.iter().enumerate() {
            let wants = !segment.growing && self.wants(segment, sealed.len() - index);
            let small = segment.live_bytes < self.segment_bytes / 4 && segment.used + SETTLE <= self.now;
            let joins = wants || !segment.growing && (small || segment.spans == 0);
            if !joins || live + segment.live_bytes > self.segment_bytes / 2 || files == MAX_FILES {
                if wanted || files >= MERGE_FILES {
                    return Some(start..index);
                }
                (start, live, files) = (index + usize::from(!joins), 0, 0);
            }
            if joins {
                (live, files, wanted) =
                    (live + segment.live_bytes, files + usize::from(segment.spans > 0), wanted || wants);
            }
        }
        (wanted || files >= MERGE_FILES).then_some(start..sealed.len())
    }
}

/// While it runs, no file leaves the list of segments, so indices into that list hold.
#[derive(Debug)]
pub(super) struct Compaction {
    run: Range<usize>,
    /// The next file of the run to read.
    next: usize,
    pub(super) id: FileId,
    records: RecordBuffer,
    length: u32,
    found: BTreeMap<QueueId, Span>,
}

impl Compaction {
    pub(super) fn new(run: Range<usize>, queues: &Queues, ids: &mut FileIds) -> Self {
        let id = ids.numbered(queues.segments.all[run.start].file.id.number);
        Self {
            next: run.start,
            run,
            id,
            records: RecordBuffer::new(id.salt, 0, Vec::new()),
            length: 0,
            found: BTreeMap::new(),
        }
    }

    /// The next job: a read of one file, or at last the write of the pack.
    pub(super) fn poll(&mut self, queues: &Queues, segment_bytes: u32) -> Vec<DiskOp> {
        // The live bytes were an estimate. A run that is cut still merges files, or it would be chosen again.
        if self.records.end() > segment_bytes / 2 && self.next > self.run.start + 1 {
            self.run.end = self.next;
        }
        while self.next < self.run.end {
            let segment = &queues.segments.all[self.next];
            self.next += 1;
            if segment.spans > 0 {
                return vec![DiskOp::read(segment.file.name(), 0, segment.file.length)];
            }
        }
        for (queue, span) in &mut self.found {
            span.index(|extents| {
                let offset = self.records.push(&Entry::Index { queue: *queue, extents });
                (offset, self.records.end() - offset)
            });
        }
        self.length = self.records.end();
        let mut ops =
            Vec::from(replace_file(self.id, FileName::Pack(self.id), core::mem::take(&mut self.records.bytes)));
        ops.push(DiskOp::SyncDirectory);
        ops
    }

    /// Takes a job's result. Once the pack is in place, gives the files that it replaces.
    pub(super) fn finish(&mut self, ops: &[DiskOp], queues: &mut Queues, report: &mut Report) -> Option<Vec<Segment>> {
        match ops.first().and_then(Scan::of_read) {
            Some(scan) => {
                self.copy_live(scan, queues, report);
                None
            }
            None => Some(self.install(queues)),
        }
    }

    fn copy_live(&mut self, scan: Scan<'_>, queues: &mut Queues, report: &mut Report) {
        let source = &queues.segments.all[self.next - 1];
        let (file, known_damaged) = (source.file.name(), source.health == Health::Damaged);
        let (mut encoded, mut ids) = (Vec::new(), Vec::new());
        for found in scan {
            let entry = match found {
                Found::Record(record) => record.entry(),
                Found::Damage(_) if known_damaged => continue,
                Found::Damage(range) => {
                    queues.segments.found_damage(file, range, report);
                    continue;
                }
            };
            let Some(Entry::Message { number, recipients, message }) = entry else { continue };
            encoded.clear();
            for recipient in queues.waiting_for(number, recipients) {
                recipient.put(&mut encoded);
                ids.push(recipient.queue);
            }
            if ids.is_empty() {
                continue;
            }
            let spot = self.records.push_message(number, &encoded, ids.len() as u32, &message);
            for id in ids.drain(..) {
                let add = |span: &mut Span| _ = span.add(number, message.weight(), spot);
                self.found.entry(id).and_modify(add).or_insert_with(|| Span::new(number, &message, spot));
            }
        }
    }

    fn install(&mut self, queues: &mut Queues) -> Vec<Segment> {
        let all = &queues.segments.all;
        let numbers = all[self.run.start].file.first..all[self.run.end].file.first;
        let file = ListedFile { id: self.id, packed: None, first: numbers.start, length: self.length };
        let mut pack = Segment::new(file, self.length);
        for queue in queues.iter_mut() {
            if let Some(backlog) = queue.backlog.if_used() {
                backlog.repack(&numbers, self.found.remove(&queue.id), &mut pack);
            }
        }
        pack.file.packed = Some(u32::try_from(pack.live_bytes).unwrap_or(u32::MAX));
        queues.segments.all.splice(self.run.clone(), [pack]).collect()
    }
}
