//! One connection.

use std::time::Duration;

use spinetail_host::{
    client::{Client, Fault, Message, QoS, ReasonCode, Session, Version},
    config::Connection,
};

use crate::mock::*;

const SHORT: Duration = Duration::from_secs(1);

fn connect(connection: &Connection) -> Client {
    Client::connect(connection, &Session::default()).unwrap()
}

fn message(qos: QoS) -> Message {
    Message::new("t", "x").qos(qos)
}

/// Answers CONNECT with these properties.
fn with_terms(properties: &'static [u8], heard: &Heard) -> Option<Vec<u8>> {
    let length = properties.len() as u8;
    if heard.kind == CONNECT { Some([&[0x20, 3 + length, 0, 0, length], properties].concat()) } else { heard.usual() }
}

#[test]
fn each_qos_has_its_own_handshake() {
    let broker = Mock::new(Heard::usual);
    let mut client = connect(&broker.connection());
    for qos in [QoS::AtMostOnce, QoS::AtLeastOnce, QoS::ExactlyOnce] {
        client.publish(&message(qos)).unwrap();
    }
    client.disconnect().unwrap();
    assert_eq!(broker.kinds_until(CLOSED), [CONNECT, PUBLISH, PUBLISH, PUBLISH, PUBREL, DISCONNECT, CLOSED]);
}

#[test]
fn packet_ids_wrap_round_in_a_long_pipeline() {
    let broker = Mock::new(Heard::usual);
    let mut client = connect(&broker.connection());
    (0..70_000).for_each(|_| client.send(&message(QoS::AtLeastOnce)).unwrap());
    client.disconnect().unwrap();
    let ids = Vec::from_iter(broker.until(CLOSED).iter().filter(|heard| heard.kind == PUBLISH).map(Heard::id));
    assert!(ids.len() == 70_000 && !ids.contains(&[0, 0]));
}

#[test]
fn a_full_window_waits_and_a_missed_delivery_timeout_ends_the_connection() {
    let broker = Mock::new(|heard| if heard.kind == PUBLISH { Some(vec![]) } else { with_terms(&[0x21, 0, 3], heard) });
    let mut client = connect(&Connection { delivery_timeout: SHORT, ..broker.connection() });
    (0..3).for_each(|_| client.send(&message(QoS::AtLeastOnce)).unwrap());
    assert!(matches!(client.send(&message(QoS::AtLeastOnce)).unwrap_err().fault, Fault::Timeout(SHORT)));
    assert_eq!(broker.kinds_until(CLOSED), [CONNECT, PUBLISH, PUBLISH, PUBLISH, CLOSED]);
    assert!(matches!(client.flush().unwrap_err().fault, Fault::Broken));
}

#[test]
fn a_broker_that_never_accepts_or_never_completes_times_out() {
    for silent in [CONNECT, PUBREL] {
        let broker = Mock::new(move |heard| if heard.kind == silent { Some(vec![]) } else { heard.usual() });
        let error =
            Client::connect(&Connection { delivery_timeout: SHORT, ..broker.connection() }, &Session::default())
                .and_then(|mut client| client.publish(&message(QoS::ExactlyOnce)))
                .unwrap_err();
        assert!(error.to_string().ends_with(": the broker did not answer within 1 s"), "{error}");
    }
}

#[test]
fn refused_messages_are_counted_by_the_flush_and_the_connection_goes_on() {
    let broker = Mock::new(|heard| match heard.kind {
        PUBLISH if heard.body[2] == b'n' => Some([&[0x30 + 0x10 * heard.qos, 3][..], &heard.id(), &[0x87]].concat()),
        _ => heard.usual(),
    });
    let mut client = connect(&broker.connection());
    client.send(&Message::new("no/1", "").qos(QoS::AtLeastOnce)).unwrap();
    client.send(&Message::new("no/2", "").qos(QoS::ExactlyOnce)).unwrap();
    let error = client.flush().unwrap_err();
    assert_eq!(
        error.fault.to_string(),
        r#"the broker refused the message to "no/1", and 1 more: not authorized (0x87)"#
    );
    client.publish(&message(QoS::AtLeastOnce)).unwrap();
}

