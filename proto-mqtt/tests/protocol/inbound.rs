//! What the reading half makes of valid packets, and what it can still tell about a faulty CONNECT.

use spinetail_proto_mqtt::Version::{self, V5, V31, V311};
use spinetail_proto_mqtt::property::Properties;
use spinetail_proto_mqtt::server::{Connect, Decoded, Inbound, Incoming, Outbound, Request, Will, client_id_hint};
use spinetail_proto_mqtt::{Error, QoS, ReasonCode};

use crate::notation::{Connection, bytes};

const PLAIN: Connect<'_> = Connect {
    version: V5,
    bridge: false,
    client_id: "c",
    clean_start: true,
    keep_alive: 0,
    properties: Properties::EMPTY,
    user_name: None,
    password: None,
    will: None,
};

#[track_caller]
fn connects_as(notation: &str, expected: Connect<'_>) {
    assert_eq!(Connection::new().request(notation), Request::Connect(expected));
}

fn read_out<'a>(connect: &Connect<'a>) -> (u32, u16, u32, u16, Option<&'a str>) {
    (
        connect.session_expiry(),
        connect.receive_maximum(),
        connect.max_packet_bytes(),
        connect.alias_maximum(),
        connect.authentication_method(),
    )
}

#[track_caller]
fn message<'a>(connection: &'a mut Connection, notation: &str) -> Incoming<'a> {
    match connection.request(notation) {
        Request::Publish(message) => message,
        other => panic!("{other:?}"),
    }
}

#[test]
fn connect_has_defaults_for_what_it_leaves_out() {
    connects_as("10 ['MQTT 05 02 0000 [] 'c]", PLAIN);
    connects_as("10 ['MQTT 05 00 0000 [] 'c]", Connect { clean_start: false, ..PLAIN });
    connects_as("10 ['MQTT 84 02 0000 'c]", Connect { version: V311, bridge: true, ..PLAIN });
    connects_as("10 ['MQIsdp 83 02 0000 'c]", Connect { version: V31, bridge: true, ..PLAIN });
    connects_as("10 ['MQTT 04 02 0000 ']", Connect { version: V311, client_id: "", ..PLAIN });
    connects_as("10 ['MQTT 04 00 0000 'c]", Connect { version: V311, clean_start: false, ..PLAIN });
    assert_eq!(read_out(&PLAIN), (0, 65_535, u32::MAX, 0, None));
    let expiry = |version, clean_start| Connect { version, clean_start, ..PLAIN }.session_expiry();
    assert_eq!([expiry(V5, false), expiry(V311, true), expiry(V311, false)], [0, 0, u32::MAX]);
}

#[test]
fn connect_reads_out_its_properties_and_will() {
    let properties = &bytes("01 01 03 't");
    let message = Incoming {
        topic: b"w",
        payload: b"bye",
        properties,
        expiry: Some(9),
        qos: QoS::ExactlyOnce,
        retain: true,
        packet_id: 0,
    };
    let mut connection = Connection::new();
    let request = connection.request(
        "10 ['MQTT 05 f6 003c [11 00000064 21 0005 27 00000400 22 0003 15 'm 16 'd] 'c \
         [01 01 18 00000007 03 't 02 00000009] 'w 'bye 'u 'p]",
    );
    let Request::Connect(connect @ Connect { properties, will, .. }) = request else { panic!("{request:?}") };
    assert_eq!(
        connect,
        Connect { keep_alive: 60, user_name: Some("u"), password: Some(b"p"), properties, will, ..PLAIN }
    );
    assert_eq!(read_out(&connect), (100, 5, 1024, 3, Some("m")));
    assert_eq!(Will::new(will.unwrap(), &mut Vec::new()), Will { message, delay: 7 });
}

