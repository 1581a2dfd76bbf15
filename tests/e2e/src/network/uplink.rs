//! A site queues far more for its uplink than it has memory for.

use spinetail_wire::Version::{V5, V311};

use super::{Plan, TOKIO, pair};
use crate::Binary;
use crate::store::{MIB, Stream, peak_memory};

/// Queues `mebibytes` of QoS 2 messages with the link down, crashes the site and drains them. Neither router may ever
/// have more than `memory_limit` bytes resident.
pub fn backlog_for_an_uplink(binary: Binary, bytes: usize, mebibytes: usize, memory_limit: usize) {
    let (stream, count) = (Stream { topic: "up/log", bytes, qos: 2 }, mebibytes * MIB / bytes);
    let (mut site, link, hub) = pair(Plan::new("site", binary), Plan::new("hub", TOKIO));
    let is_small = |peak: usize, stage: &str| {
        println!("{mebibytes} MiB, {stage}: {:.1} MiB resident", peak as f64 / MIB as f64);
        assert!(peak < memory_limit, "{peak} bytes were resident while {stage}");
    };
    let mut archive = hub.persistent(V311, "archive").subscribed("up/#", 2);
    site.await_interest("hub", 1);
    link.cut();
    site.await_routes(&[]);
    stream.publish(&mut site.persistent(V5, "p"), 0..count);
    is_small(peak_memory(&site), "queueing");
    site.kill_and_restart();
    assert_eq!(site.queued("rt$hub@site"), count as u64);
    is_small(peak_memory(&site), "starting");
    link.restore();
    stream.consume(&mut archive, 0..count);
    site.await_queued("rt$hub@site", 0);
    archive.expect_nothing();
    is_small(peak_memory(&site), "draining");
    is_small(peak_memory(&hub), "receiving");
}
