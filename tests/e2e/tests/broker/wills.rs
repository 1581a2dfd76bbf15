//! When a will is published, and when it is not.

use std::time::{Duration, Instant};

use spinetail_e2e::prelude::*;

fn delayed(id: &str, delay: u32, session_expiry: u32) -> Connect {
    Connect::new(id).expiring(session_expiry).will(Will::new("will", id).qos(1).with(Property::WillDelay(delay)))
}

fn a_lost_connection_publishes_the_will_with_its_qos_and_retain_flag(binary: Binary) {
    let broker = binary.start();
    for version in Version::ALL {
        for qos in 0..3 {
            let topic = format!("{version:?}/{qos}");
            let mut watcher = broker.subscriber(V311, "watcher", &topic, 2);
            let retain = qos != 1;
            let will = Will { retain, ..Will::new(&topic, [0, 0xff]).qos(qos) };
            drop(broker.connect(version, Connect::new("c").will(will)));
            let expected = Publish::new(&topic, [0, 0xff]).qos(qos);
            assert_eq!(watcher.expect_one().id(0), expected);
            watcher.subscribe(&topic, 2);
            let retained: Vec<_> = watcher.drain().into_iter().map(|message| message.id(0)).collect();
            assert_eq!(retained, Vec::from_iter(retain.then(|| expected.retain())));
        }
    }
}

fn a_normal_disconnect_discards_the_will(binary: Binary) {
    let broker = binary.start();
    let mut watcher = broker.subscriber(V5, "watcher", "will", 1);
    for version in Version::ALL {
        broker.connect(version, Connect::new("c").persistent().will(Will::new("will", "x").retain())).disconnect();
        broker.resume(version, "c").vanish();
    }
    watcher.expect_nothing();
}

fn a_disconnect_with_any_other_reason_publishes_the_will(binary: Binary) {
    let broker = binary.start();
    let mut watcher = broker.subscriber(V5, "watcher", "will", 1);
    for reason in [0x04, 0x80] {
        broker.connect(V5, Connect::new("c").will(Will::new("will", ""))).disconnect_with(Disconnect::new(reason));
        watcher.expect([""]);
    }
}

fn a_takeover_publishes_the_old_will_once(binary: Binary) {
    let broker = binary.start();
    let mut watcher = broker.subscriber(V311, "watch", "state/#", 1);
    for version in Version::ALL {
        for connect in [Connect::new("dev1"), Connect::new("dev1").persistent()] {
            let mut old = broker.connect(version, connect.clone().will(Will::new("state/dev1", "old")));
            let mut new = broker.connect(version, connect.will(Will::new("state/dev1", "new")));
            new.publish(Publish::new("state/dev1", "online"));
            new.disconnect();
            old.expect_closed(0x8e);
            drop(old);
            watcher.expect(["old", "online"]);
        }
    }
}

fn a_will_follows_its_clients_last_message_and_waits_for_absent_subscribers(binary: Binary) {
    let broker = binary.start();
    broker.absent_subscriber(V311, "s", "t", 1);
    let mut client = broker.connect(V311, Connect::new("c").will(Will::new("t", "will").qos(1)));
    client.send(Publish::new("t", "last").qos(1).id(1));
    client.vanish();
    broker.resume(V311, "s").expect(["last", "will"]);
}

fn a_delayed_will_comes_after_its_delay_or_at_the_end_of_the_session(binary: Binary) {
    let broker = binary.start();
    let mut watcher = broker.subscriber(V5, "watcher", "will", 1);
    broker.connect(V5, delayed("no session", 300, 0)).vanish();
    watcher.expect(["no session"]);
    broker.connect(V5, delayed("wiped", 300, 300)).vanish();
    watcher.expect_nothing();
    broker.client(V5, "wiped");
    watcher.expect(["wiped"]);

    let start = Instant::now();
    broker.connect(V5, delayed("delay", 1, 300)).vanish();
    broker.connect(V5, delayed("expiry", 300, 1)).vanish();
    let first = watcher.consume().text();
    assert!(start.elapsed() >= Duration::from_millis(990), "published after {:?}", start.elapsed());
    let mut both = [first, watcher.expect_one().text()];
    both.sort();
    assert_eq!(both, ["delay", "expiry"]);
    broker.resume(V5, "delay");
}

fn returning_within_the_delay_cancels_the_will(binary: Binary) {
    let broker = binary.start();
    let mut watcher = broker.subscriber(V5, "watcher", "will", 1);
    broker.connect(V5, delayed("returns", 2, 300)).vanish();
    let _returned = broker.resume(V5, "returns");
    let _old = broker.connect(V5, delayed("takes over", 2, 300));
    broker.resume(V5, "takes over").disconnect();
    broker.let_time_pass(2);
    watcher.expect_nothing();
}

on_every_binary!(
    a_lost_connection_publishes_the_will_with_its_qos_and_retain_flag,
    a_normal_disconnect_discards_the_will,
    a_disconnect_with_any_other_reason_publishes_the_will,
    a_takeover_publishes_the_old_will_once,
    a_will_follows_its_clients_last_message_and_waits_for_absent_subscribers,
    a_delayed_will_comes_after_its_delay_or_at_the_end_of_the_session,
    returning_within_the_delay_cancels_the_will,
);
also_with_threads!(a_takeover_publishes_the_old_will_once);
