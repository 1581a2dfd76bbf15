//! Opens a store: reads its format and its latest checkpoint, and replays the journal behind that.
//!
//! Recovery only reads. What it wants written goes into the router's first commit, so a crash at any point of a start
//! finds the store as it was.

mod replay;

use alloc::{
    collections::{BTreeMap, VecDeque},
    format, vec,
    vec::Vec,
};

use replay::{Ending, Replay};

use crate::{
    DiskError, DiskJob, DiskOp, FileId, FileName, Lane, Now, Router, Settings,
    clock::Clock,
    journal::{Batch, FORMAT_PREFIX, FORMAT_VERSION, FileIds, SECTOR, Scan, replace_file},
    random::Random,
    store::{Opening, UNFINISHED_BACKUP},
};

/// Why a store cannot be opened. It has not been changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OpenError {
    /// A later release wrote the store.
    #[error(
        "the store has format version {found}, and this release reads up to version {supported}: run a newer release"
    )]
    NewerFormat {
        /// The store's version.
        found: u32,
        /// This release's version.
        supported: u32,
    },
    /// The directory is a backup that was interrupted.
    #[error("it is a backup that was never finished, and lacks files: remove it, and take another")]
    UnfinishedBackup,
    /// A file could not be read, for a reason other than damage.
    #[error("{0}")]
    Disk(DiskError),
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Format,
    Checkpoint(FileId),
    /// Finds out which of the files to replay have a batch in them.
    Peek,
    Replay(FileName, Ending),
    /// Checks a file that a start does not need to read.
    Verify(FileName, u32),
}

/// The first stage of a router's life, in which it reads its store.
///
/// Run each job from [`poll_disk`](Self::poll_disk) and give it to [`handle_disk`](Self::handle_disk) until there is
/// none, and then call [`finish`](Self::finish).
#[derive(Debug)]
pub struct Recovery {
    settings: Settings,
    random: Random,
    files: BTreeMap<FileName, u64>,
    read_everything: bool,
    steps: VecDeque<Step>,
    out: bool,
    /// The files behind the checkpoint, in order.
    journal: Vec<FileName>,
    replay: Replay,
    ids: FileIds,
    preparation: Vec<DiskOp>,
    gate: Batch,
    volume: (u64, u64),
}

impl Recovery {
    /// `files` is the data directory's listing, with each file's length. `seed` must be fresh randomness at each start.
    pub fn new(settings: Settings, seed: u128, files: impl IntoIterator<Item = (FileName, u64)>) -> Self {
        let files: BTreeMap<_, _> = files.into_iter().collect();
        let mut random = Random::new(seed);
        let last_number = files.keys().filter_map(|file| file.id()).map(|id| id.number).max().unwrap_or(0);
        let spares = files.keys().filter(|file| matches!(file, FileName::Spare(_)));
        // What a killed process renamed may not be synced yet.
        let preparation = spares.map(|file| DiskOp::Remove { file: *file }).chain([DiskOp::SyncDirectory]).collect();
        Self {
            replay: Replay::new(&settings, &mut random),
            ids: FileIds { last_number, random: Random::new(random.draw_wide()) },
            settings,
            random,
            files,
            read_everything: false,
            steps: [Step::Format].into(),
            out: false,
            journal: Vec::new(),
            preparation,
            gate: Batch::NONE,
            volume: (0, 0),
        }
    }

    /// Also reads and checks the live files that a start does not need, to find all damage at once.
    #[must_use]
    pub fn read_everything(self) -> Self {
        Self { read_everything: true, ..self }
    }

    /// The next job, which only reads and measures. There is one at a time.
    pub fn poll_disk(&mut self) -> Option<DiskJob> {
        let whole = |file| DiskOp::read(file, 0, self.length(file));
        let ops = match *self.steps.front().filter(|_| !self.out)? {
            Step::Format => {
                vec![DiskOp::read(FileName::Format, 0, 256), DiskOp::Measure { total_bytes: 0, free_bytes: 0 }]
            }
            Step::Checkpoint(id) => vec![whole(FileName::Checkpoint(id)), whole(FileName::Mirror(id))],
            Step::Peek => self.journal.iter().map(|file| DiskOp::read(*file, SECTOR, 128)).collect(),
            Step::Replay(file, _) => vec![whole(file)],
            Step::Verify(file, length) => vec![DiskOp::read(file, 0, length.min(self.length(file)))],
        };
        self.out = true;
        Some(DiskJob { lane: Lane::Read, ops, ticket: 0 })
    }

    /// Takes a job back. After an error the recovery is of no more use.
    pub fn handle_disk(&mut self, mut job: DiskJob, result: Result<(), DiskError>) -> Result<(), OpenError> {
        result.map_err(OpenError::Disk)?;
        self.out = false;
        match (self.steps.pop_front(), &mut job.ops[..]) {
            (Some(Step::Format), [DiskOp::Read { bytes, .. }, DiskOp::Measure { total_bytes, free_bytes }]) => {
                self.volume = (*total_bytes, *free_bytes);
                self.check_format(bytes)?;
                let checkpoints =
                    self.files.keys().filter(|file| matches!(file, FileName::Checkpoint(_) | FileName::Mirror(_)));
                match checkpoints.filter_map(|file| file.id()).max() {
                    Some(id) => self.steps.push_back(Step::Checkpoint(id)),
                    None => self.plan_replay(),
                }
            }
            (Some(Step::Checkpoint(_)), copies) => {
                let exists = |op: &&DiskOp| matches!(op, DiskOp::Read { file, .. } if self.files.contains_key(file));
                self.replay.checkpoint(copies.iter().filter(exists));
                self.plan_replay();
            }
            (Some(Step::Peek), first_batches) => self.plan_endings(first_batches),
            (Some(Step::Replay(file, ending)), [DiskOp::Read { bytes, .. }]) => {
                let next = self
                    .steps
                    .front()
                    .and_then(|step| if let Step::Replay(next, _) = step { Some(*next) } else { None });
                let unproven = self.replay.file(file, bytes, ending, next);
                if let Some(length) = unproven {
                    // After a failed sync these bytes may be in memory alone, where another sync would leave them. They
                    // may also have been acknowledged, so they are not written over either.
                    self.gate = Batch::OPENING;
                    bytes.resize(length.next_multiple_of(SECTOR) as usize, 0);
                    bytes[length as usize..].fill(0);
                    self.preparation.extend(replace_file(self.ids.next(), file, core::mem::take(bytes)));
                } else if ending == Ending::MayBeTorn && self.files.contains_key(&file) {
                    self.preparation.push(DiskOp::Sync { file });
                }
            }
            (Some(Step::Verify(file, length)), [DiskOp::Read { bytes, .. }]) => self.replay.verify(file, bytes, length),
            _ => {}
        }
        Ok(())
    }

