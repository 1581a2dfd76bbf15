//! What a retained message does to the retained values.

use core::time::Duration;

use spinetail_proto_mqtt::QoS;

use super::Parts;
use crate::{
    journal::Entry,
    linking,
    message::{Message, Number},
    network::PeerKey,
    timer::Timer,
    topics::Holder,
};

/// How long retained QoS 0 values gather before they are written.
pub(crate) const COALESCE: Duration = Duration::from_secs(1);

/// A message's claim to be its topic's value.
#[derive(Clone, Debug)]
pub(super) struct Claim {
    pub(super) clock: u64,
    holder: Holder<PeerKey>,
}

impl Claim {
    /// For a message that is published on this router, and is `pinned` to it if it was addressed to it.
    pub(super) fn here(parts: &mut Parts, pinned: bool) -> Self {
        let clock = parts.state.retained.tick(parts.store.journal.stamp().moment.wall_ms());
        Self { clock, holder: if pinned { Holder::Pinned } else { Holder::Own } }
    }

    /// For another router's value, unless a later one is held.
    pub(super) fn from_router(parts: &mut Parts, origin: PeerKey, clock: u64, topic: &[u8]) -> Option<Self> {
        let (retained, network) = (&mut parts.state.retained, &parts.state.network);
        retained.witness(clock);
        retained
            .is_later(topic, clock, &network[origin].name, &network.name)
            .then_some(Self { clock, holder: Holder::Copy(origin) })
    }

    /// Makes the message the value. One at QoS 0 is written later, with whatever has replaced it by then.
    pub(super) fn keep(self, parts: &mut Parts, number: Number, message: &Message<'_>) {
        let is_unsynced = message.qos == QoS::AtMostOnce;
        if !has_place(parts, message) {
            return;
        }
        let state = &mut parts.state;
        let (mut clock, mut message) = (self.clock, *message);
        if matches!(self.holder, Holder::Copy(_)) && !state.subscriptions.is_wanted_by_a_session(message.topic) {
            // Nothing would keep a copy up to date, so it only ends the value that it overtakes.
            if state.retained.get(message.topic).is_none() {
                return;
            }
            (clock, message.payload, message.shared) = (0, &[], None);
        }
        let holder = self.holder.map(|origin| &*state.network[*origin].name);
        state.retained.set(number, clock, &holder, &message);
        if is_unsynced {
            state.retained.save_later(message.topic);
            parts.timers.advance(Timer::SaveRetained, parts.now() + COALESCE);
            if self.holder == Holder::Own {
                linking::resend_later(parts);
            }
        } else {
            parts.store.journal.record(&Entry::Retain { number, clock, holder, message });
        }
        if let Some(expires) = parts.state.retained.next_expiry() {
            parts.timers.advance(Timer::ExpireRetained, expires + Duration::from_millis(1));
        }
    }
}

/// Whether the message can become a value. One at QoS 0 cannot be refused as a whole, so only its value is, and counted.
pub(super) fn has_place(parts: &mut Parts, message: &Message<'_>) -> bool {
    // A store that is full still lets a value be replaced by one that is no larger.
    let grows = || !message.payload.is_empty() && message.weight() > parts.state.retained.weight(message.topic);
    let is_refused = message.qos == QoS::AtMostOnce
        && !parts.store.has_room(message.weight().into())
        && grows()
        && !fits(parts, message);
    parts.report.counters.refused += u64::from(is_refused);
    !is_refused
}

/// Whether the store can take a message's retained value and packet id. Deleting a value always fits.
pub(super) fn fits(parts: &mut Parts, message: &Message<'_>) -> bool {
    let bytes = if message.retain && !message.payload.is_empty() { message.weight() } else { 0 };
    parts.store.admits(bytes.into(), &parts.state.queues, &mut parts.report)
}
