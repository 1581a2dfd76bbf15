//! The bytes that the writing half produces, for each version and within each limit.

use spinetail_proto_mqtt::Version::{self, V5, V31, V311};
use spinetail_proto_mqtt::packet::{Decoder, Frame, Packet, Sender};
use spinetail_proto_mqtt::server::{Outbound, Outgoing, Reply, Request};
use spinetail_proto_mqtt::{QoS, ReasonCode, TooLarge};

use crate::notation::{Connection, bytes};

pub(crate) fn client(max_packet_bytes: u32, alias_maximum: u16, alias_limit: u16) -> Outbound {
    match Connection::new()
        .request(&format!("10 ['MQTT 05 02 0000 [27 {max_packet_bytes:08x} 22 {alias_maximum:04x}] 'c]"))
    {
        Request::Connect(connect) => Outbound::for_client(&connect, alias_limit),
        other => panic!("{other:?}"),
    }
}

fn reply(outbound: &Outbound, reply: Reply<'_>) -> Vec<u8> {
    let mut out = vec![0xAA];
    outbound.reply(&mut out, &reply);
    out.split_off(1)
}

fn header(outbound: &mut Outbound, topic: &str, payload_len: usize) -> Result<Vec<u8>, TooLarge> {
    let mut out = Vec::new();
    let result =
        outbound.publish_header(&mut out, &Outgoing { topic: topic.as_bytes(), payload_len, ..Outgoing::default() });
    assert_eq!(result.is_err(), out.is_empty());
    result.map(|()| out)
}

const fn accept(assigned_client_id: Option<&str>) -> Reply<'_> {
    Reply::Accept {
        session_present: true,
        assigned_client_id,
        session_expiry: Some(7),
        receive_maximum: 1024,
        max_packet_bytes: 4096,
        alias_maximum: 256,
    }
}

#[test]
fn replies_take_each_versions_form() {
    let (packet_id, missing) = (7, ReasonCode::PACKET_IDENTIFIER_NOT_FOUND);
    let defaults = Reply::Accept {
        session_present: false,
        assigned_client_id: None,
        session_expiry: None,
        receive_maximum: u16::MAX,
        max_packet_bytes: u32::MAX,
        alias_maximum: 0,
    };
    for (sent, old, new) in [
        (defaults, "20 [00 00]", "20 [00 00 []]"),
        (Reply::Refuse(ReasonCode::UNSUPPORTED_PROTOCOL_VERSION), "20 [00 01]", "20 [00 84 []]"),
        (Reply::Refuse(ReasonCode::CLIENT_IDENTIFIER_NOT_VALID), "20 [00 02]", "20 [00 85 []]"),
        (Reply::Refuse(ReasonCode::QUOTA_EXCEEDED), "20 [00 03]", "20 [00 97 []]"),
        (Reply::Refuse(ReasonCode::SERVER_SHUTTING_DOWN), "20 [00 03]", "20 [00 88 []]"),
        (Reply::Refuse(ReasonCode::BAD_USER_NAME_OR_PASSWORD), "20 [00 04]", "20 [00 86 []]"),
        (Reply::Refuse(ReasonCode::NOT_AUTHORIZED), "20 [00 05]", "20 [00 87 []]"),
        (Reply::Refuse(ReasonCode::MALFORMED_PACKET), "", "20 [00 81 []]"),
        (Reply::Refuse(ReasonCode::PROTOCOL_ERROR), "", "20 [00 82 []]"),
        (Reply::Refuse(ReasonCode::PACKET_TOO_LARGE), "", "20 [00 95 []]"),
        (Reply::Refuse(ReasonCode::TOPIC_NAME_INVALID), "", "20 [00 90 []]"),
        (Reply::Refuse(ReasonCode::TOPIC_ALIAS_INVALID), "", "20 [00 82 []]"),
        (Reply::PubAck { packet_id, reason: ReasonCode::SUCCESS }, "40 [0007]", "40 [0007]"),
        (Reply::PubRec { packet_id, reason: ReasonCode::QUOTA_EXCEEDED }, "50 [0007]", "50 [0007 97]"),
        (Reply::PubRel { packet_id, reason: missing }, "62 [0007]", "62 [0007 92]"),
        (Reply::PubComp { packet_id, reason: missing }, "70 [0007]", "70 [0007 92]"),
        (Reply::SubAck { packet_id, codes: &[2, 0x87] }, "90 [0007 02 80]", "90 [0007 [] 02 87]"),
        (Reply::UnsubAck { packet_id, codes: &[0, 0x11] }, "b0 [0007]", "b0 [0007 [] 00 11]"),
        (Reply::PingResp, "d0 00", "d0 00"),
        (Reply::Disconnect(ReasonCode::SUCCESS), "", "e0 00"),
        (Reply::Disconnect(ReasonCode::SESSION_TAKEN_OVER), "", "e0 [8e]"),
    ] {
        for (version, expected) in [(V31, old), (V311, old), (V5, new)] {
            assert_eq!(reply(&Outbound::new(version), sent), bytes(expected), "{sent:?} in {version}");
        }
    }
}

#[test]
fn accept_says_what_the_version_can_hear() {
    for (version, expected) in
        [(V31, "20 [00 00]"), (V311, "20 [01 00]"), (V5, "20 [01 00 [12 'id 11 00000007 21 0400 27 00001000 22 0100]]")]
    {
        assert_eq!(reply(&Outbound::new(version), accept(Some("id"))), bytes(expected));
    }
}