#[test]
fn mqtt_3_1_keeps_its_liberties() {
    let plain = Connect { version: V31, ..PLAIN };
    let client_id = "longer-than-twenty-three-characters";
    connects_as(&format!("10 ['MQIsdp 03 02 0000 '{client_id}]"), Connect { client_id, ..plain });
    connects_as("10 ['MQIsdp 03 c2 0000 'c]", plain);
    connects_as("10 ['MQIsdp 03 c2 0000 'c 'u]", Connect { user_name: Some("u"), ..plain });
    connects_as("10 ['MQIsdp 03 2a 0000 'c]", plain);
    assert_eq!(Connection::connected(V31).request("6a [0001]"), Request::PubRel { packet_id: 1 });
}

#[test]
fn mqtt_3_may_pad_its_remaining_length() {
    connects_as("10 8d00 'MQTT 04 02 0000 'c", Connect { version: V311, ..PLAIN });
    assert_eq!(Connection::connected(V311).request("c0 808000"), Request::PingReq);
}

#[test]
fn a_faulty_connect_still_tells_its_version_and_client() {
    for (notation, version, client) in [
        ("10 ['MQTT 05 03 0000 [] 'c]", Some(V5), Some("c")),
        ("10 ['MQTT 05 02 0000 [7f] 'c]", Some(V5), Some("c")),
        ("11 ['MQIsdp 03 02 0000 'c]", Some(V31), Some("c")),
        ("10 ff7f 'MQTT 05 02 0000 [] 'c", Some(V5), Some("c")),
        ("10 ['MQTT 04 02 0000 0001 ff]", Some(V311), None),
        ("10 ['MQTT 04 02 0000] 'next", Some(V311), None),
        ("10 ['MQTT 83 02 0000 'c]", Some(V311), Some("c")),
        ("10 ['MQTT 85 02 0000 [] 'c]", Some(V5), Some("c")),
        ("10 ['MQTT 06 02 0000 [] 'c]", Some(V311), Some("c")),
        ("10 ['HTTP 04 02 0000 'c]", None, Some("c")),
        ("30 ['MQTT 04 02 0000 'c]", None, None),
    ] {
        let mut connection = Connection::new();
        connection.decode(notation).unwrap_err();
        assert_eq!((connection.inbound.version(), client_id_hint(&bytes(notation))), (version, client), "{notation}");
    }
}

#[test]
fn a_packet_of_exactly_the_largest_size_is_awaited() {
    assert_eq!(Connection::connected(V5).decode("30 e507"), Ok(Decoded::Incomplete { needed: 1000 }));
}

#[test]
fn only_the_first_of_several_packets_is_read() {
    let first = Decoded::Packet { request: Request::PingReq, length: 2 };
    assert_eq!(Connection::connected(V5).decode("c0 00 ff"), Ok(first));
}

#[test]
fn unusual_but_legal_text_and_payloads_pass() {
    let mut connection = Connection::connected(V5);
    let message = message(&mut connection, "33 ['\u{feff}\u{1}\u{7f}\u{ffff}𝄞 0009 [01 01] ff00]");
    let topic = "\u{feff}\u{1}\u{7f}\u{ffff}𝄞".as_bytes();
    let (qos, properties) = (QoS::AtLeastOnce, &[1, 1]);
    assert_eq!(
        message,
        Incoming { topic, payload: &[0xFF, 0], properties, expiry: None, qos, retain: true, packet_id: 9 }
    );
}

#[test]
fn scratch_is_used_only_when_a_cut_splits_the_properties() {
    for (sent, forwarded, expiry, copied) in [
        ("03 'a 26 'k 'v", "03 'a 26 'k 'v", None, false),
        ("02 00000005 23 0001", "", Some(5), false),
        ("23 0001 03 'a 26 'k 'v 02 00000000", "03 'a 26 'k 'v", Some(0), false),
        ("03 'a 23 0001 26 'k 'v", "03 'a 26 'k 'v", None, true),
        ("26 'k '2 23 0001 26 'k '1 02 00000005 09 'c", "26 'k '2 26 'k '1 09 'c", Some(5), true),
    ] {
        let mut connection = Connection::connected(V5);
        let notation = format!("30 ['t [{sent}]]");
        // The second time, scratch holds what the first left there.
        for _ in 0..2 {
            let message = message(&mut connection, &notation);
            assert_eq!((message.properties, message.expiry), (&bytes(forwarded)[..], expiry), "{sent}");
        }
        assert_eq!(connection.scratch.capacity() != 0, copied, "{sent}");
    }
}

