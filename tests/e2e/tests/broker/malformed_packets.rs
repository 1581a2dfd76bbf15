//! A packet that breaks the rules closes its connection, with a reason and a log line, and harms nobody else.

use spinetail_e2e::prelude::*;

const MALFORMED: &[u8] = &[0x81];
const PROTOCOL_ERROR: &[u8] = &[0x82];
/// Where the standard forbids something and does not say which kind of error it is.
const EITHER: &[u8] = &[0x81, 0x82];
const BAD_TOPIC: &[u8] = &[0x81, 0x82, 0x90];
const BAD_FILTER: &[u8] = &[0x81, 0x82, 0x8f];

/// A broker with a bystander, who must see each offender's will and nothing else.
struct Trial {
    broker: Broker,
    bystander: Client,
    offenders: usize,
}

impl Trial {
    fn new(binary: Binary) -> Self {
        let broker = binary.start();
        Self { bystander: broker.subscriber(V5, "bystander", "#", 0), broker, offenders: 0 }
    }

    #[track_caller]
    fn rejects(&mut self, version: Version, packet: impl Encode, reasons: &[u8]) {
        self.offenders += 1;
        let id = format!("offender-{}", self.offenders);
        let bytes = packet.encode(version);
        println!("{id} sends {version:?} {bytes:02x?}");
        let mut offender = self.broker.connect(version, Connect::new(&id).will(Will::new("will", &*id)));
        offender.send([bytes, PingReq.encode(version)].concat());
        match &offender.rest()[..] {
            [] if version != V5 => {}
            [ServerPacket::Disconnect(disconnect)] if reasons.contains(&disconnect.reason) => {}
            packets => panic!("expected a close with one of {reasons:02x?}, got {packets:02x?}"),
        }
        let line = self.broker.log().expect(&["WARN", &format!("{id:?}"), "closed: "]);
        assert!(!line.ends_with("closed: "), "no cause is given: {line}");
        self.bystander.expect([id]);
    }
}

fn no_properties(version: Version) -> &'static [u8] {
    if version == V5 { &[0] } else { &[] }
}

fn subscribe(filter: &str, options: u8) -> Subscribe {
    Subscribe::new(1, [Filter::new(filter, options)])
}

fn forbidden_fixed_headers_close_the_connection(binary: Binary) {
    let mut trial = Trial::new(binary);
    for version in [V311, V5] {
        let acks = [PubAck, PubRec, PubRel, PubComp].map(|kind| Ack::new(kind, 1).encode(version));
        let others: [&dyn Encode; 4] =
            [&subscribe("t", 0), &Unsubscribe::new(1, &["t"]), &PingReq, &Disconnect::default()];
        for valid in acks.into_iter().chain(others.map(|packet| packet.encode(version))) {
            for bit in [1, 2, 4, 8] {
                trial.rejects(version, [&[valid[0] ^ bit], &valid[1..]].concat(), MALFORMED);
            }
        }
    }
    for version in Version::ALL {
        trial.rejects(version, vec![0x00, 0], EITHER);
        trial.rejects(version, vec![0x30, 0x80, 0x80, 0x80, 0x80, 0x01], MALFORMED);
    }
    trial.rejects(V5, vec![0xc0, 0x80, 0], MALFORMED);
}

fn packets_that_a_client_may_not_send_close_the_connection(binary: Binary) {
    let mut trial = Trial::new(binary);
    for version in Version::ALL {
        let properties = no_properties(version);
        trial.rejects(version, Connect::new("again"), PROTOCOL_ERROR);
        trial.rejects(version, frame(0x20, &[&[0, 0], properties]), EITHER);
        trial.rejects(version, frame(0x90, &[&[0, 1], properties, &[0]]), EITHER);
        trial.rejects(version, frame(0xb0, &[&[0, 1], properties, properties]), EITHER);
        trial.rejects(version, vec![0xd0, 0], EITHER);
        let auth = Auth { reason: 0x19, properties: vec![Property::AuthenticationMethod("m".into())] };
        trial.rejects(version, auth, PROTOCOL_ERROR);
    }
}

