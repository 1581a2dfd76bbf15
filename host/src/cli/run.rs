//! `run`: puts the broker together, in an order that touches nothing until the start is sure to succeed.

use std::{
    net::SocketAddr,
    num::NonZeroUsize,
    path::PathBuf,
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use spinetail_core::{Recovery, Router};

use super::Runtime;
use crate::{
    clock::Clock,
    compression::Deflate,
    config::Config,
    control,
    disk::{self, Directory, Lanes},
    error::Error,
    event_loop::{Hub, Mailbox, Message, Remote, Worker},
    forward::{Destination, Senders},
    net::{self, Bound, Gate, ListenerId},
    process::{self, log, open_files, open_files::SocketBudget, signals},
    reload::{self, Reloader},
    scheduler::Scheduler,
};

#[derive(Debug, clap::Args)]
pub(super) struct Options {
    /// The configuration file [default: none, which serves 127.0.0.1:1883]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where messages and sessions are stored [default: spinetail in the user's data directory]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The IP address and port to serve, such as 0.0.0.0:1883. Port 0 takes a free one
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// How many threads serve sockets [default: number-selector-tasks, or 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

/// Whatever ends it is told in the log, so that a JSON log stays JSON.
pub(super) fn run(runtime: Runtime, options: Options) -> ExitCode {
    process::abort_on_panic();
    let result = serve(runtime, options);
    match &result {
        Ok(()) => tracing::info!("stopped"),
        Err(error) => tracing::error!("{error}"),
    }
    log::flush();
    if result.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn serve(runtime: Runtime, options: Options) -> Result<(), Error> {
    let config = Arc::new(configure(&options)?);
    config.notes.iter().for_each(log::note);
    let path = super::data_directory(options.data_dir.clone())?;
    let threads = config.event_loops();
    let file_limit = open_files::raise_limit();
    let mailboxes: Arc<[Mailbox]> = (0..threads).map(|_| Mailbox::default()).collect();
    let (reloads, reload_requests) = reload::channel();
    let (first, on_signal) = (Arc::clone(&mailboxes), reloads.clone());
    signals::watch(move || first[0].post(Message::Stop), move || drop(on_signal.request()))?;

    let directory = Directory::claim(&path)?;
    let bound = ListenerId::all(&config).map(|id| Bound::new(id, &config)).collect::<Result<Vec<_>, _>>()?;
    let reserved = disk::MAX_OPEN_FILES
        + net::MAX_OPEN_FILES
        + control::MAX_OPEN_FILES
        + config.destinations.iter().map(Destination::open_files).sum::<usize>()
        + threads * runtime.open_files
        + net::Endpoint::diallers(&config).count() * net::OPEN_FILES_PER_CONNECTOR;
    let budget = SocketBudget::new(file_limit, reserved)?;
    let (program, version) = (runtime.program, env!("CARGO_PKG_VERSION"));
    tracing::info!("{program} {version} starting as router {:?}, with data directory {path:?}", config.router.name);
    tracing::info!("event loops: {threads}; {file_limit} open files allow {} connections", budget.capacity());

    let mut clock = Clock::start();
    let router = recover(&directory, &config, &mut clock)?;
    let lanes = Lanes::start(directory, {
        let first = Arc::clone(&mailboxes);
        move |job, result| first[0].post(Message::DiskDone(job, result))
    })?;
    let hub = Arc::new(Hub::new(router, Arc::clone(&config), clock.read(), lanes, Arc::clone(&mailboxes)));
    let mut remote = Remote::new(Arc::clone(&hub), clock);
    remote.senders().install(Senders::prepare(&config.destinations, &remote)?);
    let scheduler = Scheduler::start(Arc::clone(&config), remote.clone())?;
    let load = move || options.config.as_ref().ok_or(Error::NoConfigFile).and_then(|_| configure(&options));
    Reloader { load, config: Arc::clone(&config), remote: remote.clone(), scheduler }.start(reload_requests)?;
    // Some file systems have no sockets, and messages matter more than commands.
    let _socket_file = control::serve(&path, move |request| control::execute(&mut remote, &reloads, request))
        .inspect_err(|error| {
            tracing::warn!(
                "commands such as routes will not work: cannot make the control socket in {path:?}: {error}"
            );
        });
    let listeners = bound.into_iter().map(Bound::listen).collect::<Result<_, _>>()?;
    let arrivals = AtomicUsize::new(0);
    let gate = Gate::new(config, budget, move |arrival| {
        mailboxes[arrivals.fetch_add(1, Ordering::Relaxed) % threads].post(Message::Arrival(arrival));
    });

    let worker = |index, entrance| Worker { hub: Arc::clone(&hub), index, clock, entrance };
    run_loops(runtime, worker(0, Some((listeners, gate))), (1..threads).map(|index| worker(index, None)))?;
    if hub.disk_failed() { Err(Error::UncleanStop) } else { Ok(()) }
}

fn configure(options: &Options) -> Result<Config, Error> {
    let mut config = options.config.as_deref().map_or_else(|| Ok(Config::default()), super::load)?;
    if let Some(address) = options.listen {
        config.listen_on(address).map_err(|error| Error::Config(error.to_string()))?;
    }
    config.threads = options.threads.and_then(|threads| NonZeroUsize::new(threads.into())).or(config.threads);
    config.router.network.compressor = Some(Arc::new(Deflate));
    Ok(config)
}

fn recover(directory: &Directory, config: &Config, clock: &mut Clock) -> Result<Router, Error> {
    let mut seed = [0; 16];
    getrandom::fill(&mut seed).map_err(std::io::Error::from).map_err(Error::system("draw a random seed"))?;
    let mut recovery = Recovery::new(config.router.clone(), u128::from_le_bytes(seed), directory.list()?);
    directory.recover(&mut recovery)?;
    let mut router = recovery.finish(clock.read());
    std::iter::from_fn(|| router.poll_event()).for_each(|event| log::event(&event));
    Ok(router)
}

/// Runs the first event loop on this thread, and each other on its own.
fn run_loops(runtime: Runtime, first: Worker, others: impl Iterator<Item = Worker>) -> Result<(), Error> {
    let serve = move |worker| {
        if let Err(error) = (runtime.serve)(worker) {
            // Its clients would hang if the other loops went on. All that was acknowledged is on disk.
            tracing::error!("an event loop has failed: {error}");
            log::flush();
            std::process::exit(1);
        }
    };
    let threads = others.map(|worker| process::spawn("event-loop", move || serve(worker)));
    let threads = threads.collect::<Result<Vec<_>, _>>()?;
    serve(first);
    threads.into_iter().for_each(|thread| thread.join().expect("a panic ends the process"));
    Ok(())
}
