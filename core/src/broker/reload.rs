//! Applies changed settings to a running router. Connections that they do not concern go on undisturbed.

use alloc::{format, string::String, vec::Vec};
use core::mem;

use spinetail_proto_mqtt::ReasonCode;

use super::{Broker, Cause, Parts, close, guard, subscribe};
use crate::{Settings, access::Access, connection::Phase, linking, queue::QueueKey, timer::Timer};

/// Gives the names of the changed settings that need a restart, and keep their old values until then.
pub(crate) fn reconfigure(broker: &mut Broker, mut new: Settings) -> Vec<&'static str> {
    let old = &broker.parts.settings;
    let mut kept = Vec::new();
    if mem::replace(&mut new.name, old.name.clone()) != old.name {
        kept.push("the router's name");
    }
    if mem::replace(&mut new.store.sync, old.store.sync) != old.store.sync {
        kept.push("force-sync");
    }

    for key in broker.parts.connections.keys() {
        if let Some(text) = reason_to_close(&broker.parts, key, &new) {
            close(broker, key, Cause::routine(Some(ReasonCode::ADMINISTRATIVE_ACTION), text));
            broker.end_operation();
        }
    }
    linking::close_changed(broker, &new);
    crate::bridging::close_changed(broker, &new);

    let parts = &mut broker.parts;
    parts.connections.reconfigure(&parts.settings, &new);
    let old = mem::replace(&mut parts.settings, new);
    parts.report.set_interval(parts.settings.collect_interval);
    parts.store.reconfigure(&parts.settings.store);
    parts.state.queues.reconfigure(&parts.settings);
    parts.state.access = Access::new(&parts.settings.access, &parts.random.hash());
    parts.state.subscriptions.invalidate();
    (parts.allowed, parts.headroom) = Default::default();
    linking::reconfigure(parts, &old);
    configure_exits(parts, &old);

    let (now, has_new_rules) = (parts.now(), old.queue_rules != parts.settings.queue_rules);
    let keys: Vec<_> = parts.state.queues.iter().map(|(key, _)| key).collect();
    for &key in &keys {
        let Parts { state, timers, settings, .. } = &mut *parts;
        if has_new_rules {
            state.apply_rules(key);
            timers.advance(Timer::Queue(key), now);
        }
        let Some(session) = state.sessions.get_mut(key) else { continue };
        session.owner = session.owner.as_ref().map(|owner| state.access.owner(&owner.name));
        if let Some(user) = session.user().filter(|_| session.connection.is_some()) {
            state.access.users[user as usize].connections += 1;
        }
        timers.set(Timer::Session(key), session.ends(settings.session_timeout));
    }
    for key in keys {
        leave_forbidden_groups(&mut broker.parts, key);
        broker.end_operation();
    }
    kept
}

/// Makes the bridges and forwarders those of the settings, which have replaced `old`.
pub(crate) fn configure_exits(parts: &mut Parts, old: &Settings) {
    crate::bridging::configure(parts, &old.bridges);
    crate::forwarding::configure(parts, &old.forwarders);
    super::exit::close_unused(parts);
    parts.state.subscriptions.invalidate();
}

fn reason_to_close(parts: &Parts, key: crate::connection::ConnectionKey, new: &Settings) -> Option<String> {
    let (connection, old) = (&parts.connections[key], &parts.settings);
    let listener = old.listeners.get(connection.listener as usize)?;
    if !new.listeners.iter().any(|it| it.name == listener.name) {
        return Some(format!("listener {:?} was removed", listener.name));
    }
    let Phase::Online(session) = connection.phase else {
        // Its password may have been checked against the old settings.
        return (connection.credentials.is_some() && old.access != new.access)
            .then(|| "the users changed while it logged in".into());
    };
    let owner = parts.state.sessions.get(session)?.owner.as_ref().filter(|_| old.access.enabled);
    let account = |settings: &Settings, name: &str| {
        settings.access.users.iter().find(|user| user.name == name).map(|user| user.account.clone())
    };
    match owner {
        _ if !new.access.enabled => None,
        None => Some("authentication was turned on".into()),
        Some(owner) => match account(new, &owner.name) {
            None => Some(format!("user {:?} was removed", owner.name)),
            now => (now != account(old, &owner.name))
                .then(|| format!("user {:?} was moved to another account", owner.name)),
        },
    }
}

/// Ends the session's part in shared subscriptions that it may no longer have. A group that this leaves with no member
/// keeps its messages as dead letters.
pub(super) fn leave_forbidden_groups(parts: &mut Parts, key: QueueKey) {
    let state = &parts.state;
    let groups = state
        .sessions
        .get(key)
        .into_iter()
        .flat_map(|session| &session.groups)
        .filter_map(|group| state.groups.get(*group));
    let forbidden: Vec<_> =
        groups.filter(|group| !guard::may_subscribe(state, key, &group.name)).map(|group| group.name.clone()).collect();
    for name in forbidden {
        subscribe::remove(parts, key, &name, true);
    }
}
