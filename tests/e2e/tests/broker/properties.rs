//! The properties of a message reach MQTT 5 subscribers unaltered, by every path.

use spinetail_e2e::prelude::*;

fn properties() -> Vec<Property> {
    vec![
        Property::PayloadFormat(1),
        Property::ContentType("text/plain".into()),
        Property::ResponseTopic("answers/7".into()),
        Property::CorrelationData(vec![0, 0xff]),
        Property::user("z", "1"),
        Property::user("a", ""),
        Property::user("z", "1"),
        Property::user("z", "0"),
    ]
}

#[track_caller]
fn expect_properties(client: &mut Client) {
    let mut message = client.expect_one();
    // Only user properties have an order, and this sort keeps it.
    message.properties.sort_by_key(Property::id);
    assert_eq!(message.text(), "x");
    assert_eq!(message.properties, if client.version() == V5 { properties() } else { Vec::new() });
}

fn live_messages_keep_their_properties(binary: Binary) {
    let broker = binary.start();
    let mut subscribers = Version::ALL.map(|version| broker.subscriber(version, &format!("{version:?}"), "t", 2));
    for qos in 0..3 {
        broker.client(V5, "p").publish(Publish { properties: properties(), ..Publish::new("t", "x").qos(qos) });
        subscribers.iter_mut().for_each(expect_properties);
    }
}

fn queued_and_retained_messages_keep_their_properties_through_a_crash(binary: Binary) {
    let mut broker = binary.start();
    Version::ALL.into_iter().for_each(|version| broker.absent_subscriber(version, &format!("{version:?}"), "t", 1));
    broker.client(V5, "p").publish(Publish { properties: properties(), ..Publish::new("t", "x").qos(1).retain() });
    broker.kill_and_restart();
    for version in Version::ALL {
        expect_properties(&mut broker.resume(version, &format!("{version:?}")));
        expect_properties(&mut broker.subscriber(version, "late", "t", 1));
    }
}

fn wills_keep_their_properties(binary: Binary) {
    let broker = binary.start();
    let mut subscriber = broker.subscriber(V5, "s", "t", 1);
    let will = Will { properties: properties(), ..Will::new("t", "x") }.with(Property::WillDelay(0));
    broker.connect(V5, Connect::new("c").with(Property::user("of", "connect")).will(will)).vanish();
    expect_properties(&mut subscriber);
    broker.connect(V5, Connect::new("c").will(Will::new("t", "x").with(Property::MessageExpiry(300)))).vanish();
    assert!((270..=300).contains(&find_property!(subscriber.expect_one(), MessageExpiry).unwrap()));
}

fn a_request_finds_its_response(binary: Binary) {
    let broker = binary.start();
    let mut service = broker.subscriber(V5, "service", "ask", 1);
    let mut caller = broker.subscriber(V5, "caller", "answers/caller", 1);
    let request = Publish::new("ask", "?").qos(1).with(Property::ResponseTopic("answers/caller".into()));
    caller.publish(request.with(Property::CorrelationData(vec![42])));
    let request = service.consume();
    let correlation = Property::CorrelationData(find_property!(request, CorrelationData).unwrap());
    service.publish(Publish::new(find_property!(request, ResponseTopic).unwrap(), "!").with(correlation));
    assert_eq!(caller.expect_one().properties, [Property::CorrelationData(vec![42])]);
}

fn a_client_that_wants_no_problem_information_gets_none(binary: Binary) {
    let broker = binary.start();
    let mut client = broker.connect(V5, Connect::new("c").with(Property::RequestProblemInformation(0)));
    client.send(Ack::new(PubRel, 1));
    assert_eq!(client.packet(), Some(ServerPacket::Ack(Ack::new(PubComp, 1).reason(0x92))));
    client.send(Unsubscribe::new(2, &["t"]).with(Property::user("k", "v")));
    assert_eq!(
        client.packet(),
        Some(ServerPacket::UnsubAck(SubAck { id: 2, reasons: vec![0x11], properties: vec![] }))
    );
}

fn the_long_forms_of_acknowledgements_and_disconnect_are_accepted(binary: Binary) {
    let broker = binary.start();
    let mut watcher = broker.subscriber(V5, "watcher", "will", 0);
    for tail in [&[0][..], &[0, 0], &[0, 4, 0x1f, 0, 1, b'r']] {
        let connect = Connect::new("c").will(Will::new("will", "x")).with(Property::ReceiveMaximum(1));
        let mut client = broker.connect(V5, connect).subscribed("t", 1);
        client.publish_all(["first", "second"].map(|text| Publish::new("t", text).qos(1)));
        let id = client.receive().id;
        client.send(frame(0x40, &[&id.to_be_bytes(), tail]));
        client.expect(["second"]);
        client.send(frame(0xe0, &[tail]));
        client.expect_end();
    }
    watcher.expect_nothing();
}

on_every_binary!(
    live_messages_keep_their_properties,
    queued_and_retained_messages_keep_their_properties_through_a_crash,
    wills_keep_their_properties,
    a_request_finds_its_response,
    a_client_that_wants_no_problem_information_gets_none,
    the_long_forms_of_acknowledgements_and_disconnect_are_accepted,
);
