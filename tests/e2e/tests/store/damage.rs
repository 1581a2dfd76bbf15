//! Damage costs only the damaged records. The broker starts unattended, names the file and keeps a copy of it.

use std::fs;
use std::path::Path;

use spinetail_e2e::prelude::*;
use spinetail_e2e::store::{eventually, files_ending, with_segments_of};

use crate::files::{COUNT, QUEUED, SEGMENT, edit, in_packs, in_segments, locate, messages_in, name, queued, verify};

/// Starts on a store with a spoilt `file`, which must serve all but the `lost` messages and then work as new.
#[track_caller]
fn survives(broker: &mut Broker, file: &Path, lost: &[usize]) {
    let spoilt = fs::read(file).ok();
    broker.restart();
    let mut subscriber = broker.resume(V311, "s1");
    QUEUED.consume(&mut subscriber, (0..COUNT).filter(|number| !lost.contains(number)));
    subscriber.expect_nothing();
    subscriber.disconnect();
    broker.log().expect(&[name(file), "damaged"]);
    let copy = file.with_file_name(format!("{}.damaged", name(file)));
    eventually(|| (fs::read(&copy).ok() == spoilt).then_some(()).ok_or(format!("{copy:?} is not a copy")));

    QUEUED.publish(&mut broker.client(V5, "p"), COUNT..COUNT + 10);
    broker.stop();
    let first_log = broker.log().clone();
    broker.restart();
    let mut subscriber = broker.resume(V311, "s1");
    QUEUED.consume(&mut subscriber, COUNT..COUNT + 10);
    subscriber.expect_nothing();
    if !lost.is_empty() {
        first_log.expect(&["lost"]);
    }
}

fn a_cut_in_the_last_record_is_logged_and_costs_only_that_record(binary: Binary) {
    for cut in 1..=20 {
        let mut broker = queued(binary, Config::default(), 100);
        broker.kill();
        let (file, offset) = locate(&broker, "segment", 99);
        edit(&file, |bytes| bytes.truncate(offset + QUEUED.bytes - cut));
        broker.restart();
        broker.log().expect(&["torn tail", name(&file)]);
        QUEUED.publish(&mut broker.client(V5, "p"), 100..110);
        broker.kill_and_restart();
        let mut subscriber = broker.resume(V311, "s1");
        QUEUED.consume(&mut subscriber, (0..99).chain(100..110));
        subscriber.expect_nothing();
        assert_eq!(broker.log().matching(&[name(&file)]), [""; 0], "the cut of {cut} bytes was reported again");
    }
}

fn zeros_in_place_of_the_newest_segment_cost_only_its_messages(binary: Binary) {
    let mut broker = in_segments(binary);
    let (file, _) = locate(&broker, "segment", COUNT - 1);
    let lost = Vec::from_iter(messages_in(&file).into_keys());
    edit(&file, |bytes| bytes.fill(0));
    survives(&mut broker, &file, &lost);
}

fn zeros_in_place_of_the_only_segment_are_reported_and_the_broker_goes_on(binary: Binary) {
    let mut broker = queued(binary, Config::default(), COUNT);
    broker.stop();
    let (file, _) = locate(&broker, "segment", COUNT - 1);
    edit(&file, |bytes| bytes.fill(0));
    broker.restart();
    broker.log().expect(&[name(&file), "damaged", "lost"]);
    eventually(|| (files_ending(&broker, "damaged").len() == 1).then_some(()).ok_or("no copy is kept".into()));
    broker.absent_subscriber(V311, "s1", QUEUED.topic, 1);
    QUEUED.publish(&mut broker.client(V5, "p"), 0..1);
    broker.kill_and_restart();
    broker.resume(V311, "s1").expect([QUEUED.message(0).text()]);
}

fn flip_a_bit_of(mut broker: Broker, extension: &str, number: usize) {
    let (file, offset) = locate(&broker, extension, number);
    edit(&file, |bytes| bytes[offset + 100] ^= 1);
    verify(&broker).expect_failure(&[&format!("damaged: {}", name(&file))]);
    survives(&mut broker, &file, &[number]);
}

fn a_flipped_bit_in_an_old_segment_costs_one_message(binary: Binary) {
    flip_a_bit_of(in_segments(binary), "segment", 150);
}

fn a_flipped_bit_in_the_last_message_before_a_clean_stop_is_damage_and_no_torn_tail(binary: Binary) {
    flip_a_bit_of(in_segments(binary), "segment", COUNT - 1);
}

