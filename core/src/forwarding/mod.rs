//! Forwarders, which hand messages to Kafka or REST through the host.
//!
//! A message stays in its queue until the destination has confirmed it. Each forwarder holds only a few shipments in
//! memory, so one whose destination is dead just lets its queue grow on disk.

mod retry;
mod shipment;
mod source;

use alloc::{
    collections::{BTreeSet, VecDeque},
    format,
    string::String,
    vec::Vec,
};
use core::{hash::BuildHasher, time::Duration};

use retry::Fate;
pub use shipment::{Consignment, Outcome, Shipment};
pub(crate) use source::Source;
use spinetail_proto_mqtt::RetainHandling;

use crate::{
    DropReason, Event, ForwarderSettings, ForwarderStatus,
    broker::{Parts, exit, trim},
    clock::Time,
    message::OwnedMessage,
    queue::{Exit, Head, QueueKey},
    random::SeededHash,
    timer::Timer,
};

/// A forwarder that holds this many bytes takes no more from its queue.
const MAX_HELD_BYTES: usize = 16 << 20;
const MAX_SHIPMENT_BYTES: usize = 2 << 20;

#[derive(Debug, Default)]
struct Lane {
    /// In the order of their numbers.
    waiting: VecDeque<Consignment>,
    out: usize,
    /// The shipments in a row that have failed. While there are any, one message goes at a time.
    streak: u32,
    not_before: Time,
}

#[derive(Debug)]
pub(crate) struct Forwarder {
    key: QueueKey,
    /// Tells its shipments from those of a forwarder that it has replaced.
    ticket: u64,
    pub(crate) enabled: bool,
    lanes: Vec<Lane>,
    /// What it has taken from its queue and not finished with.
    held: usize,
    held_bytes: usize,
    awaits_commit: bool,
    last_error: Option<String>,
    delivered: u64,
    retries: u64,
}

impl Forwarder {
    pub(crate) fn status(&self, settings: &ForwarderSettings) -> ForwarderStatus {
        let Self { enabled, delivered, retries, .. } = *self;
        ForwarderStatus {
            name: settings.name.clone(),
            enabled,
            last_error: self.last_error.clone(),
            delivered,
            retries,
        }
    }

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
                        ticket,
                        enabled: false,
                        lanes,
                        held: 0,
                        held_bytes: 0,
                        awaits_commit: false,
                        last_error: None,
                        delivered: 0,
                        retries: 0,
                    }
                },
            );
        parts.forwarders.all.push(Forwarder { enabled: settings.enabled, ..forwarder });
        parts.forwarders.due.insert(index);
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
            if let Some(shipment) = ship(parts, index) {
                return Some(shipment);
            }
        }
        parts.forwarders.due.remove(&index);
    }
}

fn ship(parts: &mut Parts, index: usize) -> Option<Shipment> {
    let (now, forwarder, settings) =
        (parts.store.journal.now(), &mut parts.forwarders.all[index], &parts.settings.forwarders[index]);
    for (number, lane) in forwarder.lanes.iter_mut().enumerate().filter(|(_, lane)| !lane.waiting.is_empty()) {
        let (most_out, most_messages) = if lane.streak > 0 {
            (1, 1)
        } else {
            (settings.shipments_per_lane.max(1), settings.shipment_messages.max(1))
        };
        if now < lane.not_before {
            parts.timers.advance(Timer::Forwarder(index as u32), lane.not_before);
        } else if lane.out < most_out {
            let mut bytes = 0;
            let count = (lane.waiting.iter().take(most_messages))
                .take_while(|it| {
                    let fits = bytes < MAX_SHIPMENT_BYTES;
                    bytes += it.message.view().weight() as usize;
                    fits
                })
                .count();
            lane.out += 1;
            return Some(Shipment {
                forwarder: index,
                lane: number,
                messages: lane.waiting.drain(..count).collect(),
                ticket: forwarder.ticket,
            });
        }
    }
    None
}

/// Takes a shipment back. One of a forwarder that has been replaced changes nothing, and is sent again by the new one.
pub(crate) fn finish(parts: &mut Parts, shipment: Shipment) {
    let Some(index) = parts.forwarders.all.iter().position(|forwarder| forwarder.ticket == shipment.ticket) else {
        return;
    };
    let ForwarderSettings { name, retry, .. } = parts.settings.forwarders[index].clone();
    let (now, key) = (parts.now(), parts.forwarders.all[index].key);
    let (mut again, mut failure, mut moved) = (Vec::new(), None, false);
    for mut consignment in shipment.messages {
        let outcome = core::mem::take(&mut consignment.outcome);
        let fate = retry.judge(&outcome, &mut consignment.failures);
        if let Outcome::Outage { cause, .. } | Outcome::Rejected(cause) | Outcome::Blocked(cause) = &outcome {
            if fate != Fate::Again {
                give_up(parts, &name, &consignment, fate, cause);
            }
            failure.get_or_insert((String::from(&**cause), outcome.clone(), fate));
        }
        let forwarder = &mut parts.forwarders.all[index];
        if fate == Fate::Again {
            forwarder.retries += u64::from(outcome != Outcome::NotTried);
            again.push(consignment);
            continue;
        }
        moved = true;
        forwarder.delivered += u64::from(fate == Fate::Done);
        (forwarder.held, forwarder.held_bytes) =
            (forwarder.held - 1, forwarder.held_bytes - consignment.message.view().weight() as usize);
        if consignment.stored {
            parts.state.queues.finish(key, consignment.number, &mut parts.store.journal);
        }
        parts.store.end_operation(&mut parts.state.queues);
    }

    let forwarder = &mut parts.forwarders.all[index];
    let Some(lane) = forwarder.lanes.get_mut(shipment.lane) else { return };
    lane.out -= 1;
    if !again.is_empty() {
        lane.waiting.extend(again);
        lane.waiting.make_contiguous().sort_by_key(|consignment| consignment.number);
    }
    lane.streak = if moved { 0 } else { lane.streak };
    // A shipment that comes back untried must not go out again at once, or it would spin.
    if failure.as_ref().map_or(!moved, |(.., fate)| *fate == Fate::Again) {
        lane.streak = lane.streak.saturating_add(1);
        lane.not_before =
            now + retry.pause(lane.streak, failure.as_ref().map_or(&Outcome::NotTried, |(_, outcome, _)| outcome));
    }
    match failure {
        Some((cause, ..)) if forwarder.last_error.as_ref() != Some(&cause) => {
            forwarder.last_error = Some(cause.clone());
            parts.report.repeated(Event::ForwarderFailed { forwarder: name, cause }, now);
        }
        None if moved
            && forwarder.lanes.iter().all(|lane| lane.streak == 0)
            && forwarder.last_error.take().is_some() =>
        {
            parts.report.repeated(Event::ForwarderRecovered { forwarder: name }, now);
        }
        _ => {}
    }
    parts.forwarders.due.insert(index);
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
