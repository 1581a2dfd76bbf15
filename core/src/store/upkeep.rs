//! The work that keeps the store small and its start quick, one job at a time: setting damaged files aside, removing
//! dead ones, checkpoints and compaction. When the router has been quiet for a second it tidies up once, and then rests.

use alloc::{vec, vec::Vec};
use core::{mem, time::Duration};

use super::{
    backup::Backups,
    checkpoint::Checkpoint,
    compaction::{Compaction, Policy, SETTLE},
    loader::Loader,
    recycler::{Recycler, SizedFile},
};
use crate::{
    DiskOp, FileName,
    clock::{Time, earlier},
    journal::{Batch, FileIds, Journal},
    queue::Segment,
    report::Report,
    state::State,
};

const REVIEW_AFTER: Duration = Duration::from_millis(100);
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Debug)]
enum Task {
    /// Its steps wait until the journal that it describes is synced.
    Checkpoint {
        checkpoint: Checkpoint,
        ops: Vec<DiskOp>,
        gate: Batch,
    },
    Compaction(Compaction),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Out {
    SetAside,
    Recycler,
    Task,
}

/// How badly space is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pressure {
    None,
    /// Three quarters of the capacity are used.
    Tight,
    /// Nothing more fits.
    Full,
    /// Writes fail.
    Failing,
}

#[derive(Debug)]
pub(super) struct Upkeep {
    pub(super) ids: FileIds,
    pub(super) recycler: Recycler,
    pub(super) backups: Backups,
    task: Option<Task>,
    out: Option<Out>,
    /// The latest synced checkpoint. Unset until the one that opens the store is.
    checkpoint: Option<Checkpoint>,
    /// The journal's total and the state's estimated size when the latest checkpoint was taken.
    taken_at: (u64, u64),
    review_at: Option<Time>,
    last_activity: Time,
    /// Set after a failure.
    retry_at: Option<Time>,
}

fn sized(segment: &Segment) -> SizedFile {
    (segment.file.name(), segment.allocated.into())
}

impl Upkeep {
    /// Starts with the checkpoint that says how far recovery trusted the journal. The `leftovers` go after it.
    pub(super) fn open(ids: FileIds, leftovers: Vec<SizedFile>, state: &mut State, journal: &mut Journal) -> Self {
        let mut recycler = Recycler::default();
        recycler.retire(leftovers);
        let now = journal.now();
        let (task, out, checkpoint, retry_at) = Default::default();
        let mut upkeep = Self {
            ids,
            recycler,
            backups: Backups::default(),
            task,
            out,
            checkpoint,
            taken_at: (0, 0),
            review_at: Some(now),
            last_activity: now,
            retry_at,
        };
        upkeep.begin_checkpoint(state, journal);
        upkeep
    }

    pub(super) fn is_opening(&self) -> bool {
        self.checkpoint.is_none()
    }

    /// Until it is synced, nothing else can be.
    #[inline]
    pub(super) fn opening_failed(&self) -> bool {
        self.retry_at.is_some() && self.is_opening()
    }

    pub(super) fn is_out(&self) -> bool {
        self.out.is_some()
    }

    /// Whether it is on the way to freeing something.
    pub(super) fn is_busy(&self) -> bool {
        self.retry_at.is_none() && (self.out.is_some() || self.task.is_some() || self.recycler.has_released())
    }

    /// Whether it cannot go on before the next commit.
    pub(super) fn needs_commit(&self, journal: &Journal) -> bool {
        matches!(self.task, Some(Task::Checkpoint { gate, .. }) if journal.synced() < gate)
    }

    /// The size of one copy of the latest checkpoint.
    pub(super) fn checkpoint_bytes(&self) -> u64 {
        match (&self.task, &self.checkpoint) {
            (Some(Task::Checkpoint { checkpoint, .. }), _) | (_, Some(checkpoint)) => checkpoint.bytes,
            _ => 0,
        }
    }

