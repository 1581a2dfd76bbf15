//! Puts a broker together, in an order that touches nothing until the start is sure to succeed.
//!
//! The binaries and the library both start here. Nothing in it belongs to the process as a whole: signals, the log's
//! destination, limits and the exit status are the caller's.

mod embedded;
mod placement;
mod runtime;
mod stopper;

use std::{path::Path, sync::Arc, thread};

use spinetail_core::{Recovery, Router};

use self::placement::Placement;
pub use self::{
    embedded::{BrokerError, Embedded, Started},
    runtime::{Console, ConsoleContext, Runtime},
    stopper::Stopper,
};
use crate::{
    Operator,
    clock::Clock,
    compression::Deflate,
    config::Config,
    console::{self, Reserved},
    control,
    disk::{self, Lanes, Storage, Volume},
    error::Error,
    event_loop::{Door, Hub, Mailbox, Message, Remote, Worker},
    forward::{Destination, Senders},
    net::{self, Bound, Gate, ListenerAddress, ListenerId},
    process::{Crew, log, open_files, open_files::SocketBudget},
    reload::{self, Reloader, Reloads, Requests},
    scheduler::Scheduler,
};

/// Reads the configuration again, for a reload.
pub(crate) type Load = Box<dyn Fn() -> Result<Config, Error> + Send>;

/// A broker that has yet to start.
pub(crate) struct Blueprint {
    runtime: Runtime,
    config: Arc<Config>,
    storage: Storage,
    load: Option<Load>,
    mailboxes: Arc<[Mailbox]>,
    reloads: Reloads,
    reload_requests: Requests,
    /// The descriptors that are left to the rest of the process.
    spare_files: usize,
}

/// A broker that has recovered and whose ports are open. Dropping it lets all its threads end.
pub(crate) struct Broker {
    runtime: Runtime,
    workers: Vec<Worker>,
    /// The console and the control socket, which last as long as the event loops.
    attendants: Vec<Box<dyn Send>>,
    hub: Arc<Hub>,
    door: Door,
    addresses: Vec<ListenerAddress>,
    mailboxes: Arc<[Mailbox]>,
}

impl Blueprint {
    /// `load` is there if the configuration came from a file.
    pub(crate) fn new(runtime: Runtime, config: Config, storage: Storage, load: Option<Load>) -> Self {
        let mailboxes = (0..config.event_loops()).map(|_| Mailbox::default()).collect();
        let (reloads, reload_requests) = reload::channel();
        Self {
            runtime,
            config: Arc::new(equip(config)),
            storage,
            load,
            mailboxes,
            reloads,
            reload_requests,
            spare_files: 0,
        }
    }

    /// A stop that is asked for during a long recovery is done after it.
    pub(crate) fn stopper(&self) -> Stopper {
        Stopper(Arc::downgrade(&self.mailboxes))
    }

    pub(crate) fn reloads(&self) -> Reloads {
        self.reloads.clone()
    }

    /// Takes the store and the ports, and recovers.
    pub(crate) fn build(self) -> Result<Broker, Error> {
        let Self { runtime, config, storage, load, mailboxes, reloads, reload_requests, spare_files } = self;
        config.notes.iter().for_each(log::note);
        let volume = storage.claim()?;
        let bound = ListenerId::all(&config).map(|id| Bound::new(id, &config)).collect::<Result<Vec<_>, _>>()?;
        let console = Reserved::new(runtime, &config)?;
        let spare_files = spare_files + console.as_ref().map_or(0, Reserved::open_files);
        let (threads, file_limit) = (mailboxes.len(), open_files::limit());
        let budget = SocketBudget::new(file_limit, spare_files + reserved_files(runtime, &config))?;
        let (program, version) = (runtime.program, env!("CARGO_PKG_VERSION"));
        tracing::info!("{program} {version} starting as router {:?}, with {storage}", config.router.name);
        tracing::info!("event loops: {threads}; {file_limit} open files allow {} connections", budget.capacity());

        let mut clock = Clock::start();
        let router = recover(&volume, &config, &mut clock)?;
        let lanes = Lanes::start(volume, {
            let first = Arc::clone(&mailboxes);
            move |job, result| first[0].post(Message::DiskDone(job, result))
        })?;
        let hub = Arc::new(Hub::new(router, Arc::clone(&config), clock.read(), lanes, Arc::clone(&mailboxes)));
        let remote = Remote::new(Arc::clone(&hub), clock);
        let operator = Operator::new(remote.clone(), reloads);
        let mut broker = Broker {
            runtime,
            workers: Vec::new(),
            attendants: Vec::new(),
            door: Door::new(&hub, clock),
            addresses: bound.iter().flat_map(Bound::addresses).collect(),
            hub,
            mailboxes: Arc::clone(&mailboxes),
        };

        remote.senders().install(Senders::prepare(&config.destinations, &remote)?);
        let scheduler = Scheduler::start(Arc::clone(&config), remote.clone())?;
        let load = move || load.as_ref().ok_or(Error::NoConfigFile).and_then(|load| load()).map(equip);
        let rules = console::Rules::default();
        rules.follow(&config);
        Reloader { load, config: Arc::clone(&config), remote, scheduler, console: rules.clone() }
            .start(reload_requests)?;
        if let Some(path) = storage.path() {
            broker.attend(path, operator, console, rules)?;
        }

        let listeners = bound.into_iter().map(Bound::listen).collect::<Result<_, _>>()?;
        let placement = Placement::new(&config, threads);
        let gate = Gate::new(config, budget, move |arrival| {
            mailboxes[placement.choose(&arrival)].post(Message::Arrival(arrival));
        });
        let mut entrance = Some((listeners, gate));
        let worker = |index| Worker { hub: Arc::clone(&broker.hub), index, clock, entrance: entrance.take() };
        broker.workers = (0..threads).map(worker).collect();
        Ok(broker)
    }
}

