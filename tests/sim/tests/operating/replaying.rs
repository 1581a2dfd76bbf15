//! Replaying dead letters and other queues.

use spinetail_sim::router::{LikePattern, Overflow, QueueLimits, QueueRule, inspect::Done};

use super::*;

fn replay_into(queue: &str, into: &str) -> Command {
    Command::Replay { queue: queue.into(), into: Some(into.into()) }
}

fn drop_oldest(s: &mut Scenario, queue: &str, max_bytes: Option<u64>, max_age: Option<Duration>) {
    let limits = QueueLimits { max_bytes, max_age, overflow: Overflow::DropOldest };
    s.settings().queue_rules = vec![QueueRule { name: LikePattern::new(queue), limits }];
    s.restart(Halt::Stop);
}

#[test]
fn dead_letters_go_back_to_their_session_once_it_exists_again() {
    let mut s = with_dead_letters(2500, 200, 0);
    assert!(matches!(s.replay("dead$late"), Err(Refusal::Conflict(_))));
    s.sleeper("late", "t");
    assert_eq!(
        s.get::<Done>(Command::Replay { queue: "dead$late".into(), into: None }),
        Done { messages: 2500, running: false }
    );
    s.restart(Halt::PowerCut);
    assert_eq!((s.queues().len(), s.wake("late")), (1, all(0..2500)));
}

#[test]
fn a_crash_during_a_replay_loses_nothing_and_the_next_one_goes_on() {
    let mut interrupted = 0;
    for seed in 0..24 {
        let mut s = with_dead_letters(300, 1000, seed);
        s.sleeper("late", "t");
        s.request(Command::Replay { queue: "dead$late".into(), into: None });
        s.advance(Duration::from_micros(300 * seed));
        s.restart(HALTS[seed as usize % 3]);
        interrupted += usize::from(s.replay("dead$late").is_ok_and(|rest| (1..300).contains(&rest)));
        let mut seen = std::collections::BTreeSet::new();
        assert_eq!(Vec::from_iter(s.wake("late").into_iter().filter(|it| seen.insert(*it))), all(0..300), "{seed}");
        assert_eq!(s.queues().len(), 1);
    }
    assert!(interrupted > 0, "no crash came in the middle of a replay");
}

#[test]
fn dead_letters_move_into_another_queue_and_a_live_queue_is_copied() {
    let mut s = with_dead_letters(5, 10, 0);
    s.sleeper("b", "other");
    s.sleeper("c", "other");
    assert_eq!(s.command(replay_into("dead$late", "b$mqtt")), Ok(5));
    assert_eq!(s.command(replay_into("b$mqtt", "c$mqtt")), Ok(5));
    assert_eq!((s.queues().len(), s.wake("b"), s.wake("c")), (2, all(0..5), all(0..5)));
}

#[test]
fn a_replay_that_could_lose_or_loop_is_refused() {
    let mut s = with_dead_letters(5, 10, 0);
    s.sleeper("b", "t");
    s.client("clean");
    assert!(matches!(s.replay("b$mqtt"), Err(Refusal::Conflict(_))));
    assert!(matches!(s.command(replay_into("b$mqtt", "b$mqtt")), Err(Refusal::Invalid(_))));
    assert!(matches!(s.command(replay_into("b$mqtt", "dead$late")), Err(Refusal::Conflict(_))));
    assert!(matches!(s.command(replay_into("dead$late", "tmp$clean")), Err(Refusal::Conflict(_))));
    assert!(matches!(s.command(replay_into("dead$late", "nobody$mqtt")), Err(Refusal::NotFound(_))));
    assert_eq!(s.queue("dead$late").messages, 5);
}

#[test]
fn a_slow_replay_is_answered_while_it_runs_and_is_not_begun_twice() {
    let mut s = with_dead_letters(300, 1000, 0);
    s.sleeper("late", "t");
    s.disk().faults.latency = SECOND / 4;
    let replay = Command::Replay { queue: "dead$late".into(), into: None };
    assert_eq!(s.get::<Done>(replay.clone()), Done { messages: 300, running: true });
    assert!(s.queue("dead$late").replaying);
    assert!(matches!(s.command(replay), Err(Refusal::Conflict(_))));
    s.disk().faults = Default::default();
    s.advance_until(60 * SECOND, |s| s.queues().len() == 1);
    assert_eq!(s.wake("late"), all(0..300));
}

#[test]
fn a_replay_ends_with_the_queue_that_it_fills() {
    let mut s = with_dead_letters(5, 10, 0);
    s.sleeper("late", "t");
    let ticket = s.request(Command::Replay { queue: "dead$late".into(), into: None });
    s.request(Command::DeleteSession { client_id: "late".into() });
    assert!(matches!(s.answer(ticket), Err(Refusal::Unavailable(_))));
    assert_eq!((s.queue("dead$late").replaying, numbers(&s.export("dead$late", 9))), (false, all(0..5)));
}

