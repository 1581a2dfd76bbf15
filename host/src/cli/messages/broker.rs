//! The flags that `pub` and `sub` share: which broker, and what kind of session.

use std::{ffi::OsString, os::unix::ffi::OsStringExt};

use clap::Args;

use crate::{
    cli::target::{Target, qos},
    client::{Client, Message, QoS, Session},
    error::Error,
};

#[derive(Debug, Args)]
#[command(next_help_heading = "Session")]
pub(super) struct Broker {
    /// The client id [default: one that nobody else has]
    #[arg(short, long)]
    id: Option<String>,
    /// Resume the session, and have the broker keep it
    #[arg(short = 'c', long, requires = "id")]
    disable_clean_session: bool,
    /// How long an MQTT 5 broker keeps it [default: for ever]
    #[arg(short = 'x', long, value_name = "SECONDS", requires = "disable_clean_session")]
    session_expiry_interval: Option<u32>,
    /// The topic of a message that the broker publishes if the connection is lost
    #[arg(long, value_name = "TOPIC")]
    will_topic: Option<String>,
    /// Its payload
    #[arg(long, value_name = "TEXT", requires = "will_topic", allow_hyphen_values = true)]
    will_payload: Option<OsString>,
    /// Its QoS
    #[arg(long, value_name = "QOS", requires = "will_topic", value_parser = qos)]
    will_qos: Option<QoS>,
    /// Retain it
    #[arg(long, requires = "will_topic")]
    will_retain: bool,
    #[command(flatten)]
    pub(super) target: Target,
}

impl Broker {
    pub(super) fn connect(&self) -> Result<Client, Error> {
        let connection = self.target.connection_as(self.id.as_ref())?;
        let will = self.will_topic.as_ref().map(|topic| {
            let payload = self.will_payload.clone().unwrap_or_default().into_vec();
            Message::new(topic, payload).qos(self.will_qos.unwrap_or_default()).retain(self.will_retain)
        });
        let expiry = self.disable_clean_session.then_some(self.session_expiry_interval.unwrap_or(u32::MAX));
        Ok(Client::connect(&connection, &Session { client_id: self.id.clone(), expiry, will })?)
    }
}
