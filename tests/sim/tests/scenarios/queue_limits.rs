//! One consumer that is dead or slow does not stop the rest.

use spinetail_sim::{
    Halt,
    router::{LikePattern, Overflow, QueueLimits, QueueRule},
    wire::{Disconnect, Property, ServerPacket},
};

use super::*;

fn limited(name: &str, max_bytes: Option<u64>, max_age: Option<Duration>, overflow: Overflow) -> Scenario {
    let rule = QueueRule { name: LikePattern::new(name), limits: QueueLimits { max_bytes, max_age, overflow } };
    let mut s = Scenario::new(Settings { queue_rules: vec![rule], ..small_segments() });
    s.sleeper(Version::V5, "limited");
    s.sleeper(Version::V5, "free");
    s
}

#[test]
fn a_queue_at_its_byte_limit_refuses_only_what_matches_it_until_it_is_consumed() {
    let mut s = limited("limited$mqtt", Some(20 << 10), None, Overflow::Refuse);
    let publisher = s.publisher();
    let taken = s.fill(publisher, "limited");
    assert!((18..=20).contains(&taken), "{taken}");
    assert!(s.logged(|event| matches!(event, Event::QueueFull { queue, .. } if queue == "limited$mqtt")));
    assert_eq!(s.stats().counters.refused, 1);
    s.publish_all(publisher, "free", 0..50, 1024);

    s.restart(Halt::PowerCut);
    let publisher = s.publisher();
    assert_eq!(s.fill(publisher, "limited"), 0);
    assert_eq!(s.wake("limited"), all(0..taken));
    s.publish_all(publisher, "limited", 0..10, 1024);
}

#[test]
fn a_refused_publish_reaches_nobody() {
    let mut s = limited("limited$mqtt", Some(4 << 10), None, Overflow::Refuse);
    let (publisher, other) = (s.publisher(), s.connect(Version::V5, Connect::new("other")));
    s.subscribe(other, "limited", 1);
    let taken = s.fill(publisher, "limited");
    assert_eq!(numbers(&s.consume(other)), all(0..taken));
}

#[test]
fn drop_oldest_keeps_the_newest_bytes_and_counts_the_rest() {
    let mut s = limited("limited%", Some(20 << 10), None, Overflow::DropOldest);
    let publisher = s.publisher();
    s.publish_all(publisher, "limited", 0..300, 1024);
    s.advance(2 * SECOND);
    let dropped = s.dropped(DropReason::QueueLimit) as usize;
    assert!((280..=282).contains(&dropped), "{dropped}");
    s.restart(Halt::PowerCut);
    assert_eq!(s.wake("limited"), all(dropped..300));
}

#[test]
fn an_age_limit_refuses_while_the_oldest_message_is_too_old() {
    let mut s = limited("limited%", None, Some(HOUR), Overflow::Refuse);
    let publisher = s.publisher();
    s.publish_all(publisher, "limited", 0..1, 8);
    s.advance(HOUR - 10 * SECOND);
    s.publish_all(publisher, "limited", 1..2, 8);
    s.advance(20 * SECOND);
    assert_eq!(s.fill(publisher, "limited"), 0);
    assert_eq!(s.wake("limited"), [0, 1]);
    s.publish_all(publisher, "limited", 2..3, 8);
}

#[test]
fn an_age_limit_with_drop_oldest_drops_only_what_is_too_old() {
    let mut s = limited("limited%", None, Some(2 * HOUR), Overflow::DropOldest);
    let publisher = s.publisher();
    s.publish_all(publisher, "limited", 0..100, 1024);
    s.advance(HOUR);
    s.publish_all(publisher, "limited", 100..110, 1024);
    s.advance(HOUR + 60 * SECOND);
    assert_eq!(s.wake("limited"), all(100..110));
    assert_eq!(s.dropped(DropReason::QueueLimit), 100);
}

#[test]
fn a_queue_takes_four_fifths_of_the_space_that_the_others_leave() {
    let mut settings = small_segments();
    settings.store.max_bytes = Some(8 << 20);
    let mut s = Scenario::new(settings);
    let names = ["first", "second"];
    names.into_iter().for_each(|name| s.sleeper(Version::V5, name));
    let publisher = s.publisher();
    let [first, second] = names.map(|name| s.fill(publisher, name));
    // Some of the 8,192 KiB go on record headers and on the reserve for freeing space.
    assert!((4500..=8192 * 4 / 5).contains(&first), "{first}");
    assert!((first / 10..=(8192 - first) * 4 / 5).contains(&second), "{second} after {first}");
    assert!(s.logged(|event| matches!(event, Event::QueueFull { queue, .. } if queue == "first$mqtt")));
    assert_eq!(s.wake("first"), all(0..first));
}

#[test]
fn a_clean_session_at_its_limit_is_disconnected_and_no_publish_is_refused() {
    let mut s = limited("tmp$%", Some(20 << 10), None, Overflow::Refuse);
    let (publisher, slow) =
        (s.publisher(), s.connect(Version::V5, Connect::new("slow").with(Property::ReceiveMaximum(1))));
    s.subscribe(slow, "t", 1);
    s.publish_all(publisher, "t", 0..100, 1024);
    let last = std::iter::from_fn(|| s.receive(slow)).last();
    assert!(matches!(last, Some(ServerPacket::Disconnect(Disconnect { reason: QUOTA_EXCEEDED, .. }))), "{last:?}");
    assert!(s.is_closed(slow));
}

#[test]
fn a_stalled_reader_costs_bounded_memory_and_delays_nobody() {
    for qos in [0, 1] {
        let mut s = Scenario::new(Settings { qos0_backlog_bytes: 256 << 10, ..small_segments() });
        let [slow, fast] = ["slow", "fast"].map(|name| s.connect(Version::V5, Connect::new(name)));
        [slow, fast].into_iter().for_each(|client| s.subscribe(client, "t", qos));
        s.set_stalled(slow, true);
        let publisher = s.publisher();
        for round in (0..5000).step_by(100) {
            (round..round + 100).for_each(|number| _ = s.publish(publisher, numbered("t", number, 1024).qos(qos)));
            assert_eq!(numbers(&s.consume(fast)), all(round..round + 100));
            assert!(s.stats().buffered_bytes < 600 << 10, "{:?}", s.stats());
        }
        s.set_stalled(slow, false);
        let (got, dropped) = (numbers(&s.consume(slow)), s.dropped(DropReason::SlowSubscriber) as usize);
        assert!(got.is_sorted());
        assert_eq!((got.len() + dropped, dropped > 0), (5000, qos == 0));
    }
}
