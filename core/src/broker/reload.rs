//! Applies changed settings to a running router. Connections that they do not concern go on undisturbed.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};
use core::mem;

use spinetail_proto_mqtt::ReasonCode;

use super::{Broker, Cause, Parts, close, guard, lifecycle::withdraw_will, subscribe};
use crate::{
    AccessSettings, Settings,
    access::Access,
    connection::{ConnectionKey, Phase},
    linking,
    queue::QueueKey,
    timer::Timer,
};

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

    let change = UserChange::new(&old.access, &new.access);
    for key in broker.parts.connections.keys() {
        let expulsion = change.reason_to_close(&broker.parts, key);
        if let (Some(_), Phase::Online(session)) = (&expulsion, &broker.parts.connections[key].phase) {
            // Closing would publish its will under the grants that it is losing.
            let queue = broker.parts.state.queues[*session].id;
            withdraw_will(&mut broker.parts, queue);
        }
        if let Some(text) = removed_listener(&broker.parts, key, &new).or(expulsion) {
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
        session.owner = session.owner.as_ref().map(|owner| state.access.owner(&owner.name).into());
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

fn removed_listener(parts: &Parts, key: ConnectionKey, new: &Settings) -> Option<String> {
    let name = &parts.settings.listeners.get(parts.connections[key].listener as usize)?.name;
    new.listeners.iter().all(|it| it.name != *name).then(|| format!("listener {name:?} was removed"))
}

/// The new users, worked out once, since there may be as many users as connections.
struct UserChange<'a> {
    has_changed: bool,
    is_enabled: bool,
    admits_others: bool,
    accounts: BTreeMap<&'a str, Option<&'a str>>,
}

impl<'a> UserChange<'a> {
    fn new(old: &AccessSettings, new: &'a AccessSettings) -> Self {
        let accounts = new.users.iter().map(|user| (&*user.name, user.account.as_deref())).collect();
        Self {
            has_changed: old != new,
            is_enabled: new.enabled,
            admits_others: new.group_of_others.is_some(),
            accounts,
        }
    }

    fn reason_to_close(&self, parts: &Parts, key: ConnectionKey) -> Option<String> {
        let (connection, access) = (&parts.connections[key], &parts.state.access);
        // Only clients have users.
        parts.settings.listeners.get(connection.listener as usize).filter(|_| self.has_changed)?;
        let Phase::Online(session) = connection.phase else {
            // Its password may have been checked against the old settings.
            return connection.credentials.is_some().then(|| "the users changed while it logged in".into());
        };
        let session = parts.state.sessions.get(session).filter(|_| self.is_enabled)?;
        let Some(user) = session.user().filter(|_| access.enabled).map(|user| &access.users[user as usize]) else {
            return Some("authentication was turned on".into());
        };
        let name = &*session.owner.as_ref()?.name;
        match self.accounts.get(name).or(self.admits_others.then_some(&None)) {
            None => Some(format!("user {name:?} was removed")),
            Some(account) => {
                (*account != user.account.as_deref()).then(|| format!("user {name:?} was moved to another account"))
            }
        }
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
        .flat_map(|session| session.groups.iter())
        .filter_map(|group| state.groups.get(*group));
    let forbidden: Vec<_> =
        groups.filter(|group| !guard::may_subscribe(state, key, &group.name)).map(|group| group.name.clone()).collect();
    for name in forbidden {
        subscribe::remove(parts, key, &name, true);
    }
}
