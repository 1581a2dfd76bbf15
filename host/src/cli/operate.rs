//! The commands that talk to a running broker.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use serde::Serialize;

use super::show;
use crate::{
    control::{self, ControlError, Queue, Request, Response, Route},
    error::Error,
};

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Show a running broker's routes to other routers
    Routes {
        #[command(flatten)]
        broker: Broker,
        /// With --json, also give routers that are away or only configured, as the table does
        #[arg(long)]
        all: bool,
    },
    /// Show a running broker's queues, and what waits in them
    Queues {
        #[command(flatten)]
        broker: Broker,
    },
    /// Make a running broker read its configuration and certificates again, as SIGHUP does
    Reload {
        #[command(flatten)]
        broker: Broker,
    },
    /// Make a running broker forget a router that is gone for good, and discard the messages that wait for it
    Forget {
        /// The router's name, as `routes` shows it
        router: String,
        #[command(flatten)]
        broker: Broker,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
}

/// Whom to ask, and how to show the answer.
#[derive(Debug, clap::Args)]
pub(super) struct Broker {
    /// The broker's data directory [default: $SPINETAIL_DATA_DIR, or your own broker's, or the service's]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
}

impl Broker {
    pub(super) fn directory(&self) -> Result<PathBuf, Error> {
        super::running_broker(self.data_dir.clone())
    }

    pub(super) fn ask(&self, request: &Request) -> Result<Response, Error> {
        Ok(control::ask(&self.directory()?, request)?)
    }

    pub(super) fn print(&self, for_scripts: &impl Serialize, for_people: impl FnOnce() -> String) -> Result<(), Error> {
        super::print(&[if self.json { show::json(for_scripts) } else { for_people() }])
    }
}

pub(super) fn operate(command: Command) -> Result<(), Error> {
    match command {
        Command::Routes { broker, all } => routes(&broker, all),
        Command::Queues { broker } => queues(&broker),
        Command::Reload { broker } => reload(&broker),
        Command::Forget { router, broker, yes } => forget(&broker, &router, yes),
    }
}

fn routes(broker: &Broker, all: bool) -> Result<(), Error> {
    let Response::Routes(routes) = broker.ask(&Request::Routes)? else { return Err(ControlError::Unexpected.into()) };
    let listed: Vec<_> = routes.iter().filter(|route| all || route.live).collect();
    broker.print(&listed, || show::table(["DESTINATION", "HOPS", "STATE", "INTEREST", "PATH"], routes.iter().map(row)))
}

fn row(route: &Route) -> [String; 5] {
    let (hops, path) = match route.hops {
        0 => ("-".into(), "-".into()),
        hops => (hops.to_string(), route.path.join(" > ")),
    };
    let state = match route {
        Route { live: true, in_use: true, .. } => "in use",
        Route { live: true, .. } => "standby",
        Route { hops: 0, .. } => "configured",
        _ => "away",
    };
    let state = if route.is_static { format!("{state}, static") } else { state.into() };
    [route.destination.clone(), hops, state, route.interest.to_string(), path]
}

fn queues(broker: &Broker) -> Result<(), Error> {
    let Response::Queues(queues) = broker.ask(&Request::Queues)? else { return Err(ControlError::Unexpected.into()) };
    let row = |queue: &Queue| [queue.name.clone(), queue.messages.to_string(), queue.bytes.to_string()];
    broker.print(&queues, || show::table(["NAME", "MESSAGES", "BYTES"], queues.iter().map(row)))
}

fn reload(broker: &Broker) -> Result<(), Error> {
    let Response::Reloaded(reloaded) = broker.ask(&Request::Reload)? else {
        return Err(ControlError::Unexpected.into());
    };
    broker.print(&reloaded, || {
        let warnings = reloaded.warnings.iter().map(|text| format!("warning: {text}"));
        let kept = reloaded.needs_restart.iter().map(|setting| format!("needs a restart: {setting}"));
        let last = if reloaded.changed.is_empty() { "reloaded, and nothing has changed" } else { "reloaded" };
        warnings.chain(reloaded.changed.clone()).chain(kept).chain([last.into()]).collect::<Vec<_>>().join("\n")
    })
}

fn forget(broker: &Broker, router: &str, yes: bool) -> Result<(), Error> {
    if !yes {
        // With no broker there is nothing to ask about.
        broker.ask(&Request::Routes)?;
        confirm(&format!("Forget router {router:?}, and discard every message that waits for it?"))?;
    }
    let Response::Forgotten { messages } = broker.ask(&Request::Forget { router: router.into() })? else {
        return Err(ControlError::Unexpected.into());
    };
    let result = serde_json::json!({ "router": router, "messages": messages });
    broker.print(&result, || format!("forgot router {router:?}, and discarded {messages} messages"))
}

/// Asks on standard error, which keeps standard output for the result.
fn confirm(question: &str) -> Result<(), Error> {
    let mut answer = String::new();
    write!(io::stderr(), "{question} [y/N] ")
        .and_then(|()| io::stdin().read_line(&mut answer))
        .map_err(Error::system("ask for confirmation"))?;
    if matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") { Ok(()) } else { Err(Error::NotConfirmed) }
}
