//! What fuzzing has found, in forms that do not depend on the layout of a fuzzer's input.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use spinetail_fuzz::journal_recovery::{self, Case, Change};
use spinetail_fuzz::link_frames;
use spinetail_fuzz::link_script::{LinkScript, Move, Words};
use spinetail_fuzz::script::{DiskMode, Limits, Message, Script, Step, Subscription};

/// Picks `u64::MAX` in [`Change::Extreme`].
const LARGEST: u8 = 6;

/// Puts the largest number in each of the first places of each record in turn. A loop in the router fails the test.
fn survives_the_largest_number_anywhere(script: &Script) {
    for (file, record, at) in (0..5).flat_map(|file| (0..8 * 24).map(move |place| (file, place / 24, place % 24))) {
        let change = Change::Extreme { record, at, value: LARGEST };
        let mut case = Case { script: script.clone(), ..Case::default() };
        case.changes[0] = Some((file, change.clone()));
        let (done, result) = mpsc::channel();
        thread::spawn(move || {
            journal_recovery::check(&case);
            done.send(())
        });
        assert_eq!(result.recv_timeout(Duration::from_secs(30)), Ok(()), "file {file}: {change:?}");
    }
}

#[test]
fn a_stored_clock_at_the_end_of_time_does_not_make_a_small_store_spin() {
    let limits = Limits { store_bytes: 3, ..Limits::default() };
    survives_the_largest_number_anywhere(&Script { limits, steps: vec![Step::Stop] });
}

#[test]
fn a_stored_clock_at_the_end_of_time_does_not_hang_a_queue_with_an_age_limit() {
    let limits =
        Limits { cache_bytes: 1, queue_bytes: 3, queue_age: 2, drop_oldest: true, window: 2, ..Limits::default() };
    survives_the_largest_number_anywhere(&Script { limits, steps: vec![Step::Stop] });
}

#[test]
fn a_pack_that_compaction_cannot_shrink_is_not_rewritten_for_ever() {
    let limits =
        Limits { store_bytes: 2, cache_bytes: 2, queue_bytes: 2, drop_oldest: true, window: 2, ..Limits::default() };
    let message = Message { topic: 2, qos: 1, id: 234, retain: true, size: 4, ..Message::default() };
    let mut case = Case { script: Script { limits, steps: vec![Step::Burst(3, message, 31)] }, ..Case::default() };
    case.changes[0] = Some((240, Change::Extreme { record: 24, at: 255, value: LARGEST }));
    journal_recovery::check(&case);
}

#[test]
fn a_compaction_that_is_cut_short_after_its_first_file_is_not_repeated_for_ever() {
    let limits = Limits { store_bytes: 1, queue_bytes: 2, queue_age: 1, session_timeout: true, ..Limits::default() };
    let retained = Message { retain: true, ..Message::default() };
    let steps = vec![
        Step::Subscribe(3, Subscription { filter: 6, qos: 1, retain_handling: 1, id: Some(106), ..Default::default() }),
        Step::Split(2, 48),
        Step::Disconnect(1, true, Some(3)),
        Step::Burst(1, Message { topic: 3, id: 179, size: 6, expiry: Some(0), ..retained }, 19),
        Step::AnswerAll(0),
        Step::Burst(3, Message { topic: 4, qos: 2, id: 109, size: 5, expiry: Some(1), ..retained }, 24),
    ];
    let mut case = Case { script: Script { limits, steps }, ..Case::default() };
    case.changes[0] = Some((5, Change::Extreme { record: 201, at: 181, value: LARGEST }));
    journal_recovery::check(&case);
}

#[test]
fn counts_that_lag_behind_a_stream_are_not_reported_as_damage() {
    let limits =
        Limits { store_bytes: 2, cache_bytes: 1, queue_age: 2, drop_oldest: true, window: 2, ..Limits::default() };
    let entries = vec![(253, 68), (163, 55), (60, 13)];
    let first = Message { topic: 2, qos: 1, id: 255, size: 1, alias: 203, ..Message::default() };
    let moves = vec![
        Move::Say(true, Words::Interest { router: 3, version: [216, 204, 210], since: None, more: false, entries }),
        Move::Local(Step::Burst(250, first, 154)),
        Move::Say(true, Words::Confirm { short_by: 216 }),
        Move::Local(Step::Burst(18, Message { topic: 4, qos: 1, id: 134, size: 2, ..Message::default() }, 89)),
        Move::Local(Step::Stop),
    ];
    link_frames::check_router(&LinkScript { limits, round_robin: false, moves });
}

#[test]
fn a_start_on_a_stalled_disk_costs_only_handshakes() {
    let moves = [Step::Disk(DiskMode::Stalled), Step::Crash(3), Step::Wait(178)].map(Move::Local).into();
    link_frames::check_router(&LinkScript { moves, ..LinkScript::default() });
}
