//! Memory is bounded by the settings and not by the backlog, and the store keeps to its limit and shrinks.

use spinetail_core::Stats;

use super::plan::Plan;
use crate::{
    Disk, SECTOR_BYTES,
    model::TOPICS,
    trace::{Violation, require},
};

/// Headers, properties and bookkeeping of one message.
const OVERHEAD: usize = 256;

/// At any time. Each connection may hold its output, its QoS 0 backlog, one read from disk and one unfinished packet,
/// and have a window of its own publishes on their way to the disk.
pub(super) fn check_busy_memory(plan: &Plan, stats: &Stats) -> Result<(), Violation> {
    let (settings, message) = (&plan.settings, plan.habits.largest_payload + OVERHEAD);
    let listener = &settings.listeners[0];
    let window = plan.profiles.iter().map(|profile| profile.window).max().unwrap_or(0);
    let buffers = 2 * listener.output_bytes_per_turn + listener.input_bytes_per_turn + listener.input_step_bytes;
    let each = buffers + settings.qos0_backlog_bytes + settings.store.segment_bytes as usize + (window + 8) * message;
    let most = settings.store.cache_bytes + stats.connections.max(plan.profiles.len()) * each;
    require!(
        stats.buffered_bytes <= most,
        "memory: {} bytes are buffered, and {most} is the bound",
        stats.buffered_bytes
    );
    Ok(())
}

/// At rest. A start, or a failure to free space, can briefly take a store past its limit. Wills are never refused, so
/// they can keep it there.
pub(super) fn check_store_limit(plan: &Plan, disk: &Disk) -> Result<(), Violation> {
    let Some(most) = plan.settings.store.max_bytes.filter(|_| plan.habits.will == 0.0) else { return Ok(()) };
    require!(disk.used_bytes() <= most, "the store takes {} bytes, over its limit of {most}", disk.used_bytes());
    Ok(())
}

/// With no connection and an idle disk, only the cache may hold anything, however long the backlog. Unacknowledged
/// retained and shared messages are the exception, since they are in no queue: a session keeps a window of them.
pub(super) fn check_idle_memory(plan: &Plan, stats: &Stats) -> Result<(), Violation> {
    require!(stats.connections == 0, "{} connections outlive their clients", stats.connections);
    let window = usize::from(plan.settings.max_in_flight) * (plan.habits.largest_payload + OVERHEAD);
    let windows = if plan.habits.retain + plan.habits.shared > 0.0 { stats.sessions * window } else { 0 };
    let most = plan.settings.store.cache_bytes + windows;
    require!(stats.buffered_bytes <= most, "memory: {} bytes are buffered at rest, over {most}", stats.buffered_bytes);
    Ok(())
}

/// After everything has been delivered.
pub(super) fn check_drained_store(plan: &Plan, stats: &Stats, disk: &Disk) -> Result<(), Violation> {
    let (waiting, used) = (stats.stored_messages - stats.dead_letters, disk.used_bytes());
    require!(waiting == 0, "{waiting} messages are still stored, with every session drained");
    require!(
        stats.buffered_bytes == 0,
        "memory: {} bytes are buffered, with every session drained",
        stats.buffered_bytes
    );
    let message = plan.habits.largest_payload + OVERHEAD;
    let segment = plan.settings.store.segment_bytes as usize + 30 * message.min(SECTOR_BYTES) + 4 * message;
    let checkpoint = SECTOR_BYTES + stats.retained.min(TOPICS.len() + 1) * message;
    let most = (4 * segment + 2 * checkpoint) as u64;
    require!(stats.dead_letters > 0 || used <= most, "the drained store takes {used} bytes, over {most}");
    Ok(())
}