#[test]
fn what_the_broker_has_ruled_out_is_not_sent() {
    let broker = Mock::new(|heard| with_terms(&[0x24, 1, 0x25, 0, 0x27, 0, 0, 0, 50], heard));
    let mut client = connect(&broker.connection());
    let retained = message(QoS::AtMostOnce).retain(true);
    for wrong in [message(QoS::ExactlyOnce), retained, Message::new("t", [0; 50]), Message::new("a/#", "")] {
        assert!(matches!(client.publish(&wrong).unwrap_err().fault, Fault::Invalid(_)), "{wrong:?}");
    }
    assert!(matches!(client.subscribe("#/a", QoS::AtMostOnce).unwrap_err().fault, Fault::Invalid(_)));
    client.disconnect().unwrap();
    assert_eq!(broker.kinds_until(CLOSED), [CONNECT, DISCONNECT, CLOSED]);
}

#[test]
fn mqtt_5_falls_back_to_3_1_1_unless_it_was_asked_for() {
    for refusal in [Some(vec![0x20, 2, 0, 1]), None] {
        let broker = Mock::new(move |heard| if heard.is_v5 { refusal.clone() } else { heard.usual() });
        assert_eq!(connect(&broker.connection()).version(), Version::V311);
        let only_5 = Connection { version: Some(Version::V5), ..broker.connection() };
        Client::connect(&only_5, &Session::default()).unwrap_err();
    }
}

#[test]
fn a_wrong_password_is_not_tried_again_in_another_version() {
    let broker = Mock::new(|heard| if heard.is_v5 { Some(vec![0x20, 3, 0, 0x86, 0]) } else { heard.usual() });
    let error = Client::connect(&broker.connection(), &Session::default()).unwrap_err();
    assert!(matches!(error.fault, Fault::ConnectionRefused(ReasonCode::BAD_USER_NAME_OR_PASSWORD)));
}

#[test]
fn only_messages_that_were_taken_are_acknowledged() {
    let two = b"\x32\x07\0\x01t\0\x01\0a\x32\x07\0\x01t\0\x02\0b";
    let broker = Mock::new(|heard| heard.usual_and(if heard.kind == SUBSCRIBE { two } else { b"" }));
    let mut client = connect(&broker.connection());
    assert_eq!(client.subscribe("t", QoS::AtLeastOnce).unwrap(), QoS::AtLeastOnce);
    assert_eq!(client.receive(PATIENCE).unwrap(), Some(Message::new("t", "a").qos(QoS::AtLeastOnce)));
    client.disconnect().unwrap();
    assert_eq!(broker.kinds_until(CLOSED), [CONNECT, SUBSCRIBE, PUBACK, DISCONNECT, CLOSED]);
}

#[test]
fn a_repeated_qos_2_message_is_received_once() {
    let broker = Mock::new(|heard| match heard.kind {
        CONNECT => heard.usual_and(b"\x34\x07\0\x01t\0\x09\0a\x3c\x07\0\x01t\0\x09\0a"),
        PUBREC => Some(b"\x62\x02\0\x09".into()),
        PUBCOMP => Some(b"\x34\x07\0\x01t\0\x09\0b".into()),
        _ => heard.usual(),
    });
    let mut client = connect(&broker.connection());
    assert_eq!([(); 2].map(|()| client.receive(PATIENCE).unwrap().unwrap().payload), [b"a", b"b"]);
}

#[test]
fn messages_before_a_disconnect_are_received_and_then_its_reason() {
    let broker = Mock::new(|heard| heard.usual_and(b"\x30\x05\0\x01t\0x\xe0\x01\x8b"));
    let mut client = connect(&broker.connection());
    assert_eq!(client.receive(PATIENCE).unwrap(), Some(message(QoS::AtMostOnce)));
    let error = client.receive(PATIENCE).unwrap_err();
    assert!(matches!(error.fault, Fault::Disconnected(ReasonCode::SERVER_SHUTTING_DOWN)), "{error}");
}

#[test]
fn a_waiting_receiver_pings_by_the_brokers_keepalive_and_notices_silence() {
    let broker = Mock::new(|heard| if heard.kind == PINGREQ { Some(vec![]) } else { with_terms(&[0x13, 0, 1], heard) });
    let error = connect(&broker.connection()).receive(PATIENCE).unwrap_err();
    assert!(matches!(error.fault, Fault::Timeout(SHORT)), "{error}");
    assert_eq!(broker.kinds_until(PINGREQ), [CONNECT, PINGREQ]);
}

#[test]
fn a_server_that_speaks_no_mqtt_is_an_error() {
    let broker = Mock::new(|_| Some(b"HTTP/1.1 400 Bad Request\r\n\r\n".into()));
    let error = Client::connect(&broker.connection(), &Session::default()).unwrap_err();
    assert!(matches!(error.fault, Fault::Protocol(_)), "{error}");
}
