//! The store at work: it ends segments, hands out disk jobs, and knows how much more it can take.

mod backup;
mod checkpoint;
mod compaction;
mod loader;
mod peek;
mod recycler;
mod space;
mod upkeep;

use alloc::{vec, vec::Vec};
use core::mem;

pub use backup::{BackupError, BackupFile, BackupProgress, BackupStep, UNFINISHED_BACKUP};
use loader::Loader;
pub(crate) use peek::PeekId;
pub(crate) use recycler::SizedFile;
use space::Space;
use upkeep::{Pressure, Upkeep};

use crate::{
    DiskError, DiskJob, DiskOp, DropReason, Event, FileName, Lane, Settings, StoreSettings,
    clock::{Time, earlier},
    journal::{Batch, Entry, FileIds, Journal, Stamp},
    queue::{QueueKey, Queues, Segment},
    random::Random,
    report::Report,
    state::State,
};

/// What recovery leaves for the store to start from.
#[derive(Debug)]
pub(crate) struct Opening {
    pub(crate) stamp: Stamp,
    pub(crate) ids: FileIds,
    /// Steps that make what was found safe to build on.
    pub(crate) preparation: Vec<DiskOp>,
    /// What was found may not outlast a power cut until this batch is synced.
    pub(crate) gate: Batch,
    /// Files that the next checkpoint makes needless.
    pub(crate) leftovers: Vec<SizedFile>,
    /// The volume's total and free bytes, and the bytes in the store's files.
    pub(crate) volume: (u64, u64, u64),
}

#[derive(Debug)]
pub(crate) struct Store {
    pub(crate) journal: Journal,
    loader: Loader,
    upkeep: Upkeep,
    space: Space,
    /// Queues whose consumers can go on.
    pub(crate) woken: Vec<QueueKey>,
    /// Room has run out, and upkeep has not yet said that it cannot make more.
    reclaiming: bool,
    /// A segment has ended since the dead letters were last counted.
    has_rolled: bool,
    /// The log says that durable messages are refused.
    refusing: bool,
    stopping: bool,
}

impl Store {
    pub(crate) fn open(settings: &Settings, opening: Opening, state: &mut State) -> Self {
        let Opening { stamp, mut ids, preparation, leftovers, volume: (total, free, ours), .. } = opening;
        let mut space = Space::new(settings.store.clone(), settings.network.has_links());
        space.set_volume(total, free, ours);
        space.set_measured(stamp.moment.time, 0);
        let segment = ids.next();
        let mut journal = Journal::new(stamp, settings.store.sync, segment, space.segment_bytes(), preparation);
        state.queues.segments.all.push(Segment::empty(segment, stamp.next_number));
        let upkeep = Upkeep::open(ids, leftovers, state, &mut journal);
        let (loader, woken, reclaiming, refusing, stopping) = Default::default();
        let mut store =
            Self { journal, loader, upkeep, space, woken, has_rolled: true, reclaiming, refusing, stopping };
        store.count_space(state);
        store
    }

    pub(crate) fn reconfigure(&mut self, settings: &StoreSettings) {
        self.space.settings = settings.clone();
        self.space.forget_measure();
    }

    /// Whether writes fail, so that nothing can be acknowledged.
    #[inline]
    pub(crate) fn is_failing(&self) -> bool {
        self.journal.has_failed() || self.upkeep.opening_failed()
    }

    /// The bytes left for new messages.
    #[inline]
    fn room(&self) -> u64 {
        self.space.room(self.journal.total_bytes())
    }

    /// The same, counting the dead letters and the backups that would make way.
    #[inline]
    pub(crate) fn room_for_queues(&self) -> u64 {
        self.room() + self.space.dead_letter_bytes + self.space.evicted_bytes + self.space.backup_bytes
    }

    /// Whether this many more bytes can be stored.
    #[inline]
    pub(crate) fn has_room(&self, bytes: u64) -> bool {
        !self.is_failing() && bytes <= self.room()
    }

