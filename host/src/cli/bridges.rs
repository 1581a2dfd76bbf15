//! The commands for a running broker's bridges and dead letters.

use super::{operate::Broker, show};
use crate::{
    control::{Bridge, ControlError, Request, Response},
    error::Error,
};

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Show a running broker's bridges, and what waits for them
    Bridges {
        #[command(flatten)]
        broker: Broker,
    },
    /// Take a bridge out of service or put it back, until the next reload or start
    #[command(subcommand)]
    Bridge(Switch),
    /// Move a dead-letter queue's messages back to the queue that they came from
    Replay {
        /// The dead-letter queue, as `queues` shows it
        queue: String,
        #[command(flatten)]
        broker: Broker,
    },
}

#[derive(Debug, clap::Subcommand)]
pub(super) enum Switch {
    /// Finish what is in flight, disconnect, and keep queueing
    Quiesce(Chosen),
    /// Connect at once, and send what has queued
    Resume(Chosen),
}

#[derive(Debug, clap::Args)]
pub(super) struct Chosen {
    /// The bridge's name, as `bridges` shows it
    name: String,
    #[command(flatten)]
    broker: Broker,
}

pub(super) fn run(command: Command) -> Result<(), Error> {
    match command {
        Command::Bridges { broker } => {
            let bridges = ask(&broker, &Request::Bridges)?;
            let headings = ["NAME", "STATE", "VERSION", "MESSAGES", "DEAD LETTERS", "LAST ERROR"];
            broker.print(&bridges, || show::table(headings, bridges.iter().map(row)))
        }
        Command::Bridge(Switch::Quiesce(chosen)) => switch(chosen, true),
        Command::Bridge(Switch::Resume(chosen)) => switch(chosen, false),
        Command::Replay { queue, broker } => {
            let Response::Replaying { messages } = broker.ask(&Request::Replay { queue: queue.clone() })? else {
                return Err(ControlError::Unexpected.into());
            };
            let result = serde_json::json!({ "queue": queue, "messages": messages });
            broker.print(&result, || format!("replaying {messages} messages from {queue:?}"))
        }
    }
}

fn ask(broker: &Broker, request: &Request) -> Result<Vec<Bridge>, Error> {
    let Response::Bridges(bridges) = broker.ask(request)? else { return Err(ControlError::Unexpected.into()) };
    Ok(bridges)
}

fn row(bridge: &Bridge) -> [String; 6] {
    let Bridge { name, state, version, messages, dead_letters, last_error } = bridge.clone();
    let [version, last_error] = [version, last_error].map(|text| text.unwrap_or("-".into()));
    [name, state, version, messages.to_string(), dead_letters.to_string(), last_error]
}

fn switch(Chosen { name, broker }: Chosen, quiesced: bool) -> Result<(), Error> {
    let bridges = ask(&broker, &Request::SetBridge { name: name.clone(), quiesced })?;
    let bridge = bridges.iter().find(|bridge| bridge.name == name).ok_or(ControlError::Unexpected)?;
    let state = if quiesced { &bridge.state } else { "in service" };
    broker.print(bridge, || format!("bridge {name:?} is {state}, and {} messages wait for it", bridge.messages))
}
