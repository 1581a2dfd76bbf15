//! Takes a message in: finds its recipients, decides whether it can be accepted, journals it once, and offers it.
//!
//! A publish is accepted for all its recipients or refused for all.

use alloc::{boxed::Box, vec::Vec};
use core::time::Duration;

use spinetail_proto_mqtt::{
    QoS,
    topic::{matches, split_shared},
};
use spinetail_proto_routing::CargoKind;

use super::{
    Parts, deliver, payloads,
    retain::{self, Claim},
};
use crate::{
    DropReason, Event,
    codec::Field,
    journal::{Batch, Entry, Recipient},
    linking::{self, Address},
    message::{Message, Number, SHARE_FROM_BYTES},
    network::{PeerKey, Tag},
    queue::{Item, QueueId, QueueKey, Spot},
    topics::{Audience, Matches, Recent},
};

const LOG_FULL_QUEUE_EVERY: Duration = Duration::from_secs(10);
/// Each recipient reads a record's whole list of them, so a list longer than this, and than the message, is split.
const RECIPIENTS_PER_RECORD_BYTES: usize = 1024;

/// Who publishes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source<'a> {
    /// A client, with the id to hold if it sends at QoS 2 from a durable session.
    Client { session: QueueKey, hold: Option<u16> },
    /// Nobody could be told of a refusal, so a will is left out only for those who have no room for it.
    Will { session: Option<QueueKey> },
    /// A message that another router has acknowledged is never refused.
    Router { origin: PeerKey, tag: Tag<'a> },
    /// Nor is a dead letter that an operator replays.
    Replay,
}

/// Where a message goes for one recipient.
#[derive(Clone, Copy, Debug)]
enum Placement {
    Nowhere,
    Memory,
    /// The spot is known once the record is written.
    Journal(Option<Spot>),
}

/// The store or a queue is full.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Refused;

#[derive(Debug, Default)]
pub(crate) struct Publisher {
    matches: Matches,
    /// One for each match.
    placements: Vec<Placement>,
    recipients: Vec<u8>,
    /// Clean sessions that are at their limit, and are to be disconnected.
    pub(super) overrun: Vec<QueueId>,
    /// Set while an operator watches the topic tree.
    pub(crate) recent: Option<Box<Recent>>,
}

