//! The store's promises at the sizes at which they are made. This needs Linux, `unshare` and 3 GiB of disk:
//!
//! ```text
//! cargo test --release --package spinetail-e2e --features full-size --test full_size
//! ```

mod small_volume;

use spinetail_e2e::Runtime;
use spinetail_e2e::prelude::*;
use spinetail_e2e::store::{self, FULL_SEGMENT, MEMORY_LIMIT, MIB, Stream, disk_bytes, eventually, peak_memory};

/// The store is the same code in every binary, and `tests/store` runs on all three.
const SPINETAIL: Binary = Binary { runtime: Runtime::Tokio, threads: None };

fn backlog_stays_on_disk(stream: Stream<'_>, count: usize) {
    let is_small = |broker: &Broker, stage: &str| {
        let peak = peak_memory(broker);
        println!("{count} messages of {} bytes, {stage}: {:.1} MiB", stream.bytes, peak as f64 / MIB as f64);
        assert!(peak < MEMORY_LIMIT, "{peak} bytes were resident while {stage}");
    };
    let mut broker = SPINETAIL.start();
    broker.absent_subscriber(V311, "uplink", stream.topic, stream.qos);
    stream.publish(&mut broker.persistent(V5, "p"), 0..count);
    is_small(&broker, "filling");
    broker.kill_and_restart();
    broker.log().expect(&[&format!(" {count} waiting messages")]);
    is_small(&broker, "restarting");
    let mut uplink = broker.resume(V311, "uplink");
    stream.consume(&mut uplink, 0..count);
    uplink.expect_nothing();
    eventually(|| match disk_bytes(&broker) {
        bytes if bytes <= 2 * FULL_SEGMENT => Ok(()),
        bytes => Err(format!("{bytes} bytes stay on disk")),
    });
    is_small(&broker, "draining");
}

#[test]
fn a_gibibyte_of_qos_2_messages_waits_in_little_memory() {
    backlog_stays_on_disk(Stream { topic: "up/log", bytes: 1024, qos: 2 }, 1 << 20);
}

#[test]
fn a_gibibyte_for_the_uplink_waits_and_drains_in_128_mib() {
    spinetail_e2e::network::backlog_for_an_uplink(SPINETAIL, 1024, 1024, 128 * MIB);
}

#[test]
fn ten_million_messages_wait_in_little_memory() {
    backlog_stays_on_disk(Stream { topic: "up/log", bytes: 16, qos: 1 }, 10_000_000);
}

#[test]
fn disk_use_levels_off_over_five_rounds_of_50_000_messages() {
    store::disk_use_levels_off(SPINETAIL, FULL_SEGMENT, 50_000);
}

#[test]
fn a_sleeper_with_a_message_in_every_segment_pins_no_disk() {
    store::sleeper_pins_no_disk(SPINETAIL, FULL_SEGMENT);
}

#[test]
fn compacting_a_backlog_of_200_mib_disturbs_no_live_client() {
    store::compact_beside_a_live_client(SPINETAIL, FULL_SEGMENT, 200 << 10);
}

#[test]
fn a_minute_of_qos_0_for_a_slow_consumer_is_dropped_and_counted() {
    assert!(store::slow_consumer(&SPINETAIL.start(), 0, 60) > 0);
}

#[test]
fn a_minute_of_qos_1_for_a_slow_consumer_waits_on_disk() {
    assert_eq!(store::slow_consumer(&SPINETAIL.start(), 1, 60), 0);
}

fn a_hundred_kills_lose_nothing_and_repeat_no_qos_2_message(binary: Binary) {
    store::kill_loop(binary, 1, 100);
    store::kill_loop(binary, 2, 100);
}

on_every_binary!(a_hundred_kills_lose_nothing_and_repeat_no_qos_2_message);
