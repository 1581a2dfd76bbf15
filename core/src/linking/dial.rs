//! Connectors. Each keeps one link up while it is on, and dials again with backoff and jitter.

use alloc::string::String;
use core::{net::SocketAddr, time::Duration};

use super::{NetworkTimer, join, link::Endpoint};
use crate::{
    ConnectionId, Dial, Event,
    broker::{Broker, Cause, Parts, close},
    connection::ConnectionKey,
    timer::Timer,
};

const FIRST_RETRY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Activity {
    Idle,
    Dialling,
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
        connector.activity = Activity::Dialling;
        let settings = &network.connectors[index];
        parts.links.dials.push_back(Dial {
            connector: index,
            host: settings.host.clone(),
            port: settings.port,
            timeout: network.stage_timeout,
        });
    }
}

/// Takes the result of a dial.
pub(crate) fn dialled(broker: &mut Broker, dial: &Dial, result: Result<SocketAddr, String>) -> Option<ConnectionId> {
    let (parts, index) = (&mut broker.parts, dial.connector);
    parts.links.connectors.get(index)?;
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