    /// The likely size of one copy of the next.
    pub(super) fn next_checkpoint_bytes(&self, state: &State) -> u64 {
        (self.checkpoint_bytes() + state.size_estimate()).saturating_sub(self.taken_at.1)
    }

    /// The journal or the queues have changed.
    pub(super) fn note_activity(&mut self, now: Time) {
        self.last_activity = now;
        self.review_by(now + REVIEW_AFTER);
    }

    pub(super) fn review_by(&mut self, at: Time) {
        self.review_at = earlier(self.review_at, Some(at));
    }

    /// Frees the files that backups have ceased to need.
    pub(super) fn release_copied(&mut self) {
        if self.recycler.held_bytes() > 0 {
            self.recycler.release_held(&self.backups.needed());
        }
    }

    pub(super) fn is_quiet(&self, now: Time) -> bool {
        self.last_activity + SETTLE <= now
    }

    /// When [`Self::poll`] or a review has something to do.
    pub(super) fn deadline(&self, state: &State, journal: &Journal, loader: &Loader) -> Option<Time> {
        let now = journal.now();
        let due = match &self.task {
            _ if self.out.is_some() => return None,
            _ if self.recycler.has_work(loader) || !state.queues.segments.damaged.is_empty() => return Some(now),
            Some(Task::Checkpoint { gate, .. }) if journal.synced() < *gate => return None,
            Some(_) => now,
            None => self.review_at?,
        };
        Some(due.max(self.retry_at.unwrap_or_default()))
    }

    /// The next job of the work that has been begun.
    pub(super) fn poll(
        &mut self,
        state: &mut State,
        journal: &Journal,
        loader: &Loader,
        pressure: Pressure,
    ) -> Option<Vec<DiskOp>> {
        if self.out.is_some() {
            return None;
        }
        let spare_bytes =
            (pressure == Pressure::None && !self.is_quiet(journal.now())).then_some(journal.segment_bytes);
        let (out, ops) = if let Some(file) = state.queues.segments.damaged.pop() {
            (Out::SetAside, vec![DiskOp::SetAside { file }])
        } else if let Some(ops) = self.recycler.poll(loader, spare_bytes, &mut self.ids) {
            (Out::Recycler, ops)
        } else {
            match self.task.as_mut().filter(|_| self.retry_at.is_none_or(|at| at <= journal.now()))? {
                Task::Checkpoint { gate, .. } if journal.synced() < *gate => return None,
                Task::Checkpoint { ops, .. } => (Out::Task, mem::take(ops)),
                Task::Compaction(compaction) => (Out::Task, compaction.poll(&state.queues, journal.segment_bytes)),
            }
        };
        self.out = Some(out);
        Some(ops)
    }

    pub(super) fn is_review_due(&self, now: Time) -> bool {
        let is_due = |at: Time| at <= now;
        self.out.is_none()
            && self.task.is_none()
            && self.review_at.is_some_and(is_due)
            && self.retry_at.is_none_or(is_due)
    }

