//! Every subscription, in a tree with one node for each level of a filter.
//!
//! Matching costs a lookup for each level of the topic on each branch that fits so far, however many filters there are.
//! Nothing recurses, since a filter may have thousands of levels.

use alloc::{boxed::Box, collections::BTreeMap, string::String, vec::Vec};
use core::{
    hash::{BuildHasher, Hasher},
    num::NonZeroU32,
};

use ecow::EcoString;
use hashbrown::HashTable;
use slab::Slab;
use smallvec::SmallVec;
use spinetail_proto_mqtt::{QoS, RetainHandling, SubscriptionOptions};

use super::tally::Tally;
use crate::{inspect::Figure, meter::Period, queue::QueueKey, random::SeededHash};

pub(super) type NodeKey = u32;
/// The root is nobody's child, so its key also stands for no child.
const ROOT: NodeKey = 0;

/// Whose queue subscribes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Session,
    Group,
    Router,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Subscriber<K = QueueKey> {
    pub(crate) queue: K,
    pub(crate) role: Role,
    pub(crate) options: SubscriptionOptions,
    id: Option<NonZeroU32>,
}

impl<K> Subscriber<K> {
    pub(crate) fn session(queue: K, options: SubscriptionOptions, id: Option<u32>) -> Self {
        Self { queue, role: Role::Session, options, id: id.and_then(NonZeroU32::new) }
    }

    pub(crate) fn group(queue: K, options: SubscriptionOptions) -> Self {
        Self { queue, role: Role::Group, options, id: None }
    }

    /// Its Subscription Identifier.
    pub(crate) fn id(&self) -> Option<u32> {
        self.id.map(NonZeroU32::get)
    }

    /// Takes each message as it was published.
    pub(crate) fn for_all(queue: K, role: Role) -> Self {
        let (qos, retain_handling) = (QoS::ExactlyOnce, RetainHandling::Never);
        Self {
            queue,
            role,
            options: SubscriptionOptions { qos, no_local: false, retain_as_published: true, retain_handling },
            id: None,
        }
    }
}

#[derive(Debug)]
struct Node<K> {
    parent: NodeKey,
    level: EcoString,
    /// The children `+` and `#`.
    wildcards: [NodeKey; 2],
    /// Tells a node from a free slot, which would otherwise take another word.
    _niche: bool,
    /// The number of other children.
    literals: u32,
    /// The number of its subscribers that are sessions.
    sessions: u32,
    /// The messages that it has matched in this collect interval.
    lately: u32,
    /// Most filters have one subscriber, which needs no allocation.
    subscribers: SmallVec<[Subscriber<K>; 1]>,
}

