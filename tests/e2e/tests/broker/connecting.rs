//! CONNECT and CONNACK.

use spinetail_e2e::prelude::*;

fn mqtt_5_clients_are_told_the_limits_and_that_every_feature_is_there(binary: Binary) {
    let broker = binary.start();
    let client = broker.client(V5, "c");
    let connack = client.connack();
    assert_eq!(find_property!(connack, ReceiveMaximum), Some(1024));
    assert_eq!(find_property!(connack, TopicAliasMaximum), Some(256));
    assert_eq!(find_property!(connack, MaximumPacketSize), Some(10 << 20));
    assert_eq!(find_property!(connack, MaximumQos), None);
    assert_ne!(find_property!(connack, RetainAvailable), Some(0));
    assert_ne!(find_property!(connack, WildcardsAvailable), Some(0));
    assert_ne!(find_property!(connack, SubscriptionIdsAvailable), Some(0));
    assert_ne!(find_property!(connack, SharedAvailable), Some(0));
    assert_eq!(find_property!(connack, AssignedClientId), None);
    assert_eq!(find_property!(connack, ResponseInformation), None);
    assert_eq!(find_property!(connack, AuthenticationMethod), None);
    assert_eq!(find_property!(connack, ServerKeepAlive), None);
}

fn client_ids_may_be_long_and_any_text(binary: Binary) {
    let broker = binary.start();
    let long = "x".repeat(65_535);
    for version in Version::ALL {
        let ids = ["a", "A", "0123456789abcdefghijKLM", "../plant/7 ünï 🌡", "+#", &long];
        let mut clients = ids.map(|id| broker.persistent(version, id));
        clients.iter_mut().for_each(Client::ping);
    }
}

fn each_client_without_an_id_gets_its_own(binary: Binary) {
    let broker = binary.start();
    let mut clients = [V311, V311, V5, V5].map(|version| broker.client(version, ""));
    clients.iter_mut().for_each(Client::ping);
    let [first, second] = [2, 3].map(|index| find_property!(clients[index].connack(), AssignedClientId).unwrap());
    assert!(!first.is_empty());
    assert_ne!(first, second);
}

fn an_assigned_id_resumes_its_session_and_is_not_given_out_again(binary: Binary) {
    let mut broker = binary.start();
    let client = broker.persistent(V5, "").subscribed("t", 1);
    let id = find_property!(client.connack(), AssignedClientId).unwrap();
    client.disconnect();
    broker.kill_and_restart();
    let mut publisher = broker.client(V5, "");
    assert_ne!(find_property!(publisher.connack(), AssignedClientId).unwrap(), id);
    publisher.publish(Publish::new("t", "kept").qos(1));
    broker.resume(V5, &id).expect(["kept"]);
}

fn an_empty_id_is_refused_where_the_version_forbids_it(binary: Binary) {
    let broker = binary.start();
    assert_eq!(broker.refusal(V311, Connect::new("").clean(false)), 0x02);
    assert_eq!(broker.refusal(V31, Connect::new("")), 0x02);
}

fn an_unknown_protocol_level_is_refused_with_a_connack(binary: Binary) {
    let broker = binary.start();
    for (name, level) in [("MQTT", 2), ("MQTT", 6), ("MQTT", 3), ("MQIsdp", 4)] {
        let mut connection = broker.open(V311);
        connection.send(frame(0x10, &[&prefixed(name), &[level, 2, 0, 0], &prefixed("c")]));
        let refusal = ServerPacket::ConnAck(ConnAck { reason: 0x01, ..ConnAck::default() });
        assert_eq!(connection.rest(), [refusal], "{name} {level}");
    }
}

fn credentials_are_accepted_when_nothing_asks_for_them(binary: Binary) {
    let broker = binary.start();
    for version in Version::ALL {
        broker.connect(version, Connect::new("both").login("user", [0, 0xff])).ping();
        broker.connect(version, Connect::new("empty").login("", "")).ping();
        broker.connect(version, Connect { username: Some("user".into()), ..Connect::new("name") }).ping();
    }
    broker.connect(V5, Connect { password: Some("token".into()), ..Connect::new("password") }).ping();
}

