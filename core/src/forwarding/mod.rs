//! Forwarders, which hand messages to Kafka or REST through the host.
//!
//! A message stays in its queue until the destination has confirmed it. Each forwarder holds only a few shipments in
//! memory, so one whose destination is dead just lets its queue grow on disk.

mod lane;
mod operator;
mod retry;
mod shipment;
mod source;

use alloc::{collections::BTreeSet, format, string::String, sync::Arc, vec::Vec};
use core::{hash::BuildHasher, time::Duration};

use lane::Lane;
pub(crate) use operator::{abandon, list};
use retry::Fate;
pub use shipment::{Consignment, Outcome, Shipment};
pub(crate) use source::Source;
use spinetail_proto_mqtt::RetainHandling;

use crate::{
    DropReason, Event, ForwarderSettings,
    broker::{Parts, exit, trim},
    message::OwnedMessage,
    meter::Meter,
    queue::{Exit, Head, QueueKey},
    random::SeededHash,
    timer::Timer,
};

/// A forwarder that holds this many bytes takes no more from its queue.
const MAX_HELD_BYTES: usize = 16 << 20;

#[derive(Debug)]
pub(crate) struct Forwarder {
    key: QueueKey,
    name: Arc<str>,
    /// Tells its shipments from those of a forwarder that it has replaced.
    ticket: u64,
    enabled: bool,
    lanes: Vec<Lane>,
    /// What it has taken from its queue and not finished with.
    held: usize,
    held_bytes: usize,
    awaits_commit: bool,
    last_error: Option<String>,
    /// Messages and bytes.
    delivered: Meter<2>,
    round_trip_ms: Option<u64>,
    retries: u64,
}

impl Forwarder {
    pub(crate) fn buffered_bytes(&self) -> usize {
        self.held_bytes
    }
}

#[derive(Debug, Default)]
pub(crate) struct Forwarders {
    pub(crate) all: Vec<Forwarder>,
    /// Those that may have a shipment.
    pub(crate) due: BTreeSet<usize>,
}

impl Forwarders {
    /// Also ends any pause, since the operator may have changed the destination that asked for it.
    pub(crate) fn set_enabled(&mut self, index: usize, enabled: bool) {
        let forwarder = &mut self.all[index];
        forwarder.enabled = enabled;
        forwarder.lanes.iter_mut().for_each(|lane| lane.not_before = Default::default());
        self.due.insert(index);
    }
}

/// Makes the forwarders those of the settings, which have replaced `old`.
pub(crate) fn configure(parts: &mut Parts, old: &[ForwarderSettings]) {
    let mut before: Vec<_> = core::mem::take(&mut parts.forwarders).all.into_iter().zip(old).collect();
    parts.state.sources.clear();
    for (index, (forwarder, _)) in before.iter().enumerate() {
        parts.timers.set(Timer::Forwarder(index as u32), None);
        parts.state.queues[forwarder.key].exit = None;
    }
    for (index, settings) in parts.settings.forwarders.clone().iter().enumerate() {
        let source = Source::new(settings, &parts.settings.access.accounts);
        let (key, _) = exit::open(
            parts,
            &format!("route${}", settings.name),
            Exit::Forwarder(index as u32),
            &source.filters(),
            RetainHandling::Never,
        );
        parts.state.sources.insert(key, source);
        let is_same = |old: &ForwarderSettings| old.name == settings.name && old.lanes == settings.lanes;
        let forwarder =
            before.iter().position(|(_, old)| is_same(old)).map(|same| before.swap_remove(same).0).unwrap_or_else(
                || {
                    parts.state.queues.rewind(key);
                    let (ticket, lanes) =
                        (parts.random.draw(), (0..settings.lanes.max(1)).map(|_| Lane::default()).collect());
                    Forwarder {
                        key,
                        name: settings.name.as_str().into(),
                        ticket,
                        enabled: false,
                        lanes,
                        held: 0,
                        held_bytes: 0,
                        awaits_commit: false,
                        last_error: None,
                        delivered: Meter::default(),
                        round_trip_ms: None,
                        retries: 0,
                    }
                },
            );
        parts.forwarders.all.push(forwarder);
        parts.forwarders.set_enabled(index, settings.enabled);
        parts.state.queues[key].attached = true;
    }
    for (Forwarder { key, .. }, _) in before {
        if parts.state.queues[key].exit.is_none() {
            parts.state.queues[key].attached = false;
            parts.state.queues.rewind(key);
        }
    }
}

/// Lets the forwarders go on whose next message waited for the commit that has just ended.
pub(crate) fn after_commit(forwarders: &mut Forwarders) {
    let waited = forwarders
        .all
        .iter_mut()
        .enumerate()
        .filter_map(|(index, it)| core::mem::take(&mut it.awaits_commit).then_some(index));
    forwarders.due.extend(waited);
}

