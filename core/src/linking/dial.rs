//! Connectors. Each keeps one link up while it is on, and dials again with backoff and jitter.

use alloc::{string::String, vec::Vec};
use core::{net::SocketAddr, time::Duration};

use super::{NetworkTimer, join, link::Endpoint};
use crate::{
    ConnectionId, Dial, DialTarget, Event, NetworkSettings,
    broker::{Broker, Cause, Parts, close},
    dial::{Activity, Dialler},
    timer::Timer,
};

fn timer(index: usize) -> Timer {
    Timer::Network(NetworkTimer::Dial(index as u32))
}

pub(super) fn dial(parts: &mut Parts, index: usize) {
    let network = &parts.settings.network;
    let address = (&*network.connectors[index].host, network.connectors[index].port);
    parts.dials.extend(parts.links.connectors[index].dial(
        DialTarget::Connector(index),
        address,
        network.stage_timeout,
        &mut parts.random,
    ));
}

/// The connector that waits for a dial.
pub(crate) fn dialler_of(parts: &Parts, dial: &Dial) -> Option<usize> {
    parts.links.connectors.iter().position(|connector| connector.awaits(dial))
}

/// Takes the result of a connector's dial.
pub(crate) fn dialled(broker: &mut Broker, index: usize, result: Result<SocketAddr, String>) -> Option<ConnectionId> {
    let parts = &mut broker.parts;
    let address = match result {
        Ok(address) => address,
        Err(cause) => {
            let retry_ms = retry(parts, index, false).as_millis() as u64;
            let connector = parts.settings.network.connectors[index].link.name.clone();
            parts.links.connectors[index].last_error = Some(cause.clone());
            parts.report.event(Event::DialFailed { connector, cause, retry_ms });
            return None;
        }
    };
    let (id, key) = join::open(parts, Endpoint::Connector(index), address);
    parts.links.connectors[index].activity = Activity::Connected(key);
    if broker.stopping || !broker.parts.links.connectors[index].enabled {
        close(broker, key, Cause::routine(None, "the connector was turned off"));
    }
    Some(id)
}

/// Has the connector dial again, with no memory of failures if its link `lasted`. Gives the pause.
pub(super) fn retry(parts: &mut Parts, index: usize, lasted: bool) -> Duration {
    let connector = &mut parts.links.connectors[index];
    let pause = connector.retry(lasted, parts.settings.network.connectors[index].max_retry, &mut parts.random);
    parts.timers.set(timer(index), connector.enabled.then(|| parts.store.journal.now() + pause));
    pause
}

/// Keeps the connectors that have not changed as they are, and starts the others afresh.
pub(super) fn reconfigure(parts: &mut Parts, old: &NetworkSettings) {
    let mut before: Vec<_> = core::mem::take(&mut parts.links.connectors).into_iter().zip(&old.connectors).collect();
    (0..before.len()).for_each(|index| parts.timers.set(timer(index), None));
    for (index, settings) in parts.settings.network.connectors.iter().enumerate() {
        let same = before.iter().position(|(_, old)| old.dials_as(settings));
        parts
            .links
            .connectors
            .push(same.map_or_else(|| Dialler::new(settings.enabled), |same| before.swap_remove(same).0));
        parts.timers.set(timer(index), Some(parts.store.journal.now()));
    }
}

pub(crate) fn set_connector(broker: &mut Broker, index: usize, enabled: bool) {
    let Some(connector) = broker.parts.links.connectors.get_mut(index).filter(|connector| connector.enabled != enabled)
    else {
        return;
    };
    connector.set(enabled);
    match connector.activity {
        Activity::Connected(key) if !enabled => {
            close(broker, key, Cause::routine(None, "the connector was turned off"))
        }
        _ if broker.stopping => {}
        _ => dial(&mut broker.parts, index),
    }
}
