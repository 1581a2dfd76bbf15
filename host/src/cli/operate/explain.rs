//! `explain`: where a message would go, and who may send and get it.

use spinetail_core::inspect::{Explanation, Permission, Query, Recipient, RecipientKind};

use super::Broker;
use crate::{
    cli::show::{self, abridge, count, path},
    error::Error,
};

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Options {
    /// The topic, without wildcards
    topic: String,
    /// Also show whether this user may publish and subscribe to it, and why
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// The user's client id, for grants that depend on it
    #[arg(long, value_name = "ID", requires = "user")]
    client: Option<String>,
    #[command(flatten)]
    broker: Broker,
}

pub(super) fn explain(Options { topic, user, client, broker }: Options) -> Result<(), Error> {
    let explanation: Explanation = broker.get(Query::Explain { topic, user: user.clone(), client_id: client })?;
    broker.print(&explanation, || {
        let Explanation { topic, retained, recipients, total, permissions } = &explanation;
        let retained = if *retained { " It has a retained value." } else { "" };
        let mut parts = vec![format!("Topic {topic:?} has {}.{retained}", count(*total, "subscriber"))];
        if !recipients.is_empty() {
            let headings = ["KIND", "NAME", "QOS", "FILTERS", "QUEUE", "PATH", "A MESSAGE WOULD"];
            parts.push(show::table(headings, recipients.iter().map(recipient_row)));
        }
        if let more @ 1.. = total.saturating_sub(recipients.len() as u64) {
            parts.push(format!("{more} more are not shown."));
        }
        if let Some(user) = user {
            let row = |it: &Permission| {
                [
                    user.clone(),
                    it.right.clone(),
                    if it.allowed { "allowed" } else { "denied" }.into(),
                    it.reason.clone(),
                ]
            };
            parts.push(show::table(["USER", "RIGHT", "VERDICT", "BECAUSE"], permissions.iter().map(row)));
        }
        parts.join("\n\n")
    })
}

fn recipient_row(it: &Recipient) -> [String; 7] {
    let kind = match it.kind {
        RecipientKind::Router => "router",
        RecipientKind::Bridge => "bridge",
        RecipientKind::Forwarder => "forwarder",
        RecipientKind::Shared => "shared",
        RecipientKind::Session => "session",
    };
    let fate = match it {
        Recipient { withheld: Some(reason), .. } => format!("be withheld: {reason}"),
        Recipient { online: true, .. } => "be sent now".into(),
        Recipient { qos: 0, .. } => "be dropped".into(),
        _ => "wait, unless it is QoS 0".into(),
    };
    [kind.into(), it.name.clone(), it.qos.to_string(), abridge(&it.filters), it.queue.clone(), path(&it.path), fate]
}