    /// The same without bringing the store near to where dead letters must make way.
    pub(crate) fn has_spare(&self, bytes: u64) -> bool {
        self.has_room(bytes + 3 * u64::from(self.journal.segment_bytes))
    }

    /// Whether it refuses new durable messages for want of space, or has so little that every queue soon will.
    pub(crate) fn is_full(&self) -> bool {
        self.refusing || self.room() < self.journal.segment_bytes.into()
    }

    /// What its files may add up to.
    pub(crate) fn capacity(&self) -> u64 {
        self.space.capacity()
    }

    pub(crate) fn peeks(&self) -> &peek::Peeks {
        &self.loader.peeks
    }

    pub(crate) fn peeks_mut(&mut self) -> &mut peek::Peeks {
        &mut self.loader.peeks
    }

    /// The same for a transfer that is on the move, which may also use what is held back for such.
    pub(crate) fn has_passage(&self, bytes: u64) -> bool {
        !self.is_failing() && bytes <= self.space.passage_room(self.journal.total_bytes())
    }

    /// Whether what this start has decided, such as its epoch, is still on its way to the disk.
    pub(crate) fn is_opening(&self) -> bool {
        self.upkeep.is_opening() && !self.is_failing()
    }

    /// Whether even what is held back is running out, so that only what frees space should be added.
    pub(crate) fn is_overdrawn(&self) -> bool {
        self.space.is_overdrawn(self.journal.total_bytes())
    }

    /// Whether so much waits in memory for the disk that not even a session should be added.
    pub(crate) fn is_overloaded(&self) -> bool {
        self.journal.pending_bytes() > 16 << 20
    }

    /// The same as [`Self::has_room`], and the first refusal is logged.
    #[inline]
    pub(crate) fn admits(&mut self, bytes: u64, queues: &Queues, report: &mut Report) -> bool {
        if self.has_room(bytes) {
            return true;
        }
        if !mem::replace(&mut self.refusing, true) && !self.is_failing() {
            report.event(Event::StoreFull { used_bytes: self.disk_bytes(queues), limit_bytes: self.space.capacity() });
        }
        self.upkeep.review_by(self.journal.now());
        false
    }

    /// Whether those who add to the journal should wait, for the disk to catch up or for space to be freed.
    #[inline]
    pub(crate) fn is_congested(&self) -> bool {
        self.journal.is_backed_up() || self.reclaiming
    }

    /// Ends what must survive a crash together or not at all, and with it the segment, if that is full.
    #[inline]
    pub(crate) fn end_operation(&mut self, queues: &mut Queues) {
        if self.journal.operation_has_records() && !self.reclaiming && self.is_nearly_full() && !self.is_failing() {
            self.reclaiming = true;
            self.upkeep.review_by(self.journal.now());
        }
        self.journal.end_operation();
        if self.journal.position() >= self.journal.segment_bytes {
            self.roll(queues);
        }
    }

    #[inline]
    fn is_nearly_full(&self) -> bool {
        self.room() < 2 * u64::from(self.journal.segment_bytes)
    }

    #[cold]
    fn roll(&mut self, queues: &mut Queues) {
        let Some(first) = queues.segments.all.last().map(|segment| segment.file.first) else { return };
        for key in mem::take(&mut queues.listed) {
            let Some(queue) = queues.get_mut(key) else { continue };
            if let Some(span) = queue.backlog.spans.back_mut().filter(|span| span.last >= first) {
                span.index(|extents| self.journal.record(&Entry::Index { queue: queue.id, extents }));
            }
        }
        self.has_rolled = true;
        let next = self.upkeep.ids.next();
        let (length, allocated) = self.journal.roll(next, self.upkeep.recycler.take_spare());
        if let Some(old) = queues.segments.all.last_mut() {
            (old.file.length, old.allocated, old.used) = (length, allocated, self.journal.now());
        }
        queues.segments.all.push(Segment::empty(next, self.journal.stamp().next_number));
        self.upkeep.review_by(self.journal.now());
    }

