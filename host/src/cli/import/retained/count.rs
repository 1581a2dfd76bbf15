//! Compares a list with the number of values that Mosquitto says it has, which is the only sign that it dropped some.

use std::{collections::HashSet, time::Duration};

use super::reader::Reader;
use crate::error::Error;

/// It includes the values under `$SYS`.
const STATED_COUNT: &str = "$SYS/broker/retained messages/count";
/// Mosquitto always has this, while the count expires if it does not change.
const UPTIME: &str = "$SYS/broker/uptime";
/// A little more than Mosquitto's default `sys_interval`.
const UPDATE_TIME: Duration = Duration::from_secs(11);
/// Mosquitto has some 50, and one for each bridge. Any beyond these count as unseen.
const MAX_SYSTEM_TOPICS: usize = 100_000;

/// How many more values than the `listed` ones the source says that it has. `None` if it does not say.
pub(super) fn unseen(reader: &mut Reader<'_>, listed: u64) -> Result<Option<u64>, Error> {
    let mut system_topics = HashSet::new();
    let first = shortfall(reader, listed, &mut system_topics)?;
    if first == Some(0) || first.is_none() && !system_topics.contains(UPTIME) {
        return Ok(first);
    }
    // It counts an expired value until a subscription comes upon it, and most of its own expire after a minute.
    reader.pass(UPDATE_TIME)?;
    shortfall(reader, listed, &mut system_topics)
}

fn shortfall(reader: &mut Reader<'_>, listed: u64, system_topics: &mut HashSet<String>) -> Result<Option<u64>, Error> {
    let mut stated: Option<u64> = None;
    let scanned = reader.scan("$SYS/#", |value| {
        if system_topics.len() < MAX_SYSTEM_TOPICS {
            system_topics.insert(value.topic.clone());
        }
        if value.topic == STATED_COUNT {
            stated = String::from_utf8_lossy(&value.payload).parse().ok();
        }
        Ok(())
    });
    match scanned {
        Err(Error::Client(error)) if error.fault.leaves_connection_open() => Ok(None),
        scanned => scanned.map(|()| stated.map(|stated| stated.saturating_sub(listed + system_topics.len() as u64))),
    }
}
