//! One thread for each [`Lane`], so that a commit never waits for a read or a compaction.

use std::sync::{Arc, mpsc};

use spinetail_core::{DiskError, DiskJob, Lane};

use super::Volume;
use crate::{error::Error, process::spawn};

pub(super) const COUNT: usize = 3;

/// The queues need no bound, since the router bounds the jobs that it has out.
#[derive(Debug)]
pub(crate) struct Lanes {
    commit: mpsc::Sender<DiskJob>,
    read: mpsc::Sender<DiskJob>,
    upkeep: mpsc::Sender<DiskJob>,
}

impl Lanes {
    /// `finished` is given each job, on its lane's thread.
    pub(crate) fn start(
        volume: Volume,
        finished: impl Fn(DiskJob, Result<(), DiskError>) + Clone + Send + 'static,
    ) -> Result<Self, Error> {
        let volume = Arc::new(volume);
        let start = |name| {
            let (sender, jobs) = mpsc::channel::<DiskJob>();
            let (volume, finished) = (Arc::clone(&volume), finished.clone());
            let thread = spawn(name, move || {
                for mut job in jobs {
                    let result = volume.run(&mut job.ops);
                    finished(job, result);
                }
            });
            thread.map(|_| sender)
        };
        Ok(Self { commit: start("disk-commit")?, read: start("disk-read")?, upkeep: start("disk-upkeep")? })
    }

    pub(crate) fn submit(&self, job: DiskJob) {
        let lane = match job.lane {
            Lane::Commit => &self.commit,
            Lane::Read => &self.read,
            Lane::Upkeep => &self.upkeep,
        };
        lane.send(job).expect("a lane's thread runs for as long as it has a sender");
    }
}
