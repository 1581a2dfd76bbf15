//! The flags of `bench`, and the checks that turn them into a plan.

use std::time::Duration;

use clap::{Args, builder::RangedU64ValueParser, value_parser};
use spinetail_proto_mqtt::topic;

use crate::{
    bench::{Brokers, Extent, Pace, Plan, STAMP_BYTES, Shape},
    cli::target::{Target, qos, usage},
    client::{QoS, Version},
    config::Connection,
    error::Error,
};

/// Each takes a counter, and at worst a topic name.
const MAX_STREAMS: usize = 10_000_000;

#[derive(Debug, Args)]
#[command(next_help_heading = "Clients")]
pub(in crate::cli) struct Options {
    /// Who hears whom
    #[arg(long, default_value = "pairs")]
    shape: Shape,
    /// The number of publishers
    #[arg(long, value_name = "N", default_value = "1", value_parser = count(1, 1_000_000))]
    publishers: usize,
    /// The number of subscribers, with --shape all or shared [default: 1]
    #[arg(long, value_name = "N", value_parser = count(1, 1_000_000))]
    subscribers: Option<usize>,
    /// The number of further clients, which subscribe to a silent topic and stay
    #[arg(long, value_name = "N", default_value = "0", value_parser = count(0, 1_000_000))]
    idle_clients: usize,
    /// The number of further clients, which subscribe to a silent topic and leave
    #[arg(long, value_name = "N", default_value = "0", value_parser = count(0, 10_000_000))]
    visitors: usize,
    /// How many clients connect at a time
    #[arg(long, value_name = "N", default_value = "32", value_parser = count(1, 100_000))]
    handshakes: usize,
    /// The number of further wildcard subscriptions, which match nothing
    #[arg(long, value_name = "N", default_value = "0", value_parser = count(0, 10_000_000))]
    idle_filters: usize,
    /// Make and end this many subscriptions a second while sending
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    churn: Option<u32>,
    /// Use persistent sessions
    #[arg(long)]
    persistent: bool,
    /// Have the subscribers come after the sending, for a backlog (--persistent) or retained values (--retain)
    #[arg(long)]
    late: bool,
    /// Leave sessions and retained values on the broker
    #[arg(long)]
    keep: bool,
    /// Spread the publishers over the brokers on these ports
    #[arg(long, value_name = "PORT,...", value_delimiter = ',', value_parser = value_parser!(u16).range(1..))]
    publisher_ports: Vec<u16>,
    /// Spread all other clients over the brokers on these ports
    #[arg(long, value_name = "PORT,...", value_delimiter = ',', value_parser = value_parser!(u16).range(1..))]
    subscriber_ports: Vec<u16>,
    /// Connect all but the publishers to this host, with the same login
    #[arg(long, value_name = "HOST", requires = "host", conflicts_with_all = ["url", "connection"])]
    subscriber_host: Option<String>,

    /// The QoS of messages and subscriptions
    #[arg(short, long, default_value = "0", value_parser = qos, help_heading = "Messages")]
    qos: QoS,
    /// The size of a payload. Below 24, messages are only counted.
    #[arg(long, value_name = "BYTES", default_value = "64", value_parser = count(0, 250 << 20))]
    #[arg(help_heading = "Messages")]
    size: usize,
    /// The number of topics that each publisher goes through
    #[arg(long, value_name = "N", default_value = "1", value_parser = count(1, 1_000_000), help_heading = "Messages")]
    topics: usize,
    /// The first levels of every topic [default: the topic of --url, or bench]
    #[arg(long, value_name = "TOPIC", help_heading = "Messages")]
    prefix: Option<String>,
    /// Send a content type, an expiry and this many user properties
    #[arg(long, value_name = "N", default_value = "0", value_parser = count(0, 1000), help_heading = "Messages")]
    properties: usize,
    /// Use and allow this many topic aliases on each connection
    #[arg(long, value_name = "N", default_value = "0", help_heading = "Messages")]
    aliases: u16,
    /// Send retained messages
    #[arg(long, help_heading = "Messages")]
    retain: bool,

