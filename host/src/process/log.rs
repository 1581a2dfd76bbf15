//! The log: `tracing` events as text or JSON lines on standard error.

use std::{
    env, fmt,
    io::{self, IsTerminal},
    mem,
    sync::Mutex,
    time::{Duration, Instant},
};

use spinetail_core::{Event, Severity};
use tracing::level_filters::LevelFilter;

use super::{log_queue::LogQueue, spawn};
use crate::{error::Error, lock};

/// How long an exit waits for a reader that takes no more.
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

/// The least time between two lines from one [`Throttle`].
const THROTTLE_INTERVAL: Duration = Duration::from_secs(5);

static QUEUE: LogQueue = LogQueue::new();

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum Level {
    Error,
    #[value(alias = "warning")]
    Warn,
    Info,
    Debug,
    Trace,
}

/// Call it once.
pub(crate) fn start(format: Format, level: Level) -> Result<(), Error> {
    spawn("log", || {
        loop {
            QUEUE.write_batch(&mut io::stderr(), |lines| {
                tracing::error!("dropped {lines} log lines that standard error did not take in time");
            });
        }
    })?;
    let level = match level {
        Level::Error => LevelFilter::ERROR,
        Level::Warn => LevelFilter::WARN,
        Level::Info => LevelFilter::INFO,
        Level::Debug => LevelFilter::DEBUG,
        Level::Trace => LevelFilter::TRACE,
    };
    let colour = io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let builder = tracing_subscriber::fmt().with_writer(|| &QUEUE).with_max_level(level).with_target(false);
    match format {
        Format::Text => builder.with_ansi(colour).init(),
        Format::Json => builder.json().flatten_event(true).init(),
    }
    Ok(())
}

/// Gives the queued lines a short time to be written, before the process ends.
pub(crate) fn flush() {
    QUEUE.drain(FLUSH_PATIENCE);
}

/// Tells the operator something about the configuration.
pub(crate) fn note(note: &crate::config::Note) {
    if note.warning {
        tracing::warn!("{}", note.text);
    } else {
        tracing::info!("{}", note.text);
    }
}

pub(crate) fn event(event: &Event) {
    match event.severity() {
        Severity::Debug => tracing::debug!("{event}"),
        Severity::Info => tracing::info!("{event}"),
        Severity::Warning => tracing::warn!("{event}"),
        Severity::Error => tracing::error!("{event}"),
    }
}

/// One kind of warning that strangers can cause as often as they like.
#[derive(Debug)]
pub(crate) struct Throttle(Mutex<(Option<Instant>, u64)>);

impl Throttle {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new((None, 0)))
    }

    pub(crate) fn warn(&self, message: fmt::Arguments<'_>) {
        match self.pass(Instant::now()) {
            None => {}
            Some(0) => tracing::warn!("{message}"),
            Some(skipped) => tracing::warn!("{message} (and {skipped} more like it since the last such line)"),
        }
    }

    /// If a line is due, how many were skipped before it.
    fn pass(&self, now: Instant) -> Option<u64> {
        let (quiet_until, skipped) = &mut *lock(&self.0);
        if quiet_until.is_some_and(|until| now < until) {
            *skipped += 1;
            return None;
        }
        *quiet_until = Some(now + THROTTLE_INTERVAL);
        Some(mem::take(skipped))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_throttle_passes_one_line_per_interval_and_counts_the_rest() {
        let (throttle, start) = (Throttle::new(), Instant::now());
        let passed = [0, 1, 4, 5, 6, 60].map(|seconds| throttle.pass(start + Duration::from_secs(seconds)));
        assert_eq!(passed, [Some(0), None, None, Some(2), None, Some(1)]);
    }
}
