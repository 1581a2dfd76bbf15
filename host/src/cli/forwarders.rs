//! `forwarders`, and `forwarder enable` and `disable`.

use super::{operate::Broker, show};
use crate::{
    control::{ControlError, Forwarder, Request, Response},
    error::Error,
};

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Show a running broker's forwarders to Kafka and REST, and how they fare
    Forwarders {
        #[command(flatten)]
        broker: Broker,
    },
    /// Turn a running broker's forwarder on or off, until the next reload or start
    #[command(subcommand)]
    Forwarder(Switch),
}

#[derive(Debug, clap::Subcommand)]
pub(super) enum Switch {
    /// Let it send again
    Enable(Target),
    /// Make it send nothing, and keep queueing
    Disable(Target),
}

#[derive(Debug, clap::Args)]
pub(super) struct Target {
    /// The route's name, as `forwarders` shows it
    name: String,
    #[command(flatten)]
    broker: Broker,
}

pub(super) fn operate(command: Command) -> Result<(), Error> {
    match command {
        Command::Forwarders { broker } => {
            let all = ask(&broker, &Request::Forwarders)?;
            let headings = ["NAME", "STATE", "QUEUED", "DEAD", "DELIVERED", "RETRIES", "ERROR"];
            broker.print(&all, || show::table(headings, all.iter().map(row)))
        }
        Command::Forwarder(Switch::Enable(target)) => set(target, true),
        Command::Forwarder(Switch::Disable(target)) => set(target, false),
    }
}

fn set(Target { name, broker }: Target, enabled: bool) -> Result<(), Error> {
    let all = ask(&broker, &Request::SetForwarder { name: name.clone(), enabled })?;
    let state = if enabled { "enabled" } else { "disabled" };
    broker.print(&all.iter().find(|it| it.name == name), || format!("forwarder {name:?} is {state}"))
}

fn ask(broker: &Broker, request: &Request) -> Result<Vec<Forwarder>, Error> {
    let Response::Forwarders(all) = broker.ask(request)? else { return Err(ControlError::Unexpected.into()) };
    Ok(all)
}

fn row(forwarder: &Forwarder) -> [String; 7] {
    let Forwarder { name, enabled, queued, dead_letters, delivered, retries, last_error } = forwarder;
    let state = match (enabled, last_error) {
        (false, _) => "disabled",
        (true, Some(_)) => "failing",
        (true, None) => "enabled",
    };
    let [queued, dead, delivered, retries] = [queued, dead_letters, delivered, retries].map(u64::to_string);
    [name.clone(), state.into(), queued, dead, delivered, retries, last_error.as_deref().unwrap_or("-").into()]
}
