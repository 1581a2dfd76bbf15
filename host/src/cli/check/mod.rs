//! `check`: reads a configuration file as `run` would, and shows what would hold. It binds and stores nothing.

mod connections;
mod forwarders;
mod network;
mod users;

use std::{fmt::Display, net::SocketAddr, path::Path, time::Duration};

use spinetail_core::{ListenerSettings, Overflow, QueueRule, SessionTimeout};

use crate::{
    config::{Bind, Config, ConsoleSettings, Listener},
    error::Error,
    transport::ClientAuth,
};

pub(super) fn check(path: &Path) -> Result<(), Error> {
    let config = super::load(path)?;
    let label = |warning| if warning { "warning" } else { "note" };
    let mut lines: Vec<_> = config.notes.iter().map(|note| format!("{}: {}", label(note.warning), note.text)).collect();
    lines.extend(summary(&config));
    lines.push(format!("{} is valid", path.display()));
    super::print(&lines)
}

fn summary(config: &Config) -> Vec<String> {
    let (router, store) = (&config.router, &config.router.store);
    let session_timeout = match router.session_timeout {
        SessionTimeout::Default => "168 h for MQTT 3, and the client's own expiry for MQTT 5".into(),
        SessionTimeout::After(timeout) => format!("{} h", timeout.as_secs_f64() / 3600.0),
        SessionTimeout::Never => "never for MQTT 3, and the client's own expiry for MQTT 5".into(),
    };
    let reserve = store.reserve_bytes.map_or("5% of the volume, at most 256 MiB".into(), |bytes| limit(Some(bytes)));
    let mut lines = vec![
        format!("router {:?}", router.name),
        row("event loops", config.event_loops()),
        row("connect timeout", time(router.connect_timeout)),
        row("session timeout", session_timeout),
        row("in flight per client", format!("{} out, {} in", router.max_in_flight, router.receive_maximum)),
        row("QoS 0 backlog", limit(Some(router.qos0_backlog_bytes))),
        "store".into(),
        row("synced before acks", yes_or_no(store.sync)),
        row("size limit", limit(store.max_bytes)),
        row("disk left free", reserve),
    ];
    lines.extend(config.listeners.iter().zip(&router.listeners).flat_map(listener));
    if let Some(ConsoleSettings { listener, .. }) = &config.console {
        let scheme = if listener.transport.tls.is_some() { "HTTPS" } else { "HTTP" };
        lines.extend(["console".into(), row("address", address(listener)), row("transport", scheme)]);
    }
    lines.extend(network::summary(config, &jiff::Zoned::now()));
    lines.extend(connections::summary(config));
    lines.extend(forwarders::summary(config));
    lines.extend(users::summary(router));
    lines.extend(router.queue_rules.iter().enumerate().flat_map(queue_rule));
    lines
}

fn listener((listener, settings): (&Listener, &ListenerSettings)) -> [String; 6] {
    [
        format!("listener {:?}", settings.name),
        row("address", address(listener)),
        row("transport", transport(listener)),
        row("connection limit", settings.max_connections.map_or("none".into(), |most| most.to_string())),
        row("largest packet", limit(Some(settings.max_packet_bytes))),
        row("idle timeout", time(settings.idle_timeout)),
    ]
}

fn queue_rule((index, QueueRule { name, limits }): (usize, &QueueRule)) -> [String; 5] {
    let overflow = match limits.overflow {
        Overflow::Refuse => "refuse",
        Overflow::DropOldest => "drop-oldest",
    };
    [
        format!("queue controller {}", index + 1),
        row("predicate", format!("{:?}", name.to_string())),
        row("size limit", limit(limits.max_bytes)),
        row("age limit", time(limits.max_age)),
        row("overflow", overflow),
    ]
}

fn address(listener: &Listener) -> String {
    match listener.bind {
        Bind::Address(address) => SocketAddr::new(address, listener.port).to_string(),
        Bind::Loopback => format!("loopback, port {}", listener.port),
        Bind::All => format!("all addresses, port {}", listener.port),
    }
}

fn transport(listener: &Listener) -> String {
    let tls = listener.transport.tls.as_ref().map(|tls| match tls.client_auth() {
        ClientAuth::None => "TLS",
        ClientAuth::Optional(_) => "TLS with optional client certificates",
        ClientAuth::Required(_) => "TLS with required client certificates",
    });
    let websocket = if listener.transport.websocket.is_some() { "WebSocket over " } else { "" };
    let proxied = if listener.proxies.is_empty() { "" } else { ", behind load balancers" };
    format!("{websocket}{}{proxied}", tls.unwrap_or("TCP"))
}

fn yes_or_no(answer: bool) -> &'static str {
    if answer { "yes" } else { "no" }
}

fn row(name: &str, value: impl Display) -> String {
    format!("  {name:<22}{value}")
}

fn limit(bytes: Option<impl Display>) -> String {
    bytes.map_or("none".into(), |bytes| format!("{bytes} bytes"))
}

fn time(duration: Option<Duration>) -> String {
    duration.map_or("none".into(), |duration| format!("{} s", duration.as_secs_f64()))
}
