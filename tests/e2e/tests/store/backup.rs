//! `backup`, of a broker that goes on working.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use spinetail_e2e::Process;
use spinetail_e2e::prelude::*;
use spinetail_e2e::store::{MIB, Stream, number_of, with_segments_of};

const KEPT: Stream<'_> = Stream { bytes: 16, ..Stream::new("kept") };
const LOAD: Stream<'_> = Stream::new("load");

fn back_up(broker: &Broker, target: &str) -> Process {
    broker.setup().spawn(&["backup", target, "--data-dir", "data"])
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn restore(broker: &mut Broker, copy: &str) {
    broker.kill();
    fs::remove_dir_all(broker.data_dir()).unwrap();
    fs::rename(broker.setup().dir().join(copy), broker.data_dir()).unwrap();
    broker.restart();
}

fn copies_taken_under_load_are_intact_and_hold_all_that_was_acknowledged(binary: Binary) {
    // All the load together cannot fill the store, which would give a slow backup up.
    const ROUNDS: usize = 30;
    let mut broker = binary.start_with(with_segments_of(MIB));
    broker.absent_subscriber(V5, "away", KEPT.topic, 1);
    let mut consumer = broker.persistent(V311, "consumer").subscribed(LOAD.topic, 1);
    let mut publisher = broker.client(V5, "p");
    let mut acknowledged = 0;
    // Of each round, one small message lives on and must be compacted.
    let mut work = || {
        for number in acknowledged..acknowledged + ROUNDS {
            publisher.publish(KEPT.message(number));
            LOAD.publish(&mut publisher, 0..64);
            LOAD.consume(&mut consumer, 0..64);
        }
        acknowledged += ROUNDS;
        acknowledged
    };
    let copies = ["one", "two", "three"].map(|copy| {
        let before = work();
        let mut process = back_up(&broker, copy);
        work();
        process.expect_success();
        (copy, before)
    });

    for (copy, before) in copies {
        let mut verify = broker.setup().spawn(&["store", "verify", copy]);
        verify.expect_success();
        verify.log().expect(&["intact"]);
        restore(&mut broker, copy);
        broker.client(V5, "p").publish(Publish::new(KEPT.topic, "end").qos(1));
        let mut away = broker.resume(V5, "away");
        let messages = std::iter::repeat_with(|| away.consume()).take_while(|message| message.payload != b"end");
        let numbers: Vec<_> = messages.map(|message| number_of(&message)).collect();
        assert_eq!(numbers, Vec::from_iter(0..numbers.len().max(before)));
    }
}

fn a_copy_is_private_and_prints_one_line_where_there_is_no_terminal(binary: Binary) {
    let broker = binary.start();
    let copy = broker.setup().dir().join("copy");
    fs::create_dir(&copy).unwrap();
    fs::set_permissions(&copy, fs::Permissions::from_mode(0o755)).unwrap();
    let mut process = back_up(&broker, "copy");
    process.expect_success();
    process.log().expect(&["backed up", "copy"]);
    assert_eq!(process.log().wait_for(|lines| Some(lines.len())), Some(1));
    assert_eq!(mode(&copy), 0o700);
    let modes: Vec<_> = fs::read_dir(&copy).unwrap().map(|entry| mode(&entry.unwrap().path())).collect();
    assert_eq!(modes, [0o600; 4]);
}

fn nothing_is_overwritten_and_nothing_is_made_without_a_broker(binary: Binary) {
    let mut broker = binary.start();
    let directory = broker.setup().dir().to_owned();
    fs::create_dir(directory.join("used")).unwrap();
    fs::write(directory.join("used/notes"), "mine").unwrap();
    // More often than backups may be under way, so each must have been ended.
    for target in ["used", "data"].repeat(5) {
        back_up(&broker, target).expect_failure(&[target, "is not empty"]);
    }
    back_up(&broker, "used/notes").expect_failure(&["used/notes"]);
    assert_eq!(fs::read_dir(directory.join("used")).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(directory.join("used/notes")).unwrap(), "mine");

    broker.stop();
    back_up(&broker, "new").expect_failure(&["no broker is running"]);
    assert!(!directory.join("new").exists());
}

fn a_copy_that_was_killed_halfway_is_refused_by_verify_and_by_run(binary: Binary) {
    let mut broker = binary.start();
    broker.absent_subscriber(V5, "away", LOAD.topic, 1);
    LOAD.publish(&mut broker.client(V5, "p"), 0..100);
    // The system kills it as the segment's copy passes this size.
    let mut command = std::process::Command::new("sh");
    let script = r#"ulimit -c 0; ulimit -f 32; exec env --default-signal=XFSZ "$0" backup copy --data-dir data"#;
    command.args(["-c", script]).arg(binary.path());
    command.current_dir(broker.setup().dir());
    assert!(!Process::spawn(command).wait().success());

    broker.setup().spawn(&["store", "verify", "copy"]).expect_failure(&["never finished"]);
    broker.stop();
    fs::remove_dir_all(broker.data_dir()).unwrap();
    fs::rename(broker.setup().dir().join("copy"), broker.data_dir()).unwrap();
    broker.setup().spawn_run().expect_failure(&["never finished"]);
}

on_every_binary!(
    copies_taken_under_load_are_intact_and_hold_all_that_was_acknowledged,
    a_copy_is_private_and_prints_one_line_where_there_is_no_terminal,
    nothing_is_overwritten_and_nothing_is_made_without_a_broker,
    a_copy_that_was_killed_halfway_is_refused_by_verify_and_by_run,
);