/// Moves messages from the queue into the lanes, as far as the forwarder may hold them.
fn fill_lanes(parts: &mut Parts, index: usize) {
    let key = parts.forwarders.all[index].key;
    trim(parts, key);
    let Parts { state, store, forwarders, settings, report, .. } = parts;
    let (forwarder, settings, journal) = (&mut forwarders.all[index], &settings.forwarders[index], &mut store.journal);
    let most = settings
        .shipment_messages
        .max(1)
        .saturating_mul(settings.shipments_per_lane.max(1) + 1)
        .saturating_mul(forwarder.lanes.len());
    let (now, wall) = (journal.now(), Duration::from_millis(journal.stamp().moment.raw_wall_ms()));
    while forwarder.held < most
        && forwarder.held_bytes < MAX_HELD_BYTES
        && let Head::Ready(number) = state.queues.head_without_window(key, journal)
        && let Some(item) = state.queues.item(key, number)
    {
        // Its id must not come to mean another message after a power cut, nor its publisher send it again unawares.
        if item.stored && number >= journal.synced_before() || item.gate > journal.synced() {
            journal.gate();
            forwarder.awaits_commit = true;
            break;
        }
        let (stored, weight, is_expired) = (item.stored, item.message.weight(), item.message.is_expired(now));
        if is_expired {
            report.dropped(DropReason::Expired, 1);
        } else {
            let lanes = forwarder.lanes.len();
            let lane = if lanes == 1 {
                0
            } else {
                SeededHash::with_seed(forwarder.ticket).hash_one(item.message.topic) as usize % lanes
            };
            let (received, epoch) =
                (wall.saturating_sub(now.since(item.message.received)), state.network.lineage.position(number).0.epoch);
            let message = OwnedMessage::new(&item.message);
            forwarder.lanes[lane].waiting.push_back(Consignment {
                outcome: Outcome::NotTried,
                received,
                message,
                epoch,
                number,
                stored,
                failures: 0,
                is_suspect: false,
            });
            (forwarder.held, forwarder.held_bytes) = (forwarder.held + 1, forwarder.held_bytes + weight as usize);
        }
        state.queues.pop(key, number);
        match (stored, is_expired) {
            (true, true) => state.queues.consume(key, number, weight, journal),
            (true, false) => state.queues.lend(key, number, weight, journal),
            (false, _) => {}
        }
        journal.end_operation();
    }
}

/// The next shipment for the host.
pub(crate) fn poll(parts: &mut Parts) -> Option<Shipment> {
    loop {
        let index = *parts.forwarders.due.first()?;
        if parts.forwarders.all[index].enabled {
            fill_lanes(parts, index);
            match ship(parts, index) {
                Some(shipment) if shipment.messages.is_empty() => {
                    parts.forwarders.all[index].lanes[shipment.lane].take_back(Vec::new());
                    continue;
                }
                Some(shipment) => return Some(shipment),
                None => {}
            }
        }
        parts.forwarders.due.remove(&index);
    }
}

fn ship(parts: &mut Parts, index: usize) -> Option<Shipment> {
    let now = parts.now();
    for number in 0..parts.forwarders.all[index].lanes.len() {
        let lane = &mut parts.forwarders.all[index].lanes[number];
        if now < lane.not_before {
            parts.timers.advance(Timer::Forwarder(index as u32), lane.not_before);
            continue;
        }
        let leads = lane.out == 0;
        let Some(mut messages) = lane.take(&parts.settings.forwarders[index]) else { continue };
        // These have expired in the lane, as during an outage.
        for expired in messages.extract_if(.., |consignment| consignment.message.view().is_expired(now)) {
            parts.report.dropped(DropReason::Expired, 1);
            release(parts, index, &expired);
        }
        let Forwarder { ref name, ticket, key, .. } = parts.forwarders.all[index];
        let (name, source) = (name.clone(), &parts.state.sources[&key]);
        // These were queued under other settings.
        for foreign in Vec::from_iter(messages.extract_if(.., |it| !source.may_read(it.message.topic()))) {
            give_up(parts, &name, &foreign, Fate::DeadLetter, "its account is no longer one of the route's");
            release(parts, index, &foreign);
        }
        return Some(Shipment { forwarder: name, lane: number, leads, messages, ticket, left: now });
    }
    None
}

