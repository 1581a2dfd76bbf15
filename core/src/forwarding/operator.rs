//! What an operator can see of a forwarder, and do to it.

use alloc::{format, string::ToString, vec::Vec};

use super::{Forwarder, release};
use crate::{
    broker::Parts,
    inspect::{self, LinkState, queues},
};

pub(crate) fn list(parts: &Parts) -> Vec<inspect::Forwarder> {
    let describe = |forwarder: &Forwarder| {
        let [delivered, bytes_delivered] = forwarder.delivered.figures(&parts.report.period);
        inspect::Forwarder {
            name: forwarder.name.to_string(),
            state: match forwarder.last_error {
                _ if !forwarder.enabled => LinkState::Disabled,
                Some(_) => LinkState::Down,
                None => LinkState::Up,
            },
            last_error: forwarder.last_error.clone(),
            round_trip_ms: forwarder.round_trip_ms,
            backlog: queues::backlog(parts, [forwarder.key]),
            dead_letters: queues::dead_letters(parts, &format!("dead${}", forwarder.name)),
            delivered,
            bytes_delivered,
            retries: forwarder.retries,
        }
    };
    parts.forwarders.all.iter().map(describe).collect()
}

/// Empties the lanes of a forwarder whose queue has been purged. Gives the number of messages that were only there.
pub(crate) fn abandon(parts: &mut Parts, index: usize) -> u64 {
    let waiting: Vec<_> = parts.forwarders.all[index].lanes.iter_mut().flat_map(|it| it.waiting.drain(..)).collect();
    waiting.iter().for_each(|consignment| release(parts, index, consignment));
    waiting.iter().filter(|consignment| !consignment.stored).count() as u64
}
