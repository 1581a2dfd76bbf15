//! Shared subscriptions. A group has one queue, and deals its messages to those members who can take them now.

use alloc::{
    boxed::Box,
    collections::{BTreeMap, VecDeque},
};

use spinetail_proto_mqtt::{QoS, RetainHandling, SubscriptionOptions};

use super::Parcel;
use crate::{message::Number, queue::QueueKey, topics::Subscriber};

#[derive(Debug)]
pub(crate) struct Group {
    /// The whole filter, `$share/` and all.
    pub(crate) name: Box<str>,
    members: BTreeMap<QueueKey, Member>,
    /// The number of members at each QoS.
    at_qos: [u32; 3],
    /// Connected members whose turn comes, unless they turn out to have no room.
    rotation: VecDeque<Subscriber>,
    /// The number of members that are connected.
    pub(crate) present: u32,
    /// What lost members had not acknowledged. It is dealt before the queue.
    pub(crate) returned: BTreeMap<Number, Box<Parcel>>,
}

#[derive(Debug)]
struct Member {
    subscriber: Subscriber,
    in_rotation: bool,
}

impl Group {
    pub(crate) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub(crate) fn member(&self, session: QueueKey) -> Option<Subscriber> {
        self.members.get(&session).map(|member| member.subscriber)
    }

    /// Adds a member, or changes its subscription.
    pub(crate) fn join(&mut self, subscriber: Subscriber) {
        self.leave(subscriber.queue);
        self.at_qos[subscriber.options.qos as usize] += 1;
        self.members.insert(subscriber.queue, Member { subscriber, in_rotation: false });
    }

    pub(crate) fn leave(&mut self, session: QueueKey) {
        let Some(member) = self.members.remove(&session) else { return };
        self.at_qos[member.subscriber.options.qos as usize] -= 1;
        if member.in_rotation {
            self.rotation.retain(|subscriber| subscriber.queue != session);
        }
    }

    /// How the group's queue subscribes, so that it has each message as any member could want it.
    pub(crate) fn options(&self) -> SubscriptionOptions {
        let best = self.at_qos.iter().rposition(|members| *members > 0).and_then(|qos| QoS::from_bits(qos as u8));
        let (qos, retain_handling) = (best.unwrap_or(QoS::AtMostOnce), RetainHandling::Never);
        SubscriptionOptions { qos, no_local: false, retain_as_published: true, retain_handling }
    }

    /// Gives a member turns again.
    pub(crate) fn enter_rotation(&mut self, session: QueueKey) {
        if let Some(member) = self.members.get_mut(&session).filter(|member| !member.in_rotation) {
            member.in_rotation = true;
            self.rotation.push_back(member.subscriber);
        }
    }

    /// The member whose turn it is.
    #[inline]
    pub(crate) fn next_member(&self) -> Option<Subscriber> {
        self.rotation.front().copied()
    }

    /// Ends that member's turn. One that could not take the message leaves the rotation.
    #[inline]
    pub(crate) fn end_turn(&mut self, took: bool) {
        let Some(subscriber) = self.rotation.pop_front() else { return };
        if took {
            self.rotation.push_back(subscriber);
        } else if let Some(member) = self.members.get_mut(&subscriber.queue) {
            member.in_rotation = false;
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Groups {
    by_queue: BTreeMap<QueueKey, Group>,
    by_name: BTreeMap<Box<str>, QueueKey>,
}

impl Groups {
    pub(crate) fn find(&self, name: &str) -> Option<QueueKey> {
        self.by_name.get(name).copied()
    }

    pub(crate) fn get(&self, key: QueueKey) -> Option<&Group> {
        self.by_queue.get(&key)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, key: QueueKey) -> Option<&mut Group> {
        self.by_queue.get_mut(&key)
    }

    pub(crate) fn insert(&mut self, key: QueueKey, name: &str) {
        self.by_name.insert(name.into(), key);
        let (members, rotation, returned) = Default::default();
        self.by_queue.insert(key, Group { name: name.into(), members, at_qos: [0; 3], rotation, present: 0, returned });
    }

    /// Removes a group, and gives its members.
    pub(crate) fn remove(&mut self, key: QueueKey) -> impl Iterator<Item = QueueKey> + use<> {
        let group = self.by_queue.remove(&key);
        if let Some(group) = &group {
            self.by_name.remove(&group.name);
        }
        group.into_iter().flat_map(|group| group.members.into_keys())
    }
}
