//! The readable story of a run, and a fingerprint of it. Text is only built when it is asked for.

use std::{
    fmt::{self, Write},
    time::Duration,
};

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// What happened in a [`World`](crate::World), in order.
#[derive(Debug, Default)]
pub struct Trace {
    text: Option<String>,
    fingerprint: u64,
}

impl Trace {
    /// A trace that keeps its text. The default one keeps only the fingerprint.
    pub fn with_text() -> Self {
        Self { text: Some(String::new()), fingerprint: 0 }
    }

    /// One line for each thing that happened.
    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// The last `lines` lines of the text.
    pub fn tail(&self, lines: usize) -> &str {
        let text = self.text();
        &text[text.rmatch_indices('\n').nth(lines).map_or(0, |(at, _)| at + 1)..]
    }

    /// A hash of every byte that a router sent or wrote, and when.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    pub(crate) fn note(&mut self, time: Duration, what: fmt::Arguments<'_>) {
        if let Some(text) = &mut self.text {
            // Writing to a string cannot fail.
            let _ = writeln!(text, "{:>5}.{:06} {what}", time.as_secs(), time.subsec_micros());
        }
    }

    pub(crate) fn absorb(&mut self, time: Duration, bytes: &[u8]) {
        self.fingerprint = xxh3_64_with_seed(bytes, self.fingerprint ^ time.as_micros() as u64);
    }
}

/// A broken promise, in words.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Violation(pub String);

/// Returns a [`Violation`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::trace::Violation(format!($($message)+)));
        }
    };
}
pub(crate) use require;
