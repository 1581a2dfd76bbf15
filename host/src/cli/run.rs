//! `run`: a broker that has the process to itself, with its signals, its limits and its exit status.

use std::{net::SocketAddr, num::NonZeroUsize, path::PathBuf, process::ExitCode};

use crate::{
    Runtime, Storage,
    config::{Config, ConsoleSettings},
    error::Error,
    process::{self, log, open_files, service, signals},
    startup::{Blueprint, Load},
};

#[derive(Debug, clap::Args)]
pub(super) struct Options {
    /// The configuration file [default: none, which serves 127.0.0.1:1883]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where messages and sessions are stored [default: $SPINETAIL_DATA_DIR, or spinetail in the user's data directory]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The IP address and port to serve, such as 0.0.0.0:1883. Port 0 takes a free one
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// The IP address and port of the web console [default: that of sys$mgmt, or with no file 127.0.0.1:18830]
    #[arg(long, value_name = "ADDR")]
    console: Option<SocketAddr>,
    /// Serve no web console, whatever the configuration says
    #[arg(long, conflicts_with = "console")]
    no_console: bool,
    /// How many threads serve sockets [default: number-selector-tasks, or one for each core]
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
    let config = configure(runtime, &options)?;
    let storage = Storage::Directory(super::data_directory(options.data_dir.clone())?);
    let load = options.config.is_some().then(|| Box::new(move || configure(runtime, &options)) as Load);
    let blueprint = Blueprint::new(runtime, config, storage, load);
    let (stopper, reloads) = (blueprint.stopper(), blueprint.reloads());
    let stop = move || {
        service::stopping();
        stopper.stop();
    };
    signals::watch(stop, move || drop(reloads.request()))?;
    open_files::raise_limit();
    let broker = blueprint.build()?;
    service::ready();
    process::resident::release_start_up_code();
    broker.run()
}

fn configure(runtime: Runtime, options: &Options) -> Result<Config, Error> {
    let mut config = options.config.as_deref().map_or_else(|| Ok(Config::default()), super::load)?;
    if let Some(address) = options.listen {
        config.listen_on(address).map_err(|error| Error::Config(error.to_string()))?;
    }
    if let Some(address) = options.console {
        config.console_on(address);
    } else if options.no_console {
        config.console = None;
    } else if options.config.is_none() && runtime.console.is_some() {
        config.console = Some(ConsoleSettings::default());
    }
    config.threads = options.threads.and_then(|threads| NonZeroUsize::new(threads.into())).or(config.threads);
    Ok(config)
}