    /// Begins the most useful task, if any is worth it.
    pub(super) fn review(
        &mut self,
        state: &mut State,
        journal: &mut Journal,
        pressure: Pressure,
    ) -> Option<Vec<DiskOp>> {
        let (now, segment_bytes) = (journal.now(), u64::from(journal.segment_bytes));
        let quiet = self.is_quiet(now);
        (self.review_at, self.retry_at) = ((!quiet).then_some(self.last_activity + SETTLE), None);
        if quiet || pressure > Pressure::None {
            self.recycler.drop_spares();
        }
        if pressure == Pressure::Failing {
            return None;
        }

        // A checkpoint must pay for itself, in replay saved or in space freed.
        let sealed = state.queues.segments.sealed();
        let dead = state.queues.segments.dead_bytes();
        let (reclaimable, size) = (dead + self.recycler.retired_bytes(), self.checkpoint_bytes());
        let replay = journal.total_bytes() - self.taken_at.0;
        let has_shrunk = self.next_checkpoint_bytes(state) < size / 2 && size > segment_bytes / 8;
        let worth_checkpoint = replay.max(reclaimable) >= 2 * segment_bytes.max(size)
            || (quiet || pressure >= Pressure::Tight) && (reclaimable > size / 2 || has_shrunk)
            || pressure == Pressure::Full && reclaimable > 0
            || self.backups.want_checkpoint();
        let has_backlog = sealed.iter().map(|segment| segment.live_bytes).sum::<u64>() > segment_bytes;
        let policy = Policy { segment_bytes, now, tight: pressure >= Pressure::Tight };

        if worth_checkpoint {
            self.begin_checkpoint(state, journal);
        } else if let Some(run) = policy.choose(sealed) {
            self.task = Some(Task::Compaction(Compaction::new(run, &state.queues, &mut self.ids)));
        } else if has_backlog && pressure == Pressure::None {
            let ops = self.recycler.make_ballast(journal.segment_bytes, &mut self.ids)?;
            self.out = Some(Out::Recycler);
            return Some(ops);
        } else if quiet && !has_backlog {
            self.recycler.drop_ballast();
        }
        None
    }

    fn begin_checkpoint(&mut self, state: &mut State, journal: &mut Journal) {
        journal.close_batch(true);
        let all = &mut state.queues.segments.all;
        let sealed = all.len() - 1;
        all[sealed].file.length = journal.length();
        self.recycler.retire(all.extract_if(..sealed, |segment| segment.spans == 0).map(|segment| sized(&segment)));
        let (checkpoint, ops) = Checkpoint::take(state, journal.stamp(), &mut self.ids);
        self.backups.checkpoint_taken(checkpoint.files(), &state.queues.segments.all);
        self.taken_at = (journal.total_bytes(), state.size_estimate());
        self.task = Some(Task::Checkpoint { checkpoint, ops, gate: journal.gate() });
    }

    pub(super) fn finish(
        &mut self,
        done: Vec<DiskOp>,
        succeeded: bool,
        state: &mut State,
        journal: &mut Journal,
        report: &mut Report,
    ) {
        let Some(out) = self.out.take() else { return };
        self.review_by(journal.now());
        if out == Out::Recycler {
            self.recycler.finish(succeeded);
        }
        if out == Out::Task || !succeeded && !self.is_opening() {
            self.retry_at = (!succeeded).then_some(journal.now() + RETRY_AFTER);
        }
        match self.task.take_if(|_| out == Out::Task) {
            Some(Task::Checkpoint { checkpoint, .. }) if succeeded => {
                self.recycler.retire(self.checkpoint.replace(checkpoint).iter().flat_map(Checkpoint::files));
                self.backups.checkpoint_stored();
                self.recycler.release_retired(&self.backups.needed());
                journal.release();
            }
            // No later state can stand in for it: the batches since then wait for it.
            Some(Task::Checkpoint { checkpoint, gate, .. }) if self.is_opening() => {
                self.task = Some(Task::Checkpoint { checkpoint, ops: done, gate });
            }
            // A copy that got its name may be what the next start finds, and is as good as any.
            Some(Task::Checkpoint { checkpoint, .. }) => {
                self.recycler.release(checkpoint.spares.map(|id| (FileName::Spare(id), 0)));
                self.recycler.retire(checkpoint.files());
            }
            Some(Task::Compaction(mut compaction)) if succeeded => {
                match compaction.finish(&done, &mut state.queues, report) {
                    Some(replaced) => self.recycler.retire(replaced.iter().map(sized)),
                    None => self.task = Some(Task::Compaction(compaction)),
                }
            }
            Some(Task::Compaction(Compaction { id, .. })) => {
                self.recycler.release([(FileName::Spare(id), 0), (FileName::Pack(id), 0)])
            }
            None => {}
        }
    }
}
