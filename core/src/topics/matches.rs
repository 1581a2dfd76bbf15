//! The recipients of one topic: one for each queue, however many of its filters match.
//!
//! They are kept until the topic, the publisher or any subscription changes, so a run of messages is matched once.

use alloc::{borrow::ToOwned, vec::Vec};
use core::ops::Range;

use spinetail_proto_mqtt::{QoS, put_subscription_id};

use super::{Subscriber, Subscriptions};
use crate::{
    message::{Delivery, Message},
    queue::QueueKey,
};

#[derive(Clone, Debug)]
struct Match {
    queue: QueueKey,
    qos: QoS,
    retain_as_published: bool,
    ids: Range<u32>,
}

#[derive(Debug, Default)]
pub(crate) struct Matches {
    topic: Vec<u8>,
    publisher: Option<QueueKey>,
    generation: u64,
    matches: Vec<Match>,
    /// Encoded subscription identifiers.
    ids: Vec<u8>,
    found: Vec<Subscriber>,
    branches: Vec<(u32, usize)>,
}

impl Matches {
    #[inline]
    pub(crate) fn update(&mut self, subscriptions: &Subscriptions, topic: &[u8], publisher: Option<QueueKey>) {
        if self.generation != subscriptions.generation() || self.publisher != publisher || self.topic != topic {
            self.find(subscriptions, topic, publisher);
        }
    }

    fn find(&mut self, subscriptions: &Subscriptions, topic: &[u8], publisher: Option<QueueKey>) {
        (self.generation, self.publisher) = (subscriptions.generation(), publisher);
        topic.clone_into(&mut self.topic);
        self.matches.clear();
        self.ids.clear();

        let mut filters = 0;
        subscriptions.find(topic, &mut self.branches, |subscribers| {
            filters += usize::from(!subscribers.is_empty());
            let wanted =
                |subscriber: &&Subscriber| !(subscriber.options.no_local && Some(subscriber.queue) == publisher);
            self.found.extend(subscribers.iter().filter(wanted));
        });
        if filters > 1 {
            self.found.sort_unstable_by_key(|subscriber| (subscriber.queue, subscriber.id));
        }
        for Subscriber { queue, options, id } in self.found.drain(..) {
            let start = self.ids.len() as u32;
            if let Some(id) = id {
                put_subscription_id(&mut self.ids, id);
            }
            let (qos, retain_as_published, end) = (options.qos, options.retain_as_published, self.ids.len() as u32);
            match self.matches.last_mut().filter(|last| last.queue == queue) {
                Some(last) => {
                    last.qos = last.qos.max(qos);
                    last.retain_as_published |= retain_as_published;
                    last.ids.end = end;
                }
                None => self.matches.push(Match { queue, qos, retain_as_published, ids: start..end }),
            }
        }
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
            let subscription_ids = &self.ids[found.ids.start as usize..found.ids.end as usize];
            (
                found.queue,
                Delivery { qos: qos.min(found.qos), retain: retain && found.retain_as_published, subscription_ids },
            )
        })
    }
}
