//! The store's own clock, on which every deadline is kept.
//!
//! It follows monotonic time while the router runs, and goes on from its last stored value at the next start. Wall time
//! only tells how long the router was down, and only where it is believable at both ends. So no jump of the wall clock,
//! and no boot in 1970, expires anything.

use core::{ops::Add, time::Duration};

use crate::codec::{as_fields, as_number};

/// Both of the host's clocks, read once per turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Now {
    /// Since any fixed moment of this process. Never goes back. The router works in whole milliseconds.
    pub monotonic: Duration,
    /// Since 1970. May jump. It only tells how long the router was down, and a value before 2020 means "unknown".
    pub wall: Duration,
}

/// Milliseconds on the store's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Time(u64);

// A time near the end of the range would make every later deadline due at once.
as_number!(Time, |time| time.0, |number| (number < 1 << 62).then_some(Time(number)));

impl Time {
    pub(crate) fn from_millis(millis: u64) -> Self {
        Self(millis)
    }

    pub(crate) fn millis(self) -> u64 {
        self.0
    }

    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(millis(duration)))
    }
}

#[inline]
fn millis(duration: Duration) -> u64 {
    duration.as_secs().saturating_mul(1000).saturating_add(duration.subsec_millis().into())
}

pub(crate) fn seconds(seconds: u32) -> Duration {
    Duration::from_secs(seconds.into())
}

/// The earlier of two deadlines, either of which may be unset.
pub(crate) fn earlier(a: Option<Time>, b: Option<Time>) -> Option<Time> {
    a.into_iter().chain(b).min()
}

/// The store's clock and the wall clock at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Moment {
    pub(crate) time: Time,
    wall_ms: u64,
}

as_fields!(Moment { time, wall_ms });

impl Moment {
    /// The start of 2020.
    const EARLIEST_BELIEVABLE_MS: u64 = 1_577_836_800_000;

    pub(crate) fn raw_wall_ms(self) -> u64 {
        self.wall_ms
    }

    /// The wall clock, if it is believable.
    pub(crate) fn wall_ms(self) -> Option<u64> {
        Some(self.wall_ms).filter(|wall_ms| *wall_ms >= Self::EARLIEST_BELIEVABLE_MS)
    }

    /// Whether the wall clock has been set since `before`, which then no longer tells the time of a restart.
    pub(crate) fn jumped_since(self, before: Self) -> bool {
        let expected = before.wall_ms.saturating_add(self.time.0.saturating_sub(before.time.0));
        self.wall_ms.abs_diff(expected) > 10_000
    }
}

/// Turns the host's clocks into the store's.
#[derive(Debug)]
pub(crate) struct Clock {
    started: Time,
    started_monotonic_ms: u64,
    /// The latest reading, which is finer than the store's clock.
    pub(crate) latest: Duration,
    moment: Moment,
}

impl Clock {
    /// Goes on from the `last` stored moment.
    pub(crate) fn resume(last: Moment, now: Now) -> Self {
        let wall_ms = millis(now.wall);
        let down_ms = last.wall_ms().map_or(0, |last| wall_ms.saturating_sub(last));
        let started = Time(last.time.0.saturating_add(down_ms));
        Self {
            started,
            started_monotonic_ms: millis(now.monotonic),
            latest: now.monotonic,
            moment: Moment { time: started, wall_ms },
        }
    }

    /// Threads read their clocks before they take turns, so `now` may be a little older than the last one.
    #[inline]
    pub(crate) fn advance(&mut self, now: Now) -> Moment {
        let running_ms = millis(now.monotonic).saturating_sub(self.started_monotonic_ms);
        let time = Time(self.started.0.saturating_add(running_ms));
        if time >= self.moment.time {
            self.latest = now.monotonic;
            self.moment = Moment { time, wall_ms: millis(now.wall) };
        }
        self.moment
    }

    pub(crate) fn monotonic(&self, time: Time) -> Duration {
        Duration::from_millis(self.started_monotonic_ms).saturating_add(time.since(self.started))
    }
}
