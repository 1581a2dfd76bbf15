//! All that can be stored, and the one place where journal entries change it, live and in recovery.
//!
//! The entries that come with every message are not built just to be applied: the live path calls the same methods of
//! the queue and the window directly. An entry about something unknown is ignored, since damage may have taken it.

use alloc::{
    boxed::Box,
    collections::{BTreeMap, BTreeSet},
    format,
    string::String,
};

use spinetail_proto_mqtt::topic::split_shared;

use crate::{
    Settings,
    access::{Access, Right, shown_client_id},
    journal::{Batch, Carried, Entry},
    message::OwnedMessage,
    network::Network,
    queue::{QueueId, QueueKey, Queues},
    random::Random,
    session::{Cargo, Groups, Parcel, Replay, Sessions, Will},
    topics::{Retained, Subscriber, Subscriptions},
};

#[derive(Debug)]
pub(crate) struct State {
    pub(crate) queues: Queues,
    pub(crate) sessions: Sessions,
    pub(crate) groups: Groups,
    /// The names of the queues that have no consumer, oldest first.
    pub(crate) dead_letters: BTreeMap<QueueId, Box<str>>,
    dead_letters_by_name: BTreeSet<(Box<str>, QueueId)>,
    pub(crate) subscriptions: Subscriptions,
    pub(crate) retained: Retained,
    pub(crate) wills: BTreeMap<QueueId, Will>,
    will_bytes: u64,
    pub(crate) network: Network,
    /// For the sessions of bridges.
    pub(crate) bridged: BTreeMap<QueueKey, crate::bridging::Stored>,
    /// For the sessions of forwarders. Not stored.
    pub(crate) sources: BTreeMap<QueueKey, crate::forwarding::Source>,
    /// Not stored, but sessions are bound to their users as they are restored.
    pub(crate) access: Access,
}

impl State {
    pub(crate) fn new(settings: &Settings, random: &mut Random) -> Self {
        Self {
            queues: Queues::new(settings, random.hash()),
            sessions: Sessions::new(random.hash()),
            groups: Groups::default(),
            dead_letters: BTreeMap::new(),
            dead_letters_by_name: BTreeSet::new(),
            subscriptions: Subscriptions::new(random.hash(), settings.network.has_links()),
            retained: Retained::new(settings.network.has_links()),
            wills: BTreeMap::new(),
            will_bytes: 0,
            bridged: BTreeMap::new(),
            sources: BTreeMap::new(),
            network: Network::new(settings, random.hash()),
            access: Access::new(&settings.access, &random.hash()),
        }
    }

    /// The name by which operators know a queue. Only damage leaves a queue without one.
    pub(crate) fn queue_name(&self, key: QueueKey) -> Option<String> {
        let queue = &self.queues[key];
        if let Some(peer) = queue.peer {
            return Some(format!("rt${}@{}", self.network[peer].name, self.network.name));
        }
        match self.sessions.get(key) {
            Some(session) if session.is_internal() => Some(session.client_id[1..].into()),
            Some(session) if queue.durable => Some(format!("{}$mqtt", shown_client_id(&session.client_id))),
            Some(session) => Some(format!("tmp${}", shown_client_id(&session.client_id))),
            None => self
                .groups
                .get(key)
                .map(|group| &group.name)
                .or(self.dead_letters.get(&queue.id))
                .map(|name| String::from(&**name)),
        }
    }

    /// The dead-letter queues with this name, oldest first.
    pub(crate) fn dead_letters_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = QueueKey> {
        let from = self.dead_letters_by_name.range((name.into(), QueueId::default())..);
        from.take_while(move |(it, _)| **it == *name).filter_map(|(_, id)| self.queues.find(*id))
    }

    /// The QoS 1 and 2 messages in a queue, where a relayed envelope counts for all that are in it.
    pub(crate) fn messages(&self, key: QueueKey) -> u64 {
        let queue = &self.queues[key];
        let relays_to = queue.peer.filter(|_| !queue.cumulative && queue.messages() > 0);
        relays_to.map_or(queue.messages(), |peer| self.network[peer].transit_messages)
    }

    /// The session's subscription with this filter, shared or not.
    pub(crate) fn subscription(&self, key: QueueKey, filter: &str) -> Option<Subscriber> {
        match split_shared(filter) {
            Some(_) => self.groups.get(self.groups.find(filter)?)?.member(key),
            None => self.subscriptions.get(key, filter),
        }
    }

    /// Whether a message that matches the queue's subscription may go to it. A group's members may have all of them.
    #[inline]
    pub(crate) fn allows(&self, key: QueueKey, topic: &[u8]) -> bool {
        match self.queues[key].peer.map(|peer| &self.network[peer]) {
            Some(peer) => {
                let rights = peer.confinement.as_ref().and_then(|confinement| confinement.rights(&self.access));
                peer.allows(topic) && rights.is_none_or(|rights| rights.allow(Right::Subscribe, topic))
            }
            None if self.queues[key].exit.is_some() => self.sources.get(&key).is_none_or(|source| source.takes(topic)),
            None => {
                !self.access.enabled
                    || self.sessions.get(key).is_none_or(|session| self.access.may_receive(session, topic))
            }
        }
    }