/// Takes a shipment back. One of a forwarder that has been replaced changes nothing, and is sent again by the new one.
pub(crate) fn finish(parts: &mut Parts, shipment: Shipment) {
    let Some(index) = parts.forwarders.all.iter().position(|forwarder| forwarder.ticket == shipment.ticket) else {
        return;
    };
    let (now, retry) = (parts.now(), parts.settings.forwarders[index].retry);
    let (mut again, mut failure, mut moved) = (Vec::new(), None, false);
    for mut consignment in shipment.messages {
        let outcome = core::mem::take(&mut consignment.outcome);
        let mut fate = retry.judge(&outcome, &mut consignment.failures);
        let forwarder = &mut parts.forwarders.all[index];
        if fate == Fate::Done {
            forwarder.delivered.add([1, consignment.weight() as u64], &parts.report.period);
            forwarder.round_trip_ms = Some(now.since(shipment.left).as_millis() as u64);
        } else if consignment.stored && !parts.state.queues[forwarder.key].backlog.is_live(consignment.number) {
            // Its queue was purged while it was out.
            fate = Fate::Done;
        }
        consignment.is_suspect |= matches!(outcome, Outcome::Rejected(_) | Outcome::Suspected(_));
        if let Some(cause) = outcome.cause() {
            match fate {
                Fate::Again => parts.forwarders.all[index].retries += 1,
                Fate::Done => {}
                _ => give_up(parts, &shipment.forwarder, &consignment, fate, cause),
            }
            failure.get_or_insert((outcome, fate));
        }
        if fate == Fate::Again {
            again.push(consignment);
        } else {
            moved = true;
            release(parts, index, &consignment);
        }
    }

    let forwarder = &mut parts.forwarders.all[index];
    let Some(lane) = forwarder.lanes.get_mut(shipment.lane) else { return };
    lane.take_back(again);
    lane.streak = if moved { 0 } else { lane.streak };
    // A leader that comes back untried must not go out again at once, or it would spin.
    if failure.as_ref().map_or(shipment.leads && !moved, |(_, fate)| *fate == Fate::Again) {
        lane.streak = lane.streak.saturating_add(1);
        lane.not_before = lane.not_before.max(now + retry.pause(lane.streak));
    }
    // The destination asks this of the whole forwarder, and also if the message that it answered is given up.
    if let Some(asked) = failure.as_ref().and_then(|(outcome, _)| retry::asked_pause(outcome)) {
        forwarder.lanes.iter_mut().for_each(|lane| lane.not_before = lane.not_before.max(now + asked));
    }
    let is_well = moved && forwarder.lanes.iter().all(|lane| lane.streak == 0);
    if let Some(cause) = failure.as_ref().and_then(|(outcome, _)| outcome.cause()) {
        show_failure(parts, index, cause);
    } else if is_well && forwarder.last_error.take().is_some() {
        parts.report.repeated(Event::ForwarderRecovered { forwarder: String::from(&*forwarder.name) }, now);
    }
    parts.forwarders.due.insert(index);
}

/// Notes a failure after which the host tries again by itself.
pub(crate) fn note_retry(parts: &mut Parts, name: &str, cause: &str) {
    if let Some(index) = parts.forwarders.all.iter().position(|forwarder| *forwarder.name == *name) {
        parts.forwarders.all[index].retries += 1;
        show_failure(parts, index, cause);
    }
}

fn show_failure(parts: &mut Parts, index: usize, cause: &str) {
    let (now, forwarder) = (parts.now(), &mut parts.forwarders.all[index]);
    if forwarder.last_error.as_deref() != Some(cause) {
        forwarder.last_error = Some(cause.into());
        let event = Event::ForwarderFailed { forwarder: String::from(&*forwarder.name), cause: cause.into() };
        parts.report.repeated(event, now);
    }
}

/// Takes a message out of the forwarder's queue for good.
fn release(parts: &mut Parts, index: usize, consignment: &Consignment) {
    let forwarder = &mut parts.forwarders.all[index];
    (forwarder.held, forwarder.held_bytes) = (forwarder.held - 1, forwarder.held_bytes - consignment.weight());
    if consignment.stored {
        parts.state.queues.finish(forwarder.key, consignment.number, &mut parts.store.journal);
    }
    parts.store.end_operation(&mut parts.state.queues);
}

fn give_up(parts: &mut Parts, name: &str, consignment: &Consignment, fate: Fate, cause: &str) {
    let event = if fate == Fate::DeadLetter {
        let queue = format!("dead${name}");
        let key = exit::dead_letters(parts, &queue);
        exit::store_for(parts, key, cause.as_bytes(), &consignment.message.view());
        Event::DeadLetter { queue, cause: cause.into() }
    } else {
        parts.report.dropped(DropReason::RetriesExhausted, 1);
        Event::Discarded {
            forwarder: name.into(),
            id: consignment.id(),
            topic: consignment.topic().into(),
            cause: cause.into(),
        }
    };
    parts.report.repeated(event, parts.now());
}
