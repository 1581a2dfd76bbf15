//! What an operator can see of a bridge, and do to it.

use alloc::{format, string::ToString, vec::Vec};

use super::Bridge;
use crate::{
    BridgeSettings,
    broker::{Broker, Cause, Parts, close},
    dial::Activity,
    inspect::{self, LinkState, queues},
    journal::Entry,
    queue::QueueKey,
    session::{Awaiting, Cargo},
};

pub(crate) fn list(parts: &Parts) -> Vec<inspect::Bridge> {
    let describe = |(bridge, settings): (&Bridge, &BridgeSettings)| {
        let version = bridge.wire.as_ref().and_then(|wire| wire.terms).map(|terms| terms.version);
        let heard = match bridge.dialler.activity {
            Activity::Connected(key) if version.is_some() => Some(parts.connections[key].heard),
            _ => bridge.heard,
        };
        inspect::Bridge {
            name: settings.name.clone(),
            address: inspect::address(&settings.host, settings.port),
            state: match (version.is_some(), bridge.dialler.enabled) {
                (true, true) => LinkState::Up,
                (true, false) => LinkState::Quiescing,
                (false, true) => LinkState::Down,
                (false, false) => LinkState::Disabled,
            },
            version: version.map(|version| version.to_string()),
            last_contact_ms: heard.map(|heard| parts.age_ms(heard)),
            last_error: bridge.dialler.last_error.clone(),
            round_trip_ms: bridge.round_trip_ms.filter(|_| version.is_some()),
            backlog: queues::backlog(parts, [bridge.key]),
            dead_letters: queues::dead_letters(parts, &format!("dead$bridge${}", settings.name)),
            traffic: bridge.usage.traffic(&parts.report.period),
        }
    };
    parts.bridges.iter().zip(&parts.settings.bridges).map(describe).collect()
}

/// Gives up the messages in flight of a bridge's queue, which is about to be purged.
pub(crate) fn abandon(broker: &mut Broker, key: QueueKey) {
    let index = broker.parts.bridges.iter().position(|bridge| bridge.key == key);
    if let Some(Activity::Connected(connection)) = index.map(|index| broker.parts.bridges[index].dialler.activity) {
        close(broker, connection, Cause::routine(None, "its queue is purged"));
    }
    let parts = &mut broker.parts;
    let queue = parts.state.queues[key].id;
    let flights = parts.state.sessions.get(key).into_iter().flat_map(|session| session.window.flights());
    let queued = flights.filter(|flight| matches!(flight.cargo, Cargo::Queued(_)));
    for (packet_id, awaiting) in queued.map(|flight| (flight.packet_id, flight.awaiting)).collect::<Vec<_>>() {
        // The remote may hold the id of a QoS 2 message, and must be told to release it.
        let is_held = awaiting == Awaiting::Rec;
        parts.note(&if is_held { Entry::Received { queue, packet_id } } else { Entry::Done { queue, packet_id } });
        index.into_iter().for_each(|index| parts.bridges[index].blame.forget(packet_id));
    }
    parts.sync_session(key);
}