impl Broker {
    /// Opens the ways by which operators reach the broker.
    fn attend(
        &mut self,
        path: &Path,
        mut operator: Operator,
        console: Option<Reserved>,
        rules: console::Rules,
    ) -> Result<(), Error> {
        if let Some(console) = console
            && let Some(started) = console.start(path, rules, operator.clone())?
        {
            operator.console_url = Some(started.url.clone());
            self.attendants.push(Box::new(started));
        }
        match control::serve(path, move |request| control::execute(&operator, request)) {
            Ok(server) => self.attendants.push(Box::new(server)),
            // Some file systems have no sockets, and messages matter more than commands.
            Err(error) => tracing::warn!(
                "commands such as routes will not work: cannot make the control socket in {path:?}: {error}"
            ),
        }
        Ok(())
    }

    /// Serves until it is stopped: the first event loop on this thread, and each other on its own.
    pub(crate) fn run(mut self) -> Result<(), Error> {
        let (runtime, stopper, crew) = (self.runtime, &Stopper(Arc::downgrade(&self.mailboxes)), &Crew::current());
        let serve = move |worker| {
            // One loop's clients would hang if it failed and the others went on.
            (runtime.serve)(worker).inspect_err(|_| stopper.halt()).map_err(Error::EventLoop)
        };
        let mut workers = std::mem::take(&mut self.workers).into_iter();
        let first = workers.next().expect("there is at least one event loop");
        thread::scope(|scope| {
            let start = |worker| {
                let thread = thread::Builder::new().name("event-loop".into());
                thread.spawn_scoped(scope, move || crew.work(|| serve(worker))).map_err(Error::system("start a thread"))
            };
            let others = workers.map(start).collect::<Result<Vec<_>, _>>().inspect_err(|_| stopper.halt())?;
            let result = crew.work(|| serve(first));
            others.into_iter().map(|thread| thread.join().unwrap_or(Err(Error::Panicked))).fold(result, Result::and)
        })?;
        if self.hub.disk_failed() { Err(Error::UncleanStop) } else { Ok(()) }
    }
}

impl Drop for Broker {
    /// The senders and the messages in the mailboxes lead back to the hub, and would keep it alive.
    fn drop(&mut self) {
        self.mailboxes.iter().for_each(Mailbox::close);
        self.hub.abandon_inquiries();
        self.hub.locals.end();
        self.hub.senders.retire();
    }
}

/// Adds what the core cannot have by itself.
fn equip(mut config: Config) -> Config {
    config.router.network.compressor = Some(Arc::new(Deflate));
    config
}

/// The descriptors that clients must leave to the broker.
fn reserved_files(runtime: Runtime, config: &Config) -> usize {
    disk::MAX_OPEN_FILES
        + net::MAX_OPEN_FILES
        + control::MAX_OPEN_FILES
        + config.destinations.iter().map(Destination::open_files).sum::<usize>()
        + config.event_loops() * runtime.open_files
        + net::Endpoint::diallers(config).count() * net::OPEN_FILES_PER_CONNECTOR
}

fn recover(volume: &Volume, config: &Config, clock: &mut Clock) -> Result<Router, Error> {
    let mut seed = [0; 16];
    getrandom::fill(&mut seed).map_err(std::io::Error::from).map_err(Error::system("draw a random seed"))?;
    let mut recovery = Recovery::new(config.router.clone(), u128::from_le_bytes(seed), volume.list()?);
    volume.recover(&mut recovery)?;
    let mut router = recovery.finish(clock.read());
    std::iter::from_fn(|| router.poll_event()).for_each(|event| log::event(&event));
    Ok(router)
}
