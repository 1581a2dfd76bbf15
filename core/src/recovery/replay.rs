//! Builds the state again from a checkpoint and the journal behind it, and tells a torn tail from damage.
//!
//! Only what lies past a segment's last mark can be a tail. It was never acknowledged, and is cut at the first gap, so
//! that no message arrives without those before it. Any other gap is damage, and costs only the records in it.

use alloc::{collections::BTreeMap, format, vec::Vec};
use core::ops::Range;

use crate::{
    DiskOp, DropReason, Event, FileName, Settings,
    codec::fields,
    journal::{Carried, Entry, Found, Recipient, Record, SECTOR, Scan, Stamp},
    message::Number,
    queue::{Health, ListedFile, Place, QueueId, Segment, Spot},
    random::Random,
    report::Report,
    state::State,
};

/// What is known about how a file ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    /// Records fill it.
    Whole,
    /// With a seal, and all of it was synced.
    Sealed,
    /// The router may have died while writing it.
    MayBeTorn,
}

/// How far the replay of one file has come.
#[derive(Debug)]
struct Progress {
    file: FileName,
    /// The checkpoint covers the records before this offset.
    from: u32,
    /// The end of the last record that counts.
    length: u32,
    /// The same, with a final mark, which was never synced.
    end: u32,
    batch_start: u32,
    /// The message records met, or known to be lost.
    messages: u32,
    sealed_for: Option<FileName>,
}

#[derive(Debug)]
pub(super) struct Replay {
    pub(super) state: State,
    report: Report,
    stamp: Stamp,
    has_checkpoint: bool,
    /// One past the highest number of any stored message.
    next_stored: Number,
}

impl Replay {
    pub(super) fn new(settings: &Settings, random: &mut Random) -> Self {
        let (state, report) = (State::new(settings, random), Report::new(settings.collect_interval));
        Self { state, report, stamp: Stamp::default(), has_checkpoint: false, next_stored: Number::default() }
    }

    pub(super) fn has_checkpoint(&self) -> bool {
        self.has_checkpoint
    }

    pub(super) fn damage(&mut self, file: FileName, range: Range<u32>) {
        self.state.queues.segments.found_damage(file, range, &mut self.report);
    }

