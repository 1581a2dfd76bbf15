//! Each forbidden packet, with the reason code and the cause that it must be refused for.

use std::fmt::Debug;

use spinetail_proto_mqtt::Version::{self, V5, V31, V311};
use spinetail_proto_mqtt::packet::{Decoder, Sender};
use spinetail_proto_mqtt::{Error, ReasonCode};

use crate::notation::{Connection, bytes};

/// The packet, its reason code, and a part of the error's message.
type Row = (&'static str, u8, &'static str);

fn assert_refused(result: Result<impl Debug, Error>, &(packet, code, cause): &Row) {
    let error = result.expect_err(packet);
    assert!(error.to_string().contains(cause), "{packet} gave: {error}");
    assert_eq!(error.reason_code(), ReasonCode(code), "{packet} gave: {error}");
}

fn refused_from_client(versions: &[Version], rows: &[Row]) {
    for &version in versions {
        for row in rows {
            assert_refused(Connection::connected(version).decode(row.0), row);
        }
    }
}

fn refused_by_codec(version: Version, sender: Sender, rows: &[Row]) {
    for row in rows {
        assert_refused(Decoder::new(version, sender).decode(&bytes(row.0)), row);
    }
}

#[test]
fn only_connect_may_come_first() {
    for first in (0..=u8::MAX).filter(|first| first >> 4 != 1) {
        let mut connection = Connection::new();
        assert_eq!(connection.decode(&format!("{first:02x}")), Err(Error::NotConnect(first)));
        assert_eq!(connection.inbound.version(), None);
    }
}

#[test]
fn faults_in_the_header_are_reported_without_the_body() {
    refused_from_client(
        &Version::ALL,
        &[
            ("00", 0x81, "type 0 is reserved"),
            ("10", 0x82, "second CONNECT"),
            ("20", 0x82, "client may not send CONNACK"),
            ("90", 0x82, "client may not send SUBACK"),
            ("b0", 0x82, "client may not send UNSUBACK"),
            ("d0", 0x82, "client may not send PINGRESP"),
            ("36", 0x81, "QoS 3"),
            ("38", 0x81, "DUP at QoS 0"),
            ("30 ffffffff", 0x81, "longer than four bytes"),
            ("30 e607", 0x95, "1001 bytes is too large: the limit is 1000"),
            ("30 ffffff7f", 0x95, "268435460 bytes"),
            ("c0 01", 0x81, "PINGREQ cannot have a remaining length of 1"),
            ("40 01", 0x81, "remaining length"),
            ("62 00", 0x81, "remaining length"),
        ],
    );
    refused_from_client(
        &[V31, V311],
        &[
            ("f0", 0x81, "type 15 is reserved"),
            ("40 03", 0x81, "remaining length"),
            ("50 03", 0x81, "remaining length"),
            ("62 03", 0x81, "remaining length"),
            ("70 04", 0x81, "remaining length"),
            ("e0 01", 0x81, "remaining length"),
        ],
    );
    refused_from_client(&[V5], &[("f0", 0x82, "AUTH without"), ("30 8500", 0x81, "shortest form")]);
}

#[test]
fn every_wrong_header_flag_is_refused() {
    for version in Version::ALL {
        for right in [0x40_u8, 0x50, 0x62, 0x70, 0x82, 0xA2, 0xC0, 0xE0] {
            for flags in 0..16 {
                let first = right & 0xF0 | flags;
                let allowed = first == right || version == V31 && right & 2 != 0 && flags == 0b1010;
                let error = Connection::connected(version).decode(&format!("{first:02x}")).err();
                let expected = (!allowed).then_some(ReasonCode::MALFORMED_PACKET);
                assert_eq!(error.map(|error| error.reason_code()), expected, "{first:02x} in {version}");
            }
        }
    }
}

