//! At its limit the store refuses new durable messages, keeps delivering, and recovers by itself.

use spinetail_sim::{
    Halt,
    router::{Lane, SessionTimeout},
    wire::{Ack, AckKind, ServerPacket},
};

use super::*;

const LIMIT: u64 = 2 << 20;

fn limited_store() -> Settings {
    let mut settings = small_segments();
    settings.store.max_bytes = Some(LIMIT);
    settings
}

/// Fills queue after queue until the store takes nothing more, and gives each queue's name and length.
fn fill_store(s: &mut Scenario) -> Vec<(String, usize)> {
    let names: Vec<_> = (0..8).map(|number| format!("device{number}")).collect();
    names.iter().for_each(|name| s.sleeper(Version::V5, name));
    let publisher = s.publisher();
    names.into_iter().map(|name| (name.clone(), s.fill(publisher, &name))).collect()
}

#[test]
fn a_full_store_stays_within_its_limit_loses_nothing_and_recovers() {
    let mut s = Scenario::new(limited_store());
    let queues = fill_store(&mut s);
    assert_eq!(queues.last().unwrap().1, 0);
    assert!((LIMIT / 2..=LIMIT).contains(&s.disk().used_bytes()), "{}", s.disk().used_bytes());
    s.restart(Halt::PowerCut);
    for (name, length) in queues {
        assert_eq!(s.wake(&name), all(0..length));
        assert!(s.disk().used_bytes() <= LIMIT);
    }
    s.advance(5 * SECOND);
    let publisher = s.publisher();
    s.publish_all(publisher, "device7", 0..500, 1024);
}

#[test]
fn an_mqtt_3_publisher_gets_no_acknowledgement_and_can_consume_until_it_is_closed() {
    let mut s = Scenario::new(limited_store());
    fill_store(&mut s);
    let (old, publisher) = (s.connect(Version::V311, Connect::new("old")), s.publisher());
    s.subscribe(old, "live", 1);
    assert_eq!(s.publish(old, numbered("device0", 0, 1024)), None);
    s.publish(publisher, numbered("live", 4, 8).qos(0));
    assert_eq!(numbers(&s.consume(old)), [4]);
    assert!(!s.is_closed(old));
    s.advance(5 * SECOND);
    assert!(s.is_closed(old));
}

#[test]
fn dead_letters_are_the_first_to_go() {
    let mut s = Scenario::new(Settings { session_timeout: SessionTimeout::After(HOUR), ..limited_store() });
    s.sleeper(Version::V311, "dead");
    let publisher = s.publisher();
    let dead = s.fill(publisher, "dead");
    s.advance(2 * HOUR);
    assert_eq!(s.stats().dead_letters, dead as u64);

    s.sleeper(Version::V311, "alive");
    // Space comes back a moment after an eviction, so a publisher may have to try again.
    for number in 0..dead * 3 / 4 {
        if s.publish(publisher, numbered("alive", number, 1024)) != Some(0) {
            s.advance(3 * SECOND);
            s.publish_all(publisher, "alive", number..number + 1, 1024);
        }
    }
    let evicted = s.dropped(DropReason::DeadLetterEvicted);
    assert!(evicted > 0);
    assert_eq!(evicted + s.stats().dead_letters, dead as u64);
    assert_eq!(s.wake("alive"), all(0..dead * 3 / 4));
}

#[test]
fn a_queue_may_count_on_the_room_of_dead_letters_while_upkeep_is_slow() {
    let mut s = Scenario::new(Settings { session_timeout: SessionTimeout::After(HOUR), ..limited_store() });
    s.sleeper(Version::V311, "dead");
    let publisher = s.publisher();
    s.publish_all(publisher, "dead", 0..600, 1024);
    s.advance(2 * HOUR);
    assert_eq!(s.stats().dead_letters, 600);

    s.sleeper(Version::V311, "alive");
    s.disk().faults.stalled = &[Lane::Upkeep];
    // This is more than 80% of what the dead letters leave, and not yet so much that they have to go.
    let mut number = 0;
    while s.stats().disk_bytes < LIMIT * 87 / 100 {
        s.publish_all(publisher, "alive", number..number + 1, 1024);
        number += 1;
    }
    assert_eq!(s.stats().dead_letters, 600);
}

#[test]
fn no_publish_is_refused_while_dead_letters_make_way_on_a_slow_disk() {
    const BYTES: usize = 16 << 10;
    const HALF: usize = LIMIT as usize / BYTES;
    let mut settings = Settings { session_timeout: SessionTimeout::After(HOUR), ..Settings::default() };
    settings.store.max_bytes = Some(2 * LIMIT);
    for seed in 0..20 {
        let mut s = Scenario::with_seed(settings.clone(), seed);
        s.sleeper(Version::V311, "dead");
        let publisher = s.publisher();
        s.publish_all(publisher, "dead", 0..HALF, BYTES);
        s.advance(2 * HOUR);

        s.sleeper(Version::V311, "alive");
        s.disk().faults.slow = 0.1;
        for number in 0..HALF {
            s.send(publisher, &numbered("alive", number, BYTES).id(1));
            // The publisher is paused while space is freed, which may take many slow steps.
            let answer = (0..100).find_map(|_| s.receive(publisher));
            assert_eq!(answer, Some(ServerPacket::Ack(Ack::new(AckKind::PubAck, 1))), "{number} with seed {seed}");
        }
        assert_eq!(s.dropped(DropReason::DeadLetterEvicted), HALF as u64, "with seed {seed}");
    }
}

#[test]
fn the_reserve_of_the_volume_is_left_free() {
    let mut settings = small_segments();
    settings.store.reserve_bytes = Some(14 << 20);
    let mut s = Scenario::new(settings);
    s.disk().volume_bytes = 16 << 20;
    s.restart(Halt::Stop);
    fill_store(&mut s);
    assert!((1 << 20..=2 << 20).contains(&s.disk().used_bytes()), "{}", s.disk().used_bytes());
}

#[test]
fn a_volume_that_another_program_fills_and_empties_costs_no_acknowledged_message() {
    let mut s = Scenario::new(small_segments());
    s.disk().volume_bytes = 16 << 20;
    s.restart(Halt::Stop);
    s.sleeper(Version::V5, "s1");
    let publisher = s.publisher();
    s.publish_all(publisher, "s1", 0..100, 1024);
    s.disk().filler_bytes = (16 << 20) - s.disk().used_bytes();
    let failed = (100..1000).find(|number| s.publish(publisher, numbered("s1", *number, 1024)) != Some(0)).unwrap();
    s.advance(10 * SECOND);
    assert!(s.logged(|event| matches!(event, Event::DiskFailed(_) | Event::StoreFull { .. })));

    s.disk().filler_bytes = 0;
    s.advance(15 * SECOND);
    let publisher = s.publisher();
    s.publish_all(publisher, "s1", failed + 1..failed + 100, 1024);
    s.restart(Halt::PowerCut);
    let (mut got, mut acknowledged) = (s.wake("s1"), all(0..failed + 100));
    [&mut got, &mut acknowledged].into_iter().for_each(|numbers| numbers.retain(|number| *number != failed));
    assert_eq!(got, acknowledged);
}
