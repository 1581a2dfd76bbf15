//! One machine's clocks.
//!
//! Fault model: the monotonic clock runs at the true rate, from a new origin at each start of the process. The wall
//! clock also runs at the true rate, but can be set to anything at any time, such as 1970 at a boot.

use std::time::Duration;

use spinetail_core::Now;

/// The wall clock at the start of a run: 1 January 2030.
pub const START_OF_RUN: Duration = Duration::from_secs(1_893_456_000);

/// A clock that read `reading` at the true time `at`.
#[derive(Clone, Copy, Debug)]
struct Dial {
    at: Duration,
    reading: Duration,
}

impl Dial {
    fn read(self, time: Duration) -> Duration {
        self.reading + (time - self.at)
    }
}

#[derive(Debug)]
pub(crate) struct Clock {
    monotonic: Dial,
    wall: Dial,
}

impl Clock {
    pub(crate) fn new() -> Self {
        let dial = |reading| Dial { at: Duration::ZERO, reading };
        Self { monotonic: dial(Duration::ZERO), wall: dial(START_OF_RUN) }
    }

    pub(crate) fn read(&self, time: Duration) -> Now {
        Now { monotonic: self.monotonic.read(time), wall: self.wall.read(time) }
    }

    pub(crate) fn set_monotonic(&mut self, at: Duration, reading: Duration) {
        self.monotonic = Dial { at, reading };
    }

    pub(crate) fn set_wall(&mut self, at: Duration, reading: Duration) {
        self.wall = Dial { at, reading };
    }

    /// The true time at which the monotonic clock reads `deadline`.
    pub(crate) fn time_of(&self, deadline: Duration) -> Duration {
        self.monotonic.at.saturating_add(deadline.saturating_sub(self.monotonic.reading))
    }
}
