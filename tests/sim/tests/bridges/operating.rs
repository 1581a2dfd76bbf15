//! Quiescing, reloading, and the limit of a bridge's queue.

use spinetail_sim::{
    Halt,
    router::{DropReason, LikePattern, Overflow, QueueLimits, QueueRule},
    wire::{AckKind, Property},
};

use crate::{
    mock::{Answer, Rig},
    *,
};

#[test]
fn a_quiesced_bridge_finishes_what_is_in_flight_disconnects_and_keeps_queueing() {
    let by_command: fn(&mut Scenario, bool) = Scenario::quiesce;
    let by_reload: fn(&mut Scenario, bool) = |site, to| site.reload(|settings| settings.bridges[0].quiesced = to);
    for set in [by_command, by_reload] {
        let mut rig = Rig::new(site(|_| {}));
        (rig.terms, rig.ack_delay) = (vec![Property::ReceiveMaximum(4)], SECOND);
        rig.site.publish_all((0..10).map(|number| numbered("up/x", number, 0).qos(2)));
        rig.run(SECOND / 2);
        set(&mut rig.site, true);
        rig.site.publish_numbers("up/x", 10..12);
        rig.run(100 * SECOND);
        assert_eq!((numbers(&rig.heard.offered), rig.acks(AckKind::PubRel).len()), (all(0..4), 4));
        assert_eq!((rig.heard.disconnects, rig.heard.levels.len(), rig.is_connected()), (1, 1, false));
        let status = rig.site.bridge();
        assert_eq!((status.state, status.last_error, rig.site.waiting(QUEUE)), (LinkState::Disabled, None, 8));
        set(&mut rig.site, false);
        rig.until(SECOND / 10, |rig| rig.is_connected());
        rig.run(10 * SECOND);
        assert_eq!((numbers(&rig.heard.offered), rig.acks(AckKind::PubRel).len()), (all(0..12), 10));
    }
}

#[test]
fn a_bridge_that_starts_quiesced_never_dials() {
    let mut rig = Rig::new(site(|bridge| bridge.quiesced = true));
    rig.site.publish_numbers("up/x", 0..3);
    rig.run(100 * SECOND);
    assert_eq!((rig.server().dials.len(), rig.site.waiting(QUEUE)), (0, 3));
}

#[test]
fn a_reload_keeps_the_connection_of_an_unchanged_bridge_whose_place_has_changed() {
    let mut rig = Rig::new(site(|_| {}));
    rig.run(SECOND);
    let other = BridgeSettings { name: "other".into(), host: "other".into(), ..site(|_| {}).bridges.remove(0) };
    rig.site.reload(|settings| settings.bridges.insert(0, other));
    rig.site.publish_numbers("up/x", 0..3);
    rig.run(SECOND);
    assert_eq!((numbers(&rig.heard.accepted), rig.heard.levels.len()), (all(0..3), 1));
    assert_eq!(rig.site.waiting("bridge$other"), 3);
}

#[test]
fn a_reload_changes_the_topics_on_both_sides() {
    let mut rig = Rig::new(site(|_| {}));
    rig.judge = |message| if message.topic == "up/x" { Answer::Ignore } else { Answer::Accept };
    rig.site.publish_all([numbered("up/x", 0, 0), numbered("new/value", 1, 0).retain()]);
    rig.run(SECOND);
    let topics = vec![topic("new/#", Direction::Out), topic("orders/#", Direction::In)];
    rig.site.reload(|settings| settings.bridges[0].topics = topics);
    rig.run(SECOND);
    rig.site.publish_all([numbered("up/x", 2, 0), numbered("new/x", 3, 0)]);
    rig.run(SECOND);
    assert_eq!((numbers(&rig.heard.accepted), rig.site.waiting(DEAD_LETTERS)), (vec![1, 3], 1));
    assert_eq!((&*rig.heard.subscribed[1].0, &rig.heard.unsubscribed[..]), ("orders/#", &["down/#".to_owned()][..]));
}