    /// The bytes in sealed files, in garbage and in checkpoints.
    fn settled_bytes(&self, queues: &Queues) -> u64 {
        let sealed: u64 = queues.segments.sealed().iter().map(|segment| u64::from(segment.allocated)).sum();
        sealed + self.upkeep.recycler.garbage_bytes() + 2 * self.upkeep.checkpoint_bytes()
    }

    /// The bytes in all files, once the closed batches are written.
    pub(crate) fn disk_bytes(&self, queues: &Queues) -> u64 {
        self.settled_bytes(queues) + self.upkeep.recycler.kept_bytes() + u64::from(self.journal.allocated())
    }

    fn count_space(&mut self, state: &State) {
        // The next checkpoint is written beside this one, and the one after it beside that.
        let (last, next) = (self.upkeep.checkpoint_bytes(), self.upkeep.next_checkpoint_bytes(state));
        let checkpoints = 2 * next + 2 * next.saturating_sub(last);
        let used = self.settled_bytes(&state.queues) + u64::from(self.journal.position()) + checkpoints;
        self.space.set_used(used, self.journal.total_bytes());
        self.space.backup_bytes = self.upkeep.recycler.held_bytes();
        if self.space.evicted_bytes > 0 {
            let leaving = state.queues.segments.dead_bytes() + self.upkeep.recycler.garbage_bytes();
            self.space.evicted_bytes = self.space.evicted_bytes.min(leaving);
        }
        self.journal.segment_bytes = self.space.segment_bytes();
        self.reclaiming &= self.is_nearly_full() && !self.is_failing();
    }

    fn pressure(&self) -> Pressure {
        match () {
            () if self.is_failing() => Pressure::Failing,
            () if self.is_nearly_full() => Pressure::Full,
            () if self.space.is_tight(self.journal.total_bytes()) => Pressure::Tight,
            () => Pressure::None,
        }
    }

    /// Whether commits should wait for the space that is being freed, rather than pass the limit.
    fn holds_commits(&self) -> bool {
        let is_freeing = self.upkeep.is_busy() && !self.upkeep.needs_commit(&self.journal);
        is_freeing && !self.stopping && !self.is_failing() && self.space.is_overdrawn(self.journal.total_bytes())
    }

    fn next_measure(&self) -> Option<Time> {
        self.space
            .next_measure(self.journal.total_bytes(), self.refusing || self.is_failing())
            .filter(|_| !self.stopping)
    }

    /// When [`Self::poll`] will have something to do.
    pub(crate) fn deadline(&self, state: &State) -> Option<Time> {
        let now = self.journal.now();
        if self.stopping {
            let opening = self.upkeep.deadline(state, &self.journal, &self.loader).filter(|_| self.upkeep.is_opening());
            return earlier(self.journal.deadline(), opening).filter(|_| !self.is_failing());
        }
        let upkeep = self.upkeep.deadline(state, &self.journal, &self.loader);
        let changed = (state.queues.segments.changed || !self.woken.is_empty()).then_some(now);
        [
            self.journal.deadline().filter(|_| !self.holds_commits()),
            self.loader.deadline(&state.queues, now),
            upkeep,
            self.next_measure(),
            self.upkeep.backups.deadline(),
            changed,
        ]
        .into_iter()
        .flatten()
        .min()
    }

