//! Sessions and messages that run out of time.

use std::time::Instant;

use spinetail_e2e::prelude::*;

/// 0.72 seconds.
const SHORT_TIMEOUT: &str = r#"session-timeout="0.0002""#;

fn a_session_lasts_as_long_after_its_connection_as_it_last_asked(binary: Binary) {
    let broker = binary.start();
    let leave = |id, at_connect, at_disconnect: Option<u32>| {
        let properties = at_disconnect.map(Property::SessionExpiry).into_iter().collect();
        let client = broker.connect(V5, Connect::new(id).expiring(at_connect)).subscribed("t", 1);
        client.disconnect_with(Disconnect { reason: 0, properties });
    };
    leave("short", 1, None);
    leave("long", 300, None);
    leave("extended", 1, Some(300));
    leave("shortened", 300, Some(1));
    leave("ended", 300, Some(0));
    leave("returned", 1, None);
    let mut returned = broker.connect(V5, Connect::new("returned").expiring(1)).subscribed("t", 1);
    broker.client(V5, "p").publish(Publish::new("t", "x").qos(1));
    broker.let_time_pass(2);

    returned.expect(["x"]);
    for id in ["long", "extended"] {
        broker.resume(V5, id).expect(["x"]);
    }
    for id in ["short", "shortened", "ended"] {
        let mut client = broker.persistent(V5, id);
        assert!(!client.connack().session_present, "{id}");
        client.expect_nothing();
    }
}

fn an_expired_message_is_dropped_and_a_living_one_shows_its_remaining_time(binary: Binary) {
    let broker = binary.start();
    broker.absent_subscriber(V5, "new", "t/#", 1);
    broker.absent_subscriber(V311, "old", "t/#", 1);
    let mut begun = broker.persistent(V5, "begun").subscribed("t/short", 2);
    let start = Instant::now();
    let message = |topic, seconds| Publish::new(topic, topic).qos(2).retain().with(Property::MessageExpiry(seconds));
    let mut publisher = broker.client(V5, "p");
    publisher.publish_all([message("t/short", 2), message("t/long", 300)]);
    let in_flight = begun.receive();
    begun.vanish();
    broker.let_time_pass(3);

    broker.resume(V311, "old").expect(["t/long"]);
    for mut client in [broker.resume(V5, "new"), broker.subscriber(V5, "late", "t/#", 1)] {
        let message = client.expect_one();
        let waited = 300 - u64::from(find_property!(message, MessageExpiry).unwrap());
        assert!((2..=start.elapsed().as_secs() + 1).contains(&waited), "{message:?}");
    }
    // Once its PUBLISH has been sent, a QoS 2 message no longer expires.
    assert_eq!(broker.resume(V5, "begun").expect_one().id, in_flight.id);
}

fn session_timeout_removes_absent_sessions_of_every_version(binary: Binary) {
    let broker = binary.start_with(Config::default().mqtt(SHORT_TIMEOUT));
    let mut present = broker.persistent(V311, "present").subscribed("t", 1);
    let absent = Version::ALL.map(|version| broker.persistent(version, &format!("{version:?}")).subscribed("t", 1));
    broker.client(V5, "p").publish(Publish::new("t", "x").qos(1));
    absent.into_iter().for_each(Client::vanish);
    for version in Version::ALL {
        let id = format!("{version:?}");
        broker.log().expect(&["session-timeout", &format!("{id:?}"), "1 message"]);
        let mut client = broker.persistent(version, &id);
        assert!(!client.connack().session_present);
        client.expect_nothing();
    }
    present.expect(["x"]);
}

fn session_timeout_caps_an_mqtt_5_expiry_only_where_it_is_set(binary: Binary) {
    let cases = [
        (r#"session-timeout="1""#, u32::MAX, 3600),
        (r#"session-timeout="1""#, 60, 60),
        (r#"session-timeout="-1""#, u32::MAX, u32::MAX),
        ("", u32::MAX, u32::MAX),
    ];
    for (attribute, asked, expected) in cases {
        let broker = binary.start_with(Config::default().mqtt(attribute));
        let client = broker.connect(V5, Connect::new("c").expiring(asked));
        assert_eq!(find_property!(client.connack(), SessionExpiry).unwrap_or(asked), expected, "{attribute}");
    }
}

on_every_binary!(
    a_session_lasts_as_long_after_its_connection_as_it_last_asked,
    an_expired_message_is_dropped_and_a_living_one_shows_its_remaining_time,
    session_timeout_removes_absent_sessions_of_every_version,
    session_timeout_caps_an_mqtt_5_expiry_only_where_it_is_set,
);
