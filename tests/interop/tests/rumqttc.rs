//! The rumqttc crate, which speaks MQTT 3.1.1 and 5.

use spinetail_e2e::{Binary, PATIENCE, numbered, on_every_binary};

const COUNT: usize = 200;

/// Subscribes, publishes to itself, and runs until every exchange is complete. The crate's two clients have the same
/// shape and no trait in common.
macro_rules! exchange {
    ($options:expr, $qos:expr) => {{
        let (client, mut connection) = Client::new($options, COUNT + 1);
        client.subscribe("plant/+", $qos).unwrap();
        numbered(0..COUNT).for_each(|text| client.publish("plant/temperature", $qos, false, text).unwrap());
        let mut received = Vec::new();
        let mut unfinished = COUNT * $qos as usize;
        while received.len() < COUNT || unfinished > 0 {
            match connection.recv_timeout(PATIENCE).expect("an event").expect("a working connection") {
                Event::Incoming(Incoming::Publish(publish)) => {
                    assert_eq!((AsRef::<[u8]>::as_ref(&publish.topic), publish.qos), (&b"plant/temperature"[..], $qos));
                    received.push(String::from_utf8(publish.payload.to_vec()).unwrap());
                }
                Event::Incoming(Incoming::PubAck(_) | Incoming::PubRel(_) | Incoming::PubComp(_)) => unfinished -= 1,
                _ => {}
            }
        }
        assert_eq!(received, Vec::from_iter(numbered(0..COUNT)));
    }};
}

fn mqtt_3_1_1_works_at_each_qos(binary: Binary) {
    use rumqttc::{Client, Event, Incoming, MqttOptions, QoS};
    let broker = binary.start();
    for qos in [QoS::AtMostOnce, QoS::AtLeastOnce, QoS::ExactlyOnce] {
        for clean in [true, false] {
            let mut options = MqttOptions::new(format!("{qos:?} {clean}"), "127.0.0.1", broker.address().port());
            options.set_clean_session(clean);
            exchange!(options, qos);
        }
    }
}

fn mqtt_5_works_at_each_qos(binary: Binary) {
    use rumqttc::v5::mqttbytes::QoS;
    use rumqttc::v5::{Client, Event, Incoming, MqttOptions};
    let broker = binary.start();
    for qos in [QoS::AtMostOnce, QoS::AtLeastOnce, QoS::ExactlyOnce] {
        for expiry in [0, 300] {
            let mut options = MqttOptions::new(format!("{qos:?} {expiry}"), "127.0.0.1", broker.address().port());
            options.set_session_expiry_interval(Some(expiry)).set_receive_maximum(Some(10));
            exchange!(options, qos);
        }
    }
}

on_every_binary!(mqtt_3_1_1_works_at_each_qos, mqtt_5_works_at_each_qos);