impl Publisher {
    /// Finds the recipients. Gives the topic under which they get the message, and its claim to be retained here.
    #[inline(always)]
    fn find<'a>(&mut self, parts: &mut Parts, source: &Source<'_>, message: &Message<'a>) -> (&'a [u8], Option<Claim>) {
        let session = match *source {
            Source::Client { session, .. } => Some(session),
            Source::Will { session } => session,
            Source::Replay => None,
            Source::Router { origin, ref tag } => {
                return (message.topic, self.find_for_arrival(parts, origin, tag, message));
            }
        };
        if crate::system::is_system(message.topic) {
            self.matches.clear();
            parts.report.counters.refused += 1;
            return (message.topic, None);
        }
        if let Some(address) = linking::address(parts, message) {
            return self.find_for_address(parts, address, session, message);
        }
        // Other routers must not keep a value that its own router does not, or they would differ for good.
        let claim = (message.retain && retain::has_place(parts, message)).then(|| Claim::here(parts, false));
        let state = &mut parts.state;
        self.matches.update(&state.subscriptions, message.topic, Audience::Everywhere(session), |key| {
            state.allows(key, message.topic)
        });
        if !state.network.groups.all.is_empty() || message.retain && !state.network.is_empty() {
            linking::steer(state, &mut self.matches, message, claim.as_ref().map(|claim| claim.clock));
        }
        (message.topic, claim)
    }

    #[cold]
    fn find_for_address<'a>(
        &mut self,
        parts: &mut Parts,
        address: Address<'a>,
        session: Option<QueueKey>,
        message: &Message<'a>,
    ) -> (&'a [u8], Option<Claim>) {
        self.matches.clear();
        match address {
            Address::Here(topic) => {
                self.matches.update(&parts.state.subscriptions, topic, Audience::Here(session), |key| {
                    parts.state.allows(key, topic)
                });
                return (topic, message.retain.then(|| Claim::here(parts, true)));
            }
            Address::There(queue, topic) => {
                let tag = Tag { kind: CargoKind::Addressed, retained: message.retain.then_some(0), groups: &[] };
                self.matches.add(queue, message.qos, |out| tag.put(out));
                return (topic, None);
            }
            Address::Nowhere(Some(queue), reason) => {
                self.matches.add(queue, message.qos, |out| out.extend(reason.bytes()))
            }
            Address::Nowhere(None, _) => parts.report.dropped(DropReason::NoRoute, 1),
        }
        (message.topic, None)
    }

    /// A message from another router is for this one's subscribers alone, and of its groups for those that it names.
    #[inline]
    fn find_for_arrival(
        &mut self,
        parts: &mut Parts,
        origin: PeerKey,
        tag: &Tag<'_>,
        message: &Message<'_>,
    ) -> Option<Claim> {
        let is_held = || parts.state.retained.get(message.topic).is_some_and(|value| !value.is_deletion());
        let changes_nothing = tag.kind == CargoKind::Value && message.payload.is_empty() && !is_held();
        let claim = tag.retained.and_then(|clock| match tag.kind {
            CargoKind::Addressed => Some(Claim::here(parts, true)),
            CargoKind::Published | CargoKind::Value => Claim::from_router(parts, origin, clock, message.topic),
        });
        let audience = match tag.kind {
            CargoKind::Value if claim.is_none() || changes_nothing => {
                self.matches.clear();
                return claim;
            }
            CargoKind::Value if !message.payload.is_empty() => Audience::Replay,
            CargoKind::Value | CargoKind::Published => Audience::Sessions,
            CargoKind::Addressed => Audience::Here(None),
        };
        self.matches
            .update(&parts.state.subscriptions, message.topic, audience, |key| parts.state.allows(key, message.topic));
        for name in tag.groups.split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
            let name = str::from_utf8(name)
                .ok()
                .filter(|name| split_shared(name).is_some_and(|(_, filter)| matches(filter.as_bytes(), message.topic)));
            match name
                .and_then(|name| parts.state.groups.find(name))
                .and_then(|key| Some((key, parts.state.groups.get(key)?)))
            {
                Some((key, _)) if self.matches.contains(key) => {}
                Some((key, group)) => self.matches.add(key, group.options().qos, |_| {}),
                None => parts.report.dropped(DropReason::SessionEnded, 1),
            }
        }
        claim
    }

    /// Gives the batch for which the acknowledgement must wait.
    #[inline]
    pub(crate) fn publish(
        &mut self,
        parts: &mut Parts,
        source: Source<'_>,
        message: &Message<'_>,
    ) -> Result<Batch, Refused> {
        let (topic, claim) = self.find(parts, &source, message);
        let needs_copy = message.payload.len() >= SHARE_FROM_BYTES
            && message.shared.is_none()
            && self.matches.deliveries(message).any(|(key, _)| parts.state.queues[key].attached);
        let copy = needs_copy.then(|| payloads::copy(parts, message.payload));
        parts.headroom = parts.headroom.saturating_sub((message.weight() as usize).saturating_mul(self.matches.len()));
        let message = Message { topic, shared: copy.as_ref().or(message.shared), ..*message };

        if message.qos == QoS::AtMostOnce {
            let number = self.accept(parts, &message);
            if let Some(claim) = claim {
                claim.keep(parts, number, &message);
            }
            for (key, delivery) in self.matches.deliveries(&message) {
                deliver::offer(parts, key, &Item { number, stored: false, gate: Batch::NONE, delivery, message });
            }
            return Ok(Batch::NONE);
        }

        let (hold, refusable) = match source {
            Source::Client { session, hold } => (hold.map(|packet_id| (session, packet_id)), true),
            Source::Will { .. } | Source::Router { .. } | Source::Replay => (None, false),
        };
        let changes_state = claim.is_some() || hold.is_some();
        if refusable && changes_state && !retain::fits(parts, &message) {
            return Err(Refused);
        }
        let (stored, durable) = self.place(parts, &source, &message)?;
        let number = self.accept(parts, &message);
        if let Some((session, packet_id)) = hold {
            parts.store.journal.record(&Entry::Hold { queue: parts.state.queues[session].id, packet_id });
        }
        if let Some(claim) = claim {
            claim.keep(parts, number, &message);
        }
        if stored {
            self.write(parts, number, &message);
        }
        let synced = if durable || changes_state { parts.store.journal.gate() } else { Batch::NONE };
        // What keeps a QoS 2 message from being taken twice must be synced before anyone gets it.
        let once = hold.is_some() || message.qos == QoS::ExactlyOnce && matches!(source, Source::Router { .. });
        let gate = if once { parts.store.journal.next_gate() } else { Batch::NONE };

        for ((key, delivery), placement) in self.matches.deliveries(&message).zip(&self.placements) {
            let stored = match *placement {
                Placement::Journal(Some(spot)) => {
                    parts.state.queues.store(key, number, &message, spot);
                    true
                }
                Placement::Memory => false,
                Placement::Nowhere | Placement::Journal(None) => {
                    parts.report.dropped(DropReason::QueueLimit, 1);
                    let queue = &parts.state.queues[key];
                    self.overrun.extend((!queue.durable).then_some(queue.id));
                    continue;
                }
            };
            deliver::offer(parts, key, &Item { number, stored, gate, delivery, message });
        }
        Ok(synced)
    }

    /// Numbers a message, and counts it for the filters that it has matched.
    #[inline(always)]
    fn accept(&mut self, parts: &mut Parts, message: &Message<'_>) -> Number {
        let number = parts.store.journal.next_number();
        self.matches.count(&mut parts.state.subscriptions);
        if let Some(recent) = &mut self.recent {
            recent.note(number, message);
        }
        number
    }

    /// Decides where the message goes for each recipient, and changes no queue. Tells whether it goes to the journal,
    /// and whether for a durable queue.
    #[inline]
    fn place(
        &mut self,
        parts: &mut Parts,
        source: &Source<'_>,
        message: &Message<'_>,
    ) -> Result<(bool, bool), Refused> {
        let Parts { state, store, report, .. } = parts;
        let weight = u64::from(message.weight());
        let (mut stored, mut durable) = (false, false);
        self.placements.clear();
        for (key, delivery) in self.matches.deliveries(message) {
            let queue = &state.queues[key];
            if delivery.qos == QoS::AtMostOnce || !queue.durable && queue.is_drained() {
                self.placements.push(Placement::Memory);
                continue;
            }
            let to_journal = queue.durable || !state.queues.has_cache_room(key, weight as usize);
            let store_is_full = to_journal && !store.admits(weight, &state.queues, report);
            let queue_is_full =
                state.queues.is_over_limit(key, weight, store.room_for_queues()) && !state.queues.drops_oldest(key);
            if store_is_full || queue_is_full {
                if !queue.durable && state.sessions.get(key).is_some() {
                    self.placements.push(Placement::Nowhere);
                    continue;
                }
                match source {
                    Source::Client { .. } => {
                        if !store_is_full {
                            log_full_queue(parts, key);
                        }
                        return Err(Refused);
                    }
                    // Devices that come and go must not fill the store for a monitor that never returns.
                    Source::Will { .. } if queue_is_full && queue.messages() > 0 || store.is_overdrawn() => {
                        self.placements.push(Placement::Nowhere);
                        continue;
                    }
                    Source::Will { .. } | Source::Router { .. } | Source::Replay => {}
                }
            }
            (stored, durable) = (stored || to_journal, durable || queue.durable);
            self.placements.push(if to_journal { Placement::Journal(None) } else { Placement::Memory });
        }
        Ok((stored, durable))
    }

    /// Writes the message with the recipients for which it goes to the journal.
    #[inline]
    fn write(&mut self, parts: &mut Parts, number: Number, message: &Message<'_>) {
        let most = RECIPIENTS_PER_RECORD_BYTES.max(message.weight() as usize);
        let (mut first, mut count) = (0, 0);
        for (index, (key, delivery)) in self.matches.deliveries(message).enumerate() {
            if let Placement::Journal(_) = self.placements[index] {
                let queue = &parts.state.queues[key];
                Recipient { queue: queue.id, durable: queue.durable, delivery }.put(&mut self.recipients);
                count += 1;
            }
            if count > 0 && (self.recipients.len() >= most || index + 1 == self.placements.len()) {
                let written = parts.store.journal.record_message(number, &self.recipients, count, message);
                for placement in &mut self.placements[first..=index] {
                    if let Placement::Journal(spot) = placement {
                        *spot = Some(written);
                    }
                }
                self.recipients.clear();
                (first, count) = (index + 1, 0);
            }
        }
    }
}

#[cold]
fn log_full_queue(parts: &mut Parts, key: QueueKey) {
    let (now, queue) = (parts.now(), &mut parts.state.queues[key]);
    if queue.quiet_until <= now {
        queue.quiet_until = now + LOG_FULL_QUEUE_EVERY;
        let bytes = queue.bytes();
        parts.report.event(Event::QueueFull { queue: parts.state.queue_name(key).unwrap_or_default(), bytes });
    }
}
