//! Puts a queue's messages where they can be delivered, a page at a time.
//!
//! A dead letter is stored in its new place before it leaves the old one, so a crash can repeat one and lose none. Only
//! what was there at the start is replayed, so one that fails again waits for the next replay. A queue that drops
//! its oldest messages is given only what it can keep.

use alloc::{collections::VecDeque, format, string::String, vec::Vec};
use core::{ops::Range, time::Duration};

use spinetail_proto_mqtt::QoS;
use spinetail_proto_routing::CargoKind;

use super::{
    Done, MAX_PAGE, QueueKind, Refusal, clients, queues,
    reader::{Found, Reader},
};
use crate::{
    Event,
    broker::{Broker, Parts, exit::store_as},
    clock::Time,
    codec::Field,
    linking::{self, UNROUTABLE},
    message::{Delivery, Number},
    network::Tag,
    queue::{Item, QueueId, QueueKey},
    state::State,
};

const RETRY_AFTER: Duration = Duration::from_millis(20);
/// How long it waits for room.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct Replay {
    name: String,
    sources: Vec<QueueId>,
    /// Without one, each message goes to the router that it was for.
    target: Option<QueueId>,
    /// Only dead letters leave their queue, since any other has a consumer that is still owed them.
    moves: bool,
    rest: Range<Number>,
    reader: Option<Reader>,
    page: VecDeque<Found>,
    total: u64,
    replayed: u64,
    /// Some were left where they are, for their age.
    has_left_old: bool,
    last_progress: Time,
    retry_at: Time,
}

/// The queue whose dead letters have this name.
fn origin(state: &State, name: &str) -> Option<QueueKey> {
    let origin = name.strip_prefix("dead$")?;
    let own = [format!("\0route${origin}"), format!("\0{origin}")];
    let mut found = (own.iter().filter_map(|id| state.sessions.find(id)))
        .chain(clients::shown_as(state, origin))
        .chain(state.groups.find(origin));
    found.find(|key| state.queues[*key].durable)
}

fn target(state: &State, name: &str, moves: bool, into: Option<&str>) -> Result<Option<QueueKey>, Refusal> {
    let refuse = |why: &str| Refusal::Conflict(format!("cannot replay {name:?}: {why}"));
    match into {
        Some(into) if into == name => Err(Refusal::Invalid(format!("cannot replay {name:?} into itself"))),
        Some(into) => match queues::find(state, into)?[0] {
            key if state.queues[key].durable && queues::kind(state, key) != QueueKind::DeadLetters => Ok(Some(key)),
            _ => Err(refuse(&format!("{into:?} has no consumer, or one that keeps nothing across a restart"))),
        },
        None if !moves => Err(refuse("its messages are still on their way; name another queue to copy them into")),
        None if name == UNROUTABLE => Ok(None),
        None => origin(state, name).map(Some).ok_or_else(|| {
            refuse(
                "the route, bridge, shared subscription or persistent session that they were for does not exist now; \
                 name another queue to move them into",
            )
        }),
    }
}

/// Why so many more bytes must wait, if they must.
fn lack_of_room(Parts { state, store, .. }: &Parts, goal: Option<QueueKey>, bytes: u64) -> Option<&'static str> {
    let would_drop =
        |key| state.queues.drops_oldest(key) && state.queues.is_over_limit(key, bytes, store.room_for_queues());
    match () {
        () if !store.has_spare(bytes) => Some("the store has no room for them"),
        () if goal.is_some_and(would_drop) => Some("the queue that they were going to is at its limit; let it drain"),
        () => None,
    }
}

impl Replay {
    pub(super) fn begin(parts: &mut Parts, name: String, into: Option<&str>) -> Result<Self, Refusal> {
        let (now, state) = (parts.now(), &mut parts.state);
        let mut keys = queues::find(state, &name)?;
        // What is relayed is still its origin's.
        keys.retain(|key| state.queues[*key].peer.is_none() || state.queues[*key].cumulative);
        let moves = queues::kind(state, keys[0]) == QueueKind::DeadLetters;
        let target = target(state, &name, moves, into)?.map(|key| state.queues[key].id);
        if keys.iter().any(|key| state.queues[*key].replaying) {
            return Err(Refusal::Conflict(format!("{name:?} is being replayed already")));
        }
        keys.iter().for_each(|key| state.queues[*key].replaying = true);
        Ok(Self {
            name,
            sources: keys.iter().map(|key| state.queues[*key].id).collect(),
            target,
            moves,
            rest: Number::default()..parts.store.journal.stamp().next_number,
            reader: None,
            page: VecDeque::new(),
            total: keys.iter().map(|key| state.messages(*key)).sum(),
            replayed: 0,
            has_left_old: false,
            last_progress: now,
            retry_at: now,
        })
    }

