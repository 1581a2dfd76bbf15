//! Exactly once and in order, without sending more than is missing.

use spinetail_sim::{Halt, router::Lane};

use super::*;

fn slow() -> PipeFaults {
    PipeFaults { latency: SECOND / 2, ..PipeFaults::default() }
}

#[test]
fn transfers_in_doubt_are_settled_without_being_sent_again() {
    let (mut s, [a, b]) = network([router("a", &["b"]), router("b", &[])]);
    s.at(b).sleeper("t");
    s.reline(a, b, slow());
    s.at(a).publish_all("t", 0..20, 1000);
    // They arrive, and neither their confirmation nor their receipt has left when the line goes.
    s.at(b).disk().faults.stalled = &[Lane::Commit];
    s.advance(SECOND);
    assert_eq!(s.stats().counters.arrived, 20);
    s.cut(a, b, Duration::ZERO);
    s.disk().faults.stalled = &[];
    s.advance(2 * SECOND);
    assert_eq!(s.at(a).waiting("rt$b@a"), 20);

    s.mend(a, b);
    s.advance(MINUTE);
    assert_eq!((s.waiting("rt$b@a"), s.stats().counters.forwarded), (0, 20));
    assert_eq!(s.at(b).numbers(), all(0..20));
}

/// `a` reaches `d` through `b`, which holds 50 of its messages. The way through `c` is not yet open.
fn stranded() -> (Scenario, [NodeId; 4]) {
    let closed = with(router("c", &["d", "a"]), |c| c.network.connectors[1].enabled = false);
    let (mut s, [a, b, c, d]) = network([router("a", &[]), router("b", &["a", "d"]), closed, router("d", &[])]);
    s.at(d).sleeper("t");
    s.halt(Halt::Stop);
    s.at(a).publish_all("t", 0..50, 1000);
    s.advance(SECOND);
    assert_eq!(s.at(b).waiting("rt$d@b"), 50);
    (s, [a, b, c, d])
}

#[test]
fn a_backlog_that_arrived_by_an_old_route_is_not_sent_again_by_the_new_one() {
    let (mut s, [a, b, c, d]) = stranded();
    s.cut(a, b, Duration::ZERO);
    s.at(d).start();
    s.advance(5 * SECOND);
    assert_eq!(s.at(a).waiting("rt$d@a"), 50);
    s.at(c).set_connector(1, true);
    s.advance(MINUTE);
    assert_eq!(s.at(a).path("d").as_deref(), Some("c/d"));
    assert_eq!((s.waiting("rt$d@a"), s.stats().counters.forwarded), (0, 50));
    assert_eq!(s.at(d).numbers(), all(0..50));
}

#[test]
fn what_a_relay_takes_with_it_is_sent_again_and_its_late_copy_is_ignored() {
    let (mut s, [a, b, c, d]) = stranded();
    s.at(b).halt(Halt::PowerCut);
    s.at(d).start();
    s.at(c).set_connector(1, true);
    s.at(a).publish_all("t", 50..60, 1000);
    s.advance(MINUTE);
    assert_eq!(s.at(d).numbers(), all(0..60));
    s.at(b).start();
    s.advance(MINUTE);
    assert_eq!(s.waiting("rt$d@b"), 0);
    assert_eq!(s.at(d).numbers(), [0; 0]);
}

#[test]
fn a_receipt_that_waited_on_a_relay_frees_an_origin_that_has_just_started() {
    let (mut s, [a, _, c]) = chain();
    s.at(c).sleeper("t");
    s.halt(Halt::Stop);
    s.at(a).publish_all("t", 0..5, 10);
    s.advance(SECOND);
    s.halt(Halt::Stop);
    s.at(c).start();
    assert_eq!(s.numbers(), all(0..5));
    s.halt(Halt::Stop);
    s.at(a).disk().faults.latency = SECOND / 100;
    s.start();
    s.advance(2 * SECOND);
    assert_eq!(s.waiting("rt$c@a"), 0);
}

#[test]
fn a_restored_router_repeats_nothing_and_its_new_messages_are_not_taken_for_repeats() {
    let (mut s, [a, b, c]) = chain();
    s.at(c).sleeper("t");
    s.cut(a, b, Duration::ZERO);
    s.at(a).publish_all("t", 0..5, 10);
    let backup = s.disk().copy();
    s.mend(a, b);
    s.publish_all("t", 5..10, 10);
    s.advance(MINUTE);
    s.halt(Halt::Kill);
    s.disk().restore(&backup);
    s.start();
    s.publish_all("t", 10..15, 10);
    s.advance(MINUTE);
    assert_eq!(s.waiting("rt$c@a"), 0);
    assert_eq!(s.at(c).numbers(), all(0..15));
}

#[test]
fn a_wiped_router_with_a_1970_clock_is_heard_again() {
    let (mut s, [a, _, c]) = chain();
    s.at(a).sleeper("up");
    s.at(c).sleeper("old");
    s.publish_all("up", 0..5, 10);
    s.advance(SECOND);
    s.halt(Halt::PowerCut);
    s.disk().wipe();
    s.set_wall_clock(Duration::ZERO);
    s.start();
    s.sleeper("new");
    s.advance(10 * SECOND);
    assert_eq!(s.count(|event| *event == Event::Outdated), 1);

    s.publish_all("up", 5..10, 10);
    s.at(a).publish_all("old", 0..3, 10);
    s.publish_all("new", 3..6, 10);
    assert_eq!(s.numbers(), all(0..10));
    assert_eq!((s.at(c).numbers(), s.stats().counters.arrived), (all(3..6), 3));
}
