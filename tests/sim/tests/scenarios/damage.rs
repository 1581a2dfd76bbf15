//! A torn tail is cut, damage costs only the damaged records, and a store from the future is left alone.

use spinetail_sim::{
    Halt,
    router::{FileName, OpenError},
};

use super::*;

const LENGTH: usize = 200;

fn backlog(messages: usize) -> Scenario {
    let mut s = Scenario::new(small_segments());
    s.sleeper(Version::V5, "s1");
    s.restart(Halt::Stop);
    let publisher = s.publisher();
    s.publish_all(publisher, "s1", 0..messages, LENGTH);
    s
}

/// The file that holds a message's payload, and the offset.
fn place_of(s: &mut Scenario, number: usize) -> (FileName, usize) {
    let start = format!("#{number:06}.");
    let find = |bytes: &[u8]| bytes.windows(start.len()).position(|window| window == start.as_bytes());
    let current = s.disk().files().filter(|(name, _)| !matches!(name, FileName::Spare(_)));
    current.filter_map(|(name, bytes)| Some((name, find(bytes)?))).last().unwrap()
}

#[test]
fn a_torn_tail_is_cut_and_logged_and_the_store_goes_on() {
    for cut in [1, 7, 20] {
        let mut s = backlog(100);
        s.halt(Halt::Kill);
        let (torn, at) = place_of(&mut s, 99);
        s.disk().edit(torn, |bytes| bytes.truncate(at + LENGTH - cut));
        s.start();
        assert!(s.logged(|event| matches!(event, Event::TornTail { file, .. } if *file == torn)));
        let publisher = s.publisher();
        s.publish_all(publisher, "s1", 100..110, LENGTH);
        s.restart(Halt::PowerCut);
        assert_eq!(s.wake("s1"), [all(0..99), all(100..110)].concat());
        assert!(!s.logged(|event| matches!(event, Event::Damage { .. })));
    }
}

#[test]
fn a_flipped_bit_costs_one_message_and_is_reported() {
    for victim in [0, 150, 299] {
        let mut s = backlog(300);
        s.advance(5 * SECOND);
        s.halt(Halt::Kill);
        let (damaged, at) = place_of(&mut s, victim);
        s.disk().edit(damaged, |bytes| bytes[at + 50] ^= 4);
        s.start();
        assert_eq!(s.wake("s1"), [all(0..victim), all(victim + 1..300)].concat());
        assert!(s.logged(|event| matches!(event, Event::Damage { file, .. } if *file == damaged)));
        assert!(s.disk().set_aside(damaged).is_some());
    }
}

#[test]
fn a_zeroed_file_is_named_and_kept_and_the_other_messages_are_served() {
    for (victim, halt) in [(500, Halt::Stop), (999, Halt::Stop), (999, Halt::Kill)] {
        let mut s = backlog(1000);
        s.halt(halt);
        let (zeroed, _) = place_of(&mut s, victim);
        let held = numbers_in(&mut s, zeroed);
        s.disk().edit(zeroed, |bytes| bytes.fill(0));
        s.start();
        // Compaction may have left a second copy of some of them.
        let got = s.wake("s1");
        assert!(got.is_sorted_by(|a, b| a < b) && !got.contains(&victim));
        assert_eq!((0..1000).find(|number| !got.contains(number) && !held.contains(number)), None);
        assert!(s.logged(|event| matches!(event, Event::Damage { file, .. } if *file == zeroed)));
        assert!(s.disk().set_aside(zeroed).is_some());

        let publisher = s.publisher();
        s.publish_all(publisher, "s1", 0..3, LENGTH);
        s.restart(Halt::PowerCut);
        assert_eq!(s.wake("s1"), [0, 1, 2]);
    }
}

fn numbers_in(s: &mut Scenario, file: FileName) -> Vec<usize> {
    let (_, bytes) = s.disk().files().find(|(name, _)| *name == file).unwrap();
    String::from_utf8_lossy(bytes)
        .split('#')
        .filter_map(|rest| rest.get(..7)?.strip_suffix('.')?.parse().ok())
        .collect()
}

#[test]
fn a_damaged_message_that_a_group_had_lent_out_is_reported_and_frees_its_space() {
    let mut s = Scenario::new(small_segments());
    let member = s.connect(Version::V5, Connect::new("member").persistent());
    s.subscribe(member, "$share/g/jobs", 1);
    let publisher = s.publisher();
    s.publish_all(publisher, "jobs", 0..3, LENGTH);
    s.hang_up(member);
    s.advance(5 * SECOND);
    let (damaged, at) = place_of(&mut s, 1);
    s.disk().edit(damaged, |bytes| bytes[at + 50] ^= 4);
    assert_eq!(s.wake("member"), [0, 2]);
    assert_eq!((s.stats().stored_messages, s.dropped(DropReason::Damaged)), (0, 1));
}

#[test]
fn either_copy_of_a_checkpoint_is_enough() {
    for mirror in [false, true] {
        let mut s = backlog(300);
        s.restart(Halt::Stop);
        s.advance(5 * SECOND);
        s.halt(Halt::Stop);
        let wanted = |name: &FileName| match name {
            FileName::Checkpoint(_) => !mirror,
            FileName::Mirror(_) => mirror,
            _ => false,
        };
        let zeroed = s.disk().files().map(|(name, _)| name).filter(wanted).last().unwrap();
        s.disk().edit(zeroed, |bytes| bytes.fill(0));
        s.start();
        assert_eq!(s.wake("s1"), all(0..300));
    }
}

#[test]
fn a_newer_format_is_refused_and_left_untouched() {
    let mut s = backlog(3);
    s.halt(Halt::Stop);
    s.disk().edit(FileName::Format, |bytes| *bytes = b"spinetail store format 2\n".to_vec());
    let changes = s.disk().changes();
    assert_eq!(s.try_start(), Err(OpenError::NewerFormat { found: 2, supported: 1 }));
    assert_eq!(s.disk().changes(), changes);
}