fn every_connect_property_is_accepted(binary: Binary) {
    let properties = vec![
        Property::SessionExpiry(5),
        Property::ReceiveMaximum(u16::MAX),
        Property::MaximumPacketSize(u32::MAX),
        Property::TopicAliasMaximum(u16::MAX),
        Property::RequestResponseInformation(1),
        Property::RequestProblemInformation(1),
        Property::user("k", "1"),
        Property::user("k", "2"),
    ];
    binary.start().connect(V5, Connect { properties, ..Connect::new("c") }).expect_nothing();
}

fn enhanced_authentication_is_refused(binary: Binary) {
    let connect = Connect::new("c").with(Property::AuthenticationMethod("SCRAM-SHA-1".into()));
    assert_eq!(binary.start().refusal(V5, connect), 0x8c);
}

fn packets_sent_without_waiting_for_connack_are_served(binary: Binary) {
    let broker = binary.start();
    for version in Version::ALL {
        let mut watcher = broker.subscriber(V5, "watcher", "t", 1);
        let packets: [&dyn Encode; 4] = [
            &Connect::new("hasty").persistent().will(Will::new("t", "will")),
            &Publish::new("t", "first").qos(1).id(1),
            &Publish::new("t", "second"),
            &Disconnect::default(),
        ];
        let mut hasty = broker.open(version);
        hasty.send(packets.map(|packet| packet.encode(version)).concat());
        hasty.rest();
        watcher.expect(["first", "second"]);
    }
}

fn nothing_that_follows_a_refused_connect_is_served(binary: Binary) {
    let broker = binary.start();
    let mut watcher = broker.subscriber(V5, "watcher", "#", 0);
    let connect = Connect::new("").clean(false).will(Will::new("t", "will"));
    let mut refused = broker.open(V311);
    refused.send([connect.encode(V311), Publish::new("t", "message").encode(V311)].concat());
    assert!(matches!(refused.rest()[..], [ServerPacket::ConnAck(ConnAck { reason: 0x02, .. })]));
    watcher.expect_nothing();
}

fn nothing_that_follows_a_disconnect_is_served(binary: Binary) {
    let broker = binary.start();
    let mut watcher = broker.subscriber(V5, "watcher", "#", 0);
    for version in Version::ALL {
        let mut client = broker.client(version, "c");
        client.send([Disconnect::default().encode(version), Publish::new("t", "late").encode(version)].concat());
        client.expect_end();
    }
    watcher.expect_nothing();
}

fn a_stream_may_arrive_one_byte_at_a_time(binary: Binary) {
    let broker = binary.start();
    let mut watcher = broker.subscriber(V5, "watcher", "t", 1);
    let payload = "p".repeat(300);
    for version in Version::ALL {
        let mut connection = broker.open(version);
        let stream = [Connect::new("c").encode(version), Publish::new("t", &*payload).qos(1).id(1).encode(version)];
        for byte in stream.concat() {
            connection.send(vec![byte]);
            // A round trip makes the broker read each byte by itself.
            watcher.ping();
        }
        watcher.expect([&payload]);
    }
}

on_every_binary!(
    mqtt_5_clients_are_told_the_limits_and_that_every_feature_is_there,
    client_ids_may_be_long_and_any_text,
    each_client_without_an_id_gets_its_own,
    an_assigned_id_resumes_its_session_and_is_not_given_out_again,
    an_empty_id_is_refused_where_the_version_forbids_it,
    an_unknown_protocol_level_is_refused_with_a_connack,
    credentials_are_accepted_when_nothing_asks_for_them,
    every_connect_property_is_accepted,
    enhanced_authentication_is_refused,
    packets_sent_without_waiting_for_connack_are_served,
    nothing_that_follows_a_refused_connect_is_served,
    nothing_that_follows_a_disconnect_is_served,
    a_stream_may_arrive_one_byte_at_a_time,
);
