//! What a new configuration means for open connections, worked out before the router is locked.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use crate::{config::Config, net::Endpoint};

#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) config: Arc<Config>,
    /// Those whose connections were let in on terms that no longer hold.
    pub(crate) changed_users: BTreeSet<String>,
    /// By the old endpoint, for those that are still there.
    fates: HashMap<Endpoint, Fate>,
}

/// What becomes of the connections of one endpoint.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fate {
    pub(crate) endpoint: Endpoint,
    /// Whether their handshakes would still succeed. A renewed certificate or a further issuer changes nothing.
    pub(crate) is_trusted: bool,
    pub(crate) has_new_access: bool,
}

impl Plan {
    pub(super) fn new(old: &Config, new: &Arc<Config>) -> Self {
        let fate = |before: Endpoint| {
            let endpoint = before.find(old, new)?;
            let (is_trusted, has_new_access) = match (before, endpoint) {
                (Endpoint::Listener(before), Endpoint::Listener(after)) => {
                    let (before, after) = (before.rules(old), after.rules(new));
                    (after.transport.honours(&before.transport), after.access != before.access)
                }
                _ => (endpoint.dialling(new)?.honours(before.dialling(old)?), false),
            };
            Some((before, Fate { endpoint, is_trusted, has_new_access }))
        };
        let changed_users = new.users.changed_since(&old.users).into_iter().filter(|_| new.router.access.enabled);
        Self {
            config: Arc::clone(new),
            changed_users: changed_users.collect(),
            fates: Endpoint::all(old).filter_map(fate).collect(),
        }
    }

    pub(crate) fn fate(&self, old: Endpoint) -> Option<Fate> {
        self.fates.get(&old).copied()
    }
}