#[test]
fn any_reason_makes_a_valid_refusal_or_disconnect() {
    for (version, code) in Version::ALL.into_iter().flat_map(|version| (0..=255).map(move |code| (version, code))) {
        for sent in [Reply::Refuse(ReasonCode(code)), Reply::Disconnect(ReasonCode(code))] {
            match Decoder::new(version, Sender::Server).decode(&reply(&Outbound::new(version), sent)).unwrap() {
                Frame::Packet { packet: Packet::ConnAck(ack), .. } => assert!(ack.reason.is_failure(), "{sent:?}"),
                Frame::Packet { packet, .. } => assert!(matches!(packet, Packet::Disconnect(_))),
                Frame::Incomplete { needed } => assert!(needed == 1 && version != V5),
            }
        }
    }
}

#[test]
fn replies_shrink_or_vanish_to_fit_the_client() {
    for (limit, sent, expected) in [
        (26, accept(Some("id")), "20 [01 00 [12 'id 11 00000007 21 0400 27 00001000 22 0100]]"),
        (25, accept(Some("id")), "20 [01 00 [12 'id 11 00000007 21 0400 27 00001000]]"),
        (10, accept(Some("id")), "20 [01 00 [12 'id]]"),
        (9, accept(Some("id")), ""),
        (5, accept(None), "20 [01 00 []]"),
        (4, accept(None), ""),
        (4, Reply::Refuse(ReasonCode::NOT_AUTHORIZED), ""),
        (7, Reply::SubAck { packet_id: 1, codes: &[0, 0] }, "90 [0001 [] 00 00]"),
        (6, Reply::SubAck { packet_id: 1, codes: &[0, 0] }, ""),
        (3, Reply::PubAck { packet_id: 1, reason: ReasonCode::SUCCESS }, ""),
    ] {
        assert_eq!(reply(&client(limit, 0, 0), sent), bytes(expected), "{sent:?} within {limit}");
    }
}

#[test]
fn only_mqtt_5_is_sent_properties() {
    let publish = Outgoing {
        topic: b"t",
        properties: &bytes("03 'x"),
        subscription_ids: &bytes("0b 01 0b 02"),
        expiry: Some(9),
        payload_len: 1,
        qos: QoS::AtLeastOnce,
        retain: true,
        dup: true,
        packet_id: 7,
    };
    for (version, publish, expected) in [
        (V31, publish, "3b ['t 0007 ff]"),
        (V311, Outgoing { qos: QoS::AtMostOnce, ..publish }, "31 ['t ff]"),
        (V5, publish, "3b ['t 0007 [02 00000009 03 'x 0b 01 0b 02] ff]"),
    ] {
        let mut out = Vec::new();
        Outbound::new(version).publish_header(&mut out, &publish).unwrap();
        out.push(0xFF);
        assert_eq!(out, bytes(expected));
    }
}

#[test]
fn the_first_topics_get_the_aliases_that_both_sides_allow() {
    for mut outbound in [client(100, 2, 9), client(100, 9, 2)] {
        for (topic, expected) in [
            ("b", "30 ['b [23 0001]]"),
            ("a", "30 ['a [23 0002]]"),
            ("c", "30 ['c []]"),
            ("b", "30 [' [23 0001]]"),
            ("a", "30 [' [23 0002]]"),
            ("c", "30 ['c []]"),
        ] {
            assert_eq!(header(&mut outbound, topic, 0), Ok(bytes(expected)));
        }
    }
}

#[test]
fn an_alias_is_defined_only_by_a_packet_that_has_room_for_it() {
    let mut outbound = client(20, 9, 9);
    assert_eq!(header(&mut outbound, "topic", 11), Err(TooLarge));
    assert_eq!(header(&mut outbound, "topic", 10), Ok(bytes("30 12 'topic []")));
    assert_eq!(header(&mut outbound, "topic", 7), Ok(bytes("30 12 'topic [23 0001]")));
    assert_eq!(header(&mut outbound, "topic", 12), Ok(bytes("30 12 ' [23 0001]")));
    assert_eq!(header(&mut outbound, "topic", 13), Err(TooLarge));
    assert_eq!(header(&mut outbound, "t", 0), Ok(bytes("30 ['t [23 0002]]")));
    assert_eq!(header(&mut outbound, "t", 14), Ok(bytes("30 12 't []")), "a name can be shorter than its alias");
}

#[test]
fn remembered_topics_are_bounded_in_bytes() {
    let mut outbound = client(u32::MAX, 100, 100);
    let mut is_given_alias = |topic: String| header(&mut outbound, &topic, 0).unwrap().last() != Some(&0);
    assert_eq!((0..100).filter(|number| is_given_alias(format!("{number:01024}"))).count(), 32);
}

#[test]
fn the_largest_packet_of_mqtt_is_the_limit() {
    let mut outbound = Outbound::new(V311);
    assert_eq!(header(&mut outbound, "t", 268_435_452), Ok(bytes("30 ffffff7f 't")));
    assert_eq!(header(&mut outbound, "t", 268_435_453), Err(TooLarge));
    assert_eq!(header(&mut outbound, "t", usize::MAX), Err(TooLarge));
}
