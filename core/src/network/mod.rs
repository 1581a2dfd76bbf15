//! What a router knows of the others, and keeps across restarts: their interest, the last path to each, and both
//! directions of the stream with each. `linking` has the behaviour that works on it.

mod groups;
mod inbound;
mod lineage;
mod outbound;
mod peer;
mod rules;
mod stored;

use alloc::{boxed::Box, collections::BTreeMap, vec::Vec};
use core::{
    num::NonZeroU32,
    ops::{Index, IndexMut},
};

pub(crate) use groups::RemoteGroups;
pub(crate) use lineage::Lineage;
pub(crate) use outbound::Sent;
pub(crate) use peer::{Contact, LastLink, Offer, Owed, Peer, Way};
pub(crate) use rules::{Rules, encode_bound, encode_rule, is_bound, is_bound_by};
pub(crate) use stored::Tag;

use crate::{Settings, clock::Time, queue::QueueKey, random::SeededHash};

/// No more routers than this are learnt.
const MAX_PEERS: usize = 65_535;
/// A topic that starts with this names the one router that its message is for.
pub(crate) const ADDRESS_PREFIX: &str = "$router/";

/// Counts from 1. In announcements, 0 stands for the router itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PeerKey(NonZeroU32);

impl PeerKey {
    pub(crate) fn number(self) -> usize {
        self.0.get() as usize
    }

    pub(crate) fn from_number(number: usize) -> Option<Self> {
        NonZeroU32::new(number as u32).map(Self)
    }
}

/// Whether messages that match this filter, or have this topic, stay on their router.
pub(crate) fn is_local(topic: &[u8]) -> bool {
    topic.first() == Some(&b'$') && matches!(topic.split(|byte| *byte == b'/').next(), Some(b"$SYS" | b"$router"))
}

/// Every router that has been heard of. One that is forgotten keeps its place.
#[derive(Debug)]
pub(crate) struct Network {
    pub(crate) name: Box<str>,
    pub(crate) lineage: Lineage,
    pub(crate) groups: RemoteGroups,
    peers: Vec<Peer>,
    by_name: BTreeMap<Box<str>, PeerKey>,
    /// This router's announce filters, encoded as they are announced.
    pub(crate) own_rules: Vec<alloc::string::String>,
}

impl Network {
    pub(crate) fn new(settings: &Settings, hash: SeededHash) -> Self {
        Self {
            name: settings.name.as_str().into(),
            lineage: Lineage::default(),
            groups: RemoteGroups::new(hash),
            peers: Vec::new(),
            by_name: BTreeMap::new(),
            own_rules: settings
                .network
                .announce_filters
                .iter()
                .enumerate()
                .map(|(order, filter)| encode_rule(order, filter))
                .collect(),
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.peers.is_empty()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.peers.len() >= MAX_PEERS
    }

    pub(crate) fn find(&self, name: &str) -> Option<PeerKey> {
        self.by_name.get(name).copied()
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = PeerKey> + use<> {
        (1..=self.peers.len()).filter_map(PeerKey::from_number)
    }

    /// In the order of their names.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Peer> {
        self.by_name.values().map(|key| &self[*key])
    }

    /// Routes that were up when the router died lasted at least until it `last_wrote`.
    pub(crate) fn lose_contact(&mut self, last_wrote: Time) {
        for peer in self.peers.iter_mut().filter(|peer| peer.contact == Contact::Live) {
            peer.contact = Contact::Lost(last_wrote);
        }
    }

    fn insert(&mut self, name: &str, queue: QueueKey) -> Option<PeerKey> {
        let key = PeerKey::from_number(self.peers.len() + 1)?;
        self.peers.push(Peer::new(name, queue, Rules::for_router(name, self.own_rules.iter().map(|rule| &**rule))));
        self.by_name.insert(name.into(), key);
        Some(key)
    }
}

impl Index<PeerKey> for Network {
    type Output = Peer;

    #[inline]
    fn index(&self, key: PeerKey) -> &Peer {
        &self.peers[key.number() - 1]
    }
}

impl IndexMut<PeerKey> for Network {
    #[inline]
    fn index_mut(&mut self, key: PeerKey) -> &mut Peer {
        &mut self.peers[key.number() - 1]
    }
}