    /// Loads a checkpoint from the reads of its copies, taking each record from a copy in which it is intact.
    pub(super) fn checkpoint<'a>(&mut self, copies: impl Iterator<Item = &'a DiskOp>) {
        let mut records = BTreeMap::new();
        for copy in copies {
            let (DiskOp::Read { file, .. }, Some(scan)) = (copy, Scan::of_read(copy)) else { continue };
            let (mut end, mut complete) = (0, false);
            for found in scan {
                match found {
                    Found::Record(record) => {
                        (end, complete) = (record.end(), record.is_end());
                        records.insert(record.offset, record);
                    }
                    Found::Damage(range) => {
                        complete = true;
                        self.damage(*file, range);
                    }
                }
            }
            if !complete {
                self.damage(*file, end..end);
            }
        }
        // Positions mean nothing without the list of files.
        let mut entries = records.values().flat_map(Record::entries);
        let Some(Entry::Manifest { stamp, files }) = entries.next() else { return };
        if files.last().is_none_or(|last| last.packed.is_some()) || !files.is_sorted_by_key(|file| file.first) {
            return;
        }
        (self.stamp, self.next_stored, self.has_checkpoint) = (stamp, stamp.next_number, true);
        self.state.queues.segments.all = files.into_iter().map(|file| Segment::new(file, 0)).collect();
        entries.for_each(|entry| self.apply(entry));
    }

    /// Replays a file, after which comes `next`. Gives its length if it ends in records that no mark proves synced.
    pub(super) fn file(&mut self, file: FileName, bytes: &[u8], ending: Ending, next: Option<FileName>) -> Option<u32> {
        let size = bytes.len().min((u32::MAX - SECTOR) as usize) as u32;
        let segments = &mut self.state.queues.segments.all;
        if segments.last().is_none_or(|last| last.file.name() != file) {
            let packed = (ending == Ending::Whole).then_some(size);
            segments.push(Segment::new(ListedFile { id: file.id()?, packed, first: self.next_stored, length: 0 }, 0));
        }
        let from = segments.last()?.file.length;
        let scan = Scan::new(bytes, file.salt(), 0..if ending == Ending::Whole { size } else { from.max(1) });
        let proven = match ending {
            Ending::MayBeTorn => scan.last_mark().map_or(0, |mark| mark.end()).max(from).max(1),
            Ending::Sealed | Ending::Whole => u32::MAX,
        };

        let mut progress =
            Progress { file, from, length: from, end: from, batch_start: 0, messages: 0, sealed_for: None };
        let mut group = Vec::new();
        for found in scan.clone() {
            match found {
                Found::Record(record) if record.joined && record.offset >= proven => group.push(record),
                Found::Record(record) => {
                    group.drain(..).chain([record]).for_each(|record| self.record(record, &mut progress))
                }
                Found::Damage(range) if range.start < proven => {
                    // Of a file without one intact record, nothing tells how much was in use.
                    let end = if range == (0..1) { size } else { range.end };
                    self.damage(file, range.start..end);
                }
                Found::Damage(_) => break,
            }
        }

        let Progress { length, end, sealed_for, .. } = progress;
        match (ending, sealed_for) {
            (_, Some(expected)) if self.has_checkpoint && next != Some(expected) => self.damage(expected, 0..0),
            (Ending::Sealed, None) if end > 0 => self.damage(file, end..size.max(end)),
            (Ending::MayBeTorn, None) if end > 0 && (!size.is_multiple_of(SECTOR) || scan.has_traces_from(end)) => {
                self.report.event(Event::TornTail { file, offset: end.into() });
            }
            _ => {}
        }
        let segment = self.state.queues.segments.all.last_mut()?;
        (segment.file.length, segment.readable, segment.allocated) = (length, length, size);
        if ending != Ending::Whole && sealed_for.is_none() && segment.health == Health::Sound {
            segment.health = Health::Unindexed;
        }
        (length > proven).then_some(length)
    }

    fn record(&mut self, record: Record<'_>, progress: &mut Progress) {
        let is_new = record.offset >= progress.from;
        progress.end = progress.end.max(record.end());
        if record.marks().is_none() || record.offset == 0 {
            progress.length = progress.length.max(record.end());
        }
        for entry in record.entries() {
            match entry {
                Entry::Mark { messages, stamp, .. } => {
                    progress.batch_start = record.offset;
                    let lost = messages.saturating_sub(core::mem::replace(&mut progress.messages, messages)).into();
                    // Those that the checkpoint knows are reported by their queues, when they are due.
                    if lost > 0 && record.offset > progress.from.next_multiple_of(SECTOR) {
                        self.report.event(Event::LostRecords { file: progress.file, messages: lost });
                        self.report.dropped(DropReason::Damaged, lost);
                    }
                    if is_new {
                        self.stamp.moment = stamp.moment;
                        self.stamp.next_number = self.stamp.next_number.max(stamp.next_number);
                        self.stamp.next_queue = self.stamp.next_queue.max(stamp.next_queue);
                    }
                }
                Entry::Seal { next } => progress.sealed_for = Some(FileName::Segment(next)),
                Entry::Message { .. } => {
                    progress.messages = progress.messages.saturating_add(1);
                    if is_new {
                        self.message(&entry, record, progress.batch_start);
                    }
                }
                Entry::Index { queue, .. } if is_new => {
                    let queues = &mut self.state.queues;
                    let Some((key, first)) = queues.find(queue).zip(queues.segments.all.last().map(|it| it.file.first))
                    else {
                        continue;
                    };
                    if let Some(span) = queues[key].backlog.spans.back_mut().filter(|span| span.last >= first) {
                        span.place = Place::Indexed { offset: record.offset, length: record.end() - record.offset };
                    }
                }
                _ if is_new => self.apply(entry),
                _ => {}
            }
        }
    }

    fn message(&mut self, entry: &Entry<'_>, record: Record<'_>, batch_start: u32) {
        let Entry::Message { number, recipients, message } = *entry else { return };
        // Without a checkpoint, a pack and the files that it replaced may both be read.
        if self.state.queues.segments.all.last().is_none_or(|segment| number < segment.file.first) {
            return;
        }
        self.saw_number(number);
        self.next_stored = self.next_stored.max(number.next());
        let count = fields::<Recipient<'_>>(recipients).count() as u32;
        let spot = Spot::new(record.offset, record.end() - record.offset, count, batch_start);
        for Recipient { queue, durable, .. } in fields(recipients) {
            self.saw_queue(queue);
            if durable {
                let key = self.state.queues.open(queue, true);
                if self.state.queues[key].backlog.spans.back().is_none_or(|span| span.last < number) {
                    self.state.queues.store(key, number, &message, spot);
                }
            }
        }
    }

    fn saw_number(&mut self, number: Number) {
        self.stamp.next_number = self.stamp.next_number.max(number.next());
    }

    fn saw_queue(&mut self, queue: QueueId) {
        self.stamp.next_queue = self.stamp.next_queue.max(queue.next());
    }

    fn apply(&mut self, entry: Entry<'_>) {
        if let Some(queue) = entry.queue() {
            self.saw_queue(queue);
        }
        match entry {
            Entry::Session { queue, .. }
            | Entry::Group { queue, .. }
            | Entry::DeadLetter { queue, .. }
            | Entry::Peer { queue, .. }
            | Entry::Transit { queue, .. }
            | Entry::Subscribe { queue, .. } => {
                self.state.queues.open(queue, true);
            }
            Entry::Take { number, .. }
            | Entry::Retain { number, .. }
            | Entry::Replay { at: number, .. }
            | Entry::Skip { cursor: number, .. }
            | Entry::Discard { cursor: number, .. }
            | Entry::Purge { cursor: number, .. }
            | Entry::Stream { values_sent: number, .. }
            | Entry::Send { carried: Carried::Queued { number, .. }, .. } => self.saw_number(number),
            Entry::Backlog { queue, cursor, expires, taken, spans } => {
                let key = self.state.queues.open(queue, true);
                return self.state.queues.restore(key, cursor, expires, taken, spans);
            }
            _ => {}
        }
        self.state.apply(&entry);
    }

    /// Checks a file that lies before the checkpoint, and names the queues that have lost messages in it.
    pub(super) fn verify(&mut self, file: FileName, bytes: &[u8], length: u32) {
        let (mut intact, mut damaged) = (BTreeMap::<QueueId, u32>::new(), false);
        for found in Scan::new(bytes, file.salt(), 0..length) {
            match found {
                Found::Damage(range) => {
                    damaged = true;
                    self.damage(file, range);
                }
                Found::Record(record) => {
                    let Some(Entry::Message { number, recipients, .. }) = record.entry() else { continue };
                    self.state
                        .queues
                        .waiting_for(number, recipients)
                        .for_each(|it| *intact.entry(it.queue).or_default() += 1);
                }
            }
        }
        let segments = &self.state.queues.segments.all;
        let Some([this, next]) = segments.windows(2).find(|pair| damaged && pair[0].file.name() == file) else {
            return;
        };
        for (key, queue) in self.state.queues.iter() {
            let spans = queue.backlog.spans.range(queue.backlog.spans_within(&(this.file.first..next.file.first)));
            let expected: u64 = spans.map(|span| u64::from(span.messages)).sum();
            let messages = expected.saturating_sub(intact.get(&queue.id).copied().unwrap_or(0).into());
            if messages > 0 {
                self.report.event(Event::Lost { queue: self.state.queue_name(key).unwrap_or_default(), messages });
            }
        }
    }

    /// Gives the state, in which every queue has a consumer or is a dead-letter queue.
    pub(super) fn finish(mut self) -> (State, Stamp, Report) {
        let state = &mut self.state;
        // They were reported when they were found.
        state.queues.lost.clear();
        state.queues.listed.clear();
        let keys: Vec<_> = state.queues.iter().map(|(key, _)| key).collect();
        for key in keys {
            let (queue, messages) = (state.queues[key].id, state.queues[key].messages());
            let is_orphan = state.queue_name(key).is_none();
            if is_orphan && messages > 0 {
                state.apply(&Entry::DeadLetter { queue, name: &format!("dead$damaged-{}", queue.number()) });
            } else if is_orphan || state.groups.get(key).is_some_and(|group| group.is_empty()) {
                self.report.dropped(DropReason::SessionEnded, messages);
                state.apply(&Entry::Close { queue });
            }
        }
        (self.state, self.stamp, self.report)
    }
}