#[test]
fn an_alias_means_the_topic_last_given_for_it() {
    let mut connection = Connection::connected(V5);
    for (notation, topic) in [
        ("30 ['first [23 0004]]", "first"),
        ("30 ['other [23 0001]]", "other"),
        ("30 [' [23 0004]]", "first"),
        ("30 ['new [23 0004]]", "new"),
        ("30 [' [23 0004]]", "new"),
        ("30 [' [23 0001]]", "other"),
    ] {
        assert_eq!(message(&mut connection, notation).topic, topic.as_bytes());
    }
    assert_eq!(connection.decode("30 [' [23 0002]]"), Err(Error::UnknownAlias(2)));
}

#[test]
fn acknowledgements_are_read_in_every_form() {
    let mut connection = Connection::connected(V5);
    for (notation, request) in [
        ("40 [0001]", Request::PubAck { packet_id: 1, reason: ReasonCode::SUCCESS }),
        ("40 [0002 80]", Request::PubAck { packet_id: 2, reason: ReasonCode::UNSPECIFIED_ERROR }),
        ("50 [0003 97 []]", Request::PubRec { packet_id: 3, reason: ReasonCode::QUOTA_EXCEEDED }),
        ("62 [0004 92 [1f 'why]]", Request::PubRel { packet_id: 4 }),
        ("70 [ffff 00]", Request::PubComp { packet_id: 65_535 }),
    ] {
        assert_eq!(connection.request(notation), request);
    }
}

#[test]
fn subscribe_and_unsubscribe_list_their_filters_in_order() {
    let mut connection = Connection::connected(V5);
    let Request::Subscribe(subscribe) = connection.request("82 [0005 [26 'k 'v 0b 8001] 'a/# 1e '$share/g/+ 01]")
    else {
        panic!("not a SUBSCRIBE")
    };
    assert_eq!((subscribe.packet_id, subscribe.subscription_id), (5, Some(128)));
    let filters: Vec<_> = subscribe.filters().map(|(filter, options)| (filter, options.to_byte())).collect();
    assert_eq!(filters, [("a/#", 0x1E), ("$share/g/+", 0x01)]);

    let Request::Unsubscribe(unsubscribe) = connection.request("a2 [0006 [] 'b 'a]") else {
        panic!("not an UNSUBSCRIBE")
    };
    assert_eq!((unsubscribe.packet_id, unsubscribe.filters().collect()), (6, vec!["b", "a"]));
}

#[test]
fn disconnect_may_change_the_expiry_of_a_lasting_session() {
    let mut connection = Connection::new();
    connection.request("10 ['MQTT 05 02 0000 [11 00000001] 'c]");
    let expected = Request::Disconnect { reason: ReasonCode::DISCONNECT_WITH_WILL, session_expiry: Some(9) };
    assert_eq!(connection.request("e0 [04 [11 00000009]]"), expected);

    let expected = Request::Disconnect { reason: ReasonCode::SUCCESS, session_expiry: Some(0) };
    assert_eq!(Connection::connected(V5).request("e0 [00 [11 00000000]]"), expected);
    for version in Version::ALL {
        let expected = Request::Disconnect { reason: ReasonCode::SUCCESS, session_expiry: None };
        assert_eq!(Connection::connected(version).request("e0 00"), expected);
    }
}

#[test]
fn idle_connections_and_errors_are_small() {
    assert!(size_of::<Inbound>() <= 16 && size_of::<Outbound>() <= 16 && size_of::<Error>() <= 12);
}