    pub(super) fn done(&self, finished: bool) -> Done {
        Done { messages: if finished { self.replayed } else { self.total }, running: !finished }
    }

    pub(super) fn deadline(&self, parts: &Parts) -> Option<Time> {
        match &self.reader {
            Some(reader) => reader.is_ready(parts).then(|| parts.now()),
            None => Some(self.retry_at),
        }
    }

    /// Replays up to one page, and gives the result once it is over.
    pub(super) fn advance(&mut self, broker: &mut Broker) -> Option<Result<(), Refusal>> {
        let (now, parts) = (broker.parts.now(), &mut broker.parts);
        if let Some(reader) = self.reader.take_if(|reader| reader.is_ready(parts)) {
            let Some((page, rest)) = reader.end(parts) else { return Some(Err(self.give_up(parts, "a read failed"))) };
            (self.page, self.rest, self.last_progress) = (page.into(), rest, now);
        }
        while let Some(found) = self.page.pop_front() {
            let parts = &mut broker.parts;
            let target = self.target.map(|id| parts.state.queues.find(id));
            if target == Some(None) {
                return Some(Err(self.give_up(parts, "the queue that they were going to has ended")));
            }
            let Item { delivery, message, .. } = found.parcel.item();
            let goal = target.flatten().or_else(|| linking::destination(&parts.state, delivery.tag, &message));
            if goal.is_some_and(|key| parts.state.queues.drops_as_too_old(key, &message, now)) {
                self.has_left_old = true;
                continue;
            }
            let lack = lack_of_room(parts, goal, message.weight().into());
            if let Some(why) = lack.filter(|_| self.last_progress + PATIENCE <= now) {
                return Some(Err(self.give_up(parts, why)));
            }
            if lack.is_some() || parts.store.is_congested() {
                self.page.push_front(found);
                self.retry_at = now + RETRY_AFTER;
                return None;
            }
            self.replay_one(broker, &found, target.flatten());
            self.last_progress = now;
        }
        let parts = &mut broker.parts;
        if self.reader.is_none() && self.rest.is_empty() {
            if self.has_left_old {
                let why = "the others stay, since the queue that they were going to would drop them for their age";
                return Some(Err(self.give_up(parts, why)));
            }
            self.release(parts);
            let action = format!("replayed {} messages of queue {:?}", self.replayed, self.name);
            parts.report.event(Event::Operated { action });
            return Some(Ok(()));
        }
        self.reader.get_or_insert_with(|| Reader::begin(parts, &self.sources, self.rest.clone(), MAX_PAGE));
        None
    }

    fn replay_one(&mut self, broker: &mut Broker, found: &Found, target: Option<QueueKey>) {
        let queues = &broker.parts.state.queues;
        let source = queues.find(found.queue).filter(|key| queues[*key].backlog.is_live(found.number));
        // It has expired, or been purged, since it was read.
        if self.moves && source.is_none() {
            return;
        }
        let Item { delivery, message, .. } = found.parcel.item();
        if let Some(target) = target {
            let mut tag = Vec::new();
            if queues[target].peer.is_some() {
                Tag { kind: CargoKind::Addressed, ..Tag::default() }.put(&mut tag);
            }
            let delivery = Delivery { qos: delivery.qos.max(QoS::AtLeastOnce), tag: &tag, ..delivery };
            store_as(&mut broker.parts, target, delivery, &message);
            // Queueing a message does not call a client that is connected, or a shared subscription's members.
            broker.parts.store.woken.push(target);
        } else {
            linking::route_again(broker, delivery.tag, &message);
        }
        if let Some(source) = source.filter(|_| self.moves) {
            let Parts { state, store, .. } = &mut broker.parts;
            state.queues.consume(source, found.number, message.weight(), &mut store.journal);
        }
        self.replayed += 1;
        broker.end_operation();
    }

    pub(super) fn give_up(&mut self, parts: &mut Parts, why: &str) -> Refusal {
        self.release(parts);
        let cause =
            format!("the replay of {:?} ended after {} of {} messages: {why}", self.name, self.replayed, self.total);
        parts.report.event(Event::ReplayFailed { cause: cause.clone() });
        Refusal::Unavailable(cause)
    }

    /// Lets go of the queues. One of dead letters goes away if it is empty.
    pub(super) fn release(&mut self, parts: &mut Parts) {
        self.reader.take().and_then(|reader| reader.end(parts));
        for id in &self.sources {
            let Some(key) = parts.state.queues.find(*id) else { continue };
            parts.state.queues[key].replaying = false;
            if self.moves {
                parts.state.queues.rewind(key);
                // A look at its head finds out what damage has taken.
                parts.state.queues[key].trim_due = true;
                parts.store.woken.push(key);
            }
        }
    }
}