    pub(crate) fn poll(&mut self, state: &mut State, report: &mut Report) -> Option<DiskJob> {
        if self.stopping && self.is_failing() {
            return None;
        }
        let now = self.journal.now();
        if mem::take(&mut state.queues.segments.changed) {
            self.upkeep.note_activity(now);
        }
        if let Some(lease_ends) = self.upkeep.backups.deadline() {
            self.limit_backups(lease_ends <= now);
        }
        if !self.stopping
            && let Some((ticket, ops)) = self.loader.poll(&mut state.queues, &mut self.journal, &mut self.woken)
        {
            return Some(DiskJob { lane: Lane::Read, ops, ticket: ticket.into() });
        }
        let job = |lane, ops| DiskJob { lane, ops, ticket: 0 };
        if (!self.stopping || self.upkeep.is_opening())
            && let Some(ops) = self.poll_upkeep(state, report)
        {
            return Some(job(Lane::Upkeep, ops));
        }
        if !self.holds_commits()
            && let Some(ops) = self.journal.poll()
        {
            return Some(job(Lane::Commit, ops));
        }
        self.next_measure().filter(|at| *at <= now)?;
        self.space.measuring = true;
        Some(job(Lane::Read, vec![DiskOp::Measure { total_bytes: 0, free_bytes: 0 }]))
    }

    /// Takes one step of a backup.
    pub(crate) fn backup(&mut self, step: BackupStep, random: &mut Random) -> Result<BackupProgress, BackupError> {
        let (now, is_failing, backups) = (self.journal.now(), self.is_failing(), &mut self.upkeep.backups);
        let answer = match step {
            BackupStep::Begin if is_failing => Err(BackupError::DiskFailing),
            BackupStep::Begin => backups.begin(random.draw(), now),
            BackupStep::List { id } => backups.step(id, None, now),
            BackupStep::Copied { id, files } => backups.step(id, Some(files), now),
        };
        if backups.want_checkpoint() {
            self.upkeep.review_by(now);
        }
        self.upkeep.release_copied();
        answer
    }

    /// Ends the backups whose lease is over, and those whose files are in the way.
    fn limit_backups(&mut self, has_expired: bool) {
        let is_in_the_way = self.pressure() >= Pressure::Full && self.upkeep.recycler.held_bytes() > 0;
        if is_in_the_way {
            self.upkeep.backups.give_up();
        }
        if is_in_the_way || has_expired {
            self.upkeep.backups.expire(self.journal.now());
            self.upkeep.release_copied();
        }
    }

    fn poll_upkeep(&mut self, state: &mut State, report: &mut Report) -> Option<Vec<DiskOp>> {
        let (pressure, now) = (self.pressure(), self.journal.now());
        // Also while upkeep is busy, or a slow job would have queues refused for room that dead letters hold.
        if pressure > Pressure::None && (mem::take(&mut self.has_rolled) || self.upkeep.is_review_due(now)) {
            let share = |id| state.queues.find(id).map_or(0, |key| state.queues[key].backlog.totals.share);
            self.space.dead_letter_bytes = state.dead_letters.keys().copied().map(share).sum();
        }
        if let Some(ops) = self.upkeep.poll(state, &self.journal, &self.loader, pressure) {
            return Some(ops);
        }
        if !self.upkeep.is_review_due(now) {
            return None;
        }
        if self.upkeep.is_quiet(now) && pressure < Pressure::Failing {
            self.tidy(&mut state.queues);
        }
        let ballast = self.upkeep.review(state, &mut self.journal, pressure);
        let ops = ballast.or_else(|| self.upkeep.poll(state, &self.journal, &self.loader, pressure));
        if pressure == Pressure::Full && !self.upkeep.is_busy() && !self.evict_dead_letters(state, report) {
            self.reclaiming = false;
        }
        ops
    }

    /// Gives back the buffers, and the mostly dead segment, that a burst of traffic has left.
    fn tidy(&mut self, queues: &mut Queues) {
        self.journal.free_buffers();
        let allocated = self.journal.allocated();
        let live = queues.segments.all.last().map_or(0, |segment| segment.live_bytes);
        if allocated > (self.journal.segment_bytes / 4).max(16 << 10) && live < u64::from(allocated) / 2 {
            self.upkeep.recycler.drop_spares();
            self.roll(queues);
        }
    }

