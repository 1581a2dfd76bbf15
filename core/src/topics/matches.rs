//! The recipients of one topic: one for each queue, however many of its filters match.
//!
//! They are kept until the topic, the audience or any subscription changes, so a run of messages is matched once.

use alloc::{borrow::ToOwned, vec::Vec};
use core::ops::Range;

use spinetail_proto_mqtt::{QoS, RetainHandling, put_subscription_id};

use super::{Role, Subscriber, Subscriptions};
use crate::{
    message::{Delivery, Message},
    queue::QueueKey,
};

/// Which of the matching subscribers a message is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Audience {
    /// All, but for the No Local subscriptions of this session.
    Everywhere(Option<QueueKey>),
    /// The same, without other routers.
    Here(Option<QueueKey>),
    /// The sessions alone.
    #[default]
    Sessions,
    /// The sessions that asked for retained values. They get it as one.
    Replay,
}

impl Audience {
    #[inline]
    fn has(self, subscriber: &Subscriber) -> bool {
        let is_own = |publisher| subscriber.options.no_local && publisher == Some(subscriber.queue);
        match self {
            Self::Everywhere(publisher) => !is_own(publisher),
            Self::Here(publisher) => !is_own(publisher) && subscriber.role != Role::Router,
            Self::Sessions => subscriber.role == Role::Session,
            Self::Replay => {
                subscriber.role == Role::Session && subscriber.options.retain_handling != RetainHandling::Never
            }
        }
    }
}

#[derive(Clone, Debug)]
struct Match {
    queue: QueueKey,
    role: Role,
    qos: QoS,
    retain_as_published: bool,
    tag: Range<u32>,
}

#[derive(Debug, Default)]
pub(crate) struct Matches {
    topic: Vec<u8>,
    audience: Audience,
    /// The generation of the subscriptions, or 0 if the matches have been changed for one message.
    generation: u64,
    matches: Vec<Match>,
    tags: Vec<u8>,
    found: Vec<Subscriber>,
    /// The filters that have matched, and have subscribers.
    filters: Vec<u32>,
    branches: Vec<(u32, usize)>,
}

impl Matches {
    /// `allows` tells whether the topic may go to that queue.
    #[inline]
    pub(crate) fn update(
        &mut self,
        subscriptions: &Subscriptions,
        topic: &[u8],
        audience: Audience,
        allows: impl Fn(QueueKey) -> bool,
    ) {
        if self.generation != subscriptions.generation() || self.audience != audience || self.topic != topic {
            self.find(subscriptions, topic, audience, allows);
        }
    }

    #[inline(never)]
    fn find(
        &mut self,
        subscriptions: &Subscriptions,
        topic: &[u8],
        audience: Audience,
        allows: impl Fn(QueueKey) -> bool,
    ) {
        self.clear();
        (self.generation, self.audience) = (subscriptions.generation(), audience);
        topic.clone_into(&mut self.topic);

        subscriptions.find_nodes(topic, &mut self.branches, |node, subscribers| {
            if !subscribers.is_empty() {
                self.filters.push(node);
            }
            let wanted = |subscriber: &&Subscriber| audience.has(subscriber) && allows(subscriber.queue);
            self.found.extend(subscribers.iter().filter(wanted));
        });
        if self.filters.len() > 1 {
            self.found.sort_unstable_by_key(|subscriber| (subscriber.queue, subscriber.id()));
        }
        for subscriber @ Subscriber { queue, role, options, .. } in self.found.drain(..) {
            let start = self.tags.len() as u32;
            if let Some(id) = subscriber.id() {
                put_subscription_id(&mut self.tags, id);
            }
            let (qos, end) = (options.qos, self.tags.len() as u32);
            let retain_as_published = options.retain_as_published || audience == Audience::Replay;
            match self.matches.last_mut().filter(|last| last.queue == queue) {
                Some(last) => {
                    last.qos = last.qos.max(qos);
                    last.retain_as_published |= retain_as_published;
                    last.tag.end = end;
                }
                None => self.matches.push(Match { queue, role, qos, retain_as_published, tag: start..end }),
            }
        }
    }

    /// Counts one more message for each filter that has matched.
    #[inline]
    pub(crate) fn count(&self, subscriptions: &mut Subscriptions) {
        self.filters.iter().for_each(|node| subscriptions.count(*node));
    }

    pub(crate) fn clear(&mut self) {
        self.generation = 0;
        self.matches.clear();
        self.filters.clear();
        self.tags.clear();
    }

    /// Adds a queue that is not among them, with the tag that `tag` writes.
    pub(crate) fn add(&mut self, queue: QueueKey, qos: QoS, tag: impl FnOnce(&mut Vec<u8>)) {
        let start = self.tags.len() as u32;
        tag(&mut self.tags);
        self.generation = 0;
        self.matches.push(Match {
            queue,
            role: Role::Group,
            qos,
            retain_as_published: true,
            tag: start..self.tags.len() as u32,
        });
    }

    pub(crate) fn contains(&self, queue: QueueKey) -> bool {
        self.matches.iter().any(|found| found.queue == queue)
    }

    pub(crate) fn remove(&mut self, queue: QueueKey) {
        self.generation = 0;
        self.matches.retain(|found| found.queue != queue);
    }

    /// Removes the other routers, and gives their queues.
    pub(crate) fn take_routers(&mut self) -> impl Iterator<Item = QueueKey> {
        self.generation = 0;
        self.matches.extract_if(.., |found| found.role == Role::Router).map(|found| found.queue)
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.matches.len()
    }

    /// Each recipient, with how it gets `message`.
    #[inline]
    pub(crate) fn deliveries(&self, message: &Message<'_>) -> impl Iterator<Item = (QueueKey, Delivery<'_>)> + use<'_> {
        let (qos, retain) = (message.qos, message.retain);
        self.matches.iter().map(move |found| {
            let tag = &self.tags[found.tag.start as usize..found.tag.end as usize];
            (found.queue, Delivery { qos: qos.min(found.qos), retain: retain && found.retain_as_published, tag })
        })
    }
}
