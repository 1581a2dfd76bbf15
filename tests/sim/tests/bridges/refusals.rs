//! Remotes that will not take a message, and how they say so.

use spinetail_sim::{
    Halt,
    wire::{AckKind, Disconnect},
};

use crate::{
    mock::{Answer, Rig},
    *,
};

const HOUR: Duration = Duration::from_secs(3600);

fn closing_on_bad() -> Rig {
    let mut rig = Rig::new(site(|bridge| bridge.version = Some(spinetail_proto_mqtt::Version::V311)));
    rig.judge = |message| if message.topic == "up/bad" { Answer::Close } else { Answer::Accept };
    rig
}

#[test]
fn a_message_that_is_refused_for_good_becomes_a_dead_letter_and_can_be_replayed() {
    for qos in [1, 2] {
        let mut rig = Rig::new(site(|_| {}));
        rig.judge = |message| if number(message) % 4 == 1 { Answer::Refuse(0x87) } else { Answer::Accept };
        rig.site.publish_all((0..8).map(|number| numbered("up/x", number, 0).qos(qos)));
        rig.run(3 * SECOND);
        assert_eq!((numbers(&rig.heard.accepted), rig.heard.levels.len()), (vec![0, 2, 3, 4, 6, 7], 1));
        rig.site.restart(Halt::PowerCut);
        assert_eq!((rig.site.waiting(QUEUE), rig.site.waiting(DEAD_LETTERS)), (0, 2));

        rig.judge = |_| Answer::Accept;
        assert_eq!(rig.site.replay(DEAD_LETTERS), Ok(2));
        rig.run(SECOND);
        assert_eq!(numbers(&rig.heard.accepted[6..]), [1, 5]);
        assert_eq!((rig.heard.accepted[6].qos, &*rig.heard.accepted[6].topic), (qos, "up/x"));
        assert_eq!((rig.site.waiting(QUEUE), rig.site.waiting(DEAD_LETTERS)), (0, 0));
    }
}

#[test]
fn messages_that_are_refused_for_quota_wait_in_order_and_only_one_is_tried_each_second() {
    for qos in [1, 2] {
        let mut rig = Rig::new(site(|_| {}));
        rig.judge = |_| Answer::Refuse(0x97);
        rig.site.publish_all((0..20).map(|number| numbered("up/x", number, 0).qos(qos)));
        rig.run(100 * SECOND);
        assert!((110..=120).contains(&rig.heard.offered.len()), "{}", rig.heard.offered.len());
        assert_eq!((rig.site.waiting(QUEUE), rig.site.waiting(DEAD_LETTERS)), (20, 0));
        rig.judge = |_| Answer::Accept;
        rig.until(2 * SECOND, |rig| rig.site.waiting(QUEUE) == 0);
        assert_eq!((numbers(&rig.heard.accepted), rig.heard.levels.len()), (all(0..20), 1));
    }
}

#[test]
fn id_in_use_as_the_answer_to_a_repeat_means_that_the_remote_has_it() {
    let mut rig = Rig::new(site(|_| {}));
    rig.judge = |message| if message.dup { Answer::Refuse(0x91) } else { Answer::Ignore };
    rig.site.publish_all([numbered("up/x", 0, 0).qos(2)]);
    rig.run(SECOND);
    rig.close();
    rig.run(10 * SECOND);
    assert_eq!((rig.heard.offered.len(), rig.acks(AckKind::PubRel)), (2, vec![rig.heard.offered[0].id]));
    assert_eq!((rig.site.waiting(QUEUE), rig.site.waiting(DEAD_LETTERS)), (0, 0));
}

#[test]
fn id_in_use_as_the_answer_to_a_new_message_has_the_id_released_and_the_message_sent_again() {
    let mut rig = Rig::new(site(|_| {}));
    rig.judge = |_| Answer::Refuse(0x91);
    rig.site.publish_all([numbered("up/x", 0, 0).qos(2)]);
    rig.until(SECOND, |rig| !rig.acks(AckKind::PubRel).is_empty());
    assert_eq!(rig.site.waiting(QUEUE), 1);
    rig.judge = |_| Answer::Accept;
    rig.run(2 * SECOND);
    assert_eq!((numbers(&rig.heard.accepted), rig.site.waiting(QUEUE)), (vec![0], 0));
}

#[test]
fn messages_that_are_closed_on_are_found_and_the_others_keep_their_order() {
    for bad in [&[0][..], &[5], &[3, 4, 5], &[0, 1, 2, 3, 4, 5], &[2, 9, 17]] {
        let mut rig = closing_on_bad();
        let topic = |number| if bad.contains(&number) { "up/bad" } else { "up/x" };
        rig.site.publish_all((0..20).map(|number| numbered(topic(number), number, 0)));
        rig.until(HOUR, |rig| rig.site.waiting(QUEUE) == 0);
        assert_eq!(numbers(&rig.heard.accepted), Vec::from_iter((0..20).filter(|number| !bad.contains(number))));
        assert_eq!(rig.site.waiting(DEAD_LETTERS), bad.len() as u64);

        rig.ack_delay = 20 * MILLISECOND;
        rig.site.publish_numbers("up/x", 20..30);
        rig.until(5 * SECOND, |rig| rig.site.waiting(QUEUE) == 0);
        assert_eq!(rig.heard.most_open, 10, "messages no longer go singly");
    }
}

#[test]
fn a_message_is_not_blamed_until_another_has_got_through() {
    let mut rig = closing_on_bad();
    rig.site.publish_numbers("up/bad", 0..1);
    rig.run(600 * SECOND);
    assert_eq!((rig.site.waiting(QUEUE), rig.site.waiting(DEAD_LETTERS)), (1, 0));
    rig.site.publish_numbers("up/x", 1..2);
    rig.until(120 * SECOND, |rig| rig.site.waiting(QUEUE) == 0);
    assert_eq!((numbers(&rig.heard.accepted), rig.site.waiting(DEAD_LETTERS)), (vec![1], 1));
}

#[test]
fn a_remote_that_closes_on_everything_costs_no_message() {
    for minutes in [1, 7, 20] {
        let mut rig = Rig::new(site(|_| {}));
        rig.judge = |_| Answer::Close;
        rig.site.publish_numbers("up/x", 0..30);
        rig.run(minutes * 60 * SECOND);
        assert!(rig.heard.levels.len() < 8 + 3 * minutes as usize, "it backs off");
        rig.judge = |_| Answer::Accept;
        rig.until(40 * SECOND, |rig| rig.site.waiting(QUEUE) == 0);
        let mut accepted = numbers(&rig.heard.accepted);
        assert!(accepted[1..].is_sorted(), "only the one that was tried in the oldest's place is early: {accepted:?}");
        accepted.sort_unstable();
        assert_eq!((accepted, rig.site.waiting(DEAD_LETTERS)), (all(0..30), 0));
    }
}

#[test]
fn a_disconnect_for_load_counts_against_no_message() {
    let mut rig = Rig::new(site(|_| {}));
    rig.judge = |_| Answer::Ignore;
    rig.site.publish_numbers("up/x", 0..3);
    for round in 1..6 {
        rig.until(40 * SECOND, |rig| rig.heard.offered.len() == 3 * round);
        rig.send(&Disconnect::new(0x89));
    }
    assert_eq!(numbers(&rig.heard.offered), [0, 1, 2].repeat(5));
}
