//! Disk use and disk writes follow live data, and not traffic or time.

use spinetail_sim::{Halt, router::Lane};

use super::*;

const SEGMENT: u64 = 64 << 10;

/// Passes `rounds` times 64 KiB through a persistent session that keeps up, and calls `between` for each round.
fn churn(s: &mut Scenario, rounds: usize, between: impl Fn(&mut Scenario, Client, usize)) -> u64 {
    let (publisher, busy) = (s.publisher(), s.connect(Version::V5, Connect::new("busy").persistent()));
    s.subscribe(busy, "busy", 1);
    let round = |round| {
        between(s, publisher, round);
        (0..64).for_each(|number| s.send(publisher, &numbered("busy", number, 1024).id(number as u16 + 1)));
        assert_eq!(numbers(&s.consume(busy)), all(0..64));
        assert_eq!(std::iter::from_fn(|| s.receive(publisher)).count(), 64);
        s.disk().used_bytes()
    };
    (0..rounds).map(round).max().unwrap()
}

#[test]
fn an_empty_store_is_small_and_an_idle_router_writes_nothing() {
    let mut s = Scenario::new(Settings::default());
    s.sleeper(Version::V5, "s1");
    s.advance(5 * SECOND);
    assert!(s.disk().used_bytes() <= 1 << 20, "{}", s.disk().used_bytes());
    let changes = s.disk().changes();
    s.advance(24 * HOUR);
    assert_eq!(s.disk().changes(), changes);
}

#[test]
fn disk_use_levels_off_while_a_consumer_keeps_up() {
    let most = churn(&mut Scenario::new(small_segments()), 100, |_, _, _| {});
    assert!(most <= 10 * SEGMENT, "{most}");
}

#[test]
fn a_sleeper_with_a_message_in_every_segment_pins_no_disk() {
    let mut s = Scenario::new(small_segments());
    s.sleeper(Version::V5, "sleeper");
    let most = churn(&mut s, 200, |s, publisher, round| s.publish_all(publisher, "sleeper", round..round + 1, 100));
    assert!(most <= 20 * SEGMENT, "{most}");
    s.restart(Halt::PowerCut);
    assert_eq!(s.wake("sleeper"), all(0..200));
}

#[test]
fn retained_qos_0_values_are_written_about_once_a_second_and_the_last_survives() {
    let mut s = Scenario::new(Settings::default());
    let publisher = s.publisher();
    s.advance(5 * SECOND);
    let before = s.disk().changes();
    for number in 0..1000 {
        s.publish(publisher, numbered("level", number, 8).qos(0).retain());
        s.advance(SECOND / 100);
    }
    s.advance(SECOND + SECOND / 4);
    let steps = s.disk().changes() - before;
    assert!((10..=60).contains(&steps), "{steps} writes and syncs in 11 s");

    s.restart(Halt::PowerCut);
    let reader = s.connect(Version::V5, Connect::new("reader"));
    s.subscribe(reader, "level", 0);
    assert_eq!(numbers(&s.consume(reader)), [999]);
}

#[test]
fn a_stalled_checkpoint_or_compaction_holds_up_no_acknowledgement() {
    let mut s = Scenario::new(small_segments());
    s.sleeper(Version::V5, "sleeper");
    s.advance(SECOND);
    s.disk().faults.stalled = &[Lane::Upkeep];
    churn(&mut s, 50, |s, publisher, round| s.publish_all(publisher, "sleeper", round..round + 1, 100));
    assert_eq!(s.wake("sleeper"), all(0..50));
}
