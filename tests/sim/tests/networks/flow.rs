//! How fast a backlog moves, in simulated time, and what slows it.

use spinetail_sim::Halt;

use super::*;

const TEN_MEGABITS: u64 = 1_250_000;

/// A round trip of 600 ms. The window stands for a socket buffer of Linux's largest default.
fn satellite() -> PipeFaults {
    let (latency, bytes_per_second) = (SECOND * 3 / 10, Some(TEN_MEGABITS));
    PipeFaults { latency, bytes_per_second, window: 4 << 20, ..PipeFaults::default() }
}

/// Queues kilobytes on the first router, which dials, and gives the payload bytes per second at the last, counted from
/// the dial.
fn drain(s: &mut Scenario, first: NodeId, last: NodeId, messages: usize) -> u64 {
    s.at(last).sleeper("t");
    s.at(first).set_connector(0, false);
    s.publish_all("t", 0..messages, 1000);
    s.set_connector(0, true);
    let took = s.at(last).advance_until(10 * MINUTE, |s| s.stats().counters.arrived == messages as u64);
    messages as u64 * 1_000_000 / took.as_millis() as u64
}

fn assert_fills_the_line(what: &str, rate: u64) {
    let share = rate as f64 * 100.0 / TEN_MEGABITS as f64;
    println!("{what}: payloads fill {share:.1}% of the line");
    assert!(share >= 80.0, "{share}%");
}

#[test]
fn a_backlog_fills_a_satellite_link() {
    let (mut s, [a, b]) = network([router("a", &["b"]), router("b", &[])]);
    s.reline(a, b, satellite());
    assert_fills_the_line("one link", drain(&mut s, a, b, 30_000));
}

#[test]
fn a_backlog_fills_two_satellite_links_through_a_relay() {
    let (mut s, [a, b, c]) = chain();
    s.reline(a, b, satellite());
    s.reline(b, c, satellite());
    assert_fills_the_line("through a relay", drain(&mut s, a, c, 30_000));
}

#[test]
fn stated_sizes_are_obeyed() {
    let b = with(router("b", &[]), |b| {
        b.network.listeners[0] =
            LinkSettings { transaction_size: Some(20), window_size: Some(10), ..Default::default() }
    });
    let (mut s, [a, b]) = network([router("a", &["b"]), b]);
    s.reline(a, b, satellite());
    let rate = drain(&mut s, a, b, 4000);
    assert!((250_000..=333_333).contains(&rate), "200 messages in each round trip, and not {rate} bytes a second");
}

#[test]
fn a_bandwidth_cap_is_kept_and_used() {
    let a = with(router("a", &["b"]), |a| a.network.connectors[0].link.bandwidth = Some(50_000));
    let (mut s, [a, b]) = network([a, router("b", &[])]);
    let rate = drain(&mut s, a, b, 1000);
    assert!((47_000..=50_000).contains(&rate), "{rate}");
}

#[test]
fn inbound_flow_control_slows_a_sender_whose_messages_pile_up() {
    let [free, slowed] = [false, true].map(|is_on| {
        let b = with(router("b", &[]), |b| b.network.inbound_flow_control = is_on);
        let (mut s, [a, b]) = network([router("a", &["b"]), b]);
        let rate = drain(&mut s, a, b, 10_000);
        assert_eq!(s.numbers(), all(0..10_000));
        rate
    });
    assert!(slowed < 5_000_000 && free > 5 * slowed, "{free} and {slowed} bytes a second");
}

fn small(settings: Settings) -> Settings {
    with(settings, |settings| settings.store.max_bytes = Some(1 << 20))
}

#[test]
fn a_full_receiver_pauses_its_sender_and_still_hears_receipts() {
    let (mut s, [a, b, c]) = network([router("a", &["b"]), small(router("b", &[])), router("c", &["b"])]);
    s.at(a).sleeper("back");
    s.at(c).sleeper("t");
    s.halt(Halt::Stop);
    s.at(a).set_connector(0, false);
    s.publish_all("t", 0..2000, 1000);
    s.at(b).publish_all("back", 0..10, 10);
    // The receipt for `b`'s own messages comes behind more than it can take.
    s.at(a).set_connector(0, true);
    s.advance(MINUTE);
    assert!((100..1000).contains(&s.at(b).waiting("rt$c@b")));
    assert_eq!((s.waiting("rt$a@b"), s.closed("keepalives")), (0, 0));
    let sent = s.at(a).stats().counters.forwarded;
    s.advance(60 * MINUTE);
    assert_eq!(s.stats().counters.forwarded, sent);

    s.at(c).start();
    s.advance(MINUTE);
    assert_eq!(s.numbers(), all(0..2000));
}

#[test]
fn neighbours_that_are_full_of_messages_for_each_others_side_both_drain() {
    let (mut s, [a, b, c, d]) =
        network([router("a", &["b"]), small(router("b", &["c"])), small(router("c", &[])), router("d", &["c"])]);
    s.at(a).sleeper("west");
    s.at(d).sleeper("east");
    s.cut(b, c, Duration::ZERO);
    s.at(a).publish_all("east", 0..1500, 1000);
    s.at(d).publish_all("west", 0..1500, 1000);
    s.advance(MINUTE);
    for relay in [b, c] {
        assert!(s.at(relay).count(|event| matches!(event, Event::StoreFull { .. })) > 0);
    }
    s.mend(b, c);
    s.advance(5 * MINUTE);
    assert_eq!(s.at(d).numbers(), all(0..1500));
    assert_eq!(s.at(a).numbers(), all(0..1500));
}

#[test]
fn a_relay_holds_a_backlog_on_disk_and_not_in_memory() {
    let relay = with(router("b", &[]), |b| b.store.cache_bytes = 64 << 10);
    let (mut s, [a, b, c]) = network([router("a", &["b"]), relay, router("c", &["b"])]);
    s.at(c).sleeper("t");
    s.halt(Halt::Stop);
    s.at(a).publish_all("t", 0..500, 10_000);
    s.advance(SECOND);
    assert_eq!(s.at(b).waiting("rt$c@b"), 500);
    assert!(s.stats().buffered_bytes <= 64 << 10, "{:?}", s.stats());
}