    /// The router has been given its first links.
    pub(crate) fn start_announcing(&mut self) {
        self.retained.keeps_deletions = true;
        self.subscriptions.start_announcing();
        for group in self.queues.iter().filter_map(|(key, _)| self.groups.get(key)) {
            self.subscriptions.touch(&group.name);
        }
    }

    /// Drops other routers' retained values that no session wants any more, under one filter or under all.
    pub(crate) fn drop_unwanted_copies(&mut self, filter: Option<&str>) {
        self.retained.drop_copies(filter, |topic| self.subscriptions.is_wanted_by_a_session(topic));
    }

    /// About how large a checkpoint would be.
    pub(crate) fn size_estimate(&self) -> u64 {
        let entries = 16 * self.retained.len() + 32 * self.subscriptions.len() + 64 * self.queues.len();
        self.retained.bytes() + self.will_bytes + entries as u64
    }

    pub(crate) fn take_will(&mut self, queue: QueueId) -> Option<Will> {
        self.wills.remove(&queue).inspect(|will| self.will_bytes -= u64::from(will.message.view().weight()))
    }

    pub(crate) fn apply(&mut self, entry: &Entry<'_>) {
        match *entry {
            Entry::Retain { number, clock, ref holder, message } => self.retained.set(number, clock, holder, &message),
            Entry::Epoch { epoch, first } => self.network.lineage.epochs.push((epoch, first)),
            Entry::Timeline { ref points } => self.queues.restore_timeline(points),
            Entry::Generation { generation } => self.network.lineage.generation = generation,
            Entry::Will { queue, author, delay, message } => {
                let author = author.map(|(user, client)| (user.into(), client.into()));
                self.take_will(queue);
                self.will_bytes += u64::from(message.weight());
                self.wills.insert(queue, Will { author, message: OwnedMessage::new(&message), delay, due: None });
            }
            Entry::WillDue { queue, due } => {
                self.wills.entry(queue).and_modify(|will| will.due = Some(due));
            }
            Entry::WillEnd { queue } => {
                self.take_will(queue);
            }
            _ => {
                if let Some(key) = entry.queue().and_then(|id| self.queues.find(id)) {
                    self.apply_to_queue(key, entry);
                }
            }
        }
    }

    fn apply_to_queue(&mut self, key: QueueKey, entry: &Entry<'_>) {
        match *entry {
            Entry::Take { number, weight, .. } => self.queues.take(key, number, weight),
            Entry::Settle { number, .. } => self.queues.settle(key, number),
            Entry::Skip { cursor, .. } => self.queues.skip(key, cursor),
            Entry::Purge { cursor, .. } => {
                self.queues.discard(key, cursor, 0, 0);
                self.sessions.get_mut(key).into_iter().for_each(|session| session.window.forget_queued());
            }
            Entry::Peer { .. } | Entry::Transit { .. } if self.queue_name(key).is_none() => {
                self.network.apply(key, entry, &mut self.queues, &mut self.subscriptions);
                self.apply_rules(key);
            }
            _ if self.queues[key].peer.is_some() => {
                self.network.apply(key, entry, &mut self.queues, &mut self.subscriptions)
            }
            Entry::Close { .. } => {
                self.remove_consumer(key);
                self.queues.remove(key);
            }
            Entry::DeadLetter { queue, name } => {
                self.remove_consumer(key);
                self.dead_letters.insert(queue, name.into());
                self.dead_letters_by_name.insert((name.into(), queue));
                self.apply_rules(key);
            }
            Entry::Group { name, .. } => {
                let known = self.groups.find(name);
                if known != Some(key) {
                    known.into_iter().chain([key]).for_each(|key| self.remove_consumer(key));
                    self.groups.insert(key, name);
                    self.subscriptions.touch(name);
                    self.apply_rules(key);
                }
            }
            Entry::Session { client_id, user, expiry, absent_since, .. } => {
                let known = self.sessions.find(client_id);
                if known != Some(key) {
                    // Subscriptions that outlived a damaged record of their session are kept.
                    let taken = self.queue_name(key).map(|_| key);
                    known.into_iter().chain(taken).for_each(|key| self.remove_consumer(key));
                    self.sessions.insert(key, client_id);
                    self.apply_rules(key);
                }
                if let Some(session) = self.sessions.get_mut(key) {
                    (session.expiry, session.absent_since) = (expiry, absent_since);
                    session.owner = user.map(|user| self.access.owner(user).into());
                }
            }
            Entry::Subscribe { filter, options, id, .. } => {
                self.subscribe(filter, Subscriber::session(key, options, id))
            }
            Entry::Unsubscribe { filter, .. } => self.unsubscribe(key, filter),
            _ => self.apply_to_session(key, entry),
        }
    }

