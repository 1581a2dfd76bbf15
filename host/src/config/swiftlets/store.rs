//! `sys$store`: the journal's size, and whether acknowledgements wait for a sync.

use serde::Deserialize;

use super::{Draft, Swiftlet};
use crate::config::{
    ConfigError, Note,
    de::Ignored,
    values::{LONG, Limit},
};

/// Anything smaller is more likely a number of megabytes than a store that someone wants.
const SMALLEST_STORE_BYTES: u64 = 256 << 10;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Store {
    #[serde(default)]
    max_size: Limit<SMALLEST_STORE_BYTES, LONG>,
    #[serde(default)]
    reserve_size: Limit<0, LONG>,
    transaction_log: Option<TransactionLog>,
    _backup: Ignored,
    _cache: Ignored,
    _database: Ignored,
    _durable_subscriber: Ignored,
    _swap: Ignored,
    _usage: Ignored,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct TransactionLog {
    force_sync: Option<bool>,
    _checkpoint_size: Ignored,
    _path: Ignored,
}

pub(super) fn apply(swiftlet: Swiftlet<'_>, draft: &mut Draft) -> Result<(), ConfigError> {
    let Some(store) = swiftlet.read::<Store>()? else { return Ok(()) };
    let settings = &mut draft.config.router.store;
    settings.max_bytes = store.max_size.0;
    settings.reserve_bytes = store.reserve_size.0;
    settings.sync = store.transaction_log.and_then(|log| log.force_sync).unwrap_or(settings.sync);
    if !settings.sync {
        draft.config.notes.push(Note::warning(
            "force-sync=\"false\": acknowledged messages survive a crash of the broker, but not a power cut; \
             remove it from sys$store to make them durable",
        ));
    }
    Ok(())
}
