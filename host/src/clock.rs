//! The time of a turn, for the price of one clock read.

use std::time::{Duration, Instant, SystemTime};

use spinetail_core::Now;

/// How long the wall clock is worked out from the monotonic one before it is read again.
const WALL_REFRESH: Duration = Duration::from_secs(1);

/// Copies of a clock share its origin, so their readings can be compared.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    origin: Instant,
    /// The last reading of both clocks.
    sample: Now,
}

impl Clock {
    pub(crate) fn start() -> Self {
        Self { origin: Instant::now(), sample: Now { monotonic: Duration::ZERO, wall: wall() } }
    }

    pub(crate) fn read(&mut self) -> Now {
        let monotonic = self.origin.elapsed();
        if monotonic >= self.sample.monotonic + WALL_REFRESH {
            self.sample = Now { monotonic, wall: wall() };
        }
        Now { monotonic, wall: self.sample.wall + monotonic.saturating_sub(self.sample.monotonic) }
    }

    /// The moment at which [`Now::monotonic`] will be `monotonic`.
    pub(crate) fn instant(&self, monotonic: Duration) -> Instant {
        self.origin + monotonic
    }
}

fn wall() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
