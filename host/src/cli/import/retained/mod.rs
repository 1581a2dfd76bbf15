//! `import retained`: copies the retained values of any MQTT broker to another.
//!
//! A broker may silently drop most of what one wildcard subscription brings at QoS 1 and 2. So the topics are listed
//! first, at QoS 0, and the values are then fetched by name, which also shows any that is missing.

mod count;
mod list;
mod reader;

use std::{
    io::{self, Write},
    process::ExitCode,
    time::{Duration, Instant},
};

use clap::Args;
use spinetail_proto_mqtt::topic;

use self::{list::List, reader::Reader};
use crate::{
    cli::{
        print,
        target::{Destination, Target, usage},
    },
    client::{self, Client, Fault, Message, QoS, Session, Version},
    error::Error,
};

/// How many topics are named as not copied.
const MAX_NAMED: u64 = 20;
const PROGRESS_PERIOD: Duration = Duration::from_secs(10);

#[derive(Debug, Args)]
pub(super) struct Options {
    /// A filter for the topics to copy, which may be repeated [default: #, which leaves out topics that start with $]
    #[arg(short, long, value_name = "FILTER")]
    topic: Vec<String>,
    /// The client id at the source [default: one that nobody else has]
    #[arg(short, long)]
    id: Option<String>,
    /// How long a broker must send no value before it is taken to have no more
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = clap::value_parser!(u16).range(1..))]
    silence: u16,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    source: Target,
}

#[derive(Default)]
struct Tally {
    by_qos: [u64; 3],
    bytes: u64,
    /// Sent, but refused or not found afterwards.
    lost: u64,
    named: u64,
}

pub(super) fn copy(options: &Options) -> Result<ExitCode, Error> {
    let (filters, silence) = (options.filters()?, Duration::from_secs(options.silence.into()));
    let destination = options.destination.connection()?;
    let connect_to_destination = || Client::connect(&destination, &Session::default());
    // A wrong destination should show before the long part.
    connect_to_destination()?.disconnect()?;
    let session = Session { client_id: options.id.clone(), ..Session::default() };
    let mut source = Client::connect(&options.source.connection_as(options.id.as_ref())?, &session)?;
    let mut reader = Reader { client: &mut source, silence };

    let list = list(&mut reader, &filters)?;
    let listed = list.count();
    let unseen = if filters == ["#"] { count::unseen(&mut reader, listed)? } else { None };
    let doubt = if unseen.is_none() { ", and have no count from the source to compare that with" } else { "" };
    say(format_args!("found {listed} retained values{doubt}"));

    let (mut target, mut tally) = (connect_to_destination()?, Tally::default());
    if reader.client.version() != Version::V5 || target.version() != Version::V5 {
        say(format_args!("warning: a broker is spoken to in MQTT 3, so no properties or expiry times are copied"));
    }
    let unacknowledged = send_all(&mut reader, list, &mut target, &mut tally)?;
    drop(source);
    Reader { client: &mut target, silence }.fetch(unacknowledged, |value| {
        if let Err(topic) = value {
            tally.lost += 1;
            tally.name(format_args!("{topic:?} cannot be read back; check the user's rights and max-retained-size"));
        }
        Ok(())
    })?;

    let Tally { by_qos: [at_0, at_1, at_2], bytes, lost, .. } = tally;
    let copied = at_0 + at_1 + at_2 - lost;
    let sent = format!("sent {at_0} at QoS 0, {at_1} at QoS 1 and {at_2} at QoS 2, with {bytes} bytes of payload");
    print(&[format!("copied {copied} of {listed} retained values; {sent}")])?;
    if let Some(unseen @ 1..) = unseen {
        return Err(usage(format!(
            "the source says that it has {unseen} more values than it sent; set max_queued_messages 0 in Mosquitto, and \
             check the user's rights; if the others start with $ or have just been deleted, -t '+/#' skips this check"
        )));
    }
    if copied < listed {
        return Err(usage(format!("{} values were not copied; it is safe to run this again", listed - copied)));
    }
    Ok(ExitCode::SUCCESS)
}

impl Options {
    fn filters(&self) -> Result<Vec<String>, Error> {
        let filters = Vec::from_iter(self.topic.iter().cloned().chain(self.source.topic_of_url()?));
        for filter in &filters {
            topic::validate_filter(filter).map_err(|error| usage(format!("{filter:?} is no topic filter: {error}")))?;
            if matches!(filter.split('/').next(), Some("$SYS" | "$share" | "$router")) {
                return Err(usage(format!("{filter:?} cannot be copied, since such topics are each broker's own")));
            }
        }
        Ok(if filters.is_empty() { vec!["#".into()] } else { filters })
    }
}

fn list(reader: &mut Reader<'_>, filters: &[String]) -> Result<List, Error> {
    let mut list = List::new()?;
    for (index, filter) in filters.iter().enumerate() {
        let is_new = |name: &str| !filters[..index].iter().any(|it| topic::matches(it.as_bytes(), name.as_bytes()));
        reader.scan(filter, |value| if is_new(&value.topic) { list.push(value) } else { Ok(()) })?;
    }
    Ok(list)
}

/// Gives the values that were sent at QoS 0, of which the target has said nothing.
fn send_all(reader: &mut Reader<'_>, list: List, target: &mut Client, tally: &mut Tally) -> Result<List, Error> {
    let (mut unacknowledged, mut last_progress) = (List::new()?, Instant::now());
    reader.fetch(list, |value| {
        if last_progress.elapsed() > PROGRESS_PERIOD {
            last_progress = Instant::now();
            say(format_args!("sent {} so far", tally.by_qos.iter().sum::<u64>()));
        }
        match value.map(|value| (target.send(&value), value)) {
            Ok((Ok(()), value)) => return tally.count(&value, &mut unacknowledged),
            Ok((Err(error), _)) if error.fault.leaves_connection_open() => tally.name(format_args!("{error}")),
            Ok((Err(error), _)) => return Err(error.into()),
            Err(topic) => tally.name(format_args!("{topic:?} did not come again; it may have been deleted meanwhile")),
        }
        Ok(())
    })?;
    match target.flush() {
        Err(error @ client::Error { fault: Fault::PublishRefused { count, .. }, .. }) => {
            tally.lost += count;
            say(format_args!("not copied: {error}"));
        }
        flushed => flushed?,
    }
    Ok(unacknowledged)
}

impl Tally {
    fn count(&mut self, sent: &Message, unacknowledged: &mut List) -> Result<(), Error> {
        self.by_qos[sent.qos as usize] += 1;
        self.bytes += sent.payload.len() as u64;
        if sent.qos == QoS::AtMostOnce { unacknowledged.push(sent) } else { Ok(()) }
    }

    fn name(&mut self, problem: std::fmt::Arguments<'_>) {
        self.named += 1;
        if self.named <= MAX_NAMED {
            say(format_args!("not copied: {problem}"));
        }
    }
}

fn say(line: std::fmt::Arguments<'_>) {
    // The copy matters more than the news of it.
    let _ = writeln!(io::stderr(), "{line}");
}