    /// Removes the oldest dead-letter queues, and tells whether there were any.
    fn evict_dead_letters(&mut self, state: &mut State, report: &mut Report) -> bool {
        let mut freed = 0;
        while freed < 2 * u64::from(self.journal.segment_bytes)
            && let Some(key) = state.dead_letters.keys().find_map(|id| state.queues.find(*id))
        {
            let queue = &state.queues[key];
            freed += queue.backlog.totals.share + 1;
            report.dropped(DropReason::DeadLetterEvicted, queue.messages());
            let entry = Entry::Close { queue: queue.id };
            self.journal.record(&entry);
            state.apply(&entry);
            self.end_operation(&mut state.queues);
            self.upkeep.review_by(self.journal.now());
        }
        self.space.dead_letter_bytes = self.space.dead_letter_bytes.saturating_sub(freed);
        self.space.evicted_bytes += freed;
        freed > 0
    }

    /// Takes a job back.
    pub(crate) fn finish(
        &mut self,
        job: DiskJob,
        result: Result<(), DiskError>,
        state: &mut State,
        report: &mut Report,
    ) {
        let now = self.journal.now();
        let failure = match (job.lane, job.ops.first()) {
            (Lane::Commit, _) => self.finish_commit(job.ops, result, &mut state.queues).err(),
            (Lane::Upkeep, _) => {
                self.upkeep.finish(job.ops, result.is_ok(), state, &mut self.journal, report);
                result.err()
            }
            (Lane::Read, Some(&DiskOp::Measure { total_bytes, free_bytes })) => {
                self.finish_measure(result.is_ok().then_some((total_bytes, free_bytes)), state, report);
                result.err()
            }
            (Lane::Read, _) => {
                let ops = result.is_ok().then_some(&job.ops[..]);
                self.woken.extend(self.loader.finish(job.ticket as u32, ops, &mut state.queues, now, report));
                self.upkeep.note_activity(now);
                return result.unwrap_or_else(|error| report.disk_failed(error, now));
            }
        };
        if let Some(error) = failure {
            report.disk_failed(error, now);
            self.upkeep.backups.disk_failed();
            // A full volume is the likeliest cause, and the cure needs no certainty.
            self.upkeep.recycler.drop_spares();
            self.upkeep.recycler.drop_ballast();
            self.reclaiming = false;
        }
        self.count_space(state);
    }

    fn finish_commit(
        &mut self,
        ops: Vec<DiskOp>,
        result: Result<(), DiskError>,
        queues: &mut Queues,
    ) -> Result<(), DiskError> {
        let Some(committed) = self.journal.finish(ops, result)? else { return Ok(()) };
        let is_last = queues.segments.all.last().is_some_and(|segment| segment.file.id == committed.segment);
        if let Some(segment) = queues.segments.named(FileName::Segment(committed.segment)) {
            segment.readable = committed.length;
            segment.growing = is_last || committed.length < segment.file.length;
        }
        self.loader.after_commit(queues);
        self.upkeep.note_activity(self.journal.now());
        Ok(())
    }

    fn finish_measure(&mut self, volume: Option<(u64, u64)>, state: &State, report: &mut Report) {
        self.space.measuring = false;
        self.space.set_measured(self.journal.now(), self.journal.total_bytes());
        if let Some((total, free)) = volume {
            let ours = self.disk_bytes(&state.queues).saturating_sub(self.journal.unwritten_bytes());
            self.space.set_volume(total, free, ours);
        }
        self.count_space(state);
        if self.refusing && self.pressure() < Pressure::Full {
            self.refusing = false;
            report.event(Event::StoreRecovered);
        }
    }

    /// Writes what is left, and begins no more work.
    pub(crate) fn stop(&mut self) {
        (self.stopping, self.reclaiming) = (true, false);
        self.journal.close_batch(true);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        let nothing_out =
            !self.journal.is_out() && !self.upkeep.is_out() && self.loader.is_idle() && !self.space.measuring;
        self.stopping && nothing_out && (self.journal.is_flushed() || self.is_failing())
    }
}