fn wrong_lengths_close_the_connection(binary: Binary) {
    let mut trial = Trial::new(binary);
    for version in Version::ALL {
        trial.rejects(version, frame(0xc0, &[&[0]]), MALFORMED);
        trial.rejects(version, frame(0x40, &[&[1]]), MALFORMED);
        trial.rejects(version, frame(0x30, &[]), MALFORMED);
        trial.rejects(version, frame(0x30, &[&[0, 9, b't']]), MALFORMED);
        trial.rejects(version, frame(0x32, &[&prefixed("t")]), MALFORMED);
        trial.rejects(version, frame(0x82, &[&[0, 1], no_properties(version), &prefixed("t")]), MALFORMED);
        trial.rejects(version, frame(0x40, &[&[0, 1, 0, 0, 0]]), MALFORMED);
        trial.rejects(version, frame(0xe0, &[&[0, 0, 0]]), MALFORMED);
    }
    trial.rejects(V311, frame(0x40, &[&[0, 1, 0]]), MALFORMED);
    trial.rejects(V311, frame(0xe0, &[&[0]]), MALFORMED);
    trial.rejects(V5, frame(0x30, &[&prefixed("t")]), MALFORMED);
    trial.rejects(V5, frame(0x30, &[&prefixed("t"), &[9, 1, 1]]), MALFORMED);
}

fn a_forbidden_publish_closes_the_connection(binary: Binary) {
    let mut trial = Trial::new(binary);
    for version in Version::ALL {
        trial.rejects(version, Publish::new("t", "x").qos(3).id(1), MALFORMED);
        trial.rejects(version, Publish::new("t", "x").qos(1).id(0), EITHER);
        trial.rejects(version, Publish::new("t", "x").qos(2).id(0), EITHER);
        for topic in ["", "#", "+", "a/+/b", "a#"] {
            trial.rejects(version, Publish::new(topic, "x"), BAD_TOPIC);
        }
    }
    for version in [V311, V5] {
        trial.rejects(version, Publish::new("t", "x").dup(), EITHER);
    }
}

fn bad_strings_close_the_connection(binary: Binary) {
    let mut trial = Trial::new(binary);
    // U+0000, its overlong form, a surrogate, a value past U+10FFFF, an unfinished character and a stray byte.
    let strings: [&[u8]; 6] = [b"a\0", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"a\xe2\x82", b"\xff"];
    for string in strings.map(prefixed) {
        for version in Version::ALL {
            let properties = no_properties(version);
            trial.rejects(version, frame(0x30, &[&string, properties]), MALFORMED);
            trial.rejects(version, frame(0x82, &[&[0, 1], properties, &string, &[0]]), MALFORMED);
            trial.rejects(version, frame(0xa2, &[&[0, 1], properties, &string]), MALFORMED);
        }
        let valid = prefixed("k");
        for property in [[&[0x03], &*string, &[]], [&[0x26], &string, &valid], [&[0x26], &valid, &string]] {
            trial.rejects(V5, Publish::new("t", "x").with(Property::Raw(property.concat())), MALFORMED);
        }
    }
}

fn a_forbidden_subscription_closes_the_connection(binary: Binary) {
    let mut trial = Trial::new(binary);
    for version in Version::ALL {
        trial.rejects(version, Subscribe::new(1, []), PROTOCOL_ERROR);
        trial.rejects(version, Unsubscribe::new(1, &[]), PROTOCOL_ERROR);
        trial.rejects(version, Subscribe::new(0, [Filter::new("t", 0)]), EITHER);
        trial.rejects(version, Unsubscribe::new(0, &["t"]), EITHER);
        trial.rejects(version, subscribe("t", 3), EITHER);
        for filter in ["", "a#", "#/a", "a/#/", "a+", "+a/b", "++"] {
            trial.rejects(version, subscribe(filter, 0), BAD_FILTER);
            trial.rejects(version, Unsubscribe::new(1, &[filter]), BAD_FILTER);
        }
    }
    for options in [0x04, 0x08, 0x10, 0x80] {
        trial.rejects(V311, subscribe("t", options), MALFORMED);
    }
    trial.rejects(V5, subscribe("t", 0x40), MALFORMED);
    trial.rejects(V5, subscribe("t", 0x80), MALFORMED);
    trial.rejects(V5, subscribe("t", 0x30), PROTOCOL_ERROR);
    trial.rejects(V5, subscribe("$share/g/t", 0x04), PROTOCOL_ERROR);
    for filter in ["$share//t", "$share/g", "$share/g/", "$share/+/t", "$share/g#/t"] {
        trial.rejects(V5, subscribe(filter, 0), BAD_FILTER);
    }
}

