//! Every message of a run, who is owed it, and who has had it.
//!
//! A router's *life* ends when its directory is wiped or put back to a copy. Its clients then start afresh too, so order
//! and uniqueness hold within a life. QoS 0 keeps its order while both its ends stay up.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use spinetail_wire::{Property, Publish};

use super::plan::{Subject, name};
use crate::{
    Coverage, Goal,
    trace::{Violation, require},
};

/// The user property that holds a message's index.
const INDEX: &str = "index";

#[derive(Debug)]
pub(super) struct Message {
    pub(super) origin: usize,
    pub(super) life: u32,
    /// How often its origin had halted before.
    pub(super) start: usize,
    pub(super) subject: Subject,
    /// The router that an addressed message is for.
    pub(super) addressee: Option<usize>,
    /// As subscribers get it.
    pub(super) publish: Publish,
    pub(super) sent: Duration,
    pub(super) acknowledged: Option<Duration>,
    pub(super) is_refused: bool,
    /// The routers whose subscriber is owed it once it is acknowledged, each with its count of arrivals back then.
    pub(super) owed: BTreeMap<usize, u64>,
    /// The router whose member of the shared group got it.
    pub(super) taken_by: Option<usize>,
}

/// An origin and its life, and at QoS 0 also its start and the subscriber's connection.
type Stream = (usize, u32, Option<(usize, usize)>);

/// What one subscriber has had in this life of its router.
#[derive(Debug, Default)]
struct Inbox {
    /// The connection on which each message came last.
    seen: BTreeMap<usize, usize>,
    /// The latest message of each stream, and the start in which it was published.
    latest: BTreeMap<Stream, (usize, usize)>,
    /// The first message that was published in this life.
    first: usize,
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub(super) messages: Vec<Message>,
    pub(super) coverage: Coverage,
    /// The routers that have lost something that they had announced or sent.
    pub(super) forgetful: BTreeSet<usize>,
    inboxes: BTreeMap<usize, Inbox>,
    /// How many lives of each router have ended.
    lives: BTreeMap<usize, u32>,
}

impl Ledger {
    /// Counts from zero.
    pub(super) fn life(&self, router: usize) -> u32 {
        self.lives.get(&router).copied().unwrap_or(0)
    }

    /// Marks a publish as the next message.
    pub(super) fn label(&self, publish: Publish) -> Publish {
        publish.with(Property::user(INDEX, &self.messages.len().to_string()))
    }

    /// The message that a router has sent on, which must be unchanged.
    pub(super) fn identify(&self, publish: &Publish) -> Result<usize, Violation> {
        let index = publish.properties.iter().find_map(|property| match property {
            Property::User(key, value) if key == INDEX => value.parse::<usize>().ok(),
            _ => None,
        });
        let is_sound = |message: &Message| {
            !message.is_refused
                && (&message.publish.topic, &message.publish.payload) == (&publish.topic, &publish.payload)
        };
        let index = index.filter(|index| self.messages.get(*index).is_some_and(is_sound));
        index.ok_or_else(|| Violation(format!("entitlement: {publish:?} was never published, or was refused")))
    }

    /// The subscriber on `router` has a message, on the connection with this `pipe`.
    pub(super) fn deliver(&mut self, router: usize, pipe: usize, publish: &Publish) -> Result<usize, Violation> {
        let index = self.identify(publish)?;
        let (message, inbox) = (&mut self.messages[index], self.inboxes.entry(router).or_default());
        let (qos, origin) = (message.publish.qos, message.origin);
        let is_restored = self.lives.get(&origin).is_some_and(|lives| *lives > message.life);
        let qos0_scope = (qos == 0).then_some((message.start, pipe));
        let what = || format!("router{router} got message {index} of router{origin}, at QoS {qos},");
        require!(publish.qos == qos, "entitlement: {} with QoS {}", what(), publish.qos);
        require!(message.addressee.is_none_or(|to| to == router), "entitlement: {} which is for another", what());
        if let Some(earlier) = inbox.seen.insert(index, pipe) {
            require!(qos == 1 && earlier != pipe, "duplicates: {} twice", what());
            return Ok(index);
        }
        if message.subject == Subject::Shared {
            let first = *message.taken_by.get_or_insert(router);
            require!(first == router, "duplicates: {} which its group already had on router{first}", what());
            message.owed.clear();
            self.coverage.reach(Goal::SharedDelivered);
        } else if is_restored && message.acknowledged.is_none() {
            // A copy may hold a message that its router then lost in a power cut, and so bring it late.
        } else {
            let (latest, start) =
                inbox.latest.entry((origin, message.life, qos0_scope)).or_insert((index, message.start));
            // A router that has lost its places cannot tell which of an origin's epochs came first.
            let is_from_before = index < inbox.first && message.start != *start;
            require!(*latest <= index || is_from_before, "order: {} after message {latest}", what());
            (*latest, *start) = (index, message.start).max((*latest, *start));
        }
        if message.owed.remove(&router).is_some() && origin != router {
            self.coverage.reach(Goal::Promised);
        }
        self.coverage.reach(match message.subject {
            Subject::Addressed => Goal::AddressedDelivered,
            _ if qos == 0 && origin != router => Goal::Qos0Crossed,
            _ => Goal::Delivered,
        });
        Ok(index)
    }

    /// A router's directory has gone back to what it was at the time `copied`. That costs its own later messages.
    pub(super) fn end_life(&mut self, router: usize, copied: Duration) {
        self.inboxes.insert(router, Inbox { first: self.messages.len(), ..Inbox::default() });
        *self.lives.entry(router).or_default() += 1;
        self.forgetful.insert(router);
        let is_lost =
            |message: &&mut Message| message.origin == router && message.acknowledged.is_none_or(|at| at >= copied);
        self.messages.iter_mut().filter(is_lost).for_each(|message| message.owed.clear());
    }

    /// Lets a router off the messages that it may have taken over, which are those published before its latest arrival.
    pub(super) fn excuse(&mut self, router: usize, arrivals: u64) {
        for message in self.messages.iter_mut().filter(|message| message.subject != Subject::Shared) {
            if message.origin == router || message.owed.get(&router).is_some_and(|then| *then < arrivals) {
                message.owed.remove(&router);
            }
        }
    }

    /// Nothing may be owed between routers that are `up`. The origin may have chosen any of a group's `members`, so that
    /// promise needs all of them.
    pub(super) fn check_paid(&self, up: impl Fn(usize) -> bool, members: &[usize]) -> Result<(), Violation> {
        let is_group_whole = members.iter().all(|router| up(*router) && !self.forgetful.contains(router));
        for (index, message) in self.messages.iter().enumerate().filter(|(_, message)| message.acknowledged.is_some()) {
            let counts = message.subject != Subject::Shared || is_group_whole;
            if let Some(router) = message.owed.keys().find(|router| counts && up(**router)) {
                let (origin, topic, router) = (message.origin, &message.publish.topic, name(*router));
                return Err(Violation(format!(
                    "loss: message {index} of router{origin} on {topic} has not reached {router}"
                )));
            }
        }
        Ok(())
    }
}