fn a_flipped_bit_in_a_pack_costs_one_message(binary: Binary) {
    flip_a_bit_of(in_packs(binary), "pack", 150);
}

fn a_flipped_bit_in_the_middle_of_the_journal_after_a_crash_costs_one_message(binary: Binary) {
    let mut broker = queued(binary, Config::default(), COUNT);
    broker.kill();
    flip_a_bit_of(broker, "segment", 500);
}

fn a_lost_sector_costs_only_the_messages_that_touch_it(binary: Binary) {
    for (mut broker, extension) in [(in_segments(binary), "segment"), (in_packs(binary), "pack")] {
        let (file, _) = locate(&broker, extension, 150);
        let before = messages_in(&file);
        // From inside one payload to inside another, so that the loss does not depend on the size of a record's frame.
        let offsets = Vec::from_iter(before.values().copied());
        edit(&file, |bytes| bytes[offsets[2] + 500..offsets[6] + 500].fill(0));
        survives(&mut broker, &file, &Vec::from_iter(before.into_keys().skip(2).take(5)));
    }
}

fn a_missing_segment_costs_only_its_messages(binary: Binary) {
    let mut broker = in_segments(binary);
    let (file, _) = locate(&broker, "segment", 150);
    let lost = Vec::from_iter(messages_in(&file).into_keys());
    fs::remove_file(&file).unwrap();
    survives(&mut broker, &file, &lost);
}

fn damage_to_either_copy_of_the_checkpoint_costs_nothing(binary: Binary) {
    let flip = |bytes: &mut Vec<u8>| {
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
    };
    for extension in ["checkpoint", "mirror"] {
        for spoil in [flip, |bytes: &mut Vec<u8>| bytes.fill(0)] {
            let mut broker = in_segments(binary);
            let file = files_ending(&broker, extension).pop().unwrap();
            edit(&file, spoil);
            verify(&broker).expect_failure(&[&format!("damaged: {}", name(&file))]);
            survives(&mut broker, &file, &[]);
        }
    }
}

fn damage_to_both_copies_of_the_checkpoint_costs_only_the_sessions_in_that_record(binary: Binary) {
    const SESSIONS: usize = 200;
    let id = |index: usize| format!("device {index:>60}");
    let mut broker = binary.start_with(with_segments_of(SEGMENT));
    (0..SESSIONS).for_each(|index| broker.absent_subscriber(V311, &id(index), QUEUED.topic, 1));
    QUEUED.publish(&mut broker.client(V5, "p"), 0..1);
    broker.stop();
    // A start takes a checkpoint, which the first acknowledgement waits for.
    broker.restart();
    QUEUED.publish(&mut broker.client(V5, "p"), 1..2);
    broker.stop();
    let copies = ["checkpoint", "mirror"].map(|extension| files_ending(&broker, extension).pop().unwrap());
    for file in &copies {
        edit(file, |bytes| {
            let middle = bytes.len() / 2;
            bytes[middle] ^= 1;
        });
    }
    broker.restart();
    broker.log().expect(&[name(&copies[0]), "damaged"]);
    let is_whole = |index: &usize| broker.persistent(V311, &id(*index)).drain().len() == 2;
    let whole = (0..SESSIONS).filter(is_whole).count();
    // A record of the checkpoint has about 2 KiB.
    assert!(whole >= SESSIONS - 2048 / id(0).len(), "only {whole} sessions are whole");
}

on_every_binary!(
    a_cut_in_the_last_record_is_logged_and_costs_only_that_record,
    zeros_in_place_of_the_newest_segment_cost_only_its_messages,
    zeros_in_place_of_the_only_segment_are_reported_and_the_broker_goes_on,
    a_flipped_bit_in_an_old_segment_costs_one_message,
    a_flipped_bit_in_the_last_message_before_a_clean_stop_is_damage_and_no_torn_tail,
    a_flipped_bit_in_a_pack_costs_one_message,
    a_flipped_bit_in_the_middle_of_the_journal_after_a_crash_costs_one_message,
    a_lost_sector_costs_only_the_messages_that_touch_it,
    a_missing_segment_costs_only_its_messages,
    damage_to_either_copy_of_the_checkpoint_costs_nothing,
    damage_to_both_copies_of_the_checkpoint_costs_only_the_sessions_in_that_record,
);
