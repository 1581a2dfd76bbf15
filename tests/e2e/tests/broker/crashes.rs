//! Each kind of durable state survives `kill -9` straight after its acknowledgement.

use std::fs;

use spinetail_e2e::prelude::*;

/// How often `marker` is in the files of a broker that has stopped. Payloads are stored as they are.
fn copies_on_disk(broker: &Broker, marker: &str) -> usize {
    let count = |path| String::from_utf8_lossy(&fs::read(path).unwrap()).matches(marker).count();
    broker.data_files().into_iter().map(count).sum()
}

fn queued_messages_survive_for_every_recipient(binary: Binary) {
    let mut broker = binary.start();
    Version::ALL.into_iter().for_each(|version| broker.absent_subscriber(version, &format!("{version:?}"), "t/#", 2));
    for round in 0..3 {
        let messages = (round * 50..round * 50 + 50).map(|n| Publish::new("t/a", n.to_string()).qos(1 + n % 2));
        broker.client(V311, "p").publish_all(messages);
        broker.kill_and_restart();
    }
    for version in Version::ALL {
        broker.resume(version, &format!("{version:?}")).expect(numbered(0..150));
    }
}

fn a_kill_in_mid_stream_loses_nothing_that_was_acknowledged(binary: Binary) {
    let mut broker = binary.start();
    broker.absent_subscriber(V311, "s", "t", 1);
    let mut publisher = broker.client(V311, "p");
    let publish = |id: u16| Publish::new("t", format!("{id:>500}")).qos(1).id(id);
    publisher.send(Vec::from_iter((1..=1000).flat_map(|id| publish(id).encode(V311))));
    publisher.expect_ack(PubAck, 1);
    broker.kill_and_restart();
    let acknowledged = 1 + publisher.rest().len();
    let messages = broker.resume(V311, "s").drain();
    assert!(messages.len() >= acknowledged, "{} of {acknowledged}", messages.len());
    messages.iter().zip(1..).for_each(|(message, id)| assert_eq!(message.text(), publish(id).text()));
}

fn subscriptions_survive_with_their_options_and_so_does_their_removal(binary: Binary) {
    let mut broker = binary.start();
    let mut client = broker.persistent(V5, "c").subscribed("gone", 1);
    let filter = Filter::new("t/+", 1).no_local().retain_as_published();
    client.request(Subscribe::new(1, [filter]).with(Property::SubscriptionId(9)));
    broker.kill_and_restart();
    assert_eq!(broker.resume(V5, "c").unsubscribe(&["gone"]), [0]);
    broker.kill_and_restart();

    let mut client = broker.resume(V5, "c");
    client.publish(Publish::new("t/a", "own").qos(1));
    broker.client(V5, "p").publish_all(["gone", "t/a"].map(|topic| Publish::new(topic, "x").qos(2).retain()));
    assert_eq!(client.expect_one().id(0), Publish::new("t/a", "x").qos(1).retain().with(Property::SubscriptionId(9)));
}

fn a_session_exists_from_its_connack_and_is_gone_from_the_connack_that_wipes_it(binary: Binary) {
    let mut broker = binary.start();
    let _clean = broker.subscriber(V311, "clean", "t", 1);
    let _bare = broker.persistent(V311, "c");
    broker.kill_and_restart();
    assert!(!broker.persistent(V311, "clean").connack().session_present);
    broker.resume(V311, "c").subscribed("t", 1).disconnect();
    broker.client(V311, "p").publish(Publish::new("t", "x").qos(1));
    let _wiping = broker.client(V311, "c");
    broker.kill_and_restart();
    let mut client = broker.persistent(V311, "c");
    assert!(!client.connack().session_present);
    client.expect_nothing();
}

fn an_inbound_qos_2_id_survives_and_so_does_its_release(binary: Binary) {
    let mut broker = binary.start();
    broker.absent_subscriber(V5, "s", "t", 2);
    for text in ["first", "second"] {
        let publish = Publish::new("t", text).qos(2).id(7);
        let mut publisher = broker.persistent(V5, "p");
        publisher.send(&publish);
        publisher.expect_ack(PubRec, 7);
        broker.kill_and_restart();
        let mut publisher = broker.resume(V5, "p");
        publisher.send(publish.dup());
        publisher.expect_ack(PubRec, 7);
        publisher.release(7);
        broker.kill_and_restart();
    }
    broker.resume(V5, "s").expect(["first", "second"]);
}

fn an_outbound_qos_2_exchange_goes_on_where_it_stopped(binary: Binary) {
    let mut broker = binary.start();
    let mut subscriber = broker.persistent(V311, "s").subscribed("t", 2);
    broker.client(V311, "p").publish(Publish::new("t", "x").qos(2));
    let message = subscriber.receive();
    broker.kill_and_restart();

    let mut subscriber = broker.resume(V311, "s");
    assert_eq!(subscriber.receive(), message.clone().dup());
    subscriber.send(Ack::new(PubRec, message.id));
    subscriber.expect_ack(PubRel, message.id);
    broker.kill_and_restart();

    let mut subscriber = broker.resume(V311, "s");
    subscriber.expect_ack(PubRel, message.id);
    subscriber.send(Ack::new(PubComp, message.id));
    subscriber.expect_nothing();
}

