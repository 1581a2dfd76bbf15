//! Each limit admits what is just within it, refuses the next, and is named in the log.

use std::time::Duration;

use spinetail_sim::{
    router::{ResourceLimits, Settings},
    wire::{Connect, Encode, Publish, Version, Will},
};

use crate::{QUOTA_EXCEEDED, login, rig::Rig, with_users};

fn limited(change: impl FnOnce(&mut ResourceLimits)) -> Rig {
    let mut settings = Settings::default();
    change(&mut settings.limits);
    Rig::new(settings)
}

#[test]
fn a_users_connections_are_limited_and_a_takeover_adds_none() {
    let mut settings = with_users(&[("one", "#"), ("other", "#")]);
    settings.access.users[0].max_connections = Some(1);
    let mut rig = Rig::new(settings.clone());
    rig.connect(login("one", "a"));
    let again = rig.connect(login("one", "a"));
    rig.reload(settings);
    assert_eq!(rig.try_connect(login("one", "b")), Err(QUOTA_EXCEEDED));
    rig.expect_logged(r#"user "one" is at its max-connections of 1"#);
    rig.connect(login("other", "c"));
    rig.hang_up(again);
    rig.connect(login("one", "b"));
}

#[test]
fn sessions_are_limited_and_an_absent_one_can_still_resume() {
    let mut rig = limited(|limits| limits.sessions = 2);
    let absent = rig.connect(Connect::new("a").persistent());
    rig.hang_up(absent);
    rig.connect(Connect::new("b"));
    assert_eq!(rig.try_connect(Connect::new("c")), Err(QUOTA_EXCEEDED));
    rig.expect_logged("max-sessions of 2");
    rig.connect(Connect::new("a").persistent());
}

#[test]
fn subscriptions_are_limited_and_one_can_still_be_repeated() {
    let mut rig = limited(|limits| limits.subscriptions = 2);
    let client = rig.connect(Connect::new("a"));
    let codes = ["a", "$share/g/b", "c", "$share/g/c", "a"].map(|filter| rig.subscribe(client, filter));
    assert_eq!(codes, [1, 1, QUOTA_EXCEEDED, QUOTA_EXCEEDED, 1]);
    rig.expect_logged("max-subscriptions of 2");
}

#[test]
fn topics_filters_and_wills_are_limited_in_length_and_depth() {
    for (within, beyond, name) in [("12345678", "123456789", "max-topic-length of 8"), ("//", "///", "levels of 3")] {
        let mut rig = limited(|limits| (limits.topic_bytes, limits.topic_levels) = (8, 3));
        let client = rig.connect(Connect::new("a"));
        assert_eq!([within, beyond].map(|topic| rig.publish(client, Publish::new(topic, "x"))), [0, 0x90]);
        assert_eq!([within, beyond].map(|filter| rig.subscribe(client, filter)), [1, 0x8f]);
        assert_eq!(rig.try_connect(Connect::new("b").will(Will::new(beyond, "x"))), Err(0x90));
        rig.expect_logged(name);
    }
}

#[test]
fn retained_bytes_are_limited_and_a_value_can_still_be_replaced_or_deleted() {
    let mut rig = limited(|limits| limits.retained_bytes = 25_000);
    let client = rig.connect(Connect::new("a"));
    let steps = [("a", 10_000), ("b", 10_000), ("c", 10_000), ("b", 10_000), ("b", 20_000), ("a", 0), ("c", 10_000)];
    let codes = steps.map(|(topic, bytes)| rig.publish(client, Publish::new(topic, vec![0; bytes]).retain()));
    assert_eq!(codes, [0, 0, QUOTA_EXCEEDED, 0, QUOTA_EXCEEDED, 0, 0]);
    rig.expect_logged("max-retained-size of 25000");
}

#[test]
fn the_oldest_unfinished_handshake_makes_way() {
    let mut rig = limited(|limits| limits.handshakes = 2);
    let online = rig.connect(Connect::new("online"));
    let silent = [rig.dial(), rig.dial()];
    rig.connect(Connect::new("newest"));
    assert_eq!([online, silent[0], silent[1]].map(|client| rig.clients[client].is_closed), [false, true, false]);
    rig.expect_logged("max-pending-connections of 2");
}

#[test]
fn a_client_may_keep_to_the_publish_rate_for_ever_and_is_closed_above_it() {
    let mut rig = limited(|limits| limits.publish_rate = Some(5));
    let client = rig.connect(Connect::new("a"));
    for _ in 0..30 {
        assert_eq!(rig.publish(client, Publish::new("a", "x")), 0);
        rig.advance(Duration::from_millis(100));
    }
    let refusal = (0..30).map(|_| rig.publish(client, Publish::new("a", "x"))).find(|reason| *reason != 0);
    assert_eq!(refusal, Some(0x96));
    rig.expect_logged("max-publish-rate of 5");
}

#[test]
fn the_memory_budget_closes_the_reader_that_holds_the_most_and_no_other() {
    let mut rig = limited(|limits| limits.buffer_bytes = 1 << 20);
    let [stalled, reader] = ["stalled", "reader"].map(|id| rig.subscriber(Connect::new(id), "a"));
    rig.clients[stalled].is_stalled = true;
    let publisher = rig.connect(Connect::new("publisher"));
    for _ in 0..150 {
        rig.send(publisher, &Publish::new("a", vec![0; 20_000]));
        assert!(rig.world[rig.node].stats().unwrap().buffered_bytes < 5 << 18);
    }
    assert_eq!(rig.received(reader).len(), 150);
    rig.expect_logged("max-buffer-memory of 1048576");
    assert_eq!(rig.log.iter().filter(|line| line.contains("closed")).count(), 1);
}

#[test]
fn the_memory_budget_covers_packets_that_are_never_finished() {
    let mut rig = limited(|limits| limits.buffer_bytes = 1 << 20);
    let small = rig.connect(Connect::new("small"));
    let mut start = Publish::new("a", vec![0; 400_000]).encode(Version::V5);
    start.truncate(300_000);
    for number in 0..8 {
        let client = rig.connect(Connect::new(number.to_string()));
        rig.send(client, &start);
        assert!(rig.world[rig.node].stats().unwrap().buffered_bytes < 5 << 18);
    }
    rig.expect_logged("max-buffer-memory");
    assert_eq!(rig.publish(small, Publish::new("a", "x")), 0);
}