fn misplaced_repeated_or_invalid_properties_close_the_connection(binary: Binary) {
    use Property::*;
    let mut trial = Trial::new(binary);
    let publish = |property| Publish::new("t", "x").with(property);
    let once_only = [
        PayloadFormat(1),
        MessageExpiry(1),
        ContentType("a".into()),
        ResponseTopic("a".into()),
        CorrelationData(vec![1]),
        TopicAlias(1),
    ];
    for property in once_only {
        trial.rejects(V5, publish(property.clone()).with(property.clone()), PROTOCOL_ERROR);
        trial.rejects(V5, subscribe("t", 0).with(property.clone()), MALFORMED);
        trial.rejects(V5, Unsubscribe::new(1, &["t"]).with(property.clone()), MALFORMED);
        trial.rejects(V5, Ack::new(PubAck, 1).with(property.clone()), MALFORMED);
        trial.rejects(V5, Disconnect::default().with(property), MALFORMED);
    }
    for property in [SessionExpiry(1), WillDelay(1), ReasonString("a".into()), Raw(vec![0, 0]), Raw(vec![0x02, 0])] {
        trial.rejects(V5, publish(property), MALFORMED);
    }
    trial.rejects(V5, publish(SubscriptionId(1)), EITHER);
    trial.rejects(V5, publish(PayloadFormat(2)), EITHER);
    trial.rejects(V5, publish(ResponseTopic("a/#".into())), BAD_TOPIC);
    trial.rejects(V5, subscribe("t", 0).with(SubscriptionId(0)), PROTOCOL_ERROR);
    trial.rejects(V5, subscribe("t", 0).with(SubscriptionId(1)).with(SubscriptionId(2)), PROTOCOL_ERROR);
    let reason = ReasonString("a".into());
    trial.rejects(V5, Ack::new(PubAck, 1).with(reason.clone()).with(reason), PROTOCOL_ERROR);
    // A session that was to end with its connection cannot be extended on the way out.
    trial.rejects(V5, Disconnect::default().with(SessionExpiry(1)), PROTOCOL_ERROR);
}

fn unknown_reason_codes_close_the_connection(binary: Binary) {
    let mut trial = Trial::new(binary);
    for kind in [PubAck, PubRec, PubRel, PubComp] {
        trial.rejects(V5, Ack::new(kind, 1).reason(0x03), EITHER);
    }
    trial.rejects(V5, Disconnect::new(0x03), EITHER);
}

fn bad_topic_aliases_close_the_connection(binary: Binary) {
    let mut trial = Trial::new(binary);
    trial.rejects(V5, Publish::new("t", "x").with(Property::TopicAlias(0)), &[0x94]);
    trial.rejects(V5, Publish::new("t", "x").with(Property::TopicAlias(257)), &[0x94]);
    trial.rejects(V5, Publish::new("", "x").with(Property::TopicAlias(1)), PROTOCOL_ERROR);
}

fn packets_before_a_malformed_one_are_served(binary: Binary) {
    let broker = binary.start();
    let mut watcher = broker.subscriber(V5, "watcher", "t", 0);
    let mut client = broker.client(V5, "c");
    let publish = |text| Publish::new("t", text).encode(V5);
    client.send([publish("before"), vec![0xc1, 0], publish("after")].concat());
    client.expect_closed(0x81);
    watcher.expect(["before"]);
}

on_every_binary!(
    forbidden_fixed_headers_close_the_connection,
    packets_that_a_client_may_not_send_close_the_connection,
    wrong_lengths_close_the_connection,
    a_forbidden_publish_closes_the_connection,
    bad_strings_close_the_connection,
    a_forbidden_subscription_closes_the_connection,
    misplaced_repeated_or_invalid_properties_close_the_connection,
    unknown_reason_codes_close_the_connection,
    bad_topic_aliases_close_the_connection,
    packets_before_a_malformed_one_are_served,
);
