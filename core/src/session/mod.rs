//! What MQTT keeps for a client between its packets, and for a persistent one between its connections.

mod group;
mod id_set;
mod replays;
mod window;

use alloc::{boxed::Box, collections::BTreeSet, vec::Vec};
use core::{hash::BuildHasher, time::Duration};

use ecow::EcoString;
pub(crate) use group::{Group, Groups};
use hashbrown::HashTable;
use id_set::IdSet;
pub(crate) use replays::{Replay, Replays};
pub(crate) use window::{Awaiting, Cargo, Loan, Parcel, Window};

use crate::{
    SessionTimeout,
    access::{Owner, Right},
    clock::{Time, seconds},
    connection::ConnectionKey,
    journal::{Batch, Entry},
    message::OwnedMessage,
    queue::{QueueId, QueueKey},
    random::SeededHash,
    sparse::Sparse,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(168 * 3600);

#[derive(Debug)]
pub(crate) struct Will {
    /// The user and the client id whose grants it needs when it is published.
    pub(crate) author: Option<(Box<str>, Box<str>)>,
    pub(crate) message: OwnedMessage,
    /// Seconds.
    pub(crate) delay: u32,
    /// Set once its connection is gone.
    pub(crate) due: Option<Time>,
}

#[derive(Debug, Default)]
pub(crate) struct Session {
    /// See [`scoped_client_id`](crate::access::scoped_client_id).
    pub(crate) client_id: EcoString,
    pub(crate) owner: Option<Box<Owner>>,
    pub(crate) subscriptions: u32,
    /// Seconds that the client asked it to outlive its connection. A persistent MQTT 3 session has no such limit.
    pub(crate) expiry: Option<u32>,
    pub(crate) absent_since: Option<Time>,
    pub(crate) connection: Option<ConnectionKey>,
    /// The batch of its latest change that an answer may depend on.
    pub(crate) gate: Batch,
    pub(crate) window: Sparse<Window>,
    /// The ids of the client's QoS 2 messages that are published and not yet released.
    pub(crate) held: Sparse<IdSet>,
    pub(crate) replays: Replays,
    pub(crate) groups: Sparse<BTreeSet<QueueKey>>,
    /// Some group has left it out of its rotation.
    pub(crate) passed_over: bool,
    /// Alternates, so that neither its own backlog nor its groups' starves the other.
    pub(crate) groups_first: bool,
    /// Received and sent on its earlier connections since the start, if any were.
    pub(crate) earlier_messages: Option<Box<[u64; 2]>>,
}

/// How long a session outlives its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lifetime {
    Unlimited,
    /// As its client asked. Its messages end with it.
    Expiry(Duration),
    /// As the operator allows. Its messages become dead letters.
    Timeout(Duration),
}

impl Lifetime {
    pub(crate) fn new(expiry: Option<u32>, timeout: SessionTimeout) -> Self {
        let own = expiry.filter(|expiry| *expiry != u32::MAX).map(seconds);
        match (own, timeout) {
            (Some(own), SessionTimeout::After(most)) if own <= most => Self::Expiry(own),
            (_, SessionTimeout::After(most)) => Self::Timeout(most),
            (Some(own), _) => Self::Expiry(own),
            (None, SessionTimeout::Default) if expiry.is_none() => Self::Timeout(DEFAULT_TIMEOUT),
            (None, _) => Self::Unlimited,
        }
    }
}

impl Session {
    /// When it ends, if its client stays away.
    pub(crate) fn ends(&self, timeout: SessionTimeout) -> Option<Time> {
        match Lifetime::new(self.expiry, timeout) {
            _ if self.is_internal() => None,
            Lifetime::Unlimited => None,
            Lifetime::Expiry(after) | Lifetime::Timeout(after) => Some(self.absent_since? + after),
        }
    }

    /// Whether nothing must be sent before the next message of its queue.
    #[inline]
    pub(crate) fn is_caught_up(&self) -> bool {
        self.replays.is_empty() && self.window.next_unsent().is_none()
    }

    /// Whether it belongs to a bridge or a forwarder. The rest of its id is then its queue's name.
    pub(crate) fn is_internal(&self) -> bool {
        self.client_id.starts_with('\0')
    }

    /// Its owner's index among the users.
    pub(crate) fn user(&self) -> Option<u32> {
        self.owner.as_ref()?.user
    }

    #[inline]
    pub(crate) fn right_to_receive(&self) -> Right {
        if self.expiry == Some(0) { Right::Subscribe } else { Right::SubscribeDurably }
    }

    pub(crate) fn entry(&self, queue: QueueId) -> Entry<'_> {
        Entry::Session {
            queue,
            client_id: &self.client_id,
            user: self.owner.as_ref().map(|owner| &*owner.name),
            expiry: self.expiry,
            absent_since: self.absent_since,
        }
    }
}

/// The sessions, each under the key of its queue.
#[derive(Debug)]
pub(crate) struct Sessions {
    slots: Vec<Option<Session>>,
    by_client: HashTable<QueueKey>,
    hash: SeededHash,
}

impl Sessions {
    pub(crate) fn new(hash: SeededHash) -> Self {
        Self { slots: Vec::new(), by_client: HashTable::new(), hash }
    }

    pub(crate) fn len(&self) -> usize {
        self.by_client.len()
    }

    #[inline]
    pub(crate) fn get(&self, key: QueueKey) -> Option<&Session> {
        self.slots.get(key.index())?.as_ref()
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, key: QueueKey) -> Option<&mut Session> {
        self.slots.get_mut(key.index())?.as_mut()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Session> {
        self.slots.iter().flatten()
    }

    pub(crate) fn hash(&self, client_id: &str) -> u64 {
        self.hash.hash_one(client_id)
    }

    pub(crate) fn find(&self, client_id: &str) -> Option<QueueKey> {
        let is_it = |key: &QueueKey| self.get(*key).is_some_and(|session| &*session.client_id == client_id);
        self.by_client.find(self.hash(client_id), is_it).copied()
    }

    /// Adds a session for a key and a client that have none.
    pub(crate) fn insert(&mut self, key: QueueKey, client_id: &str) {
        if self.slots.len() <= key.index() {
            self.slots.resize_with(key.index() + 1, || None);
        }
        self.slots[key.index()] = Some(Session { client_id: client_id.into(), ..Session::default() });
        let rehash =
            |key: &QueueKey| self.slots[key.index()].as_ref().map_or(0, |it| self.hash.hash_one(&*it.client_id));
        self.by_client.insert_unique(rehash(&key), key, rehash);
    }

    pub(crate) fn remove(&mut self, key: QueueKey) -> Option<Session> {
        let session = self.slots.get_mut(key.index())?.take()?;
        if let Ok(entry) = self.by_client.find_entry(self.hash(&session.client_id), |found| *found == key) {
            entry.remove();
        }
        Some(session)
    }
}