#[test]
fn unroutable_messages_go_to_a_router_that_has_become_known_and_the_others_stay() {
    let mut s = Scenario::new(router("a", &[]));
    let a = s.chosen();
    s.publish_all("$router/b/t", 0..3, 10);
    s.publish_all("$router/z/t", 3..5, 10);
    let b = s.add_router(router("b", &["a"]));
    s.sleeper("sleeper", "t");
    assert_eq!(s.at(a).replay("unroutable"), Ok(5));
    let left = s.export("unroutable", 9);
    assert_eq!(numbers(&left), [3, 4]);
    assert_eq!(left[0].reason.as_deref(), Some("router \"z\" is not known, and has no static route"));
    assert_eq!(s.at(b).wake("sleeper"), all(0..3));
}

#[test]
fn a_message_that_was_too_large_goes_to_its_router_alone_once_the_path_takes_it() {
    let mut narrow = router("b", &[]);
    narrow.network.max_message_bytes = Some(1000);
    let (mut s, [a, b]) = network([router("a", &["b"]), narrow]);
    s.at(b).sleeper("far", "t");
    s.at(a).sleeper("near", "t");
    s.publish_all("t", 0..1, 2000);
    for _ in 0..2 {
        s.advance(SECOND);
        assert_eq!(s.replay("unroutable"), Ok(1));
    }
    s.advance(SECOND);
    let reason = s.export("unroutable", 9).remove(0).reason;
    assert_eq!(reason.as_deref(), Some("too large for the path to router \"b\", which takes 1000 bytes"));

    s.at(b).settings().network.max_message_bytes = None;
    s.restart(Halt::Stop);
    s.advance(5 * SECOND);
    assert_eq!((s.at(a).replay("unroutable"), s.wake("near")), (Ok(1), vec![0]));
    assert_eq!(s.at(b).wake("far"), [0]);
}

#[test]
fn a_consumer_that_is_connected_gets_a_replay_at_once() {
    for (filter, queue) in [("u", "b$mqtt"), ("$share/g/u", "$share/g/u")] {
        let mut s = with_dead_letters(5, 10, 0);
        let client = s.resume("b");
        s.subscribe(client, filter, 1);
        assert_eq!((s.command(replay_into("dead$late", queue)), s.consume(client).len()), (Ok(5), 5));
    }
}

#[test]
fn a_replay_that_has_little_room_ends_and_costs_no_dead_letter() {
    let mut s = with_dead_letters(300, 1000, 0);
    s.sleeper("late", "u");
    let used = s.inspect().store().disk_bytes;
    s.settings().store.max_bytes = Some(used + (160 << 10));
    s.restart(Halt::Stop);
    _ = s.replay("dead$late");
    s.advance(60 * SECOND);
    assert!(s.queues().iter().all(|queue| !queue.replaying));
    assert_eq!((s.inspect().status().queued_messages, s.dropped(DropReason::DeadLetterEvicted)), (300, 0));
}

#[test]
fn a_queue_that_drops_its_oldest_is_filled_only_to_its_limit_and_gets_the_rest_as_it_drains() {
    let mut s = with_dead_letters(30, 1000, 0);
    s.sleeper("late", "t");
    drop_oldest(&mut s, "late$mqtt", Some(20 << 10), None);
    _ = s.replay("dead$late");
    s.advance(60 * SECOND);
    assert_eq!((s.queue("late$mqtt").messages, s.queue("dead$late").messages), (20, 10));
    _ = s.replay("dead$late");
    let mut received = s.wake("late");
    s.advance(SECOND);
    received.extend(s.wake("late"));
    assert_eq!((received, s.dropped(DropReason::QueueLimit)), (all(0..30), 0));
}

#[test]
fn unroutable_messages_push_nothing_out_of_their_routers_queue() {
    let mut s = Scenario::new(router("a", &[]));
    let a = s.chosen();
    s.publish_all("$router/b/t", 0..100, 1000);
    drop_oldest(&mut s, "rt$b@a", Some(10 << 10), None);
    let b = s.add_router(router("b", &["a"]));
    s.sleeper("sleeper", "t");
    _ = s.at(a).replay("unroutable");
    s.advance(60 * SECOND);
    assert_eq!((s.dropped(DropReason::QueueLimit), s.at(b).wake("sleeper")), (0, all(0..100)));
}

#[test]
fn dead_letters_stay_if_their_queue_would_drop_them_for_their_age() {
    let mut s = with_dead_letters(5, 10, 0);
    s.sleeper("late", "t");
    drop_oldest(&mut s, "late$mqtt", None, Some(60 * SECOND));
    assert!(matches!(s.replay("dead$late"), Err(Refusal::Unavailable(why)) if why.contains("for their age")));
    s.advance(60 * SECOND);
    assert_eq!((numbers(&s.export("dead$late", 9)), s.dropped(DropReason::QueueLimit)), (all(0..5), 0));
}
