//! Limits from the configuration file reach the queues and the store.

use spinetail_e2e::prelude::*;

fn job(number: usize) -> Publish {
    Publish::new("t", format!("{number:>4000}")).qos(1)
}

/// Publishes until one is refused as over quota, and returns how many were accepted.
#[track_caller]
fn fill(publisher: &mut Client, at_most: usize) -> usize {
    let refusal = (0..=at_most).map(|n| (n, publisher.try_publish(job(n)))).find(|&(_, reason)| reason != 0);
    let (accepted, reason) = refusal.expect("a refusal");
    assert_eq!(reason, 0x97);
    assert!(accepted > 0);
    accepted
}

fn a_full_queue_refuses_only_the_publishes_that_match_it(binary: Binary) {
    let broker = binary.start_with(Config::default().queue_controller(r#"predicate="small%" max-size="40000""#));
    broker.absent_subscriber(V311, "small one", "t", 1);
    broker.absent_subscriber(V311, "large", "#", 1);
    let mut publisher = broker.client(V5, "p");
    let accepted = fill(&mut publisher, 11);
    broker.log().expect(&["small one$mqtt", "full"]);
    publisher.publish(Publish::new("other", "x").qos(1));
    let texts = || (0..accepted).map(|n| job(n).text());
    broker.resume(V311, "large").expect(texts().chain(["x".into()]));
    broker.resume(V311, "small one").expect(texts());
    publisher.publish(job(0));
}

fn drop_oldest_keeps_the_newest_messages(binary: Binary) {
    let attributes = r#"predicate="%" max-size="40000" overflow="drop-oldest""#;
    let broker = binary.start_with(Config::default().queue_controller(attributes));
    broker.absent_subscriber(V311, "s", "t", 1);
    broker.client(V5, "p").publish_all((0..50).map(job));
    let kept: Vec<usize> = broker.resume(V311, "s").drain().iter().map(|m| m.text().trim().parse().unwrap()).collect();
    assert!((8..=11).contains(&kept.len()), "{kept:?}");
    assert_eq!(kept, Vec::from_iter(50 - kept.len()..50));
}

fn max_age_refuses_while_the_oldest_message_is_too_old(binary: Binary) {
    let broker = binary.start_with(Config::default().queue_controller(r#"predicate="%" max-age="500""#));
    broker.absent_subscriber(V311, "s", "t", 1);
    let mut publisher = broker.client(V5, "p");
    publisher.publish(job(0));
    broker.let_time_pass(1);
    assert_eq!(publisher.try_publish(job(1)), 0x97);
    broker.resume(V311, "s").expect([job(0).text()]);
    publisher.publish(job(2));
}

fn the_stores_max_size_refuses_durable_messages_and_no_others(binary: Binary) {
    let broker = binary.start_with(Config::default().swiftlet("sys$store", r#"max-size="4194304""#, ""));
    broker.absent_subscriber(V311, "s", "t", 1);
    let mut publisher = broker.subscriber(V5, "p", "live", 1);
    let accepted = fill(&mut publisher, 1049);
    publisher.publish(Publish::new("live", "x").qos(1));
    publisher.expect(["x"]);
    broker.resume(V311, "s").expect((0..accepted).map(|n| job(n).text()));
}

fn a_reserve_larger_than_the_volume_leaves_no_room_for_durable_messages(binary: Binary) {
    let broker =
        binary.start_with(Config::default().swiftlet("sys$store", r#"reserve-size="1000000000000000000""#, ""));
    assert_eq!(broker.client(V5, "p").try_publish(job(0).retain()), 0x97);
}

on_every_binary!(
    a_full_queue_refuses_only_the_publishes_that_match_it,
    drop_oldest_keeps_the_newest_messages,
    max_age_refuses_while_the_oldest_message_is_too_old,
    the_stores_max_size_refuses_durable_messages_and_no_others,
    a_reserve_larger_than_the_volume_leaves_no_room_for_durable_messages,
);
