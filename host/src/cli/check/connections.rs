//! What `check` shows of named connections and their bridges. Of a login it shows only whether there is one.

use spinetail_core::{BridgeSettings, BridgeTopic, Direction};

use super::{row, time, yes_or_no};
use crate::config::{Config, Connection};

pub(super) fn summary(config: &Config) -> Vec<String> {
    let mut lines = Vec::new();
    for named in &config.connections {
        lines.extend(connection(named, config.home_broker.as_ref() == Some(&named.name)));
        lines.extend(config.router.bridges.iter().filter(|bridge| bridge.name == named.name).flat_map(bridge));
    }
    lines
}

fn connection(connection: &Connection, is_home: bool) -> [String; 8] {
    let websocket = if connection.transport.websocket.is_some() { "WebSocket over " } else { "" };
    let pool = connection.pool.map(|pool| format!("{} idle, for {}", pool.size, time(Some(pool.expiry))));
    [
        format!("connection {:?}{}", connection.name, if is_home { " (home broker)" } else { "" }),
        row("address", connection.address()),
        row("transport", format!("{websocket}{}", if connection.transport.tls.is_some() { "TLS" } else { "TCP" })),
        row("protocol", connection.version.map_or("MQTT 5, or else 3.1.1".into(), |version| version.to_string())),
        row("logs in", yes_or_no(connection.user.is_some() || connection.password.is_some())),
        row(
            "keepalive",
            if connection.keep_alive == 0 { "none".into() } else { format!("{} s", connection.keep_alive) },
        ),
        row("delivery timeout", time(Some(connection.delivery_timeout))),
        row("pool", pool.unwrap_or("off".into())),
    ]
}

fn bridge(bridge: &BridgeSettings) -> Vec<String> {
    let mut lines = vec![
        format!("bridge {:?}", bridge.name),
        row("state", if bridge.quiesced { "quiesced" } else { "normal" }),
        row("client id", format!("{:?}", bridge.client_id)),
    ];
    lines.extend(bridge.topics.iter().map(topic));
    lines
}

fn topic(BridgeTopic { filter, direction, qos, local_prefix, remote_prefix }: &BridgeTopic) -> String {
    let way = match direction {
        Direction::Out => "out",
        Direction::In => "in",
        Direction::Both => "both ways",
    };
    let [here, there] = [local_prefix, remote_prefix].map(|prefix| format!("{prefix}{filter}"));
    row(way, format!("{here:?} here, {there:?} there, QoS {}", *qos as u8))
}
