//! One memory budget over all connections' buffers, and a bound on unfinished handshakes.
//!
//! Buffers are not counted as they change. What could have been added is, and they are added up only when that could
//! have passed the budget.

use alloc::{collections::BTreeSet, format, vec::Vec};

use spinetail_proto_mqtt::ReasonCode;

use super::{Broker, Cause, close};
use crate::connection::{ConnectionKey, Phase};

/// Disconnects those that hold the most, until the rest are well within the budget.
#[cold]
pub(crate) fn audit(broker: &mut Broker) {
    let parts = &mut broker.parts;
    let budget = parts.settings.limits.buffer_bytes;
    // A payload that many share counts once, for the first that holds it.
    let mut seen = BTreeSet::new();
    let mut once = |payload: &[u8]| if seen.insert(payload.as_ptr_range().end) { payload.len() } else { 0 };
    let held = |key: ConnectionKey| {
        let connection = &parts.connections[key];
        let line = if let Phase::Online(session) = connection.phase {
            parts.state.queues[session].line.as_ref()
        } else {
            None
        };
        (connection.memory(&mut once) + line.map_or(0, |line| line.memory(&mut once)) + parts.links.memory(key), key)
    };
    let mut holders: Vec<_> = parts.connections.keys().into_iter().map(held).collect();
    let mut total: usize = holders.iter().map(|(bytes, _)| bytes).sum();
    if total > budget {
        holders.sort_unstable();
        while total > budget / 8 * 7
            && let Some((bytes, key)) = holders.pop()
        {
            total -= bytes;
            let text = format!(
                "it held {bytes} bytes, the most, when all connections passed the max-buffer-memory of {budget}"
            );
            close(broker, key, Cause::fault(ReasonCode::QUOTA_EXCEEDED, text));
            broker.parts.connections.abort(key);
            broker.end_operation();
        }
    }
    broker.parts.headroom = budget.saturating_sub(total).max(budget / 16);
}

/// Makes room among the unfinished handshakes. Turning the newest away would let anyone keep all others out.
pub(crate) fn limit_handshakes(broker: &mut Broker) {
    let most = broker.parts.settings.limits.handshakes.max(1);
    while let Some(key) = broker.parts.connections.pop_unfinished_beyond(most) {
        let text =
            format!("it was the oldest of more unfinished handshakes than the max-pending-connections of {most}");
        close(broker, key, Cause::fault(None, text));
        broker.parts.connections.abort(key);
    }
}
