//! What a remote announces in its CONNACK.

use spinetail_sim::wire::{Property, Publish};

use crate::{
    mock::{Answer, Rig},
    *,
};

#[test]
fn each_connection_keeps_to_its_own_receive_maximum_with_resends_included() {
    for qos in [1, 2] {
        let mut rig = Rig::new(site(|_| {}));
        (rig.terms, rig.ack_delay) = (vec![Property::ReceiveMaximum(5)], 20 * MILLISECOND);
        rig.site.publish_all((0..500).map(|number| numbered("up/x", number, 0).qos(qos)));
        rig.until(60 * SECOND, |rig| rig.heard.accepted.len() >= 250);
        assert_eq!(rig.heard.most_open, 5);
        rig.terms = vec![Property::ReceiveMaximum(2)];
        rig.close();
        rig.until(60 * SECOND, |rig| rig.site.waiting(QUEUE) == 0);
        assert_eq!((rig.heard.most_open, rig.heard.levels.len()), (2, 2));
        assert_eq!(first_arrivals(&rig.heard.accepted), all(0..500));
    }
}

#[test]
fn the_bridges_own_limit_holds_where_the_remote_has_none() {
    let mut rig = Rig::new(site(|bridge| bridge.max_in_flight = 7));
    rig.judge = |_| Answer::Ignore;
    rig.site.publish_numbers("up/x", 0..50);
    rig.run(SECOND);
    assert_eq!(numbers(&rig.heard.offered), all(0..7));
}

#[test]
fn topic_aliases_begin_anew_on_each_connection() {
    for aliases_afterwards in [8, 0] {
        let mut rig = Rig::new(site(|_| {}));
        rig.terms = vec![Property::TopicAliasMaximum(8)];
        rig.judge = |message| if number(message) < 40 { Answer::Accept } else { Answer::Ignore };
        rig.site.publish_numbers("up/x", 0..50);
        rig.run(SECOND);
        rig.terms = vec![Property::TopicAliasMaximum(aliases_afterwards)];
        rig.judge = |_| Answer::Accept;
        rig.close();
        rig.until(5 * SECOND, |rig| rig.site.waiting(QUEUE) == 0);
        let accepted = &rig.heard.accepted;
        assert_eq!(numbers(accepted), all(0..50));
        assert!(accepted.iter().all(|message| message.topic == "up/x" && message.dup == (number(message) >= 40)));
        let aliased = accepted.iter().filter(|message| message.properties == [Property::TopicAlias(1)]).count();
        assert_eq!(aliased, if aliases_afterwards == 0 { 40 } else { 50 });
    }
}

#[test]
fn a_message_beyond_the_packet_size_becomes_a_dead_letter_and_blocks_nothing() {
    let mut rig = Rig::new(site(|_| {}));
    rig.terms = vec![Property::MaximumPacketSize(111)];
    rig.site.publish_all([numbered("up/x", 0, 100), numbered("up/x", 1, 101), numbered("up/x", 2, 10)]);
    rig.run(SECOND);
    assert_eq!(numbers(&rig.heard.offered), [0, 2]);
    assert_eq!((rig.site.waiting(QUEUE), rig.site.waiting(DEAD_LETTERS)), (0, 1));
}

#[test]
fn messages_go_at_no_more_than_the_maximum_qos() {
    for most in [0, 1] {
        let mut rig = Rig::new(site(|_| {}));
        rig.terms = vec![Property::MaximumQos(most)];
        rig.site.publish_all((0..4).map(|number| numbered("up/x", number, 0).qos(2)));
        rig.run(SECOND);
        assert_eq!(numbers(&rig.heard.accepted), all(0..4));
        assert!(rig.heard.accepted.iter().all(|message| message.qos == most));
        assert_eq!(rig.site.waiting(QUEUE), 0);
    }
}

#[test]
fn a_message_in_flight_is_resent_at_a_maximum_qos_that_has_fallen() {
    let mut rig = Rig::new(site(|_| {}));
    rig.judge = |_| Answer::Ignore;
    rig.site.publish_all([numbered("up/x", 0, 0).qos(2)]);
    rig.run(SECOND);
    rig.terms = vec![Property::MaximumQos(1)];
    rig.judge = |_| Answer::Accept;
    rig.close();
    rig.until(5 * SECOND, |rig| rig.site.waiting(QUEUE) == 0);
    assert_eq!(Vec::from_iter(rig.heard.offered.iter().map(|message| message.qos)), [2, 1]);
}

#[test]
fn a_remote_without_retain_gets_the_message_without_the_flag() {
    for available in [0, 1] {
        let mut rig = Rig::new(site(|_| {}));
        rig.terms = vec![Property::RetainAvailable(available)];
        rig.site.publish_all([Publish::new("up/x", "on").qos(1).retain()]);
        rig.run(SECOND);
        assert_eq!(Vec::from_iter(rig.heard.accepted.iter().map(|message| u8::from(message.retain))), [available]);
    }
}

#[test]
fn the_remotes_keepalive_overrules_the_bridges() {
    let mut rig = Rig::new(site(|bridge| bridge.topics.truncate(1)));
    rig.terms = vec![Property::ServerKeepAlive(4)];
    rig.run(SECOND);
    for pings in 1..5 {
        rig.until(4 * SECOND, |rig| rig.heard.pings == pings);
    }
}

#[test]
fn properties_cross_and_a_message_that_expired_while_it_waited_does_not() {
    let mut rig = Rig::new(site(|_| {}));
    let user = Property::User("unit".into(), "bar".into());
    let expiring = |number, seconds| numbered("up/x", number, 0).with(Property::MessageExpiry(seconds));
    rig.site.publish_all([expiring(0, 5), expiring(1, 100).with(user.clone())]);
    rig.site.advance(10 * SECOND);
    rig.run(SECOND);
    assert_eq!(numbers(&rig.heard.offered), [1]);
    assert_eq!(rig.heard.offered[0].properties, [Property::MessageExpiry(90), user]);
}

#[test]
fn an_mqtt_3_remote_is_sent_nothing_while_ten_qos_2_exchanges_are_open() {
    let mut rig = Rig::new(site(|bridge| bridge.version = Some(spinetail_proto_mqtt::Version::V311)));
    rig.judge = |_| Answer::Ignore;
    rig.site.publish_all((0..100).map(|number| numbered("up/x", number, 0).qos(1 + (number % 5 == 4) as u8)));
    rig.run(SECOND);
    assert_eq!(numbers(&rig.heard.offered), all(0..50));
}
