//! A slow consumer, or more connections than there are descriptors, harms nobody else.

use std::time::{Duration, Instant};

use spinetail_e2e::prelude::*;
use spinetail_e2e::store::{Stream, cpu_time, eventually, paced, slow_consumer, with_segments_of};

use crate::files::SEGMENT;

fn a_slow_consumer_misses_only_qos_0_messages_and_they_are_counted(binary: Binary) {
    let config = Config::default().mqtt(r#"qos0-backlog-size="262144""#);
    assert!(slow_consumer(&binary.start_with(config), 0, 3) > 0);
    assert_eq!(slow_consumer(&binary.start(), 1, 1), 0);
}

fn connections_beyond_the_open_file_limit_harm_neither_clients_nor_the_store(binary: Binary) {
    let broker = binary.setup().config(with_segments_of(SEGMENT)).ulimit("-n 128").start();
    // Large enough that the store needs new files all along.
    let stream = Stream { bytes: SEGMENT / 4, ..Stream::new("t") };
    broker.absent_subscriber(V311, "away", "t", 1);
    let (mut subscriber, mut publisher) = (broker.persistent(V311, "s1").subscribed("t", 1), broker.client(V5, "p1"));
    let (lines_before, cpu_before, start) = (broker.log().lines().len(), cpu_time(&broker), Instant::now());
    let surplus = Vec::from_iter((0..200).map(|_| broker.open(V311)));
    for number in paced(50, Duration::from_millis(100)) {
        publisher.publish(stream.message(number));
        stream.consume(&mut subscriber, [number]);
    }
    let busy = cpu_time(&broker) - cpu_before;
    assert!(busy < start.elapsed() / 4, "the broker spun for {busy:?}");
    broker.log().expect(&["open files"]);
    assert!(broker.log().lines().len() - lines_before < 20, "the log was flooded");

    drop(surplus);
    eventually(|| {
        let mut newcomer = broker.open(V311);
        newcomer.try_send(Connect::new("new")).map_err(|error| error.to_string())?;
        match newcomer.packet() {
            Some(ServerPacket::ConnAck(ConnAck { reason: 0, .. })) => Ok(()),
            other => Err(format!("a new client got {other:?}")),
        }
    });
    stream.consume(&mut broker.resume(V311, "away"), 0..50);
    assert_eq!(broker.log().matching(&["disk work failed"]), [""; 0]);
}

on_every_binary!(
    a_slow_consumer_misses_only_qos_0_messages_and_they_are_counted,
    connections_beyond_the_open_file_limit_harm_neither_clients_nor_the_store,
);
