//! The commands that talk to a running broker.

mod actions;
mod broker;
mod clients;
mod explain;
mod export;
mod listing;
mod neighbours;
mod queues;
mod reload;
mod status;

use spinetail_core::inspect;

pub(super) use self::broker::Broker;
use self::{
    actions::{Consent, Switch},
    listing::{Search, Selection, top_by},
};
use crate::error::Error;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Show at a glance who is connected, what waits and what was dropped
    Status(Search),
    /// List the clients that are connected
    #[command(mut_arg("top", top_by(&["messages", "age", "received", "sent", "rate"])))]
    Connections(Selection),
    /// List the clients' sessions, with their filters
    Sessions(Selection),
    /// List the clients' subscriptions, and how much each has matched
    #[command(mut_arg("top", top_by(&["sent", "rate"])))]
    Subscriptions {
        #[command(flatten)]
        selection: Selection,
        /// Only those of the client with exactly this id
        #[arg(long, value_name = "ID")]
        client: Option<String>,
    },
    /// List the links to neighbouring routers, and the connectors that have none
    Links(Search),
    /// List the routes to other routers, and what waits for each
    Routes {
        #[command(flatten)]
        search: Search,
        /// With --json, also give routers that are away or only configured, as the table does
        #[arg(long)]
        all: bool,
    },
    /// List the bridges to other MQTT brokers
    Bridges(Search),
    /// List the forwarders to Kafka and REST
    Forwarders(Search),
    /// List the queues, and what waits in them
    #[command(mut_arg("top", top_by(&["messages", "bytes", "age"])))]
    Queues(Selection),
    /// List the retained values
    Retained(queues::Retained),
    /// Show who would get a message on a topic, by which path, and which grant decides
    Explain(explain::Options),
    /// Show a queue's oldest messages, which stay in it
    Browse(queues::Browse),
    /// Write all of a queue's messages as lines of JSON. They stay in the queue
    Export(export::Options),
    /// Move dead letters back to where they came from, or copy any other queue into another
    Replay {
        /// The queue, as `queues` shows it
        queue: String,
        /// The queue that is to get them [default for dead letters: the one that they came from]
        #[arg(long, value_name = "QUEUE")]
        into: Option<String>,
        #[command(flatten)]
        broker: Broker,
    },
    /// Discard every message in a queue
    Purge {
        /// The queue, as `queues` shows it
        queue: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// Close a client's connection, which publishes its will
    Disconnect {
        /// The client's id, as `connections` shows it
        client: String,
        #[command(flatten)]
        broker: Broker,
    },
    /// Disconnect a client, and discard its subscriptions and messages
    DeleteSession {
        /// The client's id, as `sessions` shows it
        client: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// Forget a router that is gone for good, and discard the messages that wait for it
    Forget {
        /// The router's name, as `routes` shows it
        router: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// Turn a connector on or off, until its schedule, a reload or a start says otherwise
    #[command(subcommand)]
    Connector(Switch),
    /// Turn a bridge on or off, until the next reload or start
    #[command(subcommand)]
    Bridge(Switch),
    /// Turn a forwarder (a route to Kafka or REST) on or off, until the next reload or start
    #[command(subcommand, alias = "route")]
    Forwarder(Switch),
    /// Read the configuration and certificates again, as SIGHUP does
    Reload(Broker),
}

pub(super) fn operate(command: Command) -> Result<(), Error> {
    use inspect::Command::{SetBridge, SetConnector, SetForwarder};
    match command {
        Command::Status(search) => status::status(&search),
        Command::Connections(selection) => clients::connections(&selection),
        Command::Sessions(selection) => clients::sessions(&selection),
        Command::Subscriptions { selection, client } => clients::subscriptions(&selection, client.as_deref()),
        Command::Links(search) => neighbours::list::<inspect::Link, _>(&search),
        Command::Routes { search, all } => neighbours::routes(&search, all),
        Command::Bridges(search) => neighbours::list::<inspect::Bridge, _>(&search),
        Command::Forwarders(search) => neighbours::list::<inspect::Forwarder, _>(&search),
        Command::Queues(selection) => queues::queues(&selection),
        Command::Retained(options) => queues::retained(&options),
        Command::Explain(options) => explain::explain(options),
        Command::Browse(options) => queues::browse(&options),
        Command::Export(options) => export::export(options),
        Command::Replay { queue, into, broker } => actions::replay(&broker, &queue, into),
        Command::Purge { queue, consent } => actions::purge(&consent, &queue),
        Command::Disconnect { client, broker } => actions::disconnect(&broker, &client),
        Command::DeleteSession { client, consent } => actions::delete_session(&consent, &client),
        Command::Forget { router, consent } => actions::forget(&consent, &router),
        Command::Connector(switch) => switch.flip("connector", |name, enabled| SetConnector { name, enabled }),
        Command::Bridge(switch) => switch.flip("bridge", |name, enabled| SetBridge { name, enabled }),
        Command::Forwarder(switch) => switch.flip("forwarder", |name, enabled| SetForwarder { name, enabled }),
        Command::Reload(broker) => reload::reload(&broker),
    }
}