#[test]
fn faulty_connects_are_refused() {
    for row in &[
        ("11", 0x81, "header flags"),
        ("10 ff7f", 0x95, "too large"),
        ("10 []", 0x81, "missing"),
        ("10 ['HTTP 04 02 0000 'c]", 0x84, "protocol name"),
        ("10 ['MQTT 03 02 0000 'c]", 0x84, "level 3"),
        ("10 ['MQIsdp 04 02 0000 'c]", 0x84, "level 4"),
        ("10 ['MQTT 06 02 0000 [] 'c]", 0x84, "level 6"),
        ("10 ['MQTT 04 03 0000 'c]", 0x81, "reserved flag"),
        ("10 ['MQTT 04 0a 0000 'c]", 0x81, "without a will"),
        ("10 ['MQTT 05 22 0000 [] 'c]", 0x81, "without a will"),
        ("10 ['MQTT 04 1e 0000 'c 'w 'x]", 0x81, "QoS 3"),
        ("10 ['MQTT 04 42 0000 'c 'p]", 0x81, "password without"),
        ("10 ['MQTT 04 82 0000 'c]", 0x81, "missing"),
        ("10 ['MQTT 04 c2 0000 'c 'u]", 0x81, "missing"),
        ("10 ['MQTT 04 06 0000 'c 'w]", 0x81, "missing"),
        ("10 ['MQTT 04 02 0000 'c 'u]", 0x81, "after its last field"),
        ("10 ['MQTT 04 02 0000 0001 ff]", 0x81, "client identifier is not valid UTF-8"),
        ("10 ['MQTT 04 82 0000 'c 0001 00]", 0x81, "user name contains a NUL"),
        ("10 ['MQTT 04 06 0000 'c 'w/# 'x]", 0x90, "will topic contains a wildcard"),
        ("10 ['MQTT 04 06 0000 'c ' 'x]", 0x90, "will topic is empty"),
        ("10 8e00 'MQTT 05 02 0000 00 'c", 0x81, "shortest form"),
        ("10 ['MQTT 05 02 0000 [21 0000] 'c]", 0x82, "Receive Maximum may not be 0"),
        ("10 ['MQTT 05 02 0000 [27 00000000] 'c]", 0x82, "Maximum Packet Size may not be 0"),
        ("10 ['MQTT 05 02 0000 [17 02] 'c]", 0x82, "may not be 2"),
        ("10 ['MQTT 05 02 0000 [19 02] 'c]", 0x82, "may not be 2"),
        ("10 ['MQTT 05 02 0000 [22 0001 22 0001] 'c]", 0x82, "repeated"),
        ("10 ['MQTT 05 02 0000 [16 'data] 'c]", 0x82, "Authentication Method is missing"),
        ("10 ['MQTT 05 02 0000 [18 00000001] 'c]", 0x81, "Will Delay Interval is not allowed in CONNECT"),
        ("10 ['MQTT 05 06 0000 [] 'c [23 0001] 'w 'x]", 0x81, "Topic Alias is not allowed in a will"),
        ("10 ['MQTT 05 06 0000 [] 'c [08 '+] 'w 'x]", 0x82, "Response Topic contains a wildcard"),
    ] {
        assert_refused(Connection::new().decode(row.0), row);
    }
}

#[test]
fn faulty_publishes_are_refused() {
    // In MQTT 3 the empty property list is a byte of payload.
    refused_from_client(
        &Version::ALL,
        &[
            ("30 []", 0x81, "missing"),
            ("30 [0005 61]", 0x81, "runs past"),
            ("32 ['a 00]", 0x81, "runs past"),
            ("32 ['a 0000 []]", 0x82, "packet identifier 0"),
            ("30 [' []]", 0x82, "topic name is empty"),
            ("30 ['a/+ []]", 0x90, "wildcard"),
            ("30 ['é/# []]", 0x90, "wildcard"),
            ("30 [0002 6100 []]", 0x81, "NUL"),
            ("30 [0002 c080 []]", 0x81, "UTF-8"),
            ("30 [0003 eda080 []]", 0x81, "UTF-8"),
        ],
    );
    refused_from_client(
        &[V5],
        &[
            ("30 ['a]", 0x81, "missing"),
            ("30 ['a 05 0101]", 0x81, "runs past"),
            ("30 ['a [02 0000] 0000]", 0x81, "runs past"),
            ("30 ['a 8000]", 0x81, "shortest form"),
            ("30 ['a [7f 00]]", 0x81, "0x7F is unknown"),
            ("30 ['a [8100 01]]", 0x81, "unknown"),
            ("30 ['a [11 00000001]]", 0x81, "not allowed in PUBLISH"),
            ("30 ['a [01 02]]", 0x82, "may not be 2"),
            ("30 ['a [03 'x 03 'x]]", 0x82, "Content Type is repeated"),
            ("30 ['a [0b 01]]", 0x82, "client may not send property Subscription Identifier"),
            ("30 ['a [08 'r/#]]", 0x82, "wildcard"),
            ("30 ['a [08 ']]", 0x82, "Response Topic is empty"),
            ("30 ['a [26 'k 0001 ff]]", 0x81, "User Property is not valid UTF-8"),
            ("30 ['a [26 0001 00 'v]]", 0x81, "NUL"),
            ("30 ['a [23 0000]]", 0x94, "may not be 0"),
            ("30 ['a [23 0005]]", 0x94, "Maximum of 4"),
            ("30 [' [23 0001]]", 0x82, "before it was given a topic"),
        ],
    );
}

