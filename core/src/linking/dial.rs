//! Connectors. Each keeps one link up while it is on, and dials again with backoff and jitter.

use alloc::{string::String, vec::Vec};
use core::{net::SocketAddr, time::Duration};

use super::{NetworkTimer, join, link::Endpoint};
use crate::{
    ConnectionId, Dial, Event, NetworkSettings,
    broker::{Broker, Cause, Parts, close},
    connection::ConnectionKey,
    timer::Timer,
};

const FIRST_RETRY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Activity {
    Idle,
    /// With the dial's ticket.
    Dialling(u64),
    Linked(ConnectionKey),
}

#[derive(Debug)]
pub(super) struct Connector {
    enabled: bool,
    activity: Activity,
    retry: Duration,
}

impl Connector {
    pub(super) fn new(enabled: bool) -> Self {
        Self { enabled, activity: Activity::Idle, retry: FIRST_RETRY }
    }
}

fn timer(index: usize) -> Timer {
    Timer::Network(NetworkTimer::Dial(index as u32))
}

pub(super) fn dial(parts: &mut Parts, index: usize) {
    let (connector, network) = (&mut parts.links.connectors[index], &parts.settings.network);
    if connector.enabled && connector.activity == Activity::Idle {
        let ticket = parts.random.draw();
        connector.activity = Activity::Dialling(ticket);
        let settings = &network.connectors[index];
        parts.links.dials.push_back(Dial {
            connector: index,
            host: settings.host.clone(),
            port: settings.port,
            timeout: network.stage_timeout,
            ticket,
        });
    }
}

/// Takes the result of a dial.
pub(crate) fn dialled(broker: &mut Broker, dial: &Dial, result: Result<SocketAddr, String>) -> Option<ConnectionId> {
    let parts = &mut broker.parts;
    let index =
        parts.links.connectors.iter().position(|connector| connector.activity == Activity::Dialling(dial.ticket))?;
    let address = match result {
        Ok(address) => address,
        Err(cause) => {
            let retry_ms = retry(parts, index, false).as_millis() as u64;
            let connector = parts.settings.network.connectors[index].link.name.clone();
            parts.report.event(Event::DialFailed { connector, cause, retry_ms });
            return None;
        }
    };
    let (id, key) = join::open(parts, Endpoint::Connector(index), address);
    parts.links.connectors[index].activity = Activity::Linked(key);
    if broker.stopping || !broker.parts.links.connectors[index].enabled {
        close(broker, key, Cause::routine(None, "the connector was turned off"));
    }
    Some(id)
}

/// Has the connector dial again, at once and with no memory of failures if its link `lasted`. Gives the pause.
pub(super) fn retry(parts: &mut Parts, index: usize, lasted: bool) -> Duration {
    let connector = &mut parts.links.connectors[index];
    let most = parts.settings.network.connectors[index].max_retry;
    let longest = if lasted { FIRST_RETRY } else { connector.retry }.min(most);
    (connector.activity, connector.retry) = (Activity::Idle, longest.saturating_mul(2));
    // Sites that lost their hub together must not all come back together.
    let pause = longest - longest / 4 / 256 * (parts.random.draw() % 256) as u32;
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
            .push(same.map_or_else(|| Connector::new(settings.enabled), |same| before.swap_remove(same).0));
        parts.timers.set(timer(index), Some(parts.store.journal.now()));
    }
    let connectors = &parts.links.connectors;
    parts.links.dials.retain_mut(|dial| {
        let index = connectors.iter().position(|connector| connector.activity == Activity::Dialling(dial.ticket));
        index.inspect(|index| dial.connector = *index).is_some()
    });
}

pub(crate) fn set_connector(broker: &mut Broker, index: usize, enabled: bool) {
    let Some(connector) = broker.parts.links.connectors.get_mut(index).filter(|connector| connector.enabled != enabled)
    else {
        return;
    };
    (connector.enabled, connector.retry) = (enabled, FIRST_RETRY);
    match connector.activity {
        Activity::Linked(key) if !enabled => close(broker, key, Cause::routine(None, "the connector was turned off")),
        _ if broker.stopping => {}
        _ => dial(&mut broker.parts, index),
    }
}
