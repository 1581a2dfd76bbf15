//! `bench`: the flags of the load generator, its progress bar and its report.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use clap::{Args, ValueEnum, builder::RangedU64ValueParser, value_parser};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use spinetail_core::Password;
use spinetail_proto_mqtt::topic;

use crate::{
    bench::{Fleet, Pace, Plan, STAMP_BYTES, Shape, Tally},
    client::{self, QoS, Version},
    config::Connection,
    error::Error,
    process::open_files,
    transport::{ClientTls, ClientTransport, Roots, Store, Target},
};

/// Each takes a counter, and at worst a topic name.
const MAX_STREAMS: usize = 10_000_000;
const PERCENTILES: [(&str, f64); 5] = [("p50", 50.0), ("p90", 90.0), ("p99", 99.0), ("p99.9", 99.9), ("max", 100.0)];

#[derive(Debug, Args)]
pub(super) struct Options {
    /// The broker's host
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// Its port [default: 1883, or 8883 with TLS]
    #[arg(short, long, value_parser = value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// The user name
    #[arg(short, long)]
    username: Option<String>,
    /// The password, which other users of this machine can see
    #[arg(short = 'P', long, requires = "username", allow_hyphen_values = true)]
    password: Option<String>,
    /// The version of MQTT
    #[arg(short = 'V', long, value_name = "VERSION", default_value = "5")]
    protocol_version: Protocol,
    /// Use TLS, and trust the system's authorities
    #[arg(long)]
    tls: bool,
    /// Use TLS, and trust the authorities in this file
    #[arg(long, value_name = "FILE")]
    cafile: Option<PathBuf>,
    /// Use WebSocket [default path: /mqtt]
    #[arg(long, value_name = "PATH", num_args = 0..=1, default_missing_value = "/mqtt")]
    websocket: Option<String>,
    /// Who hears whom
    #[arg(long, default_value = "pairs")]
    shape: Shape,
    /// The number of publishers
    #[arg(long, value_name = "N", default_value = "1", value_parser = count(1, 1_000_000))]
    publishers: usize,
    /// The number of subscribers, with --shape all [default: 1]
    #[arg(long, value_name = "N", value_parser = count(1, 1_000_000))]
    subscribers: Option<usize>,
    /// The QoS of messages and subscriptions
    #[arg(short, long, default_value = "0", value_parser = value_parser!(u8).range(..=2))]
    qos: u8,
    /// The size of a payload
    #[arg(long, value_name = "BYTES", default_value = "64", value_parser = count(STAMP_BYTES as u64, 250 << 20))]
    size: usize,
    /// The number of topics that each publisher goes through
    #[arg(long, value_name = "N", default_value = "1", value_parser = count(1, 1_000_000))]
    topics: usize,
    /// The first levels of every topic
    #[arg(long, value_name = "TOPIC", default_value = "bench")]
    prefix: String,
    /// The number of further wildcard subscriptions, which match nothing
    #[arg(long, value_name = "N", default_value = "0", value_parser = count(0, 10_000_000))]
    idle_filters: usize,
    /// Use persistent sessions, and remove them afterwards
    #[arg(long)]
    persistent: bool,
    /// How many messages each publisher keeps on their way
    #[arg(long, value_name = "N", default_value = "100", value_parser = value_parser!(u32).range(1..))]
    window: u32,
    /// Send this many messages a second in all, whatever has arrived
    #[arg(long, value_name = "N", conflicts_with = "window", value_parser = value_parser!(u32).range(1..))]
    rate: Option<u32>,
    /// How long to send
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = seconds)]
    duration: Duration,
    /// How long to wait for a connection, and for the last messages
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    timeout: Duration,
    /// Print the result as one line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Protocol {
    #[value(name = "5")]
    V5,
    #[value(name = "311", alias = "3.1.1")]
    V311,
    #[value(name = "31", alias = "3.1")]
    V31,
}

fn count(least: u64, most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=most)
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("must be from 0.001 to 86400")
}

impl Options {
    fn plan(&self) -> Result<Plan, String> {
        topic::validate_name(self.prefix.as_bytes()).map_err(|error| format!("--prefix: {error}"))?;
        let subscribers = match (self.shape, self.subscribers) {
            (Shape::All, subscribers) => subscribers.unwrap_or(1),
            (Shape::Pairs, Some(subscribers)) if subscribers != self.publishers => {
                return Err("pairs have one subscriber for each publisher; give --shape all".into());
            }
            (Shape::Pairs, _) => self.publishers,
        };
        let plan = Plan {
            shape: self.shape,
            publishers: self.publishers,
            subscribers,
            topics: self.topics,
            idle_filters: self.idle_filters,
            prefix: self.prefix.clone(),
            qos: QoS::from_bits(self.qos).unwrap_or_default(),
            payload_bytes: self.size,
            is_persistent: self.persistent,
            pace: self.rate.map_or(Pace::Window(self.window), Pace::Rate),
            duration: self.duration,
        };
        if plan.streams() > MAX_STREAMS {
            return Err(format!("publishers times their topics times their subscribers must be {MAX_STREAMS} at most"));
        }
        Ok(plan)
    }