    fn apply_to_session(&mut self, key: QueueKey, entry: &Entry<'_>) {
        let Some(session) = self.sessions.get_mut(key) else { return };
        match *entry {
            Entry::Hold { packet_id, .. } => session.held.insert(packet_id),
            Entry::Release { packet_id, .. } => {
                session.held.remove(packet_id);
            }
            Entry::Send { packet_id, qos, ref carried, .. } => {
                let cargo = match *carried {
                    Carried::Nothing => Cargo::Nothing,
                    Carried::Queued { number, weight } => {
                        self.queues.take(key, number, weight);
                        Cargo::Queued(number)
                    }
                    Carried::Inline { delivery, message } => {
                        Cargo::Parcel(Parcel::new(delivery, &message, Batch::NONE, None))
                    }
                };
                session.window.push(packet_id, qos, cargo);
            }
            Entry::Received { packet_id, .. } | Entry::Done { packet_id, .. } => {
                let Some((index, _)) = session.window.find(packet_id) else { return };
                let over = matches!(entry, Entry::Done { .. });
                if let Cargo::Queued(number) =
                    if over { session.window.remove(index) } else { session.window.unload(index) }
                {
                    self.queues.settle(key, number);
                }
            }
            Entry::Subscribed { filter, qos, .. } => {
                let subscribed = &mut self.bridged.entry(key).or_default().subscribed;
                subscribed.remove(filter);
                subscribed.extend(qos.map(|qos| (filter.into(), qos)));
            }
            Entry::Missed { topic, is_missed, .. } => {
                let missed = &mut self.bridged.entry(key).or_default().missed;
                missed.remove(topic);
                missed.extend(is_missed.then(|| topic.into()));
            }
            Entry::Replay { at, filter, qos, id, after, .. } => {
                session.replays.add(Replay { at, filter: filter.into(), qos, id, after: after.into() });
            }
            Entry::ReplayStep { at, topic, .. } => session.replays.step(at, topic),
            _ => {}
        }
    }

    pub(crate) fn apply_rules(&mut self, key: QueueKey) {
        // A relay's copies are not what the limits of a router's queue are for.
        let is_transit = self.queues[key].peer.is_some() && !self.queues[key].cumulative;
        if self.queues.has_rules()
            && !is_transit
            && let Some(name) = self.queue_name(key)
        {
            self.queues.apply_rules(key, &name);
        }
    }

    fn subscribe(&mut self, filter: &str, subscriber: Subscriber) {
        let is_new = self.subscription(subscriber.queue, filter).is_none();
        if let Some(session) = self.sessions.get_mut(subscriber.queue) {
            session.subscriptions += u32::from(is_new);
        }
        if split_shared(filter).is_none() {
            return self.subscriptions.insert(filter, subscriber);
        }
        let Some((key, session)) = self.groups.find(filter).zip(self.sessions.get_mut(subscriber.queue)) else {
            return;
        };
        session.groups.insert(key);
        self.change_members(key, |group| group.join(subscriber));
    }

    fn unsubscribe(&mut self, key: QueueKey, filter: &str) {
        let existed = self.subscription(key, filter).is_some();
        if let Some(session) = self.sessions.get_mut(key) {
            session.subscriptions = session.subscriptions.saturating_sub(existed.into());
            session.replays.remove_filter(filter);
            if let Some(group) = self.groups.find(filter) {
                session.groups.remove(&group);
                self.change_members(group, |group| group.leave(key));
            }
        }
        self.subscriptions.remove(key, filter);
    }

    fn change_members(&mut self, key: QueueKey, change: impl FnOnce(&mut crate::session::Group)) {
        let Some(group) = self.groups.get_mut(key) else { return };
        change(group);
        if let Some((_, filter)) = split_shared(&group.name) {
            self.subscriptions.insert(filter, Subscriber::group(key, group.options()));
        }
    }

    fn remove_consumer(&mut self, key: QueueKey) {
        self.subscriptions.remove_all(key);
        self.bridged.remove(&key);
        if let Some((id, name)) = self.dead_letters.remove_entry(&self.queues[key].id) {
            self.dead_letters_by_name.remove(&(name, id));
        }
        for group in self.sessions.remove(key).into_iter().flat_map(|session| session.groups.clone()) {
            self.change_members(group, |group| group.leave(key));
        }
        if let Some(group) = self.groups.get(key) {
            self.subscriptions.touch(&group.name);
        }
        for member in self.groups.remove(key) {
            if let Some(session) = self.sessions.get_mut(member) {
                session.groups.remove(&key);
            }
        }
    }
}
