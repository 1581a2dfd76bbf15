//! The router as a whole.

use alloc::{collections::BTreeMap, string::String};

use serde::{Deserialize, Serialize};

use super::Traffic;

/// The router as a whole. Totals are since its start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Status {
    /// The router's name.
    pub name: String,
    /// Since its start.
    pub uptime_ms: u64,
    /// It can store messages, and is not stopping.
    pub ready: bool,
    /// Connected clients.
    pub connections: u64,
    /// Clients' sessions, clean and persistent.
    pub sessions: u64,
    /// Their subscriptions.
    pub subscriptions: u64,
    /// Retained values.
    pub retained: u64,
    /// Links that are up.
    pub links_up: u64,
    /// Connectors that are on and known neighbours, without a link that is up.
    pub links_down: u64,
    /// With clients.
    pub clients: Traffic,
    /// With other routers: relayed messages included, and bytes after compression.
    pub links: Traffic,
    /// Publishes turned away by a limit or for want of a grant.
    pub refused: u64,
    /// Discarded messages, by the [name](crate::DropReason::name) of the reason. Every reason is there.
    pub dropped: BTreeMap<String, u64>,
    /// QoS 1 and 2 messages that wait or are not yet acknowledged, once for each queue.
    pub queued_messages: u64,
    /// Their size.
    pub queued_bytes: u64,
    /// Those of them that are in dead-letter queues, `unroutable` among them.
    pub dead_letters: u64,
    /// Bytes of messages, input, output and journal in memory.
    pub buffered_bytes: u64,
    /// The disk.
    pub store: StoreStatus,
}

/// The store.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct StoreStatus {
    /// Whether it takes messages.
    pub state: StoreState,
    /// What the disk last failed with.
    pub last_error: Option<String>,
    /// The size of its files.
    pub disk_bytes: u64,
    /// The size that they may reach, by the settings and the volume's free space.
    pub limit_bytes: u64,
    /// The commits that it has written and synced.
    pub syncs: u64,
    /// The time that they took together.
    pub sync_total_ms: f64,
    /// The time that a commit has lately taken, as a moving average.
    pub sync_ms: f64,
    /// The longest that one took.
    pub sync_max_ms: f64,
}

/// Whether the store takes messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum StoreState {
    /// It does.
    #[default]
    Ok,
    /// It is at its limit, and refuses them.
    Full,
    /// Its last write failed.
    Failing,
}