    /// How many messages each publisher keeps on their way
    #[arg(long, value_name = "N", default_value = "100", value_parser = value_parser!(u32).range(1..))]
    #[arg(help_heading = "Run")]
    window: u32,
    /// Send this many messages a second in all, whatever has arrived
    #[arg(long, value_name = "N", conflicts_with = "window", value_parser = value_parser!(u32).range(1..))]
    #[arg(help_heading = "Run")]
    rate: Option<u32>,
    /// How long to send [default: 5]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Run")]
    duration: Option<Duration>,
    /// In place of a duration: how many messages each publisher sends
    #[arg(long, value_name = "N", conflicts_with = "duration", value_parser = value_parser!(u32).range(1..))]
    #[arg(help_heading = "Run")]
    messages: Option<u32>,
    /// How long to wait while the broker lets nothing happen
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds, help_heading = "Run")]
    timeout: Duration,
    /// Report after each phase, and wait for a line on standard input
    #[arg(long, help_heading = "Run")]
    pub(super) step: bool,
    /// Print results as lines of JSON
    #[arg(long, help_heading = "Run")]
    pub(super) json: bool,

    #[command(flatten)]
    target: Target,
}

fn count(least: u64, most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=most)
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("must be from 0.001 to 86400")
}

impl Options {
    pub(super) fn brokers(&self) -> Result<Brokers, Error> {
        let spread = |target: &Target, ports: &[u16]| -> Result<_, Error> {
            let connection = Connection { delivery_timeout: self.timeout, ..target.connection()? };
            let others = Vec::from_iter(ports.iter().map(|&port| Connection { port, ..connection.clone() }));
            Ok(if others.is_empty() { vec![connection] } else { others })
        };
        let elsewhere = self.subscriber_host.as_deref().map(|host| self.target.on_host(host));
        Ok(Brokers {
            publishers: spread(&self.target, &self.publisher_ports)?,
            subscribers: spread(elsewhere.as_ref().unwrap_or(&self.target), &self.subscriber_ports)?,
        })
    }

    pub(super) fn plan(&self, brokers: &Brokers) -> Result<Plan, Error> {
        let prefix = self.prefix.clone().or(self.target.topic_of_url()?).unwrap_or_else(|| "bench".into());
        topic::validate_name(prefix.as_bytes()).map_err(|error| usage(format!("--prefix: {error}")))?;
        let is_replay = self.late && self.retain;
        let plan = Plan {
            shape: self.shape,
            publishers: self.publishers,
            subscribers: self.subscribers.unwrap_or(if self.shape == Shape::Pairs { self.publishers } else { 1 }),
            idlers: self.idle_clients,
            visitors: self.visitors,
            handshakes_at_once: self.handshakes,
            topics: self.topics,
            idle_filters: self.idle_filters,
            churn: self.churn,
            prefix,
            qos: self.qos,
            payload_bytes: self.size,
            user_properties: self.properties,
            aliases: self.aliases,
            is_retained: self.retain,
            is_persistent: self.persistent,
            is_late: self.late,
            is_kept: self.keep,
            pace: self.rate.map_or(Pace::Window(self.window), Pace::Rate),
            extent: match self.messages {
                Some(each) => Extent::Messages(each.into()),
                None if is_replay => Extent::Messages(self.topics as u64),
                None => Extent::Time(self.duration.unwrap_or(Duration::from_secs(5))),
            },
        };
        let (is_pairs, is_short) = (self.shape == Shape::Pairs, self.size < STAMP_BYTES);
        let is_v5 = matches!(brokers.publishers[0].version, None | Some(Version::V5));
        let has_extent = self.messages.is_some() || self.duration.is_some();
        let mistakes = [
            (is_pairs && plan.subscribers != plan.publishers, "pairs have one subscriber each; give --shape all"),
            (plan.streams() > MAX_STREAMS, "publishers times topics times subscribers must be 10000000 at most"),
            (is_short && (!is_pairs || self.retain), "a --size below 24 works only for pairs, and without --retain"),
            (!is_v5 && (self.properties > 0 || self.aliases > 0), "--properties and --aliases need -V 5"),
            (self.late && !self.persistent && !self.retain, "--late needs --persistent or --retain"),
            (self.late && self.qos == QoS::AtMostOnce, "--late needs --qos 1 or 2"),
            (self.late && brokers.are_several(), "--late works only with one broker"),
            (is_replay && has_extent, "--late with --retain sends one message to each topic; give --topics instead"),
            (is_replay && self.shape == Shape::Shared, "a shared subscription gets no retained values; drop --late"),
        ];
        match mistakes.into_iter().find(|&(is_made, _)| is_made) {
            Some((_, mistake)) => Err(usage(mistake)),
            None => Ok(plan),
        }
    }
}