    fn connection(&self) -> Result<Connection, String> {
        let has_tls = self.tls || self.cafile.is_some();
        let port = self.port.unwrap_or(if has_tls { 8883 } else { 1883 });
        let websocket = self.websocket.as_ref().map(|path| {
            Target::new(&self.host, port, has_tls, path)
                .ok_or("the path of --websocket must start with /, and it and the host be ASCII with no spaces")
        });
        Ok(Connection {
            host: self.host.clone(),
            port,
            transport: ClientTransport {
                tls: has_tls.then(|| self.client_tls()).transpose()?,
                websocket: websocket.transpose()?,
            },
            version: Some(match self.protocol_version {
                Protocol::V5 => Version::V5,
                Protocol::V311 => Version::V311,
                Protocol::V31 => Version::V31,
            }),
            user: self.username.clone(),
            password: self.password.as_deref().map(|password| Password(password.into())),
            delivery_timeout: self.timeout,
            ..Connection::default()
        })
    }

    fn client_tls(&self) -> Result<ClientTls, String> {
        let roots = match &self.cafile {
            None => Roots::of_the_system().ok_or("the system has no trusted certificates; give --cafile")?,
            Some(path) => {
                let bytes = fs::read(path).map_err(|error| format!("cannot read {path:?}: {error}"))?;
                let store = Store::read(&bytes, "").map_err(|error| format!("{path:?}: {error}"))?;
                Roots::new(&store).map_err(|error| format!("{path:?}: {error}"))?
            }
        };
        ClientTls::new(&self.host, roots, None).map_err(|error| error.to_string())
    }
}

pub(super) fn bench(options: &Options) -> Result<ExitCode, Error> {
    let (plan, connection) = (options.plan().map_err(Error::Config)?, options.connection().map_err(Error::Config)?);
    // If the limit stays, the first connection beyond it says so.
    open_files::raise_limit();

    let placed = |fault| Error::from(client::Error { place: connection.address(), fault });
    let mut fleet = Fleet::new(&connection, &plan).map_err(placed)?;
    let tally = fleet.connect().and_then(|()| send(&mut fleet, &plan)).map_err(placed);
    let outcome = tally.and_then(|tally| report(&plan, &tally, options.json));
    if let Err(fault) = fleet.close() {
        say(&format!("warning: sessions whose ids start with \"bench\" may be left on the broker: {fault}"));
    }
    outcome
}

fn send(fleet: &mut Fleet<'_>, plan: &Plan) -> Result<Tally, client::Fault> {
    say(&format!("{} clients are connected; sending for {:?}", plan.publishers + plan.subscribers, plan.duration));
    // It draws nothing unless standard error is a terminal.
    let bar = ProgressBar::new(plan.duration.as_millis() as u64);
    bar.set_style(ProgressStyle::with_template("{bar:40} {percent:>3}% {msg}").expect("the template is valid"));
    let tally = fleet.run(|elapsed, delivered| {
        bar.set_message(format!("{delivered} delivered"));
        bar.set_position(elapsed.as_millis() as u64);
    });
    bar.finish_and_clear();
    tally
}

fn report(plan: &Plan, tally: &Tally, as_json: bool) -> Result<ExitCode, Error> {
    let Tally { sent, unsent, unacknowledged, delivered, lost, duplicated, reordered, .. } = *tally;
    let forbidden_repeats = if plan.qos == QoS::AtLeastOnce { 0 } else { duplicated };
    let is_clean = delivered > 0 && [unsent, unacknowledged, lost, reordered, forbidden_repeats] == [0; 5];
    let seconds = tally.elapsed.as_secs_f64();
    let rate = delivered as f64 / seconds;
    let micros = PERCENTILES.map(|(name, share)| (name, tally.latency_nanos.value_at_percentile(share) as f64 / 1e3));
    if as_json {
        let latency = serde_json::Map::from_iter(micros.map(|(name, micros)| (name.into(), micros.into())));
        let result = json!({
            "clean": is_clean, "seconds": seconds, "sent": sent, "delivered": delivered, "delivered_per_second": rate,
            "lost": lost, "duplicated": duplicated, "reordered": reordered, "unacknowledged": unacknowledged,
            "unsent": unsent, "latency_us": latency,
        });
        super::print(&[result.to_string()])?;
    } else {
        let latency = micros.map(|(name, micros)| format!("{name} {micros:.0}")).join(", ");
        super::print(&[
            format!("sent        {sent} ({unacknowledged} unacknowledged, {unsent} more due)"),
            format!("delivered   {delivered} in {seconds:.2} s, {rate:.0} a second"),
            format!("latency µs  {latency}"),
            format!("faults      {lost} lost, {duplicated} duplicated, {reordered} out of order"),
        ])?;
    }
    if !is_clean {
        say("error: not every message went through once and in order; check the broker's log and its queue limits");
    }
    Ok(if is_clean { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn say(line: &str) {
    // The result does not depend on anyone reading this.
    let _ = writeln!(io::stderr(), "{line}");
}