    fn length(&self, file: FileName) -> u32 {
        self.files.get(&file).map_or(0, |length| u32::try_from(*length).unwrap_or(u32::MAX))
    }

    fn check_format(&mut self, bytes: &[u8]) -> Result<(), OpenError> {
        let version = str::from_utf8(bytes)
            .ok()
            .and_then(|text| text.lines().next()?.strip_prefix(FORMAT_PREFIX)?.trim().parse().ok());
        match version {
            Some(FORMAT_VERSION) => return Ok(()),
            Some(found) if found > FORMAT_VERSION => {
                return Err(OpenError::NewerFormat { found, supported: FORMAT_VERSION });
            }
            _ if bytes == UNFINISHED_BACKUP.as_bytes() => return Err(OpenError::UnfinishedBackup),
            _ if self.files.keys().all(|file| matches!(file, FileName::Spare(_))) => {}
            _ => {
                self.replay.damage(FileName::Format, 0..self.length(FileName::Format));
                self.preparation.push(DiskOp::SetAside { file: FileName::Format });
            }
        }
        let text = format!("{FORMAT_PREFIX}{FORMAT_VERSION}\n");
        self.preparation.extend(replace_file(self.ids.next(), FileName::Format, text.into_bytes()));
        self.preparation.push(DiskOp::SyncDirectory);
        Ok(())
    }

    /// Lists the files to replay: the checkpoint's last segment and all later ones, or without a checkpoint every file.
    fn plan_replay(&mut self) {
        let listed: Vec<_> = self.replay.state.queues.segments.all.iter().map(|segment| segment.file).collect();
        let from = listed.last().map(|last| last.id);
        let is_later = |file: &FileName| match (file, from) {
            (FileName::Segment(id), Some(from)) => id.number > from.number,
            (FileName::Segment(_) | FileName::Pack(_), None) => true,
            _ => false,
        };
        self.journal =
            from.map(FileName::Segment).into_iter().chain(self.files.keys().copied().filter(is_later)).collect();
        self.journal.sort_by_key(|file| file.id());
        self.ids.last_number = self.ids.last_number.max(from.map_or(0, |id| id.number.min(u64::MAX / 2)));
        if !self.journal.is_empty() {
            self.steps.push_back(Step::Peek);
        }
        for (index, file) in listed.iter().enumerate().take(listed.len().saturating_sub(1)) {
            let length = self.length(file.name());
            self.replay.state.queues.segments.all[index].allocated = length;
            if self.read_everything {
                self.steps.push_back(Step::Verify(file.name(), file.length));
            } else if length < file.length {
                self.replay.damage(file.name(), length..file.length);
            }
        }
    }

    /// A batch in one segment proves that all segments before it were sealed and synced.
    fn plan_endings(&mut self, first_batches: &[DiskOp]) {
        let has_batch = |op: &DiskOp| Scan::of_read(op).and_then(|scan| scan.record_at(SECTOR)).is_some();
        let last_written = first_batches.iter().rposition(has_batch);
        if last_written.is_some()
            && !self.files.keys().any(|file| matches!(file, FileName::Checkpoint(_) | FileName::Mirror(_)))
        {
            self.replay.damage(FileName::Checkpoint(FileId { number: 0, salt: 0 }), 0..0);
        }
        for (index, file) in self.journal.iter().enumerate().rev() {
            let ending = match file {
                FileName::Pack(_) => Ending::Whole,
                _ if last_written.is_some_and(|last| index < last) && self.replay.has_checkpoint() => Ending::Sealed,
                _ => Ending::MayBeTorn,
            };
            self.steps.push_front(Step::Replay(*file, ending));
        }
    }

    /// Gives the router, whose first events tell what was found. It writes nothing until its disk jobs are run.
    pub fn finish(mut self, now: Now) -> Router {
        let (mut state, mut stamp, report) = self.replay.finish();
        state.network.lose_contact(stamp.moment.time);
        let mut clock = Clock::resume(stamp.moment, now);
        stamp.moment = clock.advance(now);

        let ours = self.files.values().fold(0, |sum: u64, length| sum.saturating_add(*length));
        for segment in &state.queues.segments.all {
            self.files.remove(&segment.file.name());
        }
        self.files.retain(|file, _| !matches!(file, FileName::Format | FileName::Spare(_)));
        let leftovers = self.files.into_iter().map(|(file, length)| (file, length.min(u32::MAX.into()))).collect();
        let volume = (self.volume.0, self.volume.1, ours);
        let opening =
            Opening { stamp, ids: self.ids, preparation: self.preparation, gate: self.gate, leftovers, volume };
        Router::open(self.settings, clock, self.random, state, opening, report)
    }
}
