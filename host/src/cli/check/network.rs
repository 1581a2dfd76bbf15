//! What `check` shows of the router network. Of a password it shows only whether there is one.

use std::net::SocketAddr;

use jiff::{Timestamp, Zoned};
use spinetail_core::{ConnectorSettings, FilterKind, LinkSettings, NetworkSettings};

use super::{address, limit, row, time, transport, yes_or_no};
use crate::{
    config::Config,
    schedule::{NextWindow, Schedule},
};

pub(super) fn summary(config: &Config, now: &Zoned) -> Vec<String> {
    let network = &config.router.network;
    let mut lines = if network.has_links() { rules(network).into() } else { Vec::new() };
    for (listener, settings) in config.link_listeners.iter().zip(&network.listeners) {
        lines.extend([
            format!("link listener {:?}", settings.name),
            row("address", address(listener)),
            row("transport", transport(listener)),
        ]);
        lines.extend(link(settings));
    }
    for (index, settings) in network.connectors.iter().enumerate() {
        let schedules = config.schedules.of(index);
        lines.extend(connector(settings, !schedules.is_empty()));
        lines.push(row("transport", if config.connectors[index].transport.is_plain() { "TCP" } else { "TLS" }));
        lines.extend(link(&settings.link));
        lines.extend(schedules.iter().map(schedule));
        if !schedules.is_empty() {
            lines.push(row("next window", window(config.schedules.next_window(index, now), now)));
        }
    }
    lines.extend(routes_and_topics(network));
    lines
}

fn rules(network: &NetworkSettings) -> [String; 6] {
    [
        "network".into(),
        row("hop limit", network.hop_limit.map_or("none".into(), |hops| hops.to_string())),
        row("round robin", yes_or_no(network.round_robin)),
        row("inbound flow control", yes_or_no(network.inbound_flow_control)),
        row("handshake timeout", time(Some(network.stage_timeout))),
        row("message size limit", limit(network.max_message_bytes)),
    ]
}

fn connector(
    ConnectorSettings { link, host, port, enabled, max_retry }: &ConnectorSettings,
    is_scheduled: bool,
) -> [String; 5] {
    let address = host.parse().map_or_else(|_| format!("{host}:{port}"), |ip| SocketAddr::new(ip, *port).to_string());
    [
        format!("connector {:?}", link.name),
        row("address", address),
        row("enabled", if is_scheduled { "in its windows" } else { yes_or_no(*enabled) }),
        row("longest retry pause", time(Some(*max_retry))),
        row("bandwidth limit", link.bandwidth.map_or("none".into(), |bytes| format!("{bytes} bytes/s"))),
    ]
}

fn link(link: &LinkSettings) -> [String; 6] {
    let size = |size: Option<u32>| size.map_or("adapts".into(), |size| size.to_string());
    [
        row("password", if link.password.is_some() { "set" } else { "none" }),
        row("keepalive", time(link.keepalive)),
        row("transaction size", size(link.transaction_size)),
        row("window size", size(link.window_size)),
        row("compression", yes_or_no(link.compression)),
        row("XA", yes_or_no(link.xa)),
    ]
}

fn schedule(schedule: &Schedule) -> String {
    let parts = [
        Some(format!("{:?}: {}", schedule.name, schedule.expression)),
        schedule.runtime.map(|runtime| format!("for {}", time(Some(runtime)))),
        schedule.from.map(|day| format!("from {day}")),
        schedule.to.map(|day| format!("to {day}")),
        schedule.calendars.first().map(|calendar| format!("calendar {:?}", calendar.name)),
    ];
    row("schedule", Vec::from_iter(parts.into_iter().flatten()).join(", "))
}

fn window(window: Option<NextWindow>, now: &Zoned) -> String {
    let Some(NextWindow { opens, closes }) = window else { return "none within ten years".into() };
    let local = |time: Timestamp| time.to_zoned(now.time_zone().clone()).strftime("%a %F %T %:z").to_string();
    format!("{} until {}", opens.map_or("now".into(), local), closes.map_or("further notice".into(), local))
}

fn routes_and_topics(network: &NetworkSettings) -> Vec<String> {
    let mut lines = Vec::from_iter(network.static_routes.iter().map(|router| format!("static route to {router:?}")));
    for filter in &network.route_filters {
        let rule = match filter.kind {
            FilterKind::IncludeByHop => "only if learnt from",
            FilterKind::ExcludeByHop => "none learnt from",
            FilterKind::IncludeByDestination => "only routes to",
            FilterKind::ExcludeByDestination => "no routes to",
        };
        lines.extend([format!("route filter for {:?}", filter.neighbour), row(rule, list(&filter.routers))]);
    }
    for subscription in &network.static_subscriptions {
        lines.push(format!("static subscription for {:?}", subscription.router));
        lines.push(row("topics", list(&subscription.filters)));
    }
    for filter in &network.announce_filters {
        lines.push(format!("announce filter for {:?}", filter.routers.to_string()));
        lines.push(row(if filter.include { "only topics" } else { "all topics but" }, list(&filter.topics)));
    }
    lines
}

fn list(names: &[String]) -> String {
    if names.is_empty() {
        return "none".into();
    }
    Vec::from_iter(names.iter().map(|name| format!("{name:?}"))).join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::NoSources;

    #[test]
    fn the_summary_shows_links_rules_and_the_next_window_but_no_password() {
        let config = Config::parse(include_str!("../../../tests/config_network.xml"), &NoSources).unwrap();
        let text = summary(&config, &"2030-12-25T12:00+01:00[+01:00]".parse().unwrap()).join("\n");
        for expected in [
            "link listener \"sites\"\n  address               all addresses, port 4101\n  transport             TCP\n",
            "  transport             TCP\n  password              set\n",
            "connector \"satellite\"\n  address               [2001:db8::1]:4300\n  enabled               in its windows",
            "\"nightly\": at 23:30:00, for 5400 s, from 2030-01-01, calendar \"holidays\"",
            "next window           Thu 2030-12-26 23:30:00 +01:00 until Fri 2030-12-27 01:00:00 +01:00",
            "static route to \"archive\"",
            "route filter for \"partner\"\n  none learnt from      \"lab\", \"test\"",
            "static subscription for \"hub\"\n  topics                \"plant/+/alarms\", \"orders/#\"",
            "announce filter for \"partner-%\"\n  only topics           \"pub%\"",
        ] {
            assert!(text.contains(expected), "no {expected} in\n{text}");
        }
        assert!(!text.contains("hunter2"));
    }
}
