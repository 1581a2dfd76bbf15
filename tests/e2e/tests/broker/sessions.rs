//! Clean and persistent sessions, what is resent, and takeover.

use spinetail_e2e::prelude::*;

fn a_persistent_session_queues_qos_1_and_2_but_not_qos_0(binary: Binary) {
    let broker = binary.start();
    for version in Version::ALL {
        let id = format!("{version:?}");
        let client = broker.persistent(version, &id).subscribed("t", 2);
        assert!(!client.connack().session_present);
        client.disconnect();
        broker.client(V5, "p").publish_all([1, 0, 2].map(|qos| Publish::new("t", qos.to_string()).qos(qos)));
        let mut client = broker.resume(version, &id);
        let messages: Vec<_> = client.drain().iter().map(|each| (each.text(), each.qos, each.dup)).collect();
        assert_eq!(messages, [("1".into(), 1, false), ("2".into(), 2, false)]);
        client.disconnect();
        broker.resume(version, &id).expect_nothing();
    }
}

fn a_session_with_no_subscription_is_present_too(binary: Binary) {
    let broker = binary.start();
    broker.persistent(V311, "c").disconnect();
    broker.resume(V311, "c");
}

fn a_clean_connection_discards_the_old_session_and_leaves_none(binary: Binary) {
    let broker = binary.start();
    let mut publisher = broker.client(V5, "p");
    for version in Version::ALL {
        broker.absent_subscriber(version, "c", "t", 1);
        publisher.publish(Publish::new("t", "queued").qos(1));
        let mut client = broker.client(version, "c");
        assert!(!client.connack().session_present);
        publisher.publish(Publish::new("t", "unsubscribed").qos(1));
        client.expect_nothing();
        client.subscribed("t", 1).disconnect();
        publisher.publish(Publish::new("t", "absent").qos(1));
        let mut client = broker.persistent(version, "c");
        assert!(!client.connack().session_present);
        client.expect_nothing();
    }
}

fn a_clean_start_forgets_open_qos_2_ids(binary: Binary) {
    let broker = binary.start();
    let mut subscriber = broker.subscriber(V5, "s", "t", 2);
    for text in ["first", "second"] {
        let mut publisher = broker.connect(V5, Connect::new("p").persistent().clean(true));
        publisher.send(Publish::new("t", text).qos(2).id(1));
        publisher.expect_ack(PubRec, 1);
    }
    subscriber.expect(["first", "second"]);
}

fn in_mqtt_5_clean_start_and_session_expiry_are_independent(binary: Binary) {
    let broker = binary.start();
    broker.connect(V5, Connect::new("c").expiring(300).clean(true)).subscribed("t", 1).disconnect();
    broker.client(V5, "p").publish(Publish::new("t", "kept").qos(1));
    let mut last = broker.connect(V5, Connect::new("c").clean(false));
    assert!(last.connack().session_present);
    last.expect(["kept"]);
    last.disconnect();
    assert!(!broker.persistent(V5, "c").connack().session_present);
}

fn unfinished_exchanges_are_resent_in_order_with_their_ids(binary: Binary) {
    let broker = binary.start();
    for version in Version::ALL {
        let mut client = broker.persistent(version, "c").subscribed("t", 2);
        let mut publisher = broker.client(V5, "p");
        publisher.publish_all([2, 1, 1, 2, 1].map(|qos| Publish::new("t", "x").qos(qos)));
        let [released, first, done, second, third] = [(); 5].map(|()| client.receive());
        client.acknowledge(&done);
        client.send(Ack::new(PubRec, released.id));
        client.expect_ack(PubRel, released.id);
        client.vanish();
        publisher.publish(Publish::new("t", "new").qos(1));

        let mut client = broker.resume(version, "c");
        client.expect_ack(PubRel, released.id);
        client.send(Ack::new(PubComp, released.id));
        for message in [first, second, third] {
            assert_eq!(client.consume(), message.dup());
        }
        client.expect(["new"]);
        client.disconnect();
    }
}

fn a_session_can_be_resumed_in_another_version(binary: Binary) {
    let broker = binary.start();
    let mut publisher = broker.client(V5, "p");
    let mut client = broker.persistent(V5, "c").subscribed("t", 1);
    publisher.publish(Publish::new("t", "x").qos(1).with(Property::user("k", "v")));
    let first = client.receive();
    for version in [V311, V31, V5] {
        client.vanish();
        client = broker.resume(version, "c");
        let properties = if version == V5 { first.properties.clone() } else { Vec::new() };
        assert_eq!(client.receive(), Publish { properties, ..first.clone().dup() });
    }
}

fn a_second_connection_takes_over_the_session(binary: Binary) {
    let broker = binary.start();
    let mut publisher = broker.client(V5, "p");
    for version in Version::ALL {
        let mut old = broker.persistent(version, "c").subscribed("t", 1);
        publisher.publish(Publish::new("t", "in flight").qos(1));
        let in_flight = old.receive();
        let mut new = broker.resume(version, "c");
        old.expect_closed(0x8e);
        drop(old);
        assert_eq!(new.consume(), in_flight.dup());
        publisher.publish(Publish::new("t", "later").qos(1));
        new.expect(["later"]);
        new.disconnect();
    }
}

fn taking_over_a_clean_session_inherits_nothing(binary: Binary) {
    let broker = binary.start();
    let mut old = broker.subscriber(V311, "c", "t", 1);
    let mut new = broker.persistent(V311, "c");
    old.expect_end();
    assert!(!new.connack().session_present);
    new.publish(Publish::new("t", "x").qos(1));
    new.expect_nothing();
}

fn of_many_connections_racing_for_one_id_exactly_one_stays(binary: Binary) {
    let broker = binary.start();
    let mut connections: Vec<_> = (0..30).map(|_| broker.open(V311)).collect();
    connections.iter_mut().for_each(|connection| connection.send(Connect::new("c").persistent()));
    // Each has been accepted or closed before any is asked whether it is still there.
    connections.retain_mut(|connection| connection.packet().is_some());
    connections.retain_mut(|connection| connection.try_send(PingReq).is_ok() && connection.packet().is_some());
    assert_eq!(connections.len(), 1);
}

fn a_long_queue_loses_nothing(binary: Binary) {
    const COUNT: usize = 20_000;
    let broker = binary.start();
    broker.absent_subscriber(V311, "s", "t", 1);
    // More than the broker keeps in memory for one queue.
    let texts = || numbered(0..COUNT).map(|number| format!("{number:>300}"));
    broker.client(V5, "p").publish_all(texts().map(|text| Publish::new("t", text).qos(1)));
    broker.resume(V311, "s").expect(texts());
}

on_every_binary!(
    a_persistent_session_queues_qos_1_and_2_but_not_qos_0,
    a_session_with_no_subscription_is_present_too,
    a_clean_connection_discards_the_old_session_and_leaves_none,
    a_clean_start_forgets_open_qos_2_ids,
    in_mqtt_5_clean_start_and_session_expiry_are_independent,
    unfinished_exchanges_are_resent_in_order_with_their_ids,
    a_session_can_be_resumed_in_another_version,
    a_second_connection_takes_over_the_session,
    taking_over_a_clean_session_inherits_nothing,
    of_many_connections_racing_for_one_id_exactly_one_stays,
    a_long_queue_loses_nothing,
);
also_with_threads!(
    unfinished_exchanges_are_resent_in_order_with_their_ids,
    a_second_connection_takes_over_the_session,
    of_many_connections_racing_for_one_id_exactly_one_stays,
    a_long_queue_loses_nothing,
);
