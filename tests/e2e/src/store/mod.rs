//! Loads and measurements for the store. Each scenario takes its size, so that it runs small in `tests/store` and at
//! full size in `tests/full_size`.

mod full_disk;
mod housekeeping;
mod kill_loop;
mod slow_consumer;
mod stream;
mod usage;

use std::thread;
use std::time::{Duration, Instant};

pub use full_disk::outlast_a_full_disk;
pub use housekeeping::{compact_beside_a_live_client, disk_use_levels_off, sleeper_pins_no_disk};
pub use kill_loop::kill_loop;
pub use slow_consumer::slow_consumer;
pub use stream::{Stream, number_of};
pub use usage::{cpu_time, disk_bytes, files_ending, peak_memory};

use crate::{Config, PATIENCE};

/// One mebibyte.
pub const MIB: usize = 1 << 20;

/// The size of a segment in a store with plenty of room.
pub const FULL_SEGMENT: usize = 8 * MIB;

/// The most resident memory that the broker may need, whatever waits in it.
pub const MEMORY_LIMIT: usize = 64 * MIB;

/// A store with this `max-size`.
pub fn limited_to(bytes: usize) -> Config {
    Config::default().swiftlet("sys$store", &format!(r#"max-size="{bytes}""#), "")
}

/// A store whose segments have this size, which follows from its limit unless it is the usual one.
pub fn with_segments_of(bytes: usize) -> Config {
    if bytes == FULL_SEGMENT { Config::default() } else { limited_to(64 * bytes) }
}

/// Polls for a state that no packet or log line announces. `check` says what is still wrong.
#[track_caller]
pub fn eventually(mut check: impl FnMut() -> Result<(), String>) {
    let start = Instant::now();
    while let Err(wrong) = check() {
        assert!(start.elapsed() < PATIENCE, "waited in vain: {wrong}");
        thread::sleep(Duration::from_millis(50));
    }
}

/// Yields `0..count`, one in each `period`, or more slowly if the caller is slow. This shapes a load.
pub fn paced(count: u32, period: Duration) -> impl Iterator<Item = usize> {
    let start = Instant::now();
    (0..count).map(move |tick| {
        thread::sleep((period * tick).saturating_sub(start.elapsed()));
        tick as usize
    })
}
