//! What differs between two configurations, in words for the operator. No value is given, for it may be a secret.

use spinetail_core::{NetworkSettings, Settings, StoreSettings};

use crate::{
    config::Config,
    net::{Endpoint, ListenerId},
};

pub(super) fn list(old: &Config, new: &Config) -> Vec<String> {
    let mut lines = Vec::new();
    for before in Endpoint::all(old) {
        let subject = format!("{} {:?}", before.kind(), before.name(old));
        match before.find(old, new).map(|after| of_endpoint((old, before), (new, after))) {
            None => lines.push(format!("removed {subject}")),
            Some(parts) if parts.is_empty() => {}
            Some(parts) => lines.push(format!("changed the {} of {subject}", parts.join(", "))),
        }
    }
    let added = Endpoint::all(new).filter(|after| after.find(new, old).is_none());
    lines.extend(added.map(|after| format!("added {} {:?}", after.kind(), after.name(new))));

    let (before, after) = (&old.router, &new.router);
    let rules = |network: &NetworkSettings| NetworkSettings {
        listeners: Vec::new(),
        connectors: Vec::new(),
        ..network.clone()
    };
    let parts = differing([
        ("users", old.users != new.users || before.access.users != after.access.users),
        ("groups and grants", before.access.groups != after.access.groups),
        ("accounts", before.access.accounts != after.access.accounts),
        ("authentication switch", before.access.enabled != after.access.enabled),
        ("routes, filters or rules of the network", rules(&before.network) != rules(&after.network)),
        ("forwarders", old.destinations != new.destinations || before.forwarders != after.forwarders),
        ("host access list or certificates of the console", old.console != new.console),
        ("schedules", old.schedules != new.schedules),
        ("limits", before.limits != after.limits),
        ("queue controllers", before.queue_rules != after.queue_rules),
        ("size of the store", StoreSettings { sync: after.store.sync, ..before.store.clone() } != after.store),
        ("timeouts or other general settings", general(before) != general(after)),
    ]);
    lines.extend(parts.into_iter().map(|part| format!("changed the {part}")));
    lines
}

/// The settings that have no line of their own.
fn general(settings: &Settings) -> Settings {
    let Settings { name, listeners, queue_rules, store, network, access, limits, bridges, forwarders, .. } =
        Settings::default();
    Settings { name, listeners, queue_rules, store, network, access, limits, bridges, forwarders, ..settings.clone() }
}

fn of_endpoint((old, before): (&Config, Endpoint), (new, after): (&Config, Endpoint)) -> Vec<&'static str> {
    let (old_links, new_links) = (&old.router.network, &new.router.network);
    let has_other_settings = before.no_delay(old) != after.no_delay(new)
        || match (before, after) {
            (Endpoint::Listener(ListenerId::Mqtt(a)), Endpoint::Listener(ListenerId::Mqtt(b))) => {
                old.router.listeners[a] != new.router.listeners[b]
            }
            (Endpoint::Listener(ListenerId::Link(a)), Endpoint::Listener(ListenerId::Link(b))) => {
                old_links.listeners[a] != new_links.listeners[b]
            }
            (Endpoint::Connector(a), Endpoint::Connector(b)) => old_links.connectors[a] != new_links.connectors[b],
            (Endpoint::Bridge(a), Endpoint::Bridge(b)) => old.router.bridges[a] != new.router.bridges[b],
            _ => true,
        };
    let mut parts = match (before, after) {
        (Endpoint::Listener(before), Endpoint::Listener(after)) => {
            let (before, after) = (before.rules(old), after.rules(new));
            differing([
                ("address", (before.bind, before.port) != (after.bind, after.port)),
                ("host access list", before.access != after.access),
                ("proxies", before.proxies != after.proxies),
                ("certificates", before.transport.tls != after.transport.tls),
                ("WebSocket settings", before.transport.websocket != after.transport.websocket),
            ])
        }
        _ => differing([("certificates", before.dialling(old) != after.dialling(new))]),
    };
    parts.extend(has_other_settings.then_some("settings"));
    parts
}

fn differing<const N: usize>(parts: [(&'static str, bool); N]) -> Vec<&'static str> {
    parts.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect()
}
