//! Retained messages.

use std::collections::BTreeSet;

use spinetail_e2e::prelude::*;

fn a_new_subscriber_gets_the_last_value_at_the_lower_qos(binary: Binary) {
    let broker = binary.start();
    let mut publisher = broker.client(V311, "p");
    for published in [2, 0, 1] {
        let value = Publish::new("t", published.to_string()).qos(published).retain();
        publisher.publish_all([value.clone(), Publish::new("t", "not retained"), Publish::new("t", "")]);
        for version in Version::ALL {
            for granted in 0..3 {
                let message = broker.subscriber(version, "s", "t", granted).expect_one();
                assert_eq!(message.id(0), value.clone().qos(published.min(granted)));
            }
        }
    }
}

fn an_empty_payload_is_delivered_and_removes_the_value(binary: Binary) {
    let broker = binary.start();
    for (version, qos) in Version::ALL.into_iter().zip(0..) {
        let mut client = broker.subscriber(version, "c", "a/#", 0);
        client
            .publish_all([("a", "x"), ("a/b", "child"), ("a", "")].map(|(t, p)| Publish::new(t, p).qos(qos).retain()));
        client.expect(["x", "child", ""]);
        broker.subscriber(version, "late", "a/#", 0).expect(["child"]);
        client.publish(Publish::new("a/b", "").retain());
    }
}

fn a_live_message_keeps_its_retain_flag_only_with_retain_as_published(binary: Binary) {
    let broker = binary.start();
    let mut plain = Version::ALL.map(|version| broker.subscriber(version, &format!("{version:?}"), "t", 1));
    let mut bridge = broker.client(V5, "bridge");
    bridge.subscribe_to(Filter::new("t", 1).retain_as_published());
    let mut publisher = broker.client(V311, "p");
    for (qos, retain) in [(0, true), (0, false), (1, true), (1, false)] {
        publisher.publish(Publish { retain, ..Publish::new("t", "x").qos(qos) });
        assert_eq!(bridge.expect_one().retain, retain);
        plain.iter_mut().for_each(|subscriber| assert!(!subscriber.expect_one().retain));
    }
}

fn each_subscribe_gets_the_value_again_but_a_resumed_session_does_not(binary: Binary) {
    let broker = binary.start();
    broker.client(V5, "p").publish(Publish::new("t", "x").qos(1).retain());
    for version in Version::ALL {
        let mut client = broker.persistent(version, "c");
        for _ in 0..2 {
            client.send(Subscribe::new(1, [Filter::new("t", 1)]));
            assert!(matches!(client.packet(), Some(ServerPacket::SubAck(_))), "SUBACK comes first");
            client.expect(["x"]);
        }
        client.disconnect();
        broker.resume(version, "c").expect_nothing();
    }
}

fn retain_handling_chooses_when_values_are_sent(binary: Binary) {
    let broker = binary.start();
    broker.client(V5, "p").publish(Publish::new("t", "x").retain());
    for (handling, counts) in [(0, [1, 1]), (1, [1, 0]), (2, [0, 0])] {
        let mut client = broker.client(V5, "c");
        for count in counts {
            client.subscribe_to(Filter::new("t", 0).retain_handling(handling));
            client.expect(vec!["x"; count]);
        }
    }
}

fn an_unacknowledged_retained_message_is_resent(binary: Binary) {
    let broker = binary.start();
    broker.client(V5, "p").publish(Publish::new("t", "x").qos(1).retain());
    let mut client = broker.persistent(V311, "c").subscribed("t", 1);
    let message = client.receive();
    client.vanish();
    assert_eq!(broker.resume(V311, "c").expect_one(), message.dup());
}

fn a_subscriber_gets_every_value_of_a_large_set(binary: Binary) {
    const COUNT: usize = 10_000;
    // The set is larger than both the QoS 0 backlog and the window of unacknowledged messages.
    let broker = binary.start_with(Config::default().mqtt(r#"qos0-backlog-size="65536""#));
    let value = |n| Publish::new(format!("t/{n}"), [b'v'; 1000]).qos(1).retain();
    broker.client(V5, "p").publish_all(numbered(0..COUNT).map(value));
    let narrow = Connect::new("narrow").persistent().with(Property::ReceiveMaximum(20));
    for mut client in [broker.subscriber(V311, "plain", "t/#", 0), broker.connect(V5, narrow).subscribed("t/+", 1)] {
        let topics: BTreeSet<_> = (0..COUNT).map(|_| client.consume().topic).collect();
        assert_eq!(topics.len(), COUNT);
        client.expect_nothing();
    }
}

fn a_stale_value_never_follows_a_newer_message(binary: Binary) {
    let broker = binary.start();
    let mut publisher = broker.client(V5, "p");
    let values = |text| numbered(0..200).map(move |topic| Publish::new(topic, text).qos(1).retain());
    publisher.publish_all(values("old"));
    let mut client = broker.connect(V5, Connect::new("c").with(Property::ReceiveMaximum(1))).subscribed("#", 1);
    publisher.publish_all(values("new"));
    let mut updated = BTreeSet::new();
    for message in client.drain() {
        if message.text() == "new" {
            updated.insert(message.topic);
        } else {
            assert!(!updated.contains(&message.topic), "{message:?}");
        }
    }
    assert_eq!(updated.len(), 200);
}

on_every_binary!(
    a_new_subscriber_gets_the_last_value_at_the_lower_qos,
    an_empty_payload_is_delivered_and_removes_the_value,
    a_live_message_keeps_its_retain_flag_only_with_retain_as_published,
    each_subscribe_gets_the_value_again_but_a_resumed_session_does_not,
    retain_handling_chooses_when_values_are_sent,
    an_unacknowledged_retained_message_is_resent,
    a_subscriber_gets_every_value_of_a_large_set,
    a_stale_value_never_follows_a_newer_message,
);
