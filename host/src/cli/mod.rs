//! The command line, which is the same for every runtime.

mod backup;
mod bench;
mod check;
mod console;
mod data_directory;
mod import;
mod manual;
mod messages;
mod operate;
mod passwd;
mod run;
mod show;
mod target;
mod verify;

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::data_directory::{data_directory, running_broker};
use crate::{Runtime, config::Config, error::Error, process::log};

/// A durable MQTT broker and store-and-forward router
#[derive(Debug, Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The form of log lines, which go to standard error
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text", display_order = 10)]
    log_format: log::Format,
    /// The least severe lines to log
    #[arg(long, global = true, value_name = "LEVEL", default_value = "info", ignore_case = true, display_order = 11)]
    log_level: log::Level,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Serve clients until SIGTERM or Ctrl-C
    Run(run::Options),
    /// Check a configuration file, and show the settings that it gives
    Check {
        /// The configuration file
        #[arg(long, value_name = "FILE")]
        config: PathBuf,
    },
    /// Print the hash of a password, which is asked for or read from standard input
    Passwd,
    /// Print the XML for a mosquitto.conf or a zero.config, or copy another broker's retained values
    Import(import::Options),
    #[command(flatten)]
    Messages(Box<messages::Command>),
    #[command(flatten)]
    Operate(operate::Command),
    /// Copy a running broker's store into a new data directory
    Backup(backup::Options),
    /// Print a login link for the running broker's web console
    Console(console::Options),
    /// Put load on any MQTT broker, and measure what it delivers
    #[command(disable_help_flag = true)]
    Bench(Box<bench::Options>),
    /// Work on a data directory that no broker is using
    #[command(subcommand)]
    Store(StoreCommand),
    #[command(flatten)]
    Manual(manual::Command),
}

#[derive(Debug, Subcommand)]
enum StoreCommand {
    /// Read every record and report any damage, changing nothing
    Verify {
        /// The data directory [default: $SPINETAIL_DATA_DIR, or spinetail in the user's data directory]
        #[arg(value_name = "DIR")]
        directory: Option<PathBuf>,
        /// The same as DIR
        #[arg(long, value_name = "DIR", conflicts_with = "directory")]
        data_dir: Option<PathBuf>,
    },
}

/// The whole of a binary's `main`.
pub fn main(runtime: Runtime) -> ExitCode {
    let matches = Arguments::command().name(runtime.program).get_matches();
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let result = match arguments.command {
        Command::Run(options) => {
            log::start(arguments.log_format, arguments.log_level).map(|()| run::run(runtime, options))
        }
        Command::Check { config } => check::check(&config).map(|()| ExitCode::SUCCESS),
        Command::Import(options) => import::import(options),
        Command::Messages(command) => messages::run(*command),
        Command::Backup(options) => backup::backup(&options).map(|()| ExitCode::SUCCESS),
        Command::Bench(options) => bench::bench(&options),
        Command::Manual(command) => {
            manual::write(command, Arguments::command().name(runtime.program)).map(|()| ExitCode::SUCCESS)
        }
        Command::Console(options) => console::console(options).map(|()| ExitCode::SUCCESS),
        Command::Passwd => passwd::passwd().map(|()| ExitCode::SUCCESS),
        Command::Operate(command) => operate::operate(command).map(|()| ExitCode::SUCCESS),
        Command::Store(StoreCommand::Verify { directory, data_dir }) => {
            data_directory(directory.or(data_dir)).and_then(|path| verify::verify(&path)).map(|()| ExitCode::SUCCESS)
        }
    };
    result.unwrap_or_else(|error| {
        // With standard error closed, the exit status is all that can be said.
        let _ = writeln!(io::stderr(), "error: {error}");
        ExitCode::FAILURE
    })
}

fn load(path: &Path) -> Result<Config, Error> {
    Config::load(path).map_err(|error| Error::Config(error.to_string()))
}

fn print(lines: &[String]) -> Result<(), Error> {
    show::print(lines.iter().map(Ok))
}
