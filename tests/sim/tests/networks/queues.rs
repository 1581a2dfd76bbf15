//! What ends a message's wait, other than its receipt.

use spinetail_sim::{
    Halt,
    router::{DropReason, LikePattern, Overflow, QueueLimits, QueueRule, inspect::Refusal},
    wire::Property,
};

use super::*;

/// `b` wants `t` and is down, and `a` may keep 20 KiB for it.
fn limited(overflow: Overflow) -> (Scenario, [NodeId; 2]) {
    let limits = QueueLimits { max_bytes: Some(20 << 10), max_age: None, overflow };
    let rules = vec![QueueRule { name: LikePattern::new("rt$%"), limits }];
    let (mut s, [a, b]) = network([with(router("a", &["b"]), |a| a.queue_rules = rules), router("b", &[])]);
    s.at(b).sleeper("t");
    s.halt(Halt::Stop);
    s.at(a);
    (s, [a, b])
}

#[test]
fn a_routers_queue_at_its_limit_refuses_until_a_receipt_frees_it() {
    let (mut s, [a, b]) = limited(Overflow::Refuse);
    let taken = s.fill("t");
    assert!((18..=20).contains(&taken), "{taken}");
    s.at(b).start();
    s.advance(5 * SECOND);
    s.at(a).publish_all("t", taken..30, 1024);
    assert_eq!(s.at(b).numbers(), all(0..30));
}

#[test]
fn a_routers_queue_that_drops_its_oldest_delivers_the_newest_in_order() {
    let (mut s, [_, b]) = limited(Overflow::DropOldest);
    s.publish_all("t", 0..100, 1024);
    s.advance(SECOND);
    let dropped = s.stats().counters.dropped(DropReason::QueueLimit) as usize;
    assert!((80..=82).contains(&dropped), "{dropped}");
    s.at(b).start();
    s.advance(5 * SECOND);
    assert_eq!(s.numbers(), all(dropped..100));
}

#[test]
fn a_message_too_large_for_its_path_is_unroutable_and_blocks_nothing() {
    let relay = with(router("b", &[]), |b| b.network.max_message_bytes = Some(1000));
    let (mut s, [a, _, c]) = network([router("a", &["b"]), relay, router("c", &["b"])]);
    s.at(c).sleeper("t");
    for (number, length) in [900, 2000, 900].into_iter().enumerate() {
        s.at(a).publish_all("t", number..number + 1, length);
    }
    assert_eq!(s.at(c).numbers(), [0, 2]);
    assert_eq!((s.at(a).waiting("unroutable"), s.waiting("rt$c@a"), s.closed("")), (1, 0, 0));
    assert_eq!(s.count(|event| matches!(event, Event::Unroutable { cause, .. } if cause.contains("too large"))), 1);
}

#[test]
fn time_on_a_relay_counts_towards_expiry() {
    let (mut s, [a, b, c]) = chain();
    s.at(c).sleeper("t");
    s.halt(Halt::Stop);
    let client = s.at(a).client();
    for (number, seconds) in [30, 1000].into_iter().enumerate() {
        assert_eq!(s.publish(client, numbered("t", number, 0).with(Property::MessageExpiry(seconds))), Some(0));
    }
    s.advance(SECOND);
    s.halt(Halt::Stop);
    s.advance(49 * SECOND);
    s.at(b).restart(Halt::PowerCut);
    s.advance(50 * SECOND);
    s.at(c).start();
    let messages = s.wake();
    assert_eq!(Vec::from_iter(messages.iter().map(Publish::text)), ["#000001"]);
    assert!(matches!(messages[0].properties[..], [Property::MessageExpiry(898..=901)]), "{messages:?}");
    assert_eq!(s.stats().counters.dropped(DropReason::Expired), 1);
}

#[test]
fn a_forgotten_router_gets_nothing_until_it_is_heard_of_again() {
    let (mut s, [a, b]) = network([router("a", &["b"]), router("b", &[])]);
    s.at(b).sleeper("t");
    assert!(matches!((s.at(a).forget("b"), s.forget("z")), (Err(Refusal::Conflict(_)), Err(Refusal::NotFound(_)))));
    s.at(b).halt(Halt::Stop);
    s.at(a).publish_all("t", 0..7, 10);
    assert_eq!(s.forget("b"), Ok(7));
    s.advance(SECOND);
    s.restart(Halt::PowerCut);
    s.publish_all("t", 7..9, 10);
    assert_eq!((s.routes(), s.stats().stored_messages), (vec![], 0));

    s.at(b).start();
    s.advance(5 * SECOND);
    s.at(a).publish_all("t", 9..12, 10);
    assert_eq!(s.at(b).numbers(), all(9..12));
}