#[test]
fn faulty_acknowledgements_and_disconnects_are_refused() {
    refused_from_client(
        &Version::ALL,
        &[
            ("40 [0000]", 0x82, "PUBACK has packet identifier 0"),
            ("50 [0000]", 0x82, "PUBREC has packet identifier 0"),
            ("62 [0000]", 0x82, "PUBREL has packet identifier 0"),
            ("70 [0000]", 0x82, "PUBCOMP has packet identifier 0"),
        ],
    );
    refused_from_client(
        &[V5],
        &[
            ("40 [0001 92]", 0x82, "reason code 0x92"),
            ("50 [0001 01]", 0x82, "reason code 0x01"),
            ("62 [0001 80]", 0x82, "reason code 0x80"),
            ("70 [0001 10]", 0x82, "reason code 0x10"),
            ("40 [0001 00 [] 00]", 0x81, "after its last field"),
            ("40 [0001 00 [1f 'a 1f 'b]]", 0x82, "repeated"),
            ("40 [0001 00 [23 0001]]", 0x81, "not allowed in PUBACK"),
            ("e0 [01]", 0x82, "reason code"),
            ("e0 [8b]", 0x82, "reason code"),
            ("e0 [00 [] 00]", 0x81, "after its last field"),
            ("e0 [00 [11 00000001]]", 0x82, "was 0 in CONNECT"),
        ],
    );
}

#[test]
fn faulty_subscribes_and_unsubscribes_are_refused() {
    refused_from_client(
        &[V31, V311],
        &[
            ("82 [0000 'a 00]", 0x82, "identifier 0"),
            ("82 [0001]", 0x82, "SUBSCRIBE lists nothing"),
            ("82 [0001 'a]", 0x81, "missing"),
            ("82 [0001 'a 03]", 0x82, "QoS"),
            ("82 [0001 'a 04]", 0x81, "reserved"),
            ("82 [0001 ' 00]", 0x8F, "empty"),
            ("82 [0001 'good 00 'a/#/b 00]", 0x8F, "misplaced wildcard"),
            ("82 [0001 '$share/g 00]", 0x8F, "shared"),
            ("82 [0001 0001 ff 00]", 0x81, "UTF-8"),
            ("a2 [0000 'a]", 0x82, "identifier 0"),
            ("a2 [0001]", 0x82, "UNSUBSCRIBE lists nothing"),
            ("a2 [0001 'a 00]", 0x81, "runs past"),
            ("a2 [0001 'a+]", 0x8F, "misplaced wildcard"),
        ],
    );
    refused_from_client(
        &[V5],
        &[
            ("82 [0001 []]", 0x82, "lists nothing"),
            ("82 [0001 [] 'a 03]", 0x82, "QoS"),
            ("82 [0001 [] 'a 30]", 0x82, "retain handling"),
            ("82 [0001 [] 'a 40]", 0x81, "reserved"),
            ("82 [0001 [] '$share/g/a 04]", 0x82, "No Local"),
            ("82 [0001 [] '$share/+/a 00]", 0x8F, "shared"),
            ("82 [0001 [0b 00] 'a 00]", 0x82, "may not be 0"),
            ("82 [0001 [0b 8100] 'a 00]", 0x81, "shortest form"),
            ("82 [0001 [0b 01 0b 02] 'a 00]", 0x82, "repeated"),
            ("a2 [0001 []]", 0x82, "lists nothing"),
            ("a2 [0001 [0b 01] 'a]", 0x81, "not allowed in UNSUBSCRIBE"),
        ],
    );
}

#[test]
fn faulty_packets_from_a_server_are_refused() {
    refused_by_codec(
        V311,
        Sender::Server,
        &[
            ("10", 0x82, "server may not send CONNECT"),
            ("82", 0x82, "server may not send SUBSCRIBE"),
            ("c0", 0x82, "server may not send PINGREQ"),
            ("e0", 0x82, "server may not send DISCONNECT"),
            ("20 03", 0x81, "remaining length"),
            ("b0 03", 0x81, "remaining length"),
            ("20 [02 00]", 0x81, "reserved"),
            ("20 [00 06]", 0x82, "reason code"),
            ("20 [01 05]", 0x82, "reports a session"),
            ("90 [0001]", 0x82, "lists nothing"),
            ("90 [0001 87]", 0x82, "reason code"),
        ],
    );
    refused_by_codec(
        V5,
        Sender::Server,
        &[
            ("20 [00 00]", 0x81, "missing"),
            ("20 [00 8b []]", 0x82, "reason code"),
            ("20 [00 00 [24 02]]", 0x82, "Maximum QoS may not be 2"),
            ("90 [0001 [] 11]", 0x82, "reason code"),
            ("b0 [0001 []]", 0x82, "lists nothing"),
            ("b0 [0001 [] 01]", 0x82, "reason code"),
            ("e0 [04]", 0x82, "reason code"),
            ("e0 [00 [11 00000000]]", 0x82, "server may not send property Session Expiry"),
            ("f0 [19 [15 'm]]", 0x82, "reason code"),
            ("f0 [18]", 0x81, "missing"),
            ("f0 [18 []]", 0x82, "Authentication Method is missing"),
        ],
    );
}
