//! A first packet that breaks the rules never makes a session.

use spinetail_e2e::prelude::*;

const MALFORMED: u8 = 0x81;
const PROTOCOL_ERROR: u8 = 0x82;

/// A CONNECT with the flags and the payload fields given as they are.
fn raw_connect(version: Version, flags: u8, fields: &[&[u8]]) -> Vec<u8> {
    let (level, properties): (u8, &[u8]) = if version == V5 { (5, &[0]) } else { (4, &[]) };
    frame(0x10, &[&prefixed("MQTT"), &[level, flags, 0, 0], properties, &fields.concat()])
}

/// MQTT 5 may answer with one of `reasons`, and must if there are any. MQTT 3 has no code for a bad packet.
#[track_caller]
fn expect_refused(broker: &Broker, version: Version, case: &str, bytes: impl Encode, reasons: &[u8]) {
    let mut connection = broker.open(version);
    let peer = connection.socket().local_addr().unwrap().to_string();
    connection.send(bytes);
    match &connection.rest()[..] {
        [] if version != V5 || reasons.is_empty() => {}
        [ServerPacket::ConnAck(connack)] if version == V5 && reasons.contains(&connack.reason) => {}
        packets => panic!("{version:?}, {case}: got {packets:02x?}"),
    }
    broker.log().expect(&["WARN", &peer, "closed: "]);
}

fn anything_but_a_connect_as_the_first_packet_closes_the_connection(binary: Binary) {
    // With no timeout, a close can only be the answer to the bytes.
    let broker = binary.start_with(Config::default().net(r#"zombi-connection-timeout="3600000""#));
    let mut flagged = Connect::new("c").encode(V311);
    flagged[0] |= 1;
    let cases = [
        ("PINGREQ", PingReq.encode(V311)),
        ("PUBLISH", Publish::new("t", "x").retain().encode(V311)),
        ("SUBSCRIBE", Subscribe::new(1, [Filter::new("t", 0)]).encode(V311)),
        ("the header of a long PUBLISH", vec![0x30, 0xff, 0x7f]),
        ("HTTP", b"GET / HTTP/1.1\r\n\r\n".to_vec()),
        ("flags in the fixed header", flagged),
        ("a five-byte length", vec![0x10, 0xff, 0xff, 0xff, 0xff, 0x01]),
        ("an empty CONNECT", vec![0x10, 0]),
        ("another protocol's name", frame(0x10, &[&prefixed("AMQP"), &[4, 2, 0, 0], &prefixed("c")])),
    ];
    for (case, bytes) in cases {
        expect_refused(&broker, V311, case, bytes, &[]);
    }
    broker.subscriber(V5, "watcher", "#", 0).expect_nothing();
}

fn a_connect_with_bad_flags_or_fields_is_refused(binary: Binary) {
    let broker = binary.start();
    let id = &prefixed("c")[..];
    for version in [V311, V5] {
        let will = |will| Connect::new("c").will(will).encode(version);
        let cases = [
            ("the reserved flag", raw_connect(version, 0x03, &[id])),
            ("a will QoS with no will", raw_connect(version, 0x0a, &[id])),
            ("will retain with no will", raw_connect(version, 0x22, &[id])),
            ("a will flag with no will", raw_connect(version, 0x06, &[id])),
            ("a user name flag with no name", raw_connect(version, 0x82, &[id])),
            ("a password flag with no password", raw_connect(version, 0xc2, &[id, id])),
            ("a field with no flag", raw_connect(version, 0x02, &[id, id])),
            ("no client id", raw_connect(version, 0x02, &[])),
            ("a client id that is cut short", raw_connect(version, 0x02, &[&[0, 9, b'c']])),
            ("a client id that is not UTF-8", raw_connect(version, 0x02, &[&prefixed([0xc3, 0x28])])),
            ("a client id with U+0000", Connect::new("a\0b").encode(version)),
            ("a user name that is not UTF-8", raw_connect(version, 0x82, &[id, &prefixed([0xff])])),
            ("will QoS 3", will(Will::new("t", "x").qos(3))),
            ("a will topic with U+0000", will(Will::new("\0", "x"))),
        ];
        for (case, bytes) in cases {
            expect_refused(&broker, version, case, bytes, &[MALFORMED, PROTOCOL_ERROR]);
        }
        for topic in ["", "a/#", "+"] {
            expect_refused(&broker, version, topic, will(Will::new(topic, "x")), &[MALFORMED, PROTOCOL_ERROR, 0x90]);
        }
    }
    expect_refused(&broker, V311, "a password with no user name", raw_connect(V311, 0x42, &[id, id]), &[]);
}

fn a_connect_with_bad_properties_is_refused(binary: Binary) {
    use Property::*;
    let broker = binary.start();
    let twice = |property: Property| vec![property.clone(), property];
    let cases = [
        (twice(SessionExpiry(1)), PROTOCOL_ERROR),
        (twice(ReceiveMaximum(1)), PROTOCOL_ERROR),
        (twice(MaximumPacketSize(1000)), PROTOCOL_ERROR),
        (twice(TopicAliasMaximum(1)), PROTOCOL_ERROR),
        (twice(RequestProblemInformation(1)), PROTOCOL_ERROR),
        (twice(RequestResponseInformation(1)), PROTOCOL_ERROR),
        (vec![ReceiveMaximum(0)], PROTOCOL_ERROR),
        (vec![MaximumPacketSize(0)], PROTOCOL_ERROR),
        (vec![RequestProblemInformation(2)], PROTOCOL_ERROR),
        (vec![RequestResponseInformation(2)], PROTOCOL_ERROR),
        (vec![AuthenticationData(vec![1])], PROTOCOL_ERROR),
        (vec![TopicAlias(1)], MALFORMED),
        (vec![WillDelay(1)], MALFORMED),
        (vec![Raw(vec![0x7f, 0])], MALFORMED),
        (vec![Raw(vec![0x11, 0])], MALFORMED),
    ];
    for (properties, reason) in cases {
        let case = format!("{properties:?}");
        expect_refused(&broker, V5, &case, Connect { properties, ..Connect::new("c") }, &[reason]);
    }
    let will_cases: [(_, &[u8]); 5] = [
        (twice(WillDelay(1)), &[PROTOCOL_ERROR]),
        (twice(ContentType("a".into())), &[PROTOCOL_ERROR]),
        (vec![ResponseTopic("a/#".into())], &[MALFORMED, PROTOCOL_ERROR, 0x90]),
        (vec![SessionExpiry(1)], &[MALFORMED]),
        (vec![TopicAlias(1)], &[MALFORMED]),
    ];
    for (properties, reasons) in will_cases {
        let case = format!("a will with {properties:?}");
        expect_refused(&broker, V5, &case, Connect::new("c").will(Will { properties, ..Will::new("t", "x") }), reasons);
    }
}

fn a_refused_connect_leaves_the_session_of_that_id_alone(binary: Binary) {
    let broker = binary.start();
    let mut owner = broker.persistent(V5, "c").subscribed("t", 1);
    broker.refusal(V5, Connect::new("c").with(Property::ReceiveMaximum(0)));
    broker.refusal(V5, Connect::new("c").with(Property::AuthenticationMethod("none".into())));
    broker.client(V5, "p").publish(Publish::new("t", "still here").qos(1));
    owner.expect(["still here"]);
}

on_every_binary!(
    anything_but_a_connect_as_the_first_packet_closes_the_connection,
    a_connect_with_bad_flags_or_fields_is_refused,
    a_connect_with_bad_properties_is_refused,
    a_refused_connect_leaves_the_session_of_that_id_alone,
);