impl<K> Node<K> {
    fn new(parent: NodeKey, level: &str) -> Self {
        Self {
            parent,
            level: level.into(),
            wildcards: [ROOT; 2],
            _niche: false,
            literals: 0,
            sessions: 0,
            lately: 0,
            subscribers: SmallVec::new(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Subscriptions<K = QueueKey> {
    nodes: Slab<Node<K>>,
    /// The nodes that are not wildcards, by parent and level.
    literals: HashTable<NodeKey>,
    hash: SeededHash,
    /// Each subscription's place in its node's list.
    places: BTreeMap<(K, NodeKey), u32>,
    /// Changes whenever a match might.
    generation: u64,
    /// Filters that may have got their first session or lost their last, if other routers are to hear of that.
    pub(crate) touched: Vec<Box<str>>,
    is_announced: bool,
    tally: Tally<K>,
}

#[inline]
fn hash(hash: &SeededHash, parent: NodeKey, level: &[u8]) -> u64 {
    let mut hasher = hash.build_hasher();
    hasher.write_u32(parent);
    hasher.write(level);
    hasher.finish()
}

fn wildcard(level: &str) -> Option<usize> {
    ["+", "#"].iter().position(|wildcard| *wildcard == level)
}

impl<K: Copy + Ord> Subscriptions<K> {
    pub(crate) fn new(hash: SeededHash, is_announced: bool) -> Self {
        let mut nodes = Slab::new();
        nodes.insert(Node::new(ROOT, ""));
        Self {
            nodes,
            literals: HashTable::new(),
            tally: Tally::new(hash.clone()),
            hash,
            places: BTreeMap::new(),
            generation: 1,
            touched: Vec::new(),
            is_announced,
        }
    }

    /// From now on, other routers are to hear of the sessions' filters.
    pub(crate) fn start_announcing(&mut self) {
        self.is_announced = true;
        self.touched = self
            .nodes
            .iter()
            .filter(|(_, node)| node.sessions > 0)
            .map(|(key, _)| self.filter(key as NodeKey).into())
            .collect();
    }

    pub(crate) fn len(&self) -> usize {
        self.places.len()
    }

    /// Has every topic matched afresh.
    pub(crate) fn invalidate(&mut self) {
        self.generation += 1;
    }

    /// Has the router look again at whether it wants `filter`, which may be a shared one.
    pub(crate) fn touch(&mut self, filter: &str) {
        if self.is_announced {
            self.touched.push(filter.into());
        }
    }

    /// Whether any filter starts with this level.
    pub(crate) fn has_first_level(&self, level: &str) -> bool {
        self.child(ROOT, level).is_some()
    }

    pub(crate) fn has_sessions(&self, filter: &str) -> bool {
        self.node(filter).is_some_and(|node| self.nodes[node as usize].sessions > 0)
    }

    pub(crate) fn is_wanted_by_a_session(&self, topic: &[u8]) -> bool {
        let mut wanted = false;
        self.find(topic, &mut Vec::new(), |subscribers| {
            wanted |= subscribers.iter().any(|it| it.role == Role::Session)
        });
        wanted
    }

    #[inline]
    pub(super) fn generation(&self) -> u64 {
        self.generation
    }

    #[inline]
    fn literal(&self, parent: NodeKey, level: &[u8]) -> Option<NodeKey> {
        let is_it = |key: &NodeKey| {
            let node = &self.nodes[*key as usize];
            node.parent == parent && node.level.as_bytes() == level
        };
        self.literals.find(hash(&self.hash, parent, level), is_it).copied()
    }

    fn child(&self, parent: NodeKey, level: &str) -> Option<NodeKey> {
        match wildcard(level) {
            Some(which) => Some(self.nodes[parent as usize].wildcards[which]).filter(|key| *key != ROOT),
            None => self.literal(parent, level.as_bytes()),
        }
    }

    fn node(&self, filter: &str) -> Option<NodeKey> {
        filter.split('/').try_fold(ROOT, |parent, level| self.child(parent, level))
    }

    fn add_child(&mut self, parent: NodeKey, level: &str) -> NodeKey {
        let key = self.nodes.insert(Node::new(parent, level)) as NodeKey;
        if let Some(which) = wildcard(level) {
            self.nodes[parent as usize].wildcards[which] = key;
        } else {
            self.nodes[parent as usize].literals += 1;
            let rehash = |key: &NodeKey| {
                let node = &self.nodes[*key as usize];
                hash(&self.hash, node.parent, node.level.as_bytes())
            };
            self.literals.insert_unique(rehash(&key), key, rehash);
        }
        key
    }

    pub(crate) fn get(&self, queue: K, filter: &str) -> Option<Subscriber<K>> {
        let node = self.node(filter)?;
        Some(self.nodes[node as usize].subscribers[*self.places.get(&(queue, node))? as usize])
    }

    /// Adds a subscription, or replaces the queue's one with the same filter.
    pub(crate) fn insert(&mut self, filter: &str, subscriber: Subscriber<K>) {
        self.generation += 1;
        let mut node = ROOT;
        for level in filter.split('/') {
            node = self.child(node, level).unwrap_or_else(|| self.add_child(node, level));
        }
        let subscribers = &mut self.nodes[node as usize].subscribers;
        let place = *self.places.entry((subscriber.queue, node)).or_insert(subscribers.len() as u32) as usize;
        match subscribers.get_mut(place) {
            Some(old) => return *old = subscriber,
            None => subscribers.push(subscriber),
        }
        self.tally.subscribed(subscriber.queue, node, self.nodes[node as usize].lately);
        if subscriber.role == Role::Session {
            self.nodes[node as usize].sessions += 1;
            if self.nodes[node as usize].sessions == 1 {
                self.touch(filter);
            }
        }
    }

    pub(crate) fn remove(&mut self, queue: K, filter: &str) {
        if let Some(node) = self.node(filter) {
            self.remove_from(queue, node);
        }
    }

    pub(crate) fn remove_all(&mut self, queue: K) {
        while let Some((node, _)) = { self.places_of(queue).next() } {
            self.remove_from(queue, node);
        }
    }

    fn places_of(&self, queue: K) -> impl Iterator<Item = (NodeKey, u32)> {
        self.places.range((queue, 0)..=(queue, NodeKey::MAX)).map(|((_, node), place)| (*node, *place))
    }

    fn remove_from(&mut self, queue: K, mut key: NodeKey) {
        let Some(place) = self.places.remove(&(queue, key)) else { return };
        self.generation += 1;
        let Node { subscribers, sessions, lately, .. } = &mut self.nodes[key as usize];
        let was_session = subscribers.swap_remove(place as usize).role == Role::Session;
        *sessions -= u32::from(was_session);
        let was_last = was_session && *sessions == 0;
        self.tally.unsubscribed(queue, key, subscribers.is_empty());
        if subscribers.is_empty() {
            *lately = 0;
        }
        if let Some(moved) = subscribers.get(place as usize) {
            self.places.insert((moved.queue, key), place);
        }
        if was_last && self.is_announced {
            self.touched.push(self.filter(key).into());
        }
        let is_bare = |node: &Node<K>| node.subscribers.is_empty() && node.literals == 0 && node.wildcards == [ROOT; 2];
        while key != ROOT && is_bare(&self.nodes[key as usize]) {
            let Node { parent, level, .. } = self.nodes.remove(key as usize);
            if let Some(which) = wildcard(&level) {
                self.nodes[parent as usize].wildcards[which] = ROOT;
            } else if let Ok(entry) =
                self.literals.find_entry(hash(&self.hash, parent, level.as_bytes()), |it| *it == key)
            {
                entry.remove();
                self.nodes[parent as usize].literals -= 1;
            }
            key = parent;
        }
    }

    /// The queue's subscriptions, each with its filter.
    pub(crate) fn of(&self, queue: K) -> impl Iterator<Item = (String, Subscriber<K>)> {
        self.places_of(queue)
            .map(|(key, place)| (self.filter(key), self.nodes[key as usize].subscribers[place as usize]))
    }

    /// The queue's first subscription whose place in the tree is `from` or later, with that place and its filter.
    pub(crate) fn next_of(&self, queue: K, from: u32) -> Option<(u32, String, Subscriber<K>)> {
        let (&(_, key), place) = self.places.range((queue, from)..=(queue, NodeKey::MAX)).next()?;
        Some((key, self.filter(key), self.nodes[key as usize].subscribers[*place as usize]))
    }

    #[inline]
    pub(super) fn count(&mut self, key: NodeKey) {
        let lately = &mut self.nodes[key as usize].lately;
        if *lately == 0 {
            self.tally.matched.push(key);
        }
        *lately = lately.saturating_add(1);
    }

    /// The collect interval `period` is over.
    pub(crate) fn collect(&mut self, period: &Period) {
        while let Some(key) = self.tally.matched.pop() {
            if let Some(node) = self.nodes.get_mut(key as usize).filter(|node| node.lately > 0) {
                self.tally.add(key, core::mem::take(&mut node.lately), period);
            }
        }
    }

    /// The messages that have matched the queue's subscription.
    pub(crate) fn matched(&self, queue: K, filter: &str, period: &Period) -> Figure {
        let figure = |key| self.tally.figure(queue, key, self.nodes[key as usize].lately, period);
        self.node(filter).map(figure).unwrap_or_default()
    }

    fn filter(&self, key: NodeKey) -> String {
        let parent = |node: &&Node<K>| (node.parent != ROOT).then(|| &self.nodes[node.parent as usize]);
        let mut levels: Vec<_> =
            core::iter::successors(Some(&self.nodes[key as usize]), parent).map(|node| &*node.level).collect();
        levels.reverse();
        levels.join("/")
    }

    /// Calls `found` with the subscribers of each filter that matches `topic`. `branches` is scratch space.
    pub(crate) fn find(
        &self,
        topic: &[u8],
        branches: &mut Vec<(NodeKey, usize)>,
        mut found: impl FnMut(&[Subscriber<K>]),
    ) {
        self.find_nodes(topic, branches, |_, subscribers| found(subscribers));
    }

    /// The same with each filter's text.
    pub(crate) fn find_filters(&self, topic: &[u8], mut found: impl FnMut(&str, &[Subscriber<K>])) {
        self.find_nodes(topic, &mut Vec::new(), |key, subscribers| found(&self.filter(key), subscribers));
    }

    pub(super) fn find_nodes(
        &self,
        topic: &[u8],
        branches: &mut Vec<(NodeKey, usize)>,
        mut found: impl FnMut(NodeKey, &[Subscriber<K>]),
    ) {
        // A node, and where the topic's next level starts: past its end once all its levels are used.
        let mut next = Some((ROOT, 0));
        while let Some((key, at)) = next.take().or_else(|| branches.pop()) {
            let node = &self.nodes[key as usize];
            // MQTT-4.7.2-1: a wildcard in the first level does not match a topic that starts with `$`.
            let [plus, rest] = if key == ROOT && topic.first() == Some(&b'$') { [ROOT; 2] } else { node.wildcards };
            if rest != ROOT {
                found(rest, &self.nodes[rest as usize].subscribers);
            }
            let Some(levels) = topic.get(at..) else {
                found(key, &node.subscribers);
                continue;
            };
            if node.literals == 0 && plus == ROOT {
                continue;
            }
            let level = &levels[..levels.iter().position(|byte| *byte == b'/').unwrap_or(levels.len())];
            let after = at + level.len() + 1;
            if node.literals > 0 {
                next = self.literal(key, level).map(|child| (child, after));
            }
            if plus != ROOT {
                branches.extend(next.replace((plus, after)));
            }
        }
    }

    #[cfg(test)]
    pub(super) fn node_count(&self) -> usize {
        self.nodes.len()
    }
}
