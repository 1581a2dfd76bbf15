//! Sessions, messages and wills that wait for a time, across restarts and under a wall clock that cannot be trusted.

use spinetail_sim::{
    Halt, START_OF_RUN,
    wire::{Property, Will, find_property},
};

use super::*;

/// A session that expires in two hours, and a message for a lasting session that does too.
fn two_hours_to_live() -> Scenario {
    let mut s = Scenario::new(Settings::default());
    s.sleeper(Version::V5, "lasting");
    let brief = s.connect(Version::V5, Connect::new("brief").expiring(7200));
    s.disconnect(brief);
    let publisher = s.publisher();
    assert_eq!(s.publish(publisher, numbered("lasting", 0, 8).with(Property::MessageExpiry(7200))), Some(0));
    s.advance(5 * SECOND);
    s
}

/// Whether the session is still there, and the minutes that the message has left.
fn survivors(s: &mut Scenario) -> (bool, Option<u32>) {
    let (_, connack) = s.connect_with_ack(Version::V5, Connect::new("brief").expiring(7200));
    let lasting = s.connect(Version::V5, Connect::new("lasting").persistent());
    let seconds = s.consume(lasting).first().map(|message| find_property!(message, MessageExpiry).unwrap());
    (connack.session_present, seconds.map(|seconds| seconds.div_ceil(60)))
}

#[test]
fn downtime_counts_towards_expiry() {
    for (downtime, expected) in [(HOUR, (true, Some(60))), (3 * HOUR, (false, None))] {
        let mut s = two_hours_to_live();
        s.halt(Halt::PowerCut);
        s.advance(downtime);
        s.start();
        assert_eq!(survivors(&mut s), expected, "after {downtime:?}");
    }
}

#[test]
fn a_boot_in_1970_expires_nothing_and_nor_does_the_clock_being_set_afterwards() {
    let mut s = two_hours_to_live();
    s.halt(Halt::PowerCut);
    s.set_wall_clock(Duration::ZERO);
    s.start();
    s.advance(HOUR);
    s.set_wall_clock(START_OF_RUN + HOUR);
    assert_eq!(survivors(&mut s), (true, Some(60)));
}

#[test]
fn deadlines_still_pass_after_a_boot_in_1970() {
    let mut s = two_hours_to_live();
    s.halt(Halt::PowerCut);
    s.set_wall_clock(Duration::ZERO);
    s.start();
    s.advance(2 * HOUR + 10 * SECOND);
    assert_eq!(survivors(&mut s), (false, None));
}

#[test]
fn a_store_last_written_in_1970_does_not_age_by_decades_at_the_next_boot() {
    let mut s = two_hours_to_live();
    s.halt(Halt::Stop);
    s.set_wall_clock(Duration::ZERO);
    s.start();
    s.sleeper(Version::V5, "other");
    s.halt(Halt::Stop);
    s.set_wall_clock(START_OF_RUN + 60 * SECOND);
    s.start();
    assert_eq!(survivors(&mut s), (true, Some(120)));
}

#[test]
fn a_clock_that_jumps_while_the_router_runs_changes_nothing() {
    for wall in [START_OF_RUN + 9000 * HOUR, START_OF_RUN - 9000 * HOUR] {
        for (wait, expected) in [(HOUR, (true, Some(60))), (2 * HOUR, (false, None))] {
            let mut s = two_hours_to_live();
            s.set_wall_clock(wall);
            s.advance(wait);
            assert_eq!(survivors(&mut s), expected, "{wait:?} after a jump to {wall:?}");
        }
    }
}

#[test]
fn a_clock_set_back_during_downtime_prolongs_nothing() {
    let mut s = two_hours_to_live();
    s.halt(Halt::Kill);
    s.set_wall_clock(START_OF_RUN - 9000 * HOUR);
    s.start();
    s.advance(2 * HOUR + 10 * SECOND);
    assert_eq!(survivors(&mut s), (false, None));
}

#[test]
fn each_session_keeps_its_own_expiry_across_a_restart() {
    let mut s = Scenario::new(Settings::default());
    for (name, seconds) in [("short", 3), ("long", 300)] {
        let client = s.connect(Version::V5, Connect::new(name).expiring(seconds));
        s.subscribe(client, "t", 1);
        s.disconnect(client);
    }
    let publisher = s.publisher();
    s.publish_all(publisher, "t", 0..1, 8);
    s.restart(Halt::Kill);
    s.advance(5 * SECOND);
    for (name, present, messages) in [("short", false, 0), ("long", true, 1)] {
        let (client, connack) = s.connect_with_ack(Version::V5, Connect::new(name).expiring(300));
        assert_eq!((connack.session_present, s.consume(client).len()), (present, messages), "{name}");
    }
}

#[test]
fn after_a_power_cut_a_will_waits_for_its_delay_from_the_restart() {
    let mut s = Scenario::new(Settings::default());
    s.sleeper(Version::V5, "watcher");
    let will = Will::new("watcher", "#000007").qos(1).with(Property::WillDelay(3600));
    s.connect(Version::V5, Connect::new("device").persistent().will(will));
    s.halt(Halt::PowerCut);
    s.advance(5 * HOUR);
    s.start();
    s.advance(HOUR - 10 * SECOND);
    assert_eq!(s.wake("watcher"), [0; 0]);
    s.advance(10 * SECOND);
    assert_eq!(s.wake("watcher"), [7]);
}

#[test]
fn after_a_week_an_mqtt_3_session_ends_and_its_messages_stay_as_dead_letters() {
    let mut s = Scenario::new(Settings::default());
    s.sleeper(Version::V311, "device");
    let publisher = s.publisher();
    s.publish_all(publisher, "device", 0..5, 100);
    s.disconnect(publisher);
    s.advance(167 * HOUR);
    assert_eq!((s.stats().sessions, s.stats().dead_letters), (1, 0));
    s.advance(2 * HOUR);
    assert!(s.events().contains(&Event::SessionTimedOut { client: "device".into(), messages: 5 }));
    s.restart(Halt::PowerCut);
    assert_eq!((s.stats().sessions, s.stats().dead_letters), (0, 5));
    assert_eq!(s.wake("device"), [0; 0]);
}
