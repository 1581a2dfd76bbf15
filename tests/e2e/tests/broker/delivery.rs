//! The three qualities of service, and order.

use std::thread;

use spinetail_e2e::prelude::*;

fn messages_pass_between_all_versions_at_the_lower_qos(binary: Binary) {
    let broker = binary.start();
    let mut subscribers = Vec::new();
    for version in Version::ALL {
        for qos in 0..3 {
            subscribers.push((qos, broker.subscriber(version, &format!("clean{version:?}{qos}"), "t", qos)));
            subscribers.push((qos, broker.persistent(version, &format!("kept{version:?}{qos}")).subscribed("t", qos)));
        }
    }
    for version in Version::ALL {
        let mut publisher = broker.client(version, "p");
        for qos in 0..3 {
            let sent = Publish::new("t", format!("{version:?} {qos}")).qos(qos);
            publisher.publish(sent.clone());
            for (granted, subscriber) in &mut subscribers {
                assert_eq!(subscriber.consume().id(0), sent.clone().qos(qos.min(*granted)));
            }
        }
    }
    subscribers.iter_mut().for_each(|(_, subscriber)| subscriber.expect_nothing());
}

fn payloads_of_any_bytes_and_length_arrive_intact(binary: Binary) {
    let broker = binary.start();
    let mut subscribers = Version::ALL.map(|version| broker.subscriber(version, &format!("{version:?}"), "t", 1));
    let mut publisher = broker.client(V311, "p");
    // Around each point at which the remaining length takes another byte.
    for length in [0, 1].into_iter().chain(119..129).chain(16_375..16_385).chain(2_097_145..2_097_150) {
        let payload: Vec<u8> = (0..=255).collect::<Vec<u8>>().repeat(length / 256 + 1)[..length].to_vec();
        publisher.publish(Publish::new("t", &*payload).qos(length as u8 % 2));
        for subscriber in &mut subscribers {
            assert!(subscriber.consume().payload == payload, "{length} bytes");
        }
    }
}

fn each_publishers_order_holds_across_topics_and_qos_levels(binary: Binary) {
    const COUNT: usize = 400;
    let broker = binary.start();
    let subscribers = [broker.subscriber(V311, "clean", "#", 2), broker.persistent(V5, "kept").subscribed("#", 2)];
    thread::scope(|scope| {
        for (index, version) in Version::ALL.into_iter().enumerate() {
            let mut publisher = broker.persistent(version, &format!("p{index}"));
            let message = move |n: usize| Publish::new(format!("{index}/{}", n % 7), n.to_string()).qos((n % 3) as u8);
            scope.spawn(move || publisher.publish_all((0..COUNT).map(message)));
        }
        for mut subscriber in subscribers {
            scope.spawn(move || {
                let mut next = [0; 3];
                while next != [COUNT; 3] {
                    let message = subscriber.consume();
                    let index: usize = message.topic[..1].parse().unwrap();
                    assert_eq!(message.text(), next[index].to_string(), "from publisher {index}");
                    next[index] += 1;
                }
                subscriber.expect_nothing();
            });
        }
    });
}

fn one_message_reaches_each_of_many_subscribers(binary: Binary) {
    let broker = binary.start();
    let mut subscribers: Vec<_> = numbered(0..100).map(|id| broker.subscriber(V311, &id, "t", 1)).collect();
    broker.client(V5, "p").publish_all(numbered(0..10).map(|text| Publish::new("t", text).qos(1)));
    subscribers.iter_mut().for_each(|subscriber| subscriber.expect(numbered(0..10)));
}

fn packet_ids_wrap_around_one_that_is_still_in_use(binary: Binary) {
    const COUNT: usize = 66_000;
    let broker = binary.start();
    let mut subscriber = broker.subscriber(V311, "s", "t", 1);
    let mut publisher = broker.client(V311, "p");
    publisher.publish(Publish::new("t", "held").qos(1));
    let held = subscriber.receive();
    for start in (0..COUNT).step_by(200) {
        publisher.publish_all(numbered(start..start + 200).map(|text| Publish::new("t", text).qos(1)));
        let mut acks = Vec::new();
        for text in numbered(start..start + 200) {
            let message = subscriber.receive();
            assert_eq!(message.text(), text);
            assert_ne!(message.id, held.id);
            acks.extend(Ack::new(PubAck, message.id).encode(V311));
        }
        subscriber.send(acks);
    }
}

fn a_publish_that_nobody_wants_is_acknowledged(binary: Binary) {
    let broker = binary.start();
    for qos in [1, 2] {
        assert_eq!(broker.client(V5, "p").try_publish(Publish::new("t", "x").qos(qos)), 0);
    }
}

fn a_repeated_qos_1_publish_is_a_new_message_and_its_dup_flag_is_not_passed_on(binary: Binary) {
    let broker = binary.start();
    for version in Version::ALL {
        let mut subscriber = broker.subscriber(version, "s", "t", 1);
        let mut publisher = broker.client(version, "p");
        for _ in 0..2 {
            publisher.send(Publish::new("t", "x").qos(1).id(5).dup());
            publisher.expect_ack(PubAck, 5);
            assert!(!subscriber.expect_one().dup);
        }
    }
}

