//! Stores with known messages in known files, and ways to read and spoil those files.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use spinetail_e2e::Process;
use spinetail_e2e::prelude::*;
use spinetail_e2e::store::{Stream, eventually, files_ending, with_segments_of};

pub(crate) const QUEUED: Stream<'_> = Stream::new("t");
pub(crate) const COUNT: usize = 1000;
pub(crate) const SEGMENT: usize = 128 << 10;

/// A running broker in which `count` messages wait for `s1`.
pub(crate) fn queued(binary: Binary, config: Config, count: usize) -> Broker {
    let broker = binary.start_with(config);
    broker.absent_subscriber(V311, "s1", QUEUED.topic, 1);
    QUEUED.publish(&mut broker.client(V5, "p"), 0..count);
    broker
}

/// A stopped broker in whose segments [`COUNT`] messages wait for `s1`.
pub(crate) fn in_segments(binary: Binary) -> Broker {
    let mut broker = queued(binary, with_segments_of(SEGMENT), COUNT);
    broker.stop();
    broker
}

/// As [`in_segments`], with the messages of the first half in packs.
pub(crate) fn in_packs(binary: Binary) -> Broker {
    let mut broker = queued(binary, with_segments_of(SEGMENT), 0);
    broker.absent_subscriber(V311, "doomed", "other", 1);
    let other = Stream { bytes: 4000, ..Stream::new("other") };
    broker.client(V5, "p").publish_all((0..COUNT).flat_map(|number| [QUEUED.message(number), other.message(number)]));
    broker.client(V311, "doomed").disconnect();
    eventually(|| {
        let is_early = |file: &PathBuf| messages_in(file).keys().any(|number| *number < COUNT / 2);
        files_ending(&broker, "segment")
            .into_iter()
            .find(is_early)
            .map_or(Ok(()), |file| Err(format!("{file:?} stays")))
    });
    broker.stop();
    broker
}

/// The number of each message of [`QUEUED`] in the file, with the offset of its payload.
pub(crate) fn messages_in(file: &Path) -> BTreeMap<usize, usize> {
    // A running broker may have removed the file.
    let bytes = fs::read(file).unwrap_or_default();
    let found = |offset: usize| {
        let number = str::from_utf8(bytes.get(offset + 1..offset + 11)?).ok()?.parse().ok()?;
        let rest = bytes[offset..].strip_prefix(&QUEUED.message(number).payload[..])?;
        // A longer payload of another stream starts in the same way.
        (!rest.starts_with(&bytes[offset + QUEUED.bytes - 16..][..16])).then_some((number, offset))
    };
    (0..bytes.len()).filter(|offset| bytes[*offset] == b'<').filter_map(found).collect()
}

/// The file with this extension that holds a message, and the offset of its payload.
#[track_caller]
pub(crate) fn locate(broker: &Broker, extension: &str, number: usize) -> (PathBuf, usize) {
    let found = |file: PathBuf| messages_in(&file).get(&number).map(|offset| (file, *offset));
    files_ending(broker, extension).into_iter().find_map(found).expect("a file with that message")
}

pub(crate) fn edit(file: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(file).unwrap();
    change(&mut bytes);
    fs::write(file, bytes).unwrap();
}

pub(crate) fn name(file: &Path) -> &str {
    file.file_name().unwrap().to_str().unwrap()
}

pub(crate) fn contents(broker: &Broker) -> BTreeMap<PathBuf, Vec<u8>> {
    broker.data_files().into_iter().map(|file| (file.clone(), fs::read(file).unwrap())).collect()
}

/// Runs `store verify` to its end. It must change nothing.
#[track_caller]
pub(crate) fn verify(broker: &Broker) -> Process {
    let before = contents(broker);
    let mut process = broker.setup().spawn(&["store", "verify", "data"]);
    process.wait();
    assert!(contents(broker) == before, "store verify changed the directory");
    process
}
