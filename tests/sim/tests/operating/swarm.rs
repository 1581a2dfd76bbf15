//! Commands in any order, between halts and compactions, against a list of what each queue should hold.

use super::*;

const CLIENTS: [&str; 3] = ["a", "b", "c"];

fn run(seed: u64) {
    let (mut s, mut random) = (Scenario::with_seed(small(), seed), fastrand::Rng::with_seed(seed));
    CLIENTS.iter().for_each(|id| s.sleeper(id, id));
    let (mut held, mut next) = (<[Vec<usize>; 3]>::default(), 0);
    for step in 0..60 {
        let (one, other) = (random.usize(..3), random.usize(..3));
        let (id, queue, count) = (CLIENTS[one], format!("{}$mqtt", CLIENTS[one]), held[one].len() as u64);
        let context = format!("seed {seed}, step {step}");
        match random.u8(..12) {
            0..4 => {
                let numbers = next..next + random.usize(1..40);
                s.publish_all(id, numbers.clone(), 1 << random.u8(3..13));
                next = numbers.end;
                held[one].extend(numbers);
            }
            4 => {
                assert_eq!(s.purge(&queue), Ok(count), "{context}");
                held[one].clear();
            }
            5 if one != other => {
                let into = Some(format!("{}$mqtt", CLIENTS[other]));
                assert_eq!(s.command(Command::Replay { queue: queue.clone(), into }), Ok(count), "{context}");
                let copies = held[one].clone();
                held[other].extend(copies);
            }
            6 => {
                assert_eq!(s.command(Command::DeleteSession { client_id: id.into() }), Ok(count), "{context}");
                held[one].clear();
                s.sleeper(id, id);
            }
            7 => {
                assert_eq!(s.wake(id), std::mem::take(&mut held[one]), "{context}");
                s.advance(SECOND / 10);
            }
            // It leaves messages in flight.
            8 => {
                let client = s.resume(id);
                s.advance(SECOND / 100);
                s.hang_up(client);
            }
            9 => s.restart(HALTS[other]),
            _ => s.advance(Duration::from_millis(random.u64(..2000))),
        }
        assert_eq!(numbers(&s.export(&queue, random.usize(5..200))), held[one], "{context}");
        let status = s.queue(&queue);
        assert_eq!((status.messages, status.oldest_ms.is_some()), (held[one].len() as u64, !held[one].is_empty()));
        assert_eq!(s.dropped(DropReason::Damaged), 0, "{context}");
    }
    assert_eq!(CLIENTS.map(|id| s.wake(id)), held, "seed {seed}");
}

#[test]
fn queues_hold_what_the_commands_have_left_in_them() {
    (0..30).for_each(run);
}
