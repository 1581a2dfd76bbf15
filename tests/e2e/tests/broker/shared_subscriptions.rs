//! A shared subscription is a work queue.

use std::time::Instant;

use spinetail_e2e::PATIENCE;
use spinetail_e2e::prelude::*;

const JOBS: &str = "$share/g/jobs";

fn publish_jobs(broker: &Broker, count: usize, qos: u8) {
    broker.client(V5, "p").publish_all(numbered(0..count).map(|text| Publish::new("jobs", text).qos(qos)));
}

fn each_message_goes_to_one_member_of_any_version(binary: Binary) {
    let broker = binary.start();
    let mut members = Version::ALL.map(|version| broker.subscriber(version, &format!("{version:?}"), JOBS, 2));
    for qos in 0..3 {
        publish_jobs(&broker, 60, qos);
        let mut shares = [const { Vec::<usize>::new() }; 3];
        // A group's messages are not ordered with a member's own, so one pass may leave some behind.
        let start = Instant::now();
        while shares.concat().len() < 60 && start.elapsed() < PATIENCE {
            for (member, share) in members.iter_mut().zip(&mut shares) {
                share.extend(member.drain().iter().map(|job| job.text().parse::<usize>().unwrap()));
            }
        }
        assert!(shares.iter().all(|share| !share.is_empty() && share.is_sorted()), "{shares:?}");
        let mut all = shares.concat();
        all.sort_unstable();
        assert_eq!(all, Vec::from_iter(0..60));
    }
}

fn each_group_and_each_plain_subscription_gets_its_own_copy(binary: Binary) {
    let broker = binary.start();
    let mut clients = [JOBS, "$share/h/jobs", "$share/g/+", "jobs"].map(|each| broker.subscriber(V5, each, each, 1));
    let mut both = broker.subscriber(V5, "both", "$share/own/jobs", 1).subscribed("jobs", 1);
    publish_jobs(&broker, 1, 1);
    clients.iter_mut().for_each(|client| assert_eq!(client.expect_one().topic, "jobs"));
    both.expect(["0", "0"]);
}

fn a_member_gets_no_retained_values_and_no_more_than_its_qos(binary: Binary) {
    let broker = binary.start();
    broker.client(V5, "p").publish(Publish::new("jobs", "old").qos(1).retain());
    for qos in 0..3 {
        let mut member = broker.subscriber(V5, "w", JOBS, qos);
        publish_jobs(&broker, 1, 2);
        assert_eq!(member.expect_one().id(0), Publish::new("jobs", "0").qos(qos));
        member.disconnect();
    }
}

fn a_shared_root_wildcard_does_not_match_dollar_topics(binary: Binary) {
    let broker = binary.start();
    let mut member = broker.subscriber(V5, "w", "$share/g/#", 0);
    member.publish_all(["$d/a", "a"].map(|topic| Publish::new(topic, topic)));
    member.expect(["a"]);
}

fn an_absent_member_takes_nothing(binary: Binary) {
    let broker = binary.start();
    let mut present = broker.persistent(V5, "w1").subscribed(JOBS, 1);
    broker.absent_subscriber(V311, "w2", JOBS, 1);
    publish_jobs(&broker, 100, 1);
    present.expect(numbered(0..100));
    broker.resume(V311, "w2").expect_nothing();
}

fn a_busy_member_does_not_hold_up_the_others(binary: Binary) {
    let broker = binary.start();
    let mut busy = broker.connect(V5, Connect::new("busy").with(Property::ReceiveMaximum(1))).subscribed(JOBS, 1);
    publish_jobs(&broker, 20, 1);
    assert_eq!(busy.receive().text(), "0");
    broker.subscriber(V311, "free", JOBS, 1).expect(numbered(1..20));
}

fn a_lost_members_qos_1_messages_go_to_another(binary: Binary) {
    let broker = binary.start();
    for connect in [Connect::new("lost"), Connect::new("lost").persistent()] {
        let mut lost = broker.connect(V311, connect.clone()).subscribed(JOBS, 1);
        publish_jobs(&broker, 5, 1);
        lost.consume();
        (1..5).for_each(|_| drop(lost.receive()));
        let mut other = broker.subscriber(V5, "other", JOBS, 1);
        lost.vanish();
        other.expect(numbered(1..5));
        other.disconnect();
        broker.connect(V311, connect).expect_nothing();
    }
}

fn a_lost_members_qos_2_message_stays_with_its_session(binary: Binary) {
    let broker = binary.start();
    let mut lost = broker.persistent(V5, "lost").subscribed(JOBS, 2);
    publish_jobs(&broker, 1, 2);
    let job = lost.receive();
    let mut other = broker.subscriber(V5, "other", JOBS, 2);
    lost.vanish();
    other.expect_nothing();
    let mut back = broker.resume(V5, "lost");
    assert_eq!(back.receive(), job.dup());
    back.vanish();
    broker.client(V5, "lost");
    other.expect_nothing();
}

fn a_group_with_a_persistent_member_queues_while_all_are_absent(binary: Binary) {
    let mut broker = binary.start();
    broker.absent_subscriber(V311, "w", JOBS, 1);
    publish_jobs(&broker, 50, 1);
    broker.kill_and_restart();
    broker.resume(V311, "w").expect(numbered(0..50));
}

fn a_group_ends_with_its_last_member(binary: Binary) {
    let broker = binary.start();
    let mut member = broker.persistent(V5, "w").subscribed(JOBS, 1);
    assert_eq!(member.unsubscribe(&["jobs", JOBS, JOBS]), [0x11, 0x00, 0x11]);
    publish_jobs(&broker, 1, 1);
    member.subscribe(JOBS, 1);
    member.expect_nothing();
    member.disconnect();
    publish_jobs(&broker, 1, 1);
    broker.subscriber(V5, "w", JOBS, 1).expect_nothing();
}

on_every_binary!(
    each_message_goes_to_one_member_of_any_version,
    each_group_and_each_plain_subscription_gets_its_own_copy,
    a_member_gets_no_retained_values_and_no_more_than_its_qos,
    a_shared_root_wildcard_does_not_match_dollar_topics,
    an_absent_member_takes_nothing,
    a_busy_member_does_not_hold_up_the_others,
    a_lost_members_qos_1_messages_go_to_another,
    a_lost_members_qos_2_message_stays_with_its_session,
    a_group_with_a_persistent_member_queues_while_all_are_absent,
    a_group_ends_with_its_last_member,
);
also_with_threads!(each_message_goes_to_one_member_of_any_version, a_lost_members_qos_1_messages_go_to_another);
