//! `store verify` and the format version. Neither may change a directory.

use std::fs;

use spinetail_e2e::prelude::*;

use crate::files::{QUEUED, contents, edit, in_packs, locate, name, queued, verify};

fn an_intact_store_passes_and_its_contents_are_counted(binary: Binary) {
    let mut process = verify(&in_packs(binary));
    process.expect_success();
    process.log().expect(&["1 sessions, 1000 waiting messages, 0 retained values"]);
    process.log().expect(&["intact"]);
}

fn a_torn_tail_is_named_and_is_no_failure(binary: Binary) {
    let mut broker = queued(binary, Config::default(), 10);
    broker.kill();
    let (file, offset) = locate(&broker, "segment", 9);
    edit(&file, |bytes| bytes.truncate(offset + 10));
    let mut process = verify(&broker);
    process.expect_success();
    process.log().expect(&["torn tail", name(&file)]);
    process.log().expect(&["9 waiting messages"]);
}

fn a_directory_without_a_store_is_an_error_and_is_not_created(binary: Binary) {
    let setup = binary.setup();
    setup.spawn(&["store", "verify", "data"]).expect_failure(&["data"]);
    assert!(!setup.data_dir().exists());
    fs::create_dir(setup.data_dir()).unwrap();
    setup.spawn(&["store", "verify", "data"]).expect_failure(&["not a Spinetail store"]);
    assert_eq!(fs::read_dir(setup.data_dir()).unwrap().count(), 0);
}

fn a_store_in_use_is_not_verified(binary: Binary) {
    let broker = queued(binary, Config::default(), 1);
    broker.setup().spawn(&["store", "verify", "data"]).expect_failure(&["in use"]);
}

fn a_newer_format_is_refused_and_left_untouched(binary: Binary) {
    let mut broker = queued(binary, Config::default(), 10);
    broker.kill();
    let format = broker.data_dir().join("format");
    let current = fs::read_to_string(&format).unwrap();
    assert_eq!(current, "spinetail store format 1\n");
    fs::write(&format, "spinetail store format 2\n").unwrap();
    // This release would remove such a file at its start.
    fs::write(broker.data_dir().join("0000000099-0000000000000001.spare"), "newer").unwrap();

    let before = contents(&broker);
    let advice = ["format version 2", "up to version 1", "newer release"];
    broker.setup().spawn_run().expect_failure(&advice);
    assert!(contents(&broker) == before, "the directory was changed");
    verify(&broker).expect_failure(&advice);

    fs::write(&format, current).unwrap();
    broker.restart();
    QUEUED.consume(&mut broker.resume(V311, "s1"), 0..10);
}

on_every_binary!(
    an_intact_store_passes_and_its_contents_are_counted,
    a_torn_tail_is_named_and_is_no_failure,
    a_directory_without_a_store_is_an_error_and_is_not_created,
    a_store_in_use_is_not_verified,
    a_newer_format_is_refused_and_left_untouched,
);
