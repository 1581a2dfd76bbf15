//! Windows, confirmations, the pause and the bandwidth cap.

use proptest::collection::vec;
use proptest::prelude::*;
use spinetail_proto_routing::Frame;
use spinetail_proto_routing::flow::{Receiver, Sender, Throttle};

use crate::{decoded, encoded, seeded};

const TRANSFER_BYTES: usize = 64 << 10;

/// Sends while there is room, and gives the number of transfers.
fn fill(sender: &mut Sender<()>, bytes: usize, now_ms: u64) -> u64 {
    std::iter::from_fn(|| sender.has_room().then(|| sender.sent((), bytes, now_ms))).count() as u64
}

/// The transfers in each of several full windows, which take these times to be confirmed.
fn windows(round_trips_ms: &[u64]) -> Vec<u64> {
    let (mut sender, mut now_ms, mut total) = (Sender::new(0), 0, 0);
    let round = |round_trip_ms: &u64| {
        let sent = fill(&mut sender, TRANSFER_BYTES, now_ms);
        (now_ms, total) = (now_ms + round_trip_ms, total + sent);
        sender.confirm(total, now_ms).unwrap();
        sent
    };
    round_trips_ms.iter().map(round).collect()
}

fn polled(receiver: &mut Receiver<u32>, synced: u32, now_ms: u64) -> Vec<u8> {
    let mut out = Vec::new();
    receiver.poll(synced, now_ms, &mut out);
    out
}

#[test]
fn a_stated_window_counts_transfers_whatever_their_size() {
    for bytes in [1, 100 << 20] {
        let mut sender = Sender::new(3);
        assert_eq!(fill(&mut sender, bytes, 0), 3);
        assert_eq!(sender.confirm(2, 1).unwrap().len(), 2);
        assert_eq!(fill(&mut sender, bytes, 1), 2);
    }
}

#[test]
fn an_unstated_window_doubles_up_to_32_mib_while_the_round_trip_holds() {
    assert_eq!(windows(&[600; 7]), [16, 32, 64, 128, 256, 512, 512]);
}

#[test]
fn an_unstated_window_halves_down_to_64_kib_while_transfers_queue() {
    assert_eq!(windows(&[10, 100, 900, 900, 900, 900, 900, 900, 900]), [16, 32, 32, 16, 8, 4, 2, 1, 1]);
}

#[test]
fn a_window_that_is_not_in_use_does_not_grow() {
    let mut sender = Sender::new(0);
    for transfers in 1..100 {
        sender.sent((), TRANSFER_BYTES, 0);
        sender.confirm(transfers, 0).unwrap();
    }
    assert_eq!(fill(&mut sender, TRANSFER_BYTES, 0), 16);
}

#[test]
fn a_confirmation_may_neither_go_back_nor_run_ahead() {
    let mut sender = Sender::new(3);
    ["a", "b", "c"].into_iter().for_each(|what| sender.sent(what, 1, 0));
    assert_eq!(sender.confirm(2, 0), Ok(vec!["a", "b"]));
    assert_eq!(sender.confirm(2, 0), Ok(vec![]));
    assert!([1, 4, u64::MAX].into_iter().all(|transfers| sender.confirm(transfers, 0).is_err()));
}

#[test]
fn a_confirmation_waits_for_its_sync_its_time_and_those_before_it() {
    let mut receiver = Receiver::default();
    [(1, 0), (0, 0), (2, 50)].into_iter().for_each(|(gate, not_before_ms)| receiver.take(gate, not_before_ms));
    assert_eq!(polled(&mut receiver, 0, 0), []);
    assert_eq!(polled(&mut receiver, 2, 49), encoded(&Frame::Confirm { transfers: 2 }));
    assert_eq!(receiver.waits_for(), Some((2, 50)));
    assert_eq!(polled(&mut receiver, 2, 50), encoded(&Frame::Confirm { transfers: 3 }));
    assert_eq!(receiver.waits_for(), None);
}

#[test]
fn a_pause_follows_the_last_confirmation_and_a_resume_its_answer() {
    let (mut receiver, mut out) = (Receiver::default(), Vec::new());
    receiver.take(1, 0);
    receiver.refuse();
    assert_eq!((receiver.is_open(), polled(&mut receiver, 0, 0)), (false, vec![]));
    assert_eq!(decoded(&polled(&mut receiver, 1, 0)), [Frame::Confirm { transfers: 1 }, Frame::Pause]);
    receiver.resume(&mut out);
    assert_eq!(out, []);
    receiver.paused().unwrap();
    receiver.resume(&mut out);
    assert_eq!((receiver.is_open(), out), (true, encoded(&Frame::Resume)));
    assert!(receiver.paused().is_err());
}

#[test]
fn a_throttle_holds_its_rate_and_saves_up_nothing_while_idle() {
    let (mut throttle, mut sent) = (Throttle::new(10_000), 0);
    for now_ms in 60_000..70_000 {
        while throttle.free_at_ms() <= now_ms {
            sent += throttle.step_bytes();
            throttle.spend(throttle.step_bytes(), now_ms);
        }
    }
    assert_eq!(sent, 101_000);
    let mut unlimited = Throttle::new(0);
    unlimited.spend(1 << 30, 0);
    assert_eq!((unlimited.free_at_ms(), unlimited.step_bytes()), (0, usize::MAX));
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn transfers_are_taken_once_and_in_order_under_any_pauses(window in 0..4u32, steps in vec(0..7u8, 0..200)) {
        let (mut sender, mut receiver) = (Sender::new(window), Receiver::default());
        // Forwards go the numbers of transfers, and `None` for the answer to a pause.
        let (mut forwards, mut backwards) = (std::collections::VecDeque::new(), Vec::new());
        let (mut next, mut taken, mut settled) = (0, Vec::new(), Vec::new());
        let calm = [0, 1, 1, 2, 3, 4].into_iter().cycle().take(1500);
        for step in steps.into_iter().chain(calm) {
            match step {
                0 | 5 if next < 40 && sender.has_room() => {
                    sender.sent(next, 100, 0);
                    forwards.push_back(Some(next));
                    next += 1;
                }
                1 => match forwards.pop_front() {
                    Some(Some(number)) if receiver.is_open() => {
                        taken.push(number);
                        receiver.take(0, 0);
                    }
                    Some(None) => receiver.paused().unwrap(),
                    _ => {}
                },
                2 => receiver.poll(0, 0, &mut backwards),
                3 => {
                    for frame in decoded(&std::mem::take(&mut backwards)) {
                        match frame {
                            Frame::Confirm { transfers } => settled.extend(sender.confirm(transfers, 0).unwrap()),
                            Frame::Pause => {
                                next = sender.pause().first().copied().unwrap_or(next);
                                forwards.push_back(None);
                            }
                            _ => sender.resume(),
                        }
                    }
                }
                4 => receiver.resume(&mut backwards),
                6 => receiver.refuse(),
                _ => {}
            }
        }
        assert_eq!((&taken, &settled), (&Vec::from_iter(0..40), &taken));
    }
}
