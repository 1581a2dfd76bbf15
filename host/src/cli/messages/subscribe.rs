//! `sub`: prints messages, and acknowledges each only once it is printed.

use std::{
    io::{self, Write},
    num::NonZeroU64,
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use clap::Args;
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag,
};
use spinetail_proto_mqtt::topic;

use super::broker::Broker;
use crate::{
    cli::target::{qos, usage},
    client::{Client, Fault, Message, QoS},
    error::Error,
};

/// What `mosquitto_sub -W` exits with.
const TIMED_OUT: u8 = 27;
/// How soon a signal is noticed.
const TICK: Duration = Duration::from_millis(250);

#[derive(Debug, Args)]
pub(in crate::cli) struct Options {
    /// A topic filter, which may be repeated
    #[arg(short, long, value_name = "FILTER", required_unless_present = "url")]
    topic: Vec<String>,
    /// The highest quality of service
    #[arg(short, long, default_value = "0", value_parser = qos)]
    qos: QoS,
    /// Print the topic before each payload
    #[arg(short, long)]
    verbose: bool,
    /// Exit after this many messages
    #[arg(short = 'C', value_name = "COUNT")]
    count: Option<NonZeroU64>,
    /// Exit with status 27 this long after connecting
    #[arg(short = 'W', value_name = "SECONDS")]
    wait: Option<NonZeroU64>,
    /// Exit once the subscriptions are made, as to start a session with -c
    #[arg(short = 'E')]
    exit_when_subscribed: bool,
    /// Print no newline after a payload
    #[arg(short = 'N')]
    no_newline: bool,
    /// Do not print topics that match this filter, which may be repeated
    #[arg(short = 'T', long, value_name = "FILTER")]
    filter_out: Vec<String>,
    /// Do not print retained messages
    #[arg(short = 'R')]
    no_retained: bool,
    #[command(flatten)]
    broker: Broker,
}

pub(super) fn subscribe(mut options: Options) -> Result<ExitCode, Error> {
    options.topic.extend(options.broker.target.topic_of_url()?);
    if options.topic.is_empty() {
        return Err(usage("give a topic, either with -t or at the end of the URL"));
    }
    for filter in options.topic.iter().chain(&options.filter_out) {
        topic::validate_filter(filter).map_err(|error| usage(format!("{filter:?} is no topic filter: {error}")))?;
    }
    let mut client = options.broker.connect()?;
    let start = Instant::now();
    options.subscribe(&mut client)?;
    let is_stopped = stop_flag().map_err(Error::system("handle signals"))?;

    let limit = options.wait.map_or(Duration::MAX, |seconds| Duration::from_secs(seconds.get()));
    let mut left = if options.exit_when_subscribed { 0 } else { options.count.map_or(u64::MAX, NonZeroU64::get) };
    while left > 0 && !is_stopped.load(Ordering::Relaxed) {
        let Some(time) = limit.checked_sub(start.elapsed()) else {
            let _ = writeln!(io::stderr(), "Timed out");
            return Ok(ExitCode::from(TIMED_OUT));
        };
        let Some(message) = client.receive(time.min(TICK))?.filter(|message| options.shows(message)) else { continue };
        if let Err(error) = options.print(&message) {
            client.abort();
            // A reader that has seen enough, such as `head`, is no failure.
            let is_done = error.kind() == io::ErrorKind::BrokenPipe;
            return if is_done { Ok(ExitCode::SUCCESS) } else { Err(Error::system("write to standard output")(error)) };
        }
        left -= 1;
    }
    // Dropping the client disconnects it. All that was asked for is printed, so a failure there is none of the command.
    Ok(ExitCode::SUCCESS)
}

/// The first signal asks for an orderly disconnect, and a second ends the process.
fn stop_flag() -> io::Result<Arc<AtomicBool>> {
    let is_stopped = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, is_stopped.clone())?;
        flag::register(signal, is_stopped.clone())?;
    }
    Ok(is_stopped)
}

impl Options {
    /// A refusal is only a warning while another filter may still bring messages.
    fn subscribe(&self, client: &mut Client) -> Result<(), Error> {
        let mut candidates = self.topic.len();
        for filter in &self.topic {
            match client.subscribe(filter, self.qos) {
                Err(error) if matches!(error.fault, Fault::SubscribeRefused { .. }) && candidates > 1 => {
                    candidates -= 1;
                    let _ = writeln!(io::stderr(), "warning: {error}");
                }
                result => _ = result?,
            }
        }
        Ok(())
    }

    fn shows(&self, message: &Message) -> bool {
        let is_left_out = |filter: &String| topic::matches(filter.as_bytes(), message.topic.as_bytes());
        !(self.no_retained && message.retain || self.filter_out.iter().any(is_left_out))
    }

    /// As `mosquitto_sub` does, which shows an empty message only with its topic.
    fn print(&self, Message { topic, payload, .. }: &Message) -> io::Result<()> {
        let end: &[u8] = if self.no_newline { b"" } else { b"\n" };
        let line = match (self.verbose, payload.is_empty()) {
            (true, false) => [topic.as_bytes(), b" ", payload, end].concat(),
            (true, true) => [topic.as_bytes(), b" (null)", end].concat(),
            (false, false) => [payload, end].concat(),
            (false, true) => return Ok(()),
        };
        let mut output = io::stdout().lock();
        output.write_all(&line).and_then(|()| output.flush())
    }
}
