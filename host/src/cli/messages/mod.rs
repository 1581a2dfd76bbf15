//! `pub` and `sub`, with the flags of `mosquitto_pub` and `mosquitto_sub`. There `-h` is the host, so help is `--help`.

mod broker;
mod publish;
mod subscribe;

use std::process::ExitCode;

use clap::Subcommand;

use crate::error::Error;

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// Publish messages to a broker
    #[command(disable_help_flag = true)]
    Pub(publish::Options),
    /// Subscribe at a broker, and print the messages
    #[command(disable_help_flag = true)]
    Sub(subscribe::Options),
}

pub(super) fn run(command: Command) -> Result<ExitCode, Error> {
    match command {
        Command::Pub(options) => publish::publish(options).map(|()| ExitCode::SUCCESS),
        Command::Sub(options) => subscribe::subscribe(options),
    }
}
