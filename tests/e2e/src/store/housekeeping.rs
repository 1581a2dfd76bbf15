//! Disk use follows live data, and the work that sees to that disturbs no client.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use spinetail_wire::Version::{V5, V311};
use spinetail_wire::{AckKind, Connect, Publish};

use super::{Stream, disk_bytes, eventually, files_ending, with_segments_of};
use crate::{Binary, Broker, Client};

const LOAD: Stream<'_> = Stream::new("load/a");
const KEPT: Stream<'_> = Stream::new("kept");

#[track_caller]
fn shrinks_to(broker: &Broker, bound: usize) {
    eventually(|| match disk_bytes(broker) {
        bytes if bytes <= bound => Ok(()),
        bytes => Err(format!("the store has {bytes} bytes, not {bound} at most: {:#?}", broker.data_files())),
    });
}

/// Sends five rounds of `messages` of 1 KiB to a persistent session that keeps up.
pub fn disk_use_levels_off(binary: Binary, segment_bytes: usize, messages: usize) {
    let broker = binary.start_with(with_segments_of(segment_bytes));
    let mut subscriber = broker.persistent(V311, "s1").subscribed("load/#", 1);
    let mut publisher = broker.client(V5, "p");
    for _ in 0..5 {
        for start in (0..messages).step_by(200) {
            LOAD.publish(&mut publisher, start..start + 200);
            LOAD.consume(&mut subscriber, start..start + 200);
        }
        shrinks_to(&broker, 4 * segment_bytes);
    }
}

/// Passes 40 segments of traffic, with four messages in each for a session that stays away.
pub fn sleeper_pins_no_disk(binary: Binary, segment_bytes: usize) {
    const KEPT_MESSAGES: usize = 160;
    let mut broker = binary.start_with(with_segments_of(segment_bytes));
    broker.absent_subscriber(V311, "sleeper", KEPT.topic, 1);
    let mut subscriber = broker.persistent(V311, "s1").subscribed(LOAD.topic, 1);
    let mut publisher = broker.client(V5, "p");
    let between = 0..segment_bytes / 4 / LOAD.bytes;
    for number in 0..KEPT_MESSAGES {
        publisher.publish(KEPT.message(number));
        LOAD.publish(&mut publisher, between.clone());
        LOAD.consume(&mut subscriber, between.clone());
    }
    shrinks_to(&broker, 4 * segment_bytes);
    broker.kill_and_restart();
    let mut sleeper = broker.resume(V311, "sleeper");
    KEPT.consume(&mut sleeper, 0..KEPT_MESSAGES);
    sleeper.expect_nothing();
}

/// Builds a backlog of `messages` of 1 KiB among three times as many for another session. Ending that session makes
/// the store rewrite the whole backlog, while a client with a keepalive of two seconds pings and publishes.
pub fn compact_beside_a_live_client(binary: Binary, segment_bytes: usize, messages: usize) {
    let broker = binary.start_with(with_segments_of(segment_bytes));
    broker.absent_subscriber(V311, "away", KEPT.topic, 1);
    broker.absent_subscriber(V311, "doomed", LOAD.topic, 1);
    let live = broker.connect(V311, Connect::new("live").keep_alive(2));
    thread::scope(|scope| {
        let (_running, stop) = mpsc::channel();
        scope.spawn(move || stay_live(live, &stop));
        let with_ballast = |number| [KEPT, LOAD, LOAD, LOAD].map(|stream| stream.message(number));
        broker.client(V5, "p").publish_all((0..messages).flat_map(with_ballast));
        broker.client(V311, "doomed").disconnect();
        shrinks_to(&broker, messages * KEPT.bytes * 3 / 2 + 4 * segment_bytes);
        assert!(!files_ending(&broker, "pack").is_empty(), "nothing was compacted");
    });
    let mut away = broker.resume(V311, "away");
    KEPT.consume(&mut away, 0..messages);
    away.expect_nothing();
}

/// Pings more often than its keepalive demands, so that no stall can fall between two pings.
fn stay_live(mut live: Client, stop: &Receiver<()>) {
    let mut published = 0;
    while stop.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
        published += 1;
        // Retained, so that its acknowledgement waits for the disk.
        live.send(Publish::new("live", "here").qos(1).id(published).retain());
        let asked = Instant::now();
        live.ping();
        assert!(asked.elapsed() < Duration::from_secs(1), "a ping took {:?}, half the keepalive", asked.elapsed());
    }
    (1..=published).for_each(|id| live.expect_ack(AckKind::PubAck, id));
    live.ping();
}
