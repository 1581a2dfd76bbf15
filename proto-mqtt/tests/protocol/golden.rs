//! Every packet type against bytes worked out from the standards, in both directions.

use spinetail_proto_mqtt::Version::{self, V5, V31, V311};
use spinetail_proto_mqtt::packet::Sender::{self, Client, Server};
use spinetail_proto_mqtt::packet::*;
use spinetail_proto_mqtt::property::{Place, Properties, Property};
use spinetail_proto_mqtt::{QoS, ReasonCode, RetainHandling, SubscriptionOptions, TooLarge, put_subscription_id};

use crate::notation::bytes;

const NONE: Properties<'_> = Properties::EMPTY;

#[track_caller]
fn same(version: Version, sender: Sender, packet: Packet<'_>, notation: &str) {
    let (expected, mut out) = (bytes(notation), Vec::new());
    packet.encode(&mut out, version).unwrap();
    assert_eq!(out, expected);
    assert_eq!(Decoder::new(version, sender).decode(&expected), Ok(Frame::Packet { packet, length: expected.len() }));
}

fn list(kind: PacketType, sender: Sender, properties: &[Property<'_>]) -> Properties<'static> {
    Properties::build(properties, Place::Packet(kind), sender, Box::leak(Box::default())).unwrap()
}

#[test]
fn connect_has_each_versions_form() {
    let will = Will { topic: b"w", payload: b"bye", properties: NONE, qos: QoS::AtLeastOnce, retain: true };
    let connect = Connect {
        version: V31,
        bridge: false,
        client_id: "id",
        clean_start: true,
        keep_alive: 10,
        properties: NONE,
        will: Some(will),
        user_name: Some("u"),
        password: Some(b"p"),
    };
    same(V31, Client, Packet::Connect(connect), "10 ['MQIsdp 03 ee 000a 'id 'w 'bye 'u 'p]");
    same(
        V311,
        Client,
        Packet::Connect(Connect { version: V311, ..connect }),
        "10 ['MQTT 04 ee 000a 'id 'w 'bye 'u 'p]",
    );
    let properties = list(
        PacketType::Connect,
        Client,
        &[Property::RequestProblemInformation(false), Property::RequestResponseInformation(true)],
    );
    let connect = Connect { version: V5, properties, user_name: None, ..connect };
    same(V5, Client, Packet::Connect(connect), "10 ['MQTT 05 6e 000a [17 00 19 01] 'id [] 'w 'bye 'p]");
}

#[test]
fn connack_has_each_versions_form() {
    let refusal = ConnAck { reason: ReasonCode::BAD_USER_NAME_OR_PASSWORD, ..ConnAck::default() };
    same(V31, Server, Packet::ConnAck(refusal), "20 02 00 04");
    same(V5, Server, Packet::ConnAck(refusal), "20 03 00 86 00");
    let resumed = ConnAck { session_present: true, ..ConnAck::default() };
    same(V311, Server, Packet::ConnAck(resumed), "20 02 01 00");
    let properties = list(
        PacketType::ConnAck,
        Server,
        &[
            Property::ServerKeepAlive(5),
            Property::ResponseInformation("r"),
            Property::ServerReference("s"),
            Property::MaximumQoSIs1(true),
            Property::RetainAvailable(false),
            Property::WildcardSubscriptionAvailable(false),
            Property::SubscriptionIdentifierAvailable(true),
            Property::SharedSubscriptionAvailable(false),
        ],
    );
    let notation = "20 [01 00 [13 0005 1a 'r 1c 's 24 01 25 00 28 00 29 01 2a 00]]";
    same(V5, Server, Packet::ConnAck(ConnAck { properties, ..resumed }), notation);
}

#[test]
fn an_older_servers_refusal_of_mqtt_5_is_understood() {
    let packet = Packet::ConnAck(ConnAck { reason: ReasonCode::UNSUPPORTED_PROTOCOL_VERSION, ..ConnAck::default() });
    assert_eq!(Decoder::new(V5, Server).decode(&[0x20, 2, 0, 1]), Ok(Frame::Packet { packet, length: 4 }));
}

#[test]
fn publish_has_each_versions_form() {
    let plain = Publish { topic: b"a/b", payload: b"hi", ..Publish::default() };
    same(V311, Client, Packet::Publish(plain), "30 07 0003 612f62 6869");
    same(V5, Client, Packet::Publish(plain), "30 08 0003 612f62 00 6869");
    let flagged = Publish { qos: QoS::ExactlyOnce, retain: true, dup: true, packet_id: 10, ..plain };
    same(V31, Server, Packet::Publish(flagged), "3d ['a/b 000a 6869]");
    let properties = list(
        PacketType::Publish,
        Server,
        &[
            Property::SubscriptionIdentifier(1),
            Property::SubscriptionIdentifier(128),
            Property::CorrelationData(b"c"),
            Property::User(("k", "v")),
        ],
    );
    let notation = "3d ['a/b 000a [0b 01 0b 8001 09 'c 26 'k 'v] 6869]";
    same(V5, Server, Packet::Publish(Publish { properties, ..flagged }), notation);
}

#[test]
fn acknowledgements_take_their_shortest_form() {
    let ack = Ack::new(0x0102, ReasonCode::SUCCESS);
    for version in Version::ALL {
        same(version, Client, Packet::PubAck(ack), "40 02 0102");
        same(version, Server, Packet::PubRec(ack), "50 02 0102");
        same(version, Client, Packet::PubRel(ack), "62 02 0102");
        same(version, Server, Packet::PubComp(ack), "70 02 0102");
    }
    same(V5, Server, Packet::PubAck(Ack { reason: ReasonCode::QUOTA_EXCEEDED, ..ack }), "40 03 0102 97");
    let properties = list(PacketType::PubRec, Server, &[Property::ReasonString("ok")]);
    same(V5, Server, Packet::PubRec(Ack { properties, ..ack }), "50 [0102 00 [1f 'ok]]");
}

#[test]
fn subscription_packets_have_each_versions_form() {
    let mut buffer = Vec::new();
    let plain = SubscriptionOptions { qos: QoS::AtLeastOnce, ..SubscriptionOptions::default() };
    let subscriptions = Subscriptions::build(&[("a/#", plain), ("+", plain)], &mut buffer).unwrap();
    let subscribe = Subscribe { packet_id: 7, properties: NONE, subscriptions };
    same(V311, Client, Packet::Subscribe(subscribe), "82 [0007 'a/# 01 '+ 01]");

    let all = SubscriptionOptions {
        no_local: true,
        retain_as_published: true,
        retain_handling: RetainHandling::Never,
        ..plain
    };
    let subscriptions = Subscriptions::build(&[("a", all)], &mut buffer).unwrap();
    same(
        V5,
        Client,
        Packet::Subscribe(Subscribe { packet_id: 7, properties: NONE, subscriptions }),
        "82 [0007 [] 'a 2d]",
    );

    let filters = Filters::build(&["a", "b/+"], &mut buffer).unwrap();
    let unsubscribe = Packet::Unsubscribe(Unsubscribe { packet_id: 7, properties: NONE, filters });
    same(V31, Client, unsubscribe, "a2 [0007 'a 'b/+]");
    same(V5, Client, unsubscribe, "a2 [0007 [] 'a 'b/+]");

    let ack = |codes| FilterAck { packet_id: 7, properties: NONE, codes };
    same(V311, Server, Packet::SubAck(ack(&[2, 0x80])), "90 [0007 02 80]");
    same(V5, Server, Packet::SubAck(ack(&[2, 0x87])), "90 [0007 [] 02 87]");
    same(V311, Server, Packet::UnsubAck(ack(&[])), "b0 [0007]");
    same(V5, Server, Packet::UnsubAck(ack(&[0, 0x11])), "b0 [0007 [] 00 11]");
}

#[test]
fn ping_disconnect_and_auth_take_their_shortest_form() {
    for version in Version::ALL {
        same(version, Client, Packet::PingReq, "c0 00");
        same(version, Server, Packet::PingResp, "d0 00");
        same(version, Client, Packet::Disconnect(Notice::default()), "e0 00");
    }
    let taken_over = Notice { reason: ReasonCode::SESSION_TAKEN_OVER, properties: NONE };
    same(V5, Server, Packet::Disconnect(taken_over), "e0 01 8e");
    same(V5, Server, Packet::Auth(Notice::default()), "f0 00");
    let properties =
        list(PacketType::Auth, Client, &[Property::AuthenticationMethod("m"), Property::AuthenticationData(b"d")]);
    let step = Notice { reason: ReasonCode::CONTINUE_AUTHENTICATION, properties };
    same(V5, Client, Packet::Auth(step), "f0 [18 [15 'm 16 'd]]");
}

#[test]
fn variable_integers_grow_at_the_standards_boundaries() {
    for (id, notation) in [
        (0, ""),
        (127, "0b 7f"),
        (128, "0b 8001"),
        (16_383, "0b ff7f"),
        (16_384, "0b 808001"),
        (2_097_151, "0b ffff7f"),
        (2_097_152, "0b 80808001"),
        (268_435_455, "0b ffffff7f"),
        (268_435_456, ""),
    ] {
        let mut out = Vec::new();
        put_subscription_id(&mut out, id);
        assert_eq!(out, bytes(notation), "{id}");
    }
}

#[test]
fn a_field_that_is_too_long_writes_nothing() {
    let long = "x".repeat(65_536);
    let connect = Connect {
        version: V5,
        bridge: false,
        client_id: &long,
        clean_start: true,
        keep_alive: 0,
        properties: NONE,
        will: None,
        user_name: None,
        password: None,
    };
    for packet in [Packet::Connect(connect), Packet::Publish(Publish { topic: long.as_bytes(), ..Publish::default() })]
    {
        let mut out = vec![7];
        assert_eq!(packet.encode(&mut out, V5), Err(TooLarge));
        assert_eq!(out, [7]);
    }
}
