//! The shared subscriptions that have members on other routers.

use alloc::{boxed::Box, collections::BTreeMap, vec::Vec};

use slab::Slab;
use spinetail_proto_mqtt::topic::split_shared;

use super::PeerKey;
use crate::{
    random::SeededHash,
    topics::{Role, Subscriber, Subscriptions},
};

#[derive(Debug)]
pub(crate) struct RemoteGroup {
    pub(crate) name: Box<str>,
    /// The routers that have it, and whether a member is connected there.
    pub(crate) routers: BTreeMap<PeerKey, bool>,
    /// Counts its messages, to give the routers turns.
    pub(crate) turn: usize,
}

#[derive(Debug)]
pub(crate) struct RemoteGroups {
    pub(crate) all: Slab<RemoteGroup>,
    by_name: BTreeMap<Box<str>, u32>,
    filters: Subscriptions<u32>,
}

impl RemoteGroups {
    pub(super) fn new(hash: SeededHash) -> Self {
        Self { all: Slab::new(), by_name: BTreeMap::new(), filters: Subscriptions::new(hash, false) }
    }

    /// Says whether a member is connected on the router, or with `None` that the router does not have the group.
    pub(super) fn set(&mut self, name: &str, router: PeerKey, present: Option<bool>) {
        let Some((_, filter)) = split_shared(name) else { return };
        let key = *self.by_name.entry(name.into()).or_insert_with(|| {
            let key = self.all.insert(RemoteGroup { name: name.into(), routers: BTreeMap::new(), turn: 0 }) as u32;
            self.filters.insert(filter, Subscriber::for_all(key, Role::Group));
            key
        });
        let routers = &mut self.all[key as usize].routers;
        match present {
            Some(present) => routers.insert(router, present),
            None => routers.remove(&router),
        };
        if routers.is_empty() {
            self.all.remove(key as usize);
            self.by_name.remove(name);
            self.filters.remove(key, filter);
        }
    }

    /// The indices into [`Self::all`] of those that match.
    pub(crate) fn matching(&self, topic: &[u8]) -> Vec<usize> {
        let mut keys = Vec::new();
        self.filters
            .find(topic, &mut Vec::new(), |groups| keys.extend(groups.iter().map(|group| group.queue as usize)));
        keys
    }
}
