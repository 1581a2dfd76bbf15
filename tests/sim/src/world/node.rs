//! One machine: a disk, a clock, and a router process that starts, recovers, runs and dies.

use std::{fmt, time::Duration};

use spinetail_core::{
    Dial, DialTarget, ListenerSettings, Now, Recovery, Router, Settings, Stats,
    inspect::{Reply, Ticket},
};

use super::{
    Observation, Socket, Surroundings,
    agenda::{Agenda, Due},
    clock::Clock,
    disk::Disk,
    event_loop::{EventLoop, address_of},
};
use crate::{
    random::Random,
    trace::{Violation, require},
};

/// A router that asks for this many turns in a row, at once and to no effect, is spinning.
const SPIN_TURNS: u32 = 1000;

/// How long the peers of a machine that lost power may take to notice.
const SILENCE_AFTER_POWER_CUT: Duration = Duration::from_millis(300);

/// Names a [`Node`] of a [`World`](crate::World).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeId(pub(super) usize);

impl NodeId {
    /// Nodes are numbered from zero as they are added.
    pub fn index(self) -> usize {
        self.0
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "router{}", self.0)
    }
}

/// How a router's process ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// SIGTERM: the router shuts down in its own time.
    Stop,
    /// `kill -9`: the page cache survives.
    Kill,
    /// Only what was synced is sure to survive.
    PowerCut,
}

enum Process {
    Down,
    Recovering(Box<Recovery>),
    Running { event_loop: Box<EventLoop>, stopping: bool },
}

/// A simulated machine with one router.
pub struct Node {
    /// Read at each start.
    pub settings: Settings,
    /// Its data directory.
    pub disk: Disk,
    /// The longest that the event loop takes to wake. A longer time gathers more into one turn.
    pub wake_delay: Duration,
    pub(super) clock: Clock,
    id: NodeId,
    process: Process,
    woken: bool,
    /// When the router wants its next turn.
    deadline: Option<Duration>,
    /// When that is next looked at. Deadlines move with every turn, and planning each would flood the agenda.
    next_check: Option<Duration>,
    fruitless_turns: u32,
    random: Random,
}

impl Node {
    pub(super) fn new(id: NodeId, settings: Settings, mut random: Random) -> Self {
        Self {
            settings,
            disk: Disk::new(id, random.fork()),
            wake_delay: Duration::ZERO,
            clock: Clock::new(),
            id,
            process: Process::Down,
            woken: false,
            deadline: None,
            next_check: None,
            fruitless_turns: 0,
            random,
        }
    }

    /// The router's counters, if it is running.
    pub fn stats(&self) -> Option<Stats> {
        self.router().map(Router::stats)
    }

    /// The router, if it is running.
    pub fn router(&self) -> Option<&Router> {
        let Process::Running { event_loop, .. } = &self.process else { return None };
        Some(&event_loop.router)
    }

    /// An answer to an operator. Looking gives the router no turn, so one that it forgets to ask for is not hidden.
    pub fn poll_answer(&mut self) -> Option<(Ticket, Reply)> {
        let Process::Running { event_loop, .. } = &mut self.process else { return None };
        event_loop.router.poll_answer()
    }

    /// Whether it accepts connections.
    pub fn is_serving(&self) -> bool {
        matches!(self.process, Process::Running { stopping: false, .. })
    }

    /// Whether it has no process.
    pub fn is_down(&self) -> bool {
        matches!(self.process, Process::Down)
    }

    pub(super) fn start(&mut self, around: &mut Surroundings) {
        if self.is_down() {
            around.agenda.note(format_args!("{} starts", self.id));
            self.clock.set_monotonic(around.agenda.now, self.random.up_to(Duration::from_secs(1000)));
            let files = self.disk.files().map(|(name, bytes)| (name, bytes.len() as u64));
            let recovery = Recovery::new(self.settings.clone(), self.random.any().into(), files);
            self.recover(Box::new(recovery), around);
        }
    }

    fn recover(&mut self, mut recovery: Box<Recovery>, around: &mut Surroundings) {
        if let Some(job) = recovery.poll_disk() {
            self.disk.submit(&mut around.agenda, job);
            self.process = Process::Recovering(recovery);
        } else {
            let mut event_loop = Box::new(EventLoop::new(self.id, recovery.finish(self.clock.read(around.agenda.now))));
            around.observations.push_back(Observation::Started(self.id));
            event_loop.report(around);
            self.process = Process::Running { event_loop, stopping: false };
            self.wake(&mut around.agenda);
        }
    }

    pub(super) fn halt(&mut self, halt: Halt, around: &mut Surroundings) {
        around.agenda.note(format_args!("{} gets {halt:?}", self.id));
        match &mut self.process {
            Process::Running { event_loop, stopping } if halt == Halt::Stop => {
                if !std::mem::replace(stopping, true) {
                    around.observations.push_back(Observation::Stopping(self.id));
                    event_loop.router.shut_down(self.clock.read(around.agenda.now));
                    event_loop.report(around);
                    self.wake(&mut around.agenda);
                }
            }
            _ => self.exit(halt, around),
        }
    }

    fn exit(&mut self, halt: Halt, around: &mut Surroundings) {
        let stats = self.stats();
        if let Process::Running { event_loop, .. } = std::mem::replace(&mut self.process, Process::Down) {
            for socket in event_loop.sockets() {
                match halt {
                    Halt::PowerCut => around.network.sever(&mut around.agenda, socket, SILENCE_AFTER_POWER_CUT),
                    Halt::Kill | Halt::Stop => around.network.close(&mut around.agenda, socket),
                }
            }
        }
        self.disk.abandon_jobs();
        if halt == Halt::PowerCut {
            self.disk.cut_power();
        }
        around.observations.push_back(Observation::Halted { node: self.id, halt, stats });
    }

