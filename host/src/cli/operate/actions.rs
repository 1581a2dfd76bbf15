//! The commands that change something. Those that discard messages say how many, and ask first.

use std::io::{self, BufRead, IsTerminal, Read, Write};

use serde_json::json;
use spinetail_core::inspect::{Command, Done, Query, Queue, Refusal, Route, Session};

use super::{
    Broker,
    listing::{everything, rows},
};
use crate::{
    cli::show::{self, count, size},
    error::Error,
};

/// Standard input may be a file that is no answer at all.
const MAX_ANSWER_BYTES: u64 = 100;

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Consent {
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    broker: Broker,
}

#[derive(Debug, clap::Subcommand)]
pub(in crate::cli) enum Switch {
    /// Connect, and send what has queued
    #[command(alias = "resume")]
    Enable(Target),
    /// Send nothing more, and keep queueing
    #[command(alias = "quiesce")]
    Disable(Target),
}

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Target {
    /// Its name in the configuration
    name: String,
    #[command(flatten)]
    broker: Broker,
}

impl Switch {
    pub(super) fn flip(self, kind: &str, command: fn(String, bool) -> Command) -> Result<(), Error> {
        let enabled = matches!(self, Self::Enable(_));
        let (Self::Enable(Target { name, broker }) | Self::Disable(Target { name, broker })) = self;
        let Done { .. } = broker.get(command(name.clone(), enabled))?;
        let state = if enabled { "enabled" } else { "disabled" };
        broker.print(&json!({ kind: name, "enabled": enabled }), || format!("{kind} {name:?} is {state}"))
    }
}

pub(super) fn replay(broker: &Broker, queue: &str, into: Option<String>) -> Result<(), Error> {
    let target = into.as_ref().map(|into| format!(" into {into:?}")).unwrap_or_default();
    let Done { messages, running } = broker.get(Command::Replay { queue: queue.into(), into })?;
    broker.print(&json!({ "queue": queue, "messages": messages, "running": running }), || {
        let what = format!("{} from {queue:?}{target}", count(messages, "message"));
        if running {
            format!("replaying {what}; `queues` shows when that has ended")
        } else {
            format!("replayed {what}")
        }
    })
}

pub(super) fn disconnect(broker: &Broker, client: &str) -> Result<(), Error> {
    let Done { .. } = broker.get(Command::Disconnect { client_id: client.into() })?;
    broker.print(&json!({ "client_id": client }), || format!("disconnected client {client:?}"))
}

pub(super) fn purge(consent: &Consent, queue: &str) -> Result<(), Error> {
    consent.obtain(|broker| {
        let Queue { messages, bytes, .. } = broker.get(Query::Queue { name: queue.into() })?;
        Ok((format!("Purge queue {queue:?}"), messages, bytes))
    })?;
    consent.discard(Command::Purge { queue: queue.into() }, ("queue", queue), "purged queue")
}

pub(super) fn delete_session(consent: &Consent, client: &str) -> Result<(), Error> {
    consent.obtain(|broker| {
        let mut similar = rows::<Session>(broker, everything(client), Query::Sessions);
        let session = similar.find(|row| !row.as_ref().is_ok_and(|session| session.client_id != client));
        let session = session.ok_or_else(|| unknown(format!("there is no session of client {client:?}")))??;
        let subscriptions = count(session.subscriptions, "subscription");
        Ok((
            format!("Delete the session of client {client:?} with its {subscriptions}"),
            session.messages,
            session.bytes,
        ))
    })?;
    let command = Command::DeleteSession { client_id: client.into() };
    consent.discard(command, ("client_id", client), "deleted the session of client")
}

pub(super) fn forget(consent: &Consent, router: &str) -> Result<(), Error> {
    consent.obtain(|broker| {
        let route = broker.get::<Vec<Route>>(Query::Routes)?.into_iter().find(|route| route.destination == router);
        let Route { backlog, .. } = route.ok_or_else(|| unknown(format!("no router {router:?} is known")))?;
        Ok((format!("Forget router {router:?}"), backlog.messages, backlog.bytes))
    })?;
    consent.discard(Command::Forget { router: router.into() }, ("router", router), "forgot router")
}

fn unknown(text: String) -> Error {
    Refusal::NotFound(text).into()
}

impl Consent {
    /// `stake` gives what is to be done, and the messages and bytes that it would cost. The question goes to standard
    /// error, which keeps standard output for the result.
    fn obtain(&self, stake: impl FnOnce(&Broker) -> Result<(String, u64, u64), Error>) -> Result<(), Error> {
        if self.yes {
            return Ok(());
        }
        let (action, messages, bytes) = stake(&self.broker)?;
        let mut answer = Vec::new();
        write!(io::stderr(), "{action}, and discard {} ({})? [y/N] ", count(messages, "message"), size(bytes))
            .and_then(|()| io::stdin().lock().take(MAX_ANSWER_BYTES).read_until(b'\n', &mut answer))
            .map_err(Error::system("ask for confirmation"))?;
        // Only a terminal's echo ends the question's line.
        if answer.is_empty() || !io::stdin().is_terminal() {
            show::remark("");
        }
        if answer.is_empty() {
            return Err(Error::NotAnswered);
        }
        let is_yes = matches!(&*answer.trim_ascii().to_ascii_lowercase(), b"y" | b"yes");
        if is_yes { Ok(()) } else { Err(Error::NotConfirmed) }
    }

    fn discard(&self, command: Command, (field, name): (&str, &str), deed: &str) -> Result<(), Error> {
        let Done { messages, .. } = self.broker.get(command)?;
        self.broker.print(&json!({ field: name, "messages": messages }), || {
            format!("{deed} {name:?}, and discarded {}", count(messages, "message"))
        })
    }
}
