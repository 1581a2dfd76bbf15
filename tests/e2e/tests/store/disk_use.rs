//! The data directory follows live data.

use spinetail_e2e::prelude::*;
use spinetail_e2e::store::{self, disk_bytes, eventually};

use crate::files::{QUEUED, SEGMENT, queued};

fn disk_use_levels_off_under_a_consumer_that_keeps_up(binary: Binary) {
    store::disk_use_levels_off(binary, SEGMENT, 2000);
}

fn a_sleeper_with_a_message_in_every_segment_pins_no_disk(binary: Binary) {
    store::sleeper_pins_no_disk(binary, SEGMENT);
}

fn compaction_disturbs_no_live_client(binary: Binary) {
    store::compact_beside_a_live_client(binary, 4 * SEGMENT, 4000);
}

fn an_empty_store_is_small_however_often_it_is_opened(binary: Binary) {
    let mut broker = binary.start();
    for _ in 0..10 {
        // Waits for the writes of the start.
        broker.connect(V5, Connect::new("s").expiring(1)).disconnect();
        broker.kill_and_restart();
    }
    broker.client(V5, "s").disconnect();
    eventually(|| match disk_bytes(&broker) {
        // The newest segment is padded 256 KiB ahead, since writing over a file syncs faster than growing it.
        bytes if bytes < 300 << 10 => Ok(()),
        bytes => Err(format!("{bytes} bytes in {:#?}", broker.data_files())),
    });
}

fn an_idle_broker_writes_nothing(binary: Binary) {
    let broker = queued(binary, Config::default(), 100);
    let mut connected = broker.persistent(V311, "connected").subscribed("other", 1);
    let stamps = || {
        let stamp = |file: std::path::PathBuf| Some((file.metadata().ok()?.modified().ok()?, file));
        Vec::from_iter(broker.data_files().into_iter().map(stamp))
    };
    // The alarm is a keepalive that runs out, since that stores nothing.
    let idle = |keep_alive| broker.connect(V311, Connect::new("alarm").keep_alive(keep_alive)).expect_end();
    idle(1);
    // The store tidies up once after its last write, which a slow machine may not have finished.
    eventually(|| {
        let before = stamps();
        connected.ping();
        idle(2);
        (stamps() == before).then_some(()).ok_or("the files keep changing".into())
    });
    QUEUED.consume(&mut broker.resume(V311, "s1"), 0..100);
}

on_every_binary!(
    disk_use_levels_off_under_a_consumer_that_keeps_up,
    a_sleeper_with_a_message_in_every_segment_pins_no_disk,
    compaction_disturbs_no_live_client,
    an_empty_store_is_small_however_often_it_is_opened,
    an_idle_broker_writes_nothing,
);