#[test]
fn a_bridge_that_is_taken_out_keeps_its_messages_for_when_it_is_put_back() {
    let mut rig = Rig::new(site(|_| {}));
    rig.judge = |message| if message.dup { Answer::Accept } else { Answer::Ignore };
    rig.site.publish_numbers("up/x", 0..3);
    rig.run(SECOND);
    rig.site.reload(|settings| settings.bridges.clear());
    rig.site.publish_numbers("up/x", 3..6);
    rig.site.restart(Halt::Kill);
    rig.run(SECOND);
    assert_eq!((rig.site.waiting(QUEUE), rig.is_connected()), (3, false));
    rig.site.reload(|settings| *settings = site(|_| {}));
    rig.run(SECOND);
    assert_eq!((numbers(&rig.heard.accepted), rig.site.waiting(QUEUE)), (all(0..3), 0));
}

#[test]
fn a_queue_at_its_limit_follows_its_policy_and_drains_after_a_restart() {
    for overflow in [Overflow::Refuse, Overflow::DropOldest] {
        let limits = QueueLimits { max_bytes: Some(1 << 20), max_age: None, overflow };
        let queue_rules = vec![QueueRule { name: LikePattern::new("bridge$%"), limits }];
        let mut rig = Rig::new(Settings { queue_rules, ..site(|_| {}) });
        rig.server().is_down = true;
        let client = rig.site.connect(Version::V5, Connect::new("log"));
        let taken =
            (0..200).filter(|number| rig.site.publish(client, numbered("up/log", *number, 10 << 10)) == Some(0));
        let taken = taken.count();
        rig.site.advance(2 * SECOND);
        let (kept, counters) = (rig.site.waiting(QUEUE) as usize, rig.site.stats().counters);
        assert!((100..=102).contains(&kept), "{kept}");
        assert_eq!((counters.refused + counters.dropped(DropReason::QueueLimit)) as usize, 200 - kept);
        assert_eq!(taken, if overflow == Overflow::Refuse { kept } else { 200 });

        rig.site.restart(Halt::Kill);
        rig.server().is_down = false;
        rig.until(10 * SECOND, |rig| rig.site.waiting(QUEUE) == 0);
        rig.site.publish_numbers("up/log", 200..210);
        rig.run(SECOND);
        assert_eq!(numbers(&rig.heard.accepted), Vec::from_iter((taken - kept..taken).chain(200..210)));
    }
}

#[test]
fn a_purge_gives_up_what_is_in_flight_and_has_the_remote_release_its_ids() {
    for (qos, restarts) in [(1, false), (2, false), (1, true), (2, true)] {
        let mut rig = Rig::new(site(|_| {}));
        (rig.terms, rig.ack_delay) = (vec![Property::ReceiveMaximum(4)], 2 * SECOND);
        rig.site.publish_all((0..10).map(|number| numbered("up/x", number, 0).qos(qos)));
        rig.run(SECOND / 2);
        assert_eq!(rig.site.purge(QUEUE), Ok(10));
        if restarts {
            rig.site.restart(spinetail_sim::Halt::PowerCut);
        }
        rig.site.publish_numbers("up/x", 10..12);
        rig.run(30 * SECOND);
        assert_eq!(numbers(&rig.heard.offered), [0, 1, 2, 3, 10, 11]);
        assert_eq!(rig.acks(AckKind::PubRel).len(), if qos == 2 { 4 } else { 0 });
        let status = rig.site.bridge();
        assert_eq!((status.state, status.backlog.messages, status.dead_letters), (LinkState::Up, 0, 0));
        assert_eq!((status.traffic.sent.total, status.round_trip_ms.is_some()), (if restarts { 2 } else { 6 }, true));
        assert_eq!(rig.site.inspect().status().dropped["damaged"], 0);
    }
}