    pub(super) fn accept(&mut self, socket: Socket, listener: usize, around: &mut Surroundings) {
        let Process::Running { event_loop, stopping: false } = &mut self.process else {
            return around.network.close(&mut around.agenda, socket);
        };
        let id =
            event_loop.router.handle_accept(self.clock.read(around.agenda.now), listener, address_of(socket.pipe()));
        event_loop.adopt(id, socket, self.settings.listeners[listener].input_bytes_per_turn);
        self.stir(socket, &mut around.agenda);
    }

    pub(super) fn accept_link(&mut self, socket: Socket, listener: usize, around: &mut Surroundings) {
        let Process::Running { event_loop, .. } = &mut self.process else { return };
        let (now, address) = (self.clock.read(around.agenda.now), address_of(socket.pipe()));
        let id = event_loop.router.handle_link_accept(now, listener, address);
        event_loop.adopt(id, socket, self.settings.network.listeners[listener].input_bytes_per_turn);
        self.stir(socket, &mut around.agenda);
    }

    /// A dial that is under way, unless it has ended with its process.
    pub(super) fn take_dial(&mut self, number: u64) -> Option<Dial> {
        let Process::Running { event_loop, .. } = &mut self.process else { return None };
        event_loop.dials.remove(&number)
    }

    pub(super) fn end_dial(&mut self, dial: Dial, result: Result<Socket, &str>, around: &mut Surroundings) {
        let Process::Running { event_loop, .. } = &mut self.process else { return };
        let per_turn = match dial.target {
            DialTarget::Connector(index) => self.settings.network.connectors[index].link.input_bytes_per_turn,
            DialTarget::Bridge(_) => ListenerSettings::default().input_bytes_per_turn,
        };
        let address = result.map(|socket| address_of(socket.pipe())).map_err(String::from);
        let id = event_loop.router.handle_dial(self.clock.read(around.agenda.now), dial, address);
        if let Some((id, socket)) = id.zip(result.ok()) {
            event_loop.adopt(id, socket, per_turn);
            event_loop.stirred.insert(socket);
        }
        self.wake(&mut around.agenda);
    }

    pub(super) fn operate<T>(&mut self, agenda: &mut Agenda, command: impl FnOnce(&mut Router, Now) -> T) -> Option<T> {
        let Process::Running { event_loop, .. } = &mut self.process else { return None };
        let answer = command(&mut event_loop.router, self.clock.read(agenda.now));
        self.wake(agenda);
        Some(answer)
    }

    pub(super) fn stir(&mut self, socket: Socket, agenda: &mut Agenda) {
        if let Process::Running { event_loop, .. } = &mut self.process {
            event_loop.stirred.insert(socket);
            self.wake(agenda);
        }
    }

    pub(super) fn step_disk(&mut self, job: u64, around: &mut Surroundings) {
        let Some(stepped) = self.disk.step(&mut around.agenda, job) else { return };
        if let Some(step) = stepped.step {
            let (node, lane, failed) = (self.id, stepped.lane, stepped.failed);
            around.observations.push_back(Observation::Disk { node, lane, step, failed });
        }
        let Some((job, result)) = stepped.ended else { return };
        if let Process::Running { event_loop, .. } = &mut self.process {
            event_loop.finished_jobs.push((job, result));
            self.wake(&mut around.agenda);
        } else if let Process::Recovering(mut recovery) = std::mem::replace(&mut self.process, Process::Down) {
            match recovery.handle_disk(job, result) {
                Ok(()) => self.recover(recovery, around),
                Err(error) => {
                    around.agenda.note(format_args!("{} cannot start: {error}", self.id));
                    around.observations.push_back(Observation::FailedToStart(self.id, error));
                }
            }
        }
    }

    fn wake(&mut self, agenda: &mut Agenda) {
        if !std::mem::replace(&mut self.woken, true) {
            agenda.plan(agenda.now + self.random.up_to(self.wake_delay), Due::Turn(self.id));
        }
    }

    /// The router gets a turn only when it has asked for one, so a deadline that it forgets to name is not hidden.
    pub(super) fn check_timeout(&mut self, agenda: &mut Agenda) {
        self.next_check.take_if(|time| *time <= agenda.now);
        match self.deadline {
            Some(deadline) if deadline <= agenda.now => self.wake(agenda),
            Some(deadline) if self.next_check.is_none_or(|time| deadline < time) => {
                self.next_check = Some(deadline);
                agenda.plan(deadline, Due::Timeout(self.id));
            }
            _ => {}
        }
    }

    pub(super) fn turn(&mut self, around: &mut Surroundings) -> Result<(), Violation> {
        let time = around.agenda.now;
        (self.woken, self.deadline) = (false, None);
        let Process::Running { event_loop, stopping } = &mut self.process else { return Ok(()) };
        let progress = event_loop.turn(self.clock.read(time), &mut self.disk, around);
        if *stopping && event_loop.router.is_stopped() {
            require!(self.disk.is_idle(), "{} says that it has stopped, with a disk job still out", self.id);
            self.exit(Halt::Stop, around);
            return Ok(());
        }
        self.deadline = event_loop.router.poll_timeout().map(|deadline| self.clock.time_of(deadline));
        let at_once = !event_loop.stirred.is_empty() || self.deadline.is_some_and(|deadline| deadline <= time);
        self.fruitless_turns = if at_once && !progress { self.fruitless_turns + 1 } else { 0 };
        require!(self.fruitless_turns < SPIN_TURNS, "{} spins: it asks for turn after turn and does nothing", self.id);
        if at_once {
            self.wake(&mut around.agenda);
        } else {
            self.check_timeout(&mut around.agenda);
        }
        Ok(())
    }
}
