//! The smallest event loop around a real router: four sockets, a disk in memory and a clock that jumps.
//!
//! It checks all along that the router's output is valid MQTT, that its log lines are text, and that it comes to rest.

mod neighbour;
mod operator;
mod steps;

use std::time::Duration;

use spinetail_core::{DiskJob, DiskOp, Event, Flow, Now, OpenError, Output, Recovery, Router, Settings};

pub(crate) use self::neighbour::Neighbour;
use crate::client::Client;
use crate::disk::Disk;
use crate::script::{CLIENTS, DiskMode};

/// Far more than any script has work for.
const MOST_TURNS: usize = 20_000;

/// What has been done to the store behind the router's back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tampering {
    /// Nothing, so no damage may be reported.
    None,
    /// What checksums can find.
    Damaged,
    /// Records with valid checksums. The router trusts those, and may send what they say, valid or not.
    Forged,
}

#[derive(Debug)]
pub(crate) struct Rig {
    pub(crate) router: Router,
    pub(crate) disk: Disk,
    pub(crate) tampering: Tampering,
    settings: Settings,
    now: Now,
    starts: u128,
    clients: [Option<Client>; CLIENTS.len()],
    jobs: Vec<DiskJob>,
    disk_mode: DiskMode,
}

impl Rig {
    pub(crate) fn new(settings: Settings) -> Self {
        let now = Now { monotonic: Duration::ZERO, wall: Duration::from_secs(1_800_000_000) };
        let mut disk = Disk::default();
        let router = recover(Recovery::new(settings.clone(), 0, []), &mut disk, now).expect("an empty directory");
        let (clients, jobs) = Default::default();
        let (tampering, disk_mode) = (Tampering::None, DiskMode::Working);
        Self { router, disk, tampering, settings, now, starts: 0, clients, jobs, disk_mode }
    }

    /// The map of the network.
    pub(crate) fn map(&mut self) -> spinetail_core::inspect::NetworkMap {
        self.router.map(self.now)
    }

    /// Forgets the router, and starts another on what is on the disk.
    pub(crate) fn restart(&mut self) -> Result<(), OpenError> {
        self.starts += 1;
        (self.clients, self.jobs) = Default::default();
        let recovery = Recovery::new(self.settings.clone(), self.starts, self.disk.listing());
        self.router = recover(recovery, &mut self.disk, self.now)?;
        Ok(())
    }

    /// Reads every record, as `store verify` does.
    pub(crate) fn verify(&mut self) -> Result<(), OpenError> {
        let recovery = Recovery::new(self.settings.clone(), 0, self.disk.listing()).read_everything();
        let mut router = recover(recovery, &mut self.disk, self.now)?;
        check_events(&mut router, self.tampering);
        Ok(())
    }

    /// Turns until there is nothing to do at this time.
    fn settle(&mut self) {
        let rests = (0..MOST_TURNS).any(|_| !self.turn());
        assert!(rests, "the router spins: at {:?} its timeout is {:?}", self.now, self.router.poll_timeout());
    }

    /// Says whether an event loop would turn again without sleeping.
    fn turn(&mut self) -> bool {
        let mut busy = false;
        for socket in 0..self.clients.len() {
            busy |= self.read(socket);
        }
        while self.disk_mode != DiskMode::Stalled && !self.jobs.is_empty() {
            let first_write = self.jobs[0].ops.iter().position(|op| matches!(op, DiskOp::Write { .. }));
            self.run_job(0, first_write.filter(|_| self.disk_mode == DiskMode::Full));
            busy = true;
        }
        self.router.handle_timeout(self.now);
        for connection in Vec::from_iter(std::iter::from_fn(|| self.router.poll_ready())) {
            let is_named = |client: &Option<Client>| client.as_ref().is_some_and(|it| it.connection == connection);
            if let Some(socket) = self.clients.iter().position(is_named) {
                self.write(socket);
            }
            busy = true;
        }
        while let Some(job) = self.router.poll_disk() {
            self.jobs.push(job);
            assert!(self.jobs.len() < MOST_TURNS, "the router has no end of disk jobs");
            busy = true;
        }
        check_events(&mut self.router, self.tampering);
        busy || self.router.poll_timeout().is_some_and(|due| due <= self.now.monotonic)
    }

    fn read(&mut self, socket: usize) -> bool {
        let Some(client) = &mut self.clients[socket] else { return false };
        let most = if client.piece_bytes == 0 { usize::MAX } else { client.piece_bytes.into() };
        let mut read = 0;
        for piece in client.unread.chunks(most) {
            if self.router.flow(client.connection) != Flow::Open {
                break;
            }
            self.router.handle_bytes(self.now, client.connection, piece);
            read += piece.len();
        }
        client.unread.drain(..read);
        read > 0
    }

    fn write(&mut self, socket: usize) {
        let Some(client) = &mut self.clients[socket] else { return };
        let mut output = Output::default();
        let flow = match client.stalled {
            true => self.router.flow(client.connection),
            false => self.router.poll_transmit(self.now, client.connection, &mut output),
        };
        let bytes = Vec::from_iter(output.chunks()).concat();
        assert_eq!(bytes.len(), output.len());
        let fault = if bytes.is_empty() { None } else { client.receive(&bytes).err() };
        assert!(fault.is_none() || self.tampering == Tampering::Forged, "{:?}: {fault:?}", client.version);
        if fault.is_some() || flow == Flow::Abort || flow == Flow::Finish && !client.stalled {
            self.close(socket);
        }
    }

    fn close(&mut self, socket: usize) {
        if let Some(client) = self.clients[socket].take() {
            self.router.handle_closed(self.now, client.connection);
        }
    }

    fn run_job(&mut self, index: usize, fail_at: Option<usize>) {
        let mut job = self.jobs.remove(index);
        let result = self.disk.run(&mut job.ops, fail_at);
        self.router.handle_disk(self.now, job, result);
    }

    /// Wakes the router for its first few timeouts, and then as late as a suspended machine would.
    fn wait(&mut self, duration: Duration) {
        self.settle();
        let end = self.now.monotonic + duration;
        for wakes_left in (0..8).rev() {
            let due = self.router.poll_timeout().filter(|_| wakes_left > 0);
            let next = due.map_or(end, |due| due.clamp(self.now.monotonic, end));
            self.now = Now { monotonic: next, wall: self.now.wall + (next - self.now.monotonic) };
            self.settle();
            if next == end {
                break;
            }
        }
    }
}

fn recover(mut recovery: Recovery, disk: &mut Disk, now: Now) -> Result<Router, OpenError> {
    while let Some(mut job) = recovery.poll_disk() {
        assert!(job.ops.iter().all(|op| matches!(op, DiskOp::Read { .. } | DiskOp::Measure { .. })));
        let result = disk.run(&mut job.ops, None);
        recovery.handle_disk(job, result)?;
    }
    Ok(recovery.finish(now))
}

fn check_events(router: &mut Router, tampering: Tampering) {
    while let Some(event) = router.poll_event() {
        assert!(!event.to_string().contains(char::is_control), "{event:?} is not one line of text");
        let is_loss = matches!(event, Event::Damage { .. } | Event::Lost { .. } | Event::LostRecords { .. });
        assert!(!is_loss || tampering > Tampering::None, "an intact store reports: {event}");
    }
}