fn an_unacknowledged_qos_1_delivery_comes_again_and_an_acknowledged_one_does_not(binary: Binary) {
    let mut broker = binary.start();
    let mut subscriber = broker.persistent(V311, "s").subscribed("t", 1);
    broker.client(V311, "p").publish_all(numbered(0..4).map(|text| Publish::new("t", text).qos(1)));
    subscriber.consume();
    subscriber.consume();
    subscriber.receive();
    // Acknowledgements from subscribers are written lazily.
    broker.let_time_pass(1);
    broker.kill_and_restart();
    broker.resume(V311, "s").expect(["2", "3"]);
}

fn retained_values_survive_and_so_does_their_removal(binary: Binary) {
    let mut broker = binary.start();
    let value = |topic, text| Publish::new(topic, text).qos(1).retain();
    broker.client(V311, "p").publish_all([value("a", "old"), value("b", "doomed")]);
    broker.kill_and_restart();
    broker.client(V311, "p").publish_all([value("a", "new"), value("b", "")]);
    broker.kill_and_restart();
    assert_eq!(broker.subscriber(V5, "s", "#", 2).expect_one().id(0), value("a", "new"));
}

fn retained_qos_0_values_reach_the_disk_coalesced(binary: Binary) {
    let mut broker = binary.start();
    let mut publisher = broker.client(V311, "p");
    for number in 0..1000 {
        publisher.publish(Publish::new("t", format!("reading {number}")).retain());
    }
    broker.let_time_pass(2);
    // The store writes in order, so this acknowledgement covers what the broker had already begun to write.
    publisher.publish(Publish::new("barrier", "x").qos(1).retain());
    broker.kill();
    assert!((1..100).contains(&copies_on_disk(&broker, "reading ")));
    broker.restart();
    broker.subscriber(V5, "s", "t", 0).expect(["reading 999"]);
}

fn wills_survive_whether_their_clients_were_connected_or_already_lost(binary: Binary) {
    let mut broker = binary.start();
    let will = |id, delay| Connect::new(id).will(Will::new("will", id).qos(1).with(Property::WillDelay(delay)));
    broker.connect(V5, will("left", 0).persistent()).disconnect();
    broker.connect(V5, will("pending", 2).persistent()).vanish();
    let _connected = [
        broker.connect(V311, will("clean", 0)),
        broker.connect(V311, will("persistent", 0).persistent()),
        broker.connect(V5, will("patient", 300).persistent()),
    ];
    broker.absent_subscriber(V5, "watcher", "will", 1);
    broker.kill_and_restart();

    let mut watcher = broker.resume(V5, "watcher");
    let mut wills = [(); 3].map(|()| watcher.consume().text());
    wills.sort();
    assert_eq!(wills, ["clean", "pending", "persistent"]);
    watcher.expect_nothing();
    watcher.disconnect();
    broker.stop();
    broker.restart();
    broker.resume(V5, "watcher").expect_nothing();
}

fn traffic_that_changes_no_durable_state_stays_off_the_disk(binary: Binary) {
    let mut broker = binary.start();
    broker.absent_subscriber(V311, "absent", "kept", 1);
    let mut client = broker.subscriber(V5, "c", "t", 2);
    for qos in 0..3 {
        client.publish(Publish::new("t", "fleeting").qos(qos));
        client.expect(["fleeting"]);
    }
    client.publish_all([Publish::new("kept", "fleeting"), Publish::new("kept", "lasting").qos(1)]);
    broker.kill();
    assert_eq!(copies_on_disk(&broker, "fleeting"), 0);
    assert!(copies_on_disk(&broker, "lasting") > 0);
}

fn without_force_sync_the_broker_warns_and_still_survives_a_kill(binary: Binary) {
    let config = Config::default().swiftlet("sys$store", "", r#"<transaction-log force-sync="false"/>"#);
    let mut broker = binary.start_with(config);
    broker.log().expect(&["WARN", "force-sync"]);
    broker.absent_subscriber(V311, "s", "t", 1);
    broker.client(V311, "p").publish_all(numbered(0..100).map(|text| Publish::new("t", text).qos(1)));
    broker.kill_and_restart();
    broker.resume(V311, "s").expect(numbered(0..100));
}

on_every_binary!(
    queued_messages_survive_for_every_recipient,
    a_kill_in_mid_stream_loses_nothing_that_was_acknowledged,
    subscriptions_survive_with_their_options_and_so_does_their_removal,
    a_session_exists_from_its_connack_and_is_gone_from_the_connack_that_wipes_it,
    an_inbound_qos_2_id_survives_and_so_does_its_release,
    an_outbound_qos_2_exchange_goes_on_where_it_stopped,
    an_unacknowledged_qos_1_delivery_comes_again_and_an_acknowledged_one_does_not,
    retained_values_survive_and_so_does_their_removal,
    retained_qos_0_values_reach_the_disk_coalesced,
    wills_survive_whether_their_clients_were_connected_or_already_lost,
    traffic_that_changes_no_durable_state_stays_off_the_disk,
    without_force_sync_the_broker_warns_and_still_survives_a_kill,
);
also_with_threads!(
    queued_messages_survive_for_every_recipient,
    a_kill_in_mid_stream_loses_nothing_that_was_acknowledged,
    an_inbound_qos_2_id_survives_and_so_does_its_release,
    an_outbound_qos_2_exchange_goes_on_where_it_stopped,
    retained_values_survive_and_so_does_their_removal,
);
