//! Messages from a scripted remote, and the subscriptions that ask for them.

use spinetail_proto_mqtt::Version as Spoken;
use spinetail_sim::{
    Halt,
    router::Lane,
    wire::{Ack, AckKind},
};

use crate::{
    mock::{Answer, Rig},
    *,
};

fn listening(change: impl FnOnce(&mut BridgeSettings)) -> Rig {
    let mut rig = Rig::new(site(change));
    rig.site.watch("#");
    rig.run(SECOND);
    rig
}

fn reconnect(rig: &mut Rig) {
    rig.close();
    rig.run(10 * SECOND);
}

#[test]
fn a_message_is_acknowledged_only_once_it_is_on_the_disk() {
    let mut rig = listening(|_| {});
    rig.site.disk().faults.stalled = &[Lane::Commit];
    rig.send(&numbered("down/x", 0, 0).id(1));
    rig.send(&numbered("down/x", 1, 0).qos(2).id(2));
    rig.run(2 * SECOND);
    assert_eq!(rig.heard.acks, []);
    rig.site.disk().faults.stalled = &[];
    rig.until(5 * SECOND, |rig| rig.heard.acks.len() == 2);
    rig.site.restart(Halt::PowerCut);
    assert_eq!(numbers(&rig.site.watched()), [0, 1]);
}

#[test]
fn a_qos_2_message_that_is_repeated_after_a_power_cut_is_taken_once_in_each_version() {
    for version in Spoken::ALL {
        let mut rig = listening(|bridge| bridge.version = Some(version));
        rig.send(&numbered("down/x", 0, 0).qos(2).id(9));
        rig.until(SECOND, |rig| rig.acks(AckKind::PubRec) == [9]);
        rig.site.restart(Halt::PowerCut);
        rig.run(SECOND);
        rig.send(&numbered("down/x", 0, 0).qos(2).id(9).dup());
        rig.send(&Ack::new(AckKind::PubRel, 9));
        rig.until(SECOND, |rig| rig.acks(AckKind::PubComp) == [9]);
        assert_eq!(numbers(&rig.site.watched()), [0], "{version}");
    }
}

#[test]
fn an_exchange_that_is_never_released_blocks_nothing_and_ends_with_the_remotes_session() {
    let mut rig = listening(|bridge| bridge.keep_alive = 2);
    rig.send(&numbered("down/x", 0, 0).qos(2).id(9));
    (1..=100).for_each(|number| rig.send(&numbered("down/x", number, 0).id(100 + number as u16)));
    rig.run(10 * SECOND);
    assert!(rig.heard.pings > 4 && rig.heard.levels.len() == 1);
    assert_eq!(rig.acks(AckKind::PubAck).len(), 100);
    rig.has_session = false;
    reconnect(&mut rig);
    rig.send(&numbered("down/x", 101, 0).qos(2).id(9));
    rig.run(SECOND);
    assert_eq!(numbers(&rig.site.watched()), all(0..102));
}

#[test]
fn the_bridge_subscribes_again_only_when_the_remote_may_have_lost_its_session() {
    let mut rig = listening(|_| {});
    assert_eq!(rig.heard.subscribed, [("down/#".into(), 0x1e)], "QoS 2, No Local, as published, values if new");
    reconnect(&mut rig);
    assert_eq!(rig.heard.subscribed.len(), 1);
    rig.has_session = false;
    reconnect(&mut rig);
    assert_eq!(rig.heard.subscribed.len(), 2);

    // The CONNACK that would have said so is lost, and the next reports the new, empty session as present.
    rig.greet = |_| Answer::Close;
    rig.close();
    rig.until(5 * SECOND, |rig| rig.heard.levels.len() == 4);
    rig.greet = |_| Answer::Accept;
    rig.run(10 * SECOND);
    assert_eq!(rig.heard.subscribed.len(), 3);
}

#[test]
fn a_refused_subscription_is_reported_and_asked_for_again_on_the_next_connection() {
    let mut rig = Rig::new(site(|_| {}));
    rig.subscription_failure = Some(0x87);
    rig.site.publish_numbers("up/x", 0..3);
    rig.run(SECOND);
    assert!(rig.site.bridge().last_error.unwrap().contains("refused the subscription \"down/#\""));
    assert_eq!(numbers(&rig.heard.accepted), all(0..3));
    rig.subscription_failure = None;
    reconnect(&mut rig);
    assert_eq!((rig.heard.subscribed.len(), rig.site.bridge().last_error), (2, None));
}

#[test]
fn without_the_bridge_flag_one_echo_is_dropped_for_each_send() {
    let mut rig = Rig::new(site(|bridge| bridge.topics = vec![topic("both/#", Direction::Both)]));
    rig.greet = |level| if level == 4 { Answer::Accept } else { Answer::Refuse(1) };
    rig.site.watch("#");
    rig.run(SECOND);
    rig.site.publish_numbers("both/x", 0..1);
    rig.site.publish_numbers("both/x", 0..1);
    rig.run(SECOND);
    reconnect(&mut rig);
    (1..=3).for_each(|id| rig.send(&numbered("both/x", 0, 0).id(id)));
    rig.send(&numbered("both/x", 1, 0).id(4));
    rig.run(SECOND);
    assert_eq!(numbers(&rig.site.watched()), [0, 0, 0, 1], "two of its own, and two of the remote's");
    assert_eq!((rig.heard.offered.len(), rig.acks(AckKind::PubAck)), (2, vec![1, 2, 3, 4]));
}
