//! A store at its limit refuses, keeps delivering and recovers, and no one queue can take all of it.

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use spinetail_e2e::prelude::*;
use spinetail_e2e::store::{MIB, Stream, disk_bytes, eventually, limited_to, outlast_a_full_disk};

use crate::files::verify;

const LIMIT: usize = 4 * MIB;
const BYTES: usize = 16 << 10;
const HOG: Stream<'_> = Stream { topic: "hog", bytes: BYTES, qos: 1 };
const OTHER: Stream<'_> = Stream { topic: "other", ..HOG };

/// Publishes until one is refused as over quota, and returns how many were accepted.
#[track_caller]
fn fill(broker: &Broker, message: impl Fn(usize) -> Publish) -> usize {
    let mut publisher = broker.client(V5, "filler");
    let mut answers = (0..=LIMIT / BYTES).map(|number| (number, publisher.try_publish(message(number))));
    let (accepted, reason) = answers.find(|(_, reason)| *reason != 0).expect("a refusal");
    assert_eq!(reason, 0x97);
    assert!(disk_bytes(broker) <= LIMIT, "the store has {} bytes", disk_bytes(broker));
    accepted
}

#[track_caller]
fn is_accepted_again(broker: &Broker, message: &Publish) {
    let mut publisher = broker.client(V5, "p");
    eventually(|| (publisher.try_publish(message.clone()) == 0).then_some(()).ok_or("it is still refused".into()));
}

fn a_queue_takes_80_percent_of_what_the_others_leave(binary: Binary) {
    let mut broker = binary.start_with(limited_to(LIMIT));
    for stream in [HOG, OTHER] {
        broker.absent_subscriber(V311, stream.topic, stream.topic, 1);
    }
    // In bulk, since a message that is synced alone is padded to a whole sector.
    let bulk = LIMIT * 6 / 10 / BYTES;
    HOG.publish(&mut broker.client(V5, "p"), 0..bulk);
    let first = bulk + fill(&broker, |number| HOG.message(bulk + number));
    assert!(first * BYTES <= LIMIT * 8 / 10, "{first} messages");
    broker.log().expect(&["hog$mqtt", "full"]);
    let second = fill(&broker, |number| OTHER.message(number));
    assert!((first / 10..=first / 4).contains(&second), "{second} messages after {first}");

    broker.kill_and_restart();
    assert_eq!(broker.client(V5, "p").try_publish(HOG.message(0)), 0x97);
    HOG.consume(&mut broker.resume(V311, "hog"), 0..first);
    OTHER.consume(&mut broker.resume(V311, "other"), 0..second);
    is_accepted_again(&broker, &HOG.message(0));
}

fn a_full_store_says_so_and_recovers_when_values_are_deleted(binary: Binary) {
    let broker = binary.start_with(limited_to(LIMIT));
    let value = |number: usize| Publish::new(format!("r/{number}"), HOG.message(number).payload).qos(1).retain();
    let accepted = fill(&broker, value);
    broker.log().expect(&["the store is full"]);
    assert_eq!(broker.subscriber(V311, "reader", "r/#", 0).drain().len(), accepted);
    broker.client(V5, "p").publish_all((0..accepted).map(|number| Publish { payload: Vec::new(), ..value(number) }));
    is_accepted_again(&broker, &value(0));
    broker.log().expect(&["accepts durable messages again"]);
}

fn a_refused_mqtt_3_client_gets_no_acknowledgement_and_can_consume_until_it_is_closed(binary: Binary) {
    let broker = binary.start_with(limited_to(LIMIT));
    broker.absent_subscriber(V311, "hog", HOG.topic, 1);
    let accepted = fill(&broker, |number| HOG.message(number));
    let mut refused = broker.subscriber(V311, "refused", "news", 1);
    refused.send(Stream { bytes: 8 * BYTES, ..HOG }.message(accepted).id(1));
    refused.ping();
    broker.client(V5, "p").publish(Publish::new("news", "x").qos(1));
    assert_eq!(refused.consume().text(), "x");
    refused.expect_end();
    let mut hog = broker.resume(V311, "hog");
    HOG.consume(&mut hog, 0..accepted);
    hog.expect_nothing();
}

fn a_clean_session_at_its_limit_is_disconnected_and_no_publish_is_refused(binary: Binary) {
    let broker = binary.start_with(limited_to(LIMIT));
    let mut stalled = broker.connect(V5, Connect::new("stalled").with(Property::ReceiveMaximum(1)));
    stalled.subscribe(HOG.topic, 1);
    HOG.publish(&mut broker.client(V5, "p"), 0..2 * LIMIT / BYTES);
    stalled.receive();
    stalled.expect_closed(0x97);
    broker.log().expect(&["dropped", "at its limit"]);
}

fn dead_letters_outlast_a_restart_and_are_the_first_to_go(binary: Binary) {
    const HALF: usize = LIMIT / 2 / BYTES;
    let mut broker = binary.start_with(limited_to(LIMIT).mqtt(r#"session-timeout="0.0001""#));
    // Connected, so that it does not time out before its messages have come.
    let stalled = |broker: &Broker, stream: Stream<'_>| {
        let connect = Connect::new(stream.topic).persistent().with(Property::ReceiveMaximum(1));
        broker.connect(V5, connect).subscribed(stream.topic, 1)
    };
    let dead = stalled(&broker, HOG);
    HOG.publish(&mut broker.client(V5, "p"), 0..HALF);
    dead.vanish();
    broker.log().expect(&["session-timeout", "\"hog\"", &format!("{HALF} messages")]);
    broker.stop();
    verify(&broker).log().expect(&[&format!("0 sessions, {HALF} waiting messages")]);

    broker.restart();
    let mut living = stalled(&broker, OTHER);
    let mut publisher = broker.client(V5, "p");
    (0..HALF).for_each(|number| publisher.publish(OTHER.message(number)));
    broker.log().expect(&["dropped", "dead letters evicted"]);
    (0..HALF).for_each(|number| OTHER.consume(&mut living, [number]));
}

fn failing_writes_are_never_acknowledged_and_the_broker_recovers(binary: Binary) {
    let mut broker = binary.start();
    let (pid, usual) = (Pid::from_raw(broker.pid() as i32).unwrap(), getrlimit(Resource::Fsize));
    let limit_files_to = |current| {
        prlimit(Some(pid), Resource::Fsize, Rlimit { current, ..usual }).unwrap();
    };
    let (squeeze, relieve) = (|| limit_files_to(Some(300_000)), || limit_files_to(usual.current));
    outlast_a_full_disk(&mut broker, "disk work failed", squeeze, relieve);
}

on_every_binary!(
    a_queue_takes_80_percent_of_what_the_others_leave,
    a_full_store_says_so_and_recovers_when_values_are_deleted,
    a_refused_mqtt_3_client_gets_no_acknowledgement_and_can_consume_until_it_is_closed,
    a_clean_session_at_its_limit_is_disconnected_and_no_publish_is_refused,
    dead_letters_outlast_a_restart_and_are_the_first_to_go,
    failing_writes_are_never_acknowledged_and_the_broker_recovers,
);
