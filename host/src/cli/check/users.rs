//! What `check` shows of users, grants, accounts and limits. A grant is shown as the MQTT filter that it became.

use spinetail_core::{Grant, ResourceLimits, Settings, UserSettings};

use super::{row, yes_or_no};

pub(super) fn summary(Settings { access, limits, network, .. }: &Settings) -> Vec<String> {
    let mut lines = vec!["limits".into()];
    lines.extend(limit_rows(limits));
    lines.extend(["authentication".into(), row("enabled", yes_or_no(access.enabled))]);
    lines.extend(access.users.iter().map(user));
    for account in &access.accounts {
        let place = account.parent.as_ref().map_or("the root".into(), |parent| format!("under {parent:?}"));
        lines.push(row("account", format!("{:?}, {place}", account.name)));
    }
    let neighbours = || network.listeners.iter().flat_map(|link| &link.neighbours);
    let is_in_force = |name: &String| access.enabled || neighbours().any(|it| it.group.as_ref() == Some(name));
    for group in access.groups.iter().filter(|group| is_in_force(&group.name)) {
        lines.push(format!("group {:?}", group.name));
        lines.extend(group.grants.iter().map(grant));
    }
    for link in &network.listeners {
        for neighbour in &link.neighbours {
            lines.extend([
                format!("routers {:?} on link listener {:?}", neighbour.routers.to_string(), link.name),
                row("own password", yes_or_no(neighbour.password.is_some())),
                row(
                    "group",
                    neighbour.group.as_ref().map_or("none, so every topic".into(), |name| format!("{name:?}")),
                ),
                row("speak for", format!("{:?}", neighbour.speaks_for)),
            ]);
        }
    }
    lines
}

fn limit_rows(limits: &ResourceLimits) -> [String; 8] {
    let most = |count: usize| if count == usize::MAX { "none".into() } else { count.to_string() };
    [
        row("sessions", most(limits.sessions)),
        row("subscriptions each", most(limits.subscriptions)),
        row("topic bytes", most(limits.topic_bytes)),
        row("topic levels", most(limits.topic_levels)),
        row("retained bytes", most(limits.retained_bytes.try_into().unwrap_or(usize::MAX))),
        row("pending connections", most(limits.handshakes)),
        row("publishes a second", most(limits.publish_rate.map_or(usize::MAX, |rate| rate as usize))),
        row("buffer bytes", most(limits.buffer_bytes)),
    ]
}

fn user(UserSettings { name, group, account, max_connections }: &UserSettings) -> String {
    let account = account.as_ref().map(|account| format!(", account {account:?}")).unwrap_or_default();
    let most = max_connections.map(|most| format!(", max-connections {most}")).unwrap_or_default();
    row("user", format!("{name:?}, group {group:?}{account}{most}"))
}

fn grant(grant: &Grant) -> String {
    let rights = [("publish", grant.publish), ("subscribe", grant.subscribe), ("durable", grant.durable)];
    let named = Vec::from_iter(rights.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| *name));
    let named = if named.is_empty() { "nothing".into() } else { named.join(", ") };
    row(if grant.deny { "deny" } else { "grant" }, format!("{:?}: {named}", grant.filter))
}
