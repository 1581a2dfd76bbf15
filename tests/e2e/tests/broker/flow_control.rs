//! How many messages may be unacknowledged, in each direction.

use spinetail_e2e::prelude::*;

fn receiving(maximum: u16) -> Connect {
    Connect::new("s").persistent().with(Property::ReceiveMaximum(maximum))
}

fn publish_numbers(broker: &Broker, count: usize, qos: u8) {
    broker.client(V5, "p").publish_all(numbered(0..count).map(|text| Publish::new("t", text).qos(qos)));
}

/// Exactly `count` messages must arrive while none is acknowledged.
#[track_caller]
fn window(client: &mut Client, count: usize) -> Vec<Publish> {
    let messages = (0..count).map(|_| client.receive()).collect();
    // On a persistent session, SUBACK also waits for the disk work that a further delivery might be waiting for.
    client.subscribe("unused", 0);
    client.unsubscribe(&["unused"]);
    assert_eq!(*client.passed_over(), []);
    messages
}

fn the_broker_keeps_to_the_clients_receive_maximum(binary: Binary) {
    let broker = binary.start();
    let mut client = broker.connect(V5, receiving(3)).subscribed("t", 1);
    publish_numbers(&broker, 10, 1);
    let first = window(&mut client, 3);
    client.send(Ack::new(PubAck, 999));
    client.acknowledge(&first[1]);
    assert_eq!(window(&mut client, 1)[0].text(), "3");
    client.acknowledge(&first[0]);
    client.expect(numbered(4..10));
}

fn a_qos_2_message_holds_its_place_until_pubcomp(binary: Binary) {
    let broker = binary.start();
    let mut client = broker.connect(V5, receiving(1)).subscribed("t", 2);
    publish_numbers(&broker, 2, 2);
    let id = client.receive().id;
    client.send(Ack::new(PubRec, id));
    client.expect_ack(PubRel, id);
    window(&mut client, 0);
    client.send(Ack::new(PubComp, id));
    client.expect(["1"]);
}

fn resends_keep_to_the_receive_maximum_of_the_new_connection(binary: Binary) {
    let broker = binary.start();
    let mut client = broker.connect(V5, receiving(5)).subscribed("t", 1);
    publish_numbers(&broker, 10, 1);
    window(&mut client, 5);
    client.vanish();
    let mut client = broker.connect(V5, receiving(2));
    for start in (0..10).step_by(2) {
        for (message, text) in window(&mut client, 2).iter().zip(numbered(start..10)) {
            assert_eq!(message.text(), text);
            client.acknowledge(message);
        }
    }
}

fn max_in_flight_limits_every_version(binary: Binary) {
    for (attribute, limit) in [("", 1024), (r#"max-in-flight="4""#, 4)] {
        let broker = binary.start_with(Config::default().mqtt(attribute));
        let clients = Version::ALL.map(|version| broker.subscriber(version, &format!("{version:?}"), "t", 1));
        publish_numbers(&broker, limit + 5, 1);
        for mut client in clients {
            window(&mut client, limit).iter().for_each(|message| client.acknowledge(message));
            client.expect(numbered(limit..limit + 5));
        }
    }
}

fn a_client_that_passes_the_brokers_receive_maximum_is_closed(binary: Binary) {
    for (attribute, limit) in [("", 1024), (r#"receive-maximum="3""#, 3)] {
        let broker = binary.start_with(Config::default().mqtt(attribute));
        let mut client = broker.client(V5, "p");
        assert_eq!(find_property!(client.connack(), ReceiveMaximum), Some(limit));
        let publish = |id| Publish::new("t", "x").qos(2).id(id);
        (1..=limit).for_each(|id| client.send(publish(id)));
        (1..=limit).for_each(|id| client.expect_ack(PubRec, id));
        // QoS 0 takes no place, and a release frees one.
        client.publish(Publish::new("t", "x"));
        client.release(1);
        client.send(publish(1));
        client.expect_ack(PubRec, 1);
        client.send(publish(limit + 1));
        client.expect_closed(0x93);
    }
}

fn an_mqtt_3_publisher_has_no_window_to_keep_to(binary: Binary) {
    const COUNT: u16 = 3000;
    let broker = binary.start();
    broker.absent_subscriber(V311, "s", "t", 1);
    for (qos, answer) in [(1, PubAck), (2, PubRec)] {
        let mut client = broker.client(V311, "p");
        client.send(Vec::from_iter((1..=COUNT).flat_map(|id| Publish::new("t", "x").qos(qos).id(id).encode(V311))));
        (1..=COUNT).for_each(|id| client.expect_ack(answer, id));
    }
}

on_every_binary!(
    the_broker_keeps_to_the_clients_receive_maximum,
    a_qos_2_message_holds_its_place_until_pubcomp,
    resends_keep_to_the_receive_maximum_of_the_new_connection,
    max_in_flight_limits_every_version,
    a_client_that_passes_the_brokers_receive_maximum_is_closed,
    an_mqtt_3_publisher_has_no_window_to_keep_to,
);