fn a_qos_2_id_names_one_message_until_it_is_released(binary: Binary) {
    let broker = binary.start();
    for version in Version::ALL {
        let mut subscriber = broker.subscriber(version, "s", "t", 2);
        let mut publisher = broker.client(version, "p");
        for text in ["first", "second"] {
            let publish = Publish::new("t", text).qos(2).id(7);
            for copy in [publish.clone(), publish.clone().dup(), publish] {
                publisher.send(copy);
                publisher.expect_ack(PubRec, 7);
            }
            publisher.release(7);
        }
        subscriber.expect(["first", "second"]);
    }
}

fn a_qos_2_publish_repeated_on_a_new_connection_is_delivered_once(binary: Binary) {
    let broker = binary.start();
    for version in Version::ALL {
        let mut subscriber = broker.subscriber(version, "s1", "pay", 2);
        let publish = Publish::new("pay", "once").qos(2).id(7);
        let mut publisher = broker.persistent(version, "p1");
        publisher.send(&publish);
        publisher.expect_ack(PubRec, 7);
        drop(publisher);
        let mut publisher = broker.resume(version, "p1");
        publisher.send(publish.dup());
        publisher.expect_ack(PubRec, 7);
        publisher.release(7);
        subscriber.expect(["once"]);
    }
}

fn the_ids_of_different_clients_and_directions_do_not_meet(binary: Binary) {
    let broker = binary.start();
    let mut first = broker.subscriber(V311, "first", "t", 2);
    let mut second = broker.client(V311, "second");
    second.send(Publish::new("t", "a").qos(2).id(1));
    second.expect_ack(PubRec, 1);
    let incoming = first.receive();
    first.send(Publish::new("t", "b").qos(2).id(incoming.id));
    first.expect_ack(PubRec, incoming.id);
    first.acknowledge(&incoming);
    first.release(incoming.id);
    first.expect(["b"]);
}

fn acknowledgements_for_unknown_ids_are_ignored_or_get_their_usual_answer(binary: Binary) {
    let broker = binary.start();
    for version in Version::ALL {
        let mut client = broker.client(version, "c");
        let not_found = if version == V5 { 0x92 } else { 0 };
        client.send(Ack::new(PubAck, 1));
        client.send(Ack::new(PubComp, 2));
        if version == V5 {
            client.send(Ack::new(PubRec, 3).reason(0x80));
        }
        client.send(Ack::new(PubRec, 4));
        assert_eq!(client.ack(PubRel, 4), not_found);
        client.send(Ack::new(PubRel, 5));
        assert_eq!(client.ack(PubComp, 5), not_found);
        client.expect_nothing();
    }
}

fn a_message_that_the_subscriber_refuses_is_not_sent_again(binary: Binary) {
    let broker = binary.start();
    let connect = Connect::new("s").persistent().with(Property::ReceiveMaximum(1));
    let mut subscriber = broker.connect(V5, connect).subscribed("t", 2);
    broker.client(V5, "p").publish_all([1, 2, 1].map(|qos| Publish::new("t", "x").qos(qos)));
    for kind in [PubAck, PubRec, PubAck] {
        let id = subscriber.receive().id;
        subscriber.send(Ack::new(kind, id).reason(0x80).with(Property::ReasonString("no".into())));
    }
    subscriber.expect_nothing();
    subscriber.disconnect();
    broker.resume(V5, "s").expect_nothing();
}

fn mqtt_3_1_may_mark_repeated_requests_with_dup(binary: Binary) {
    let broker = binary.start();
    let mut client = broker.client(V31, "c");
    let requests: [&dyn Encode; 3] =
        [&Subscribe::new(1, [Filter::new("t", 0)]), &Unsubscribe::new(2, &["t"]), &Ack::new(PubRel, 3)];
    for request in requests {
        let mut bytes = request.encode(V31);
        bytes[0] |= 0x08;
        client.send(bytes);
    }
    assert!(matches!(client.packet(), Some(ServerPacket::SubAck(SubAck { id: 1, .. }))));
    assert!(matches!(client.packet(), Some(ServerPacket::UnsubAck(SubAck { id: 2, .. }))));
    client.expect_ack(PubComp, 3);
}

on_every_binary!(
    messages_pass_between_all_versions_at_the_lower_qos,
    payloads_of_any_bytes_and_length_arrive_intact,
    each_publishers_order_holds_across_topics_and_qos_levels,
    one_message_reaches_each_of_many_subscribers,
    packet_ids_wrap_around_one_that_is_still_in_use,
    a_publish_that_nobody_wants_is_acknowledged,
    a_repeated_qos_1_publish_is_a_new_message_and_its_dup_flag_is_not_passed_on,
    a_qos_2_id_names_one_message_until_it_is_released,
    a_qos_2_publish_repeated_on_a_new_connection_is_delivered_once,
    the_ids_of_different_clients_and_directions_do_not_meet,
    acknowledgements_for_unknown_ids_are_ignored_or_get_their_usual_answer,
    a_message_that_the_subscriber_refuses_is_not_sent_again,
    mqtt_3_1_may_mark_repeated_requests_with_dup,
);
also_with_threads!(
    messages_pass_between_all_versions_at_the_lower_qos,
    each_publishers_order_holds_across_topics_and_qos_levels,
    one_message_reaches_each_of_many_subscribers,
    a_qos_2_publish_repeated_on_a_new_connection_is_delivered_once,
);
