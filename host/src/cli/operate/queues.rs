//! `queues`, `browse` and `retained`: what the broker holds.

use spinetail_core::inspect::{Backlog, Data, Listing, MAX_PAGE, Message, Messages, Query, Queue, QueueKind};

use super::{
    Broker,
    listing::{Selection, at_least_one, everything, follow, rows},
    neighbours::backlog,
};
use crate::{
    cli::show::{self, or_dash, size, span},
    error::Error,
};

/// How much of a payload a table shows.
const PREVIEW_CHARACTERS: usize = 60;

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Retained {
    /// Only topics with this text, in either case. With a + or a # it is a topic filter
    #[arg(default_value = "", hide_default_value = true)]
    text: String,
    /// The most values to show [default: all]
    #[arg(long, value_name = "N", value_parser = at_least_one())]
    limit: Option<usize>,
    #[command(flatten)]
    broker: Broker,
}

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Browse {
    /// The queue, as `queues` shows it
    queue: String,
    /// Begin at the message with this number
    #[arg(long, value_name = "NUMBER", default_value_t = 0, hide_default_value = true)]
    from: u64,
    /// How many messages to show
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = at_least_one())]
    limit: usize,
    #[command(flatten)]
    broker: Broker,
}

pub(super) fn queues(selection: &Selection) -> Result<(), Error> {
    let queues = selection.fetch(Query::Queues, |it: &Queue| [&it.name, ""])?;
    let headings = ["NAME", "MESSAGES", "SIZE", "OLDEST", "KIND"];
    selection.search.broker.print_list(queues.into_iter().map(Ok), headings, |queue| {
        let kind = match queue.kind {
            QueueKind::Session => "session",
            QueueKind::Temporary => "clean session",
            QueueKind::Shared => "shared subscription",
            QueueKind::Router => "router",
            QueueKind::Bridge => "bridge",
            QueueKind::Forwarder => "forwarder",
            QueueKind::DeadLetters => "dead letters",
        };
        let kind = if queue.replaying { format!("{kind}, replaying") } else { kind.into() };
        let [messages, size, oldest] =
            backlog(Backlog { messages: queue.messages, bytes: queue.bytes, oldest_ms: queue.oldest_ms });
        [queue.name.clone(), messages, size, oldest, kind]
    })
}

pub(super) fn retained(Retained { text, limit, broker }: &Retained) -> Result<(), Error> {
    // No topic has a wildcard in it, so there is no searching for one.
    let filter = text.contains(['+', '#']).then_some(text);
    let limit = limit.unwrap_or(usize::MAX);
    let listing = Listing { limit: limit.min(MAX_PAGE), ..everything(if filter.is_some() { "" } else { text }) };
    let values = rows(broker, listing, |listing| Query::Retained { filter: filter.cloned(), listing });
    broker.print_list(values.take(limit), ["TOPIC", "QOS", "AGE", "SIZE", "PAYLOAD"], |it: &Message| {
        [it.topic.clone(), it.qos.to_string(), span(it.age_ms), size(it.payload_bytes), preview(it)]
    })
}

pub(super) fn browse(Browse { queue, from, limit, broker }: &Browse) -> Result<(), Error> {
    // One character may take four bytes.
    let payload_bytes = (!broker.json).then_some(4 * PREVIEW_CHARACTERS);
    let (mut wanted, mut rest) = (*limit, None);
    let messages = follow(*from, |from| {
        let page: Messages =
            broker.get(Query::Browse { queue: queue.clone(), from, limit: wanted.min(MAX_PAGE), payload_bytes })?;
        (wanted, rest) = (wanted.saturating_sub(page.items.len()), page.next);
        Ok((page.items, page.next.filter(|_| wanted > 0)))
    });
    broker.print_list(messages, ["NUMBER", "AGE", "QOS", "TOPIC", "SIZE", "NOTE", "PAYLOAD"], |it| {
        let note = it.reason.as_deref().or(it.in_flight.then_some("in flight"));
        let (number, qos) = (it.number.to_string(), it.qos.to_string());
        [number, span(it.age_ms), qos, it.topic.clone(), size(it.payload_bytes), or_dash(note), preview(it)]
    })?;
    if let Some(next) = rest.filter(|_| !broker.json) {
        show::remark(&format!("For more, give --from {next}"));
    }
    Ok(())
}

fn preview(message: &Message) -> String {
    let (label, text) = match &message.payload {
        Data::Text(text) => ("", text),
        Data::Base64(text) => ("base64:", text),
    };
    let start = text.char_indices().nth(PREVIEW_CHARACTERS).map_or(&**text, |(end, _)| &text[..end]);
    let is_cut = message.truncated || start.len() < text.len();
    format!("{label}{start}{}", if is_cut { "…" } else { "" })
}
