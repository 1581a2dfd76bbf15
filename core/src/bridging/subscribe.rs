//! Keeps a bridge's subscriptions at the remote in step with its topics, and tells their retained values from news.

use alloc::{
    boxed::Box,
    collections::{BTreeMap, BTreeSet},
    format,
    vec::Vec,
};
use core::mem;

use spinetail_proto_mqtt::{QoS, ReasonCode, RetainHandling, SubscriptionOptions, client::Dialect};

use super::{send, topics};
use crate::{Direction, Event, broker::Parts, connection::ConnectionKey, journal::Entry};

#[derive(Debug)]
struct Change {
    filter: Box<str>,
    /// `None` ends the subscription.
    qos: Option<QoS>,
    /// The remote is expected to send its retained values.
    replays: bool,
}

/// The subscribing of one connection.
#[derive(Debug, Default)]
pub(super) struct Subscribing {
    /// By packet id.
    unanswered: BTreeMap<u16, Change>,
    /// For the topics that only come in, and for those that cross both ways.
    asked: [bool; 2],
    /// Nothing marks the end of a subscription's retained values, so a round trip with none of them has to. This many
    /// pings are to be answered until the current one is over.
    replay_pings: u32,
    replay_goes_on: bool,
    replayed: BTreeSet<Box<[u8]>>,
    /// By their names here: the values that have changed here too late for the remote's replay to show it.
    overtaken: BTreeSet<Box<[u8]>>,
}

impl Subscribing {
    pub(super) fn is_waiting(&self) -> bool {
        !self.unanswered.is_empty()
    }

    pub(super) fn has_asked(&self, direction: Direction) -> bool {
        self.asked[usize::from(direction == Direction::Both)]
    }

    /// The filters that the remote has yet to answer for.
    pub(super) fn filters(&self) -> impl Iterator<Item = &Box<str>> {
        self.unanswered.values().map(|change| &change.filter)
    }

    /// Whether a retained message on this topic may be a subscription's first value. A topic has only one.
    pub(super) fn is_replay(&mut self, topic: &[u8]) -> bool {
        let is_due = self.replay_pings > 0 || self.unanswered.values().any(|change| change.replays);
        let is_replay = is_due && self.replayed.insert(topic.into());
        self.replay_goes_on |= is_replay;
        is_replay
    }

    pub(super) fn is_overtaken(&self, topic: &[u8]) -> bool {
        self.overtaken.contains(topic)
    }

    fn is_over(&self) -> bool {
        self.asked == [true; 2] && self.unanswered.is_empty() && self.replay_pings == 0
    }

    fn tidy(&mut self) {
        if self.is_over() {
            (self.replayed, self.overtaken) = Default::default();
        }
    }
}

/// A retained message has been queued for the bridge.
pub(crate) fn value_queued(parts: &mut Parts, index: usize, topic: &[u8]) {
    if let Some(wire) = parts.bridges.get_mut(index).and_then(|bridge| bridge.wire.as_mut())
        && wire.terms.is_some()
        && !wire.subscribing.is_over()
    {
        wire.subscribing.overtaken.insert(topic.into());
    }
}

/// Brings the remote's subscriptions into step for the topics of one direction, once for each connection.
pub(super) fn subscribe(parts: &mut Parts, index: usize, connection: ConnectionKey, direction: Direction) {
    let Parts { state, store, bridges, connections, settings, .. } = parts;
    let (bridge, settings) = (&mut bridges[index], &settings.bridges[index]);
    let Some((wire, session)) = bridge.wire.as_mut().zip(state.sessions.get_mut(bridge.key)) else { return };
    if mem::replace(&mut wire.subscribing.asked[usize::from(direction == Direction::Both)], true) {
        return;
    }
    let (only_in, both) =
        (topics::remote_filters(settings, Direction::In), topics::remote_filters(settings, Direction::Both));
    let had = &state.bridged.entry(bridge.key).or_default().subscribed;
    let is_stale =
        |filter: &str| direction == Direction::In && !only_in.contains_key(filter) && !both.contains_key(filter);
    let stale = had.keys().filter(|filter| is_stale(filter));
    let mut changes: Vec<_> =
        stale.map(|filter| Change { filter: filter.clone(), qos: None, replays: false }).collect();
    for (filter, qos) in if direction == Direction::Both { &both } else { &only_in } {
        let old = had.get(filter.as_str());
        if old != Some(qos) || !bridge.confirmed.contains(filter.as_str()) {
            let replays = old.is_none() || bridge.dialect != Dialect::V5;
            changes.push(Change { filter: filter.as_str().into(), qos: Some(*qos), replays });
        }
    }
    // One packet for each, since some services close on a packet with many.
    for change in changes {
        let (packet_id, filter) = (session.window.spend_id(), &*change.filter);
        let written = connections.port(connection).write_in_turn(|out| match change.qos {
            Some(qos) => {
                let options = SubscriptionOptions {
                    qos,
                    no_local: true,
                    retain_as_published: true,
                    retain_handling: RetainHandling::IfNew,
                };
                wire.client.subscribe(packet_id, &[(filter, options)], out)
            }
            None => wire.client.unsubscribe(packet_id, &[filter], out),
        });
        if written.is_ok() {
            wire.expect_answer(store.journal.now());
            wire.subscribing.unanswered.insert(packet_id, change);
        }
    }
}

/// Handles a SUBACK or an UNSUBACK.
pub(super) fn answered(parts: &mut Parts, index: usize, connection: ConnectionKey, packet_id: u16, code: ReasonCode) {
    let (now, bridge) = (parts.store.journal.now(), &mut parts.bridges[index]);
    let Some(wire) = &mut bridge.wire else { return };
    let Some(Change { filter, qos, replays }) = wire.subscribing.unanswered.remove(&packet_id) else { return };
    wire.progress = now;
    // A quiesced bridge may have been waiting for only this.
    parts.connections.port(connection).wake();
    if code.is_failure() {
        let cause =
            bridge.dialler.last_error.insert(format!("the remote refused the subscription {filter:?}: {code}")).clone();
        return parts.report.event(Event::BridgeRefused { bridge: parts.settings.bridges[index].name.clone(), cause });
    }
    bridge.confirmed.insert(filter.clone());
    let queue = parts.state.queues[bridge.key].id;
    parts.commit(&Entry::Subscribed { queue, filter: &filter, qos });
    if replays {
        await_replay(parts, index, connection);
    }
}

fn await_replay(parts: &mut Parts, index: usize, connection: ConnectionKey) {
    send::ping(parts, index, connection);
    if let Some(wire) = &mut parts.bridges[index].wire {
        (wire.subscribing.replay_pings, wire.subscribing.replay_goes_on) = (wire.pings, false);
    }
}

/// Handles a PINGRESP.
pub(super) fn ponged(parts: &mut Parts, index: usize, connection: ConnectionKey) {
    let (now, bridge) = (parts.now(), &mut parts.bridges[index]);
    let Some(wire) = &mut bridge.wire else { return };
    let subscribing = &mut wire.subscribing;
    if wire.pings == 1 {
        bridge.round_trip_ms = Some(now.since(wire.pinged).as_millis() as u64);
    }
    wire.pings = wire.pings.saturating_sub(1);
    if subscribing.replay_pings == 1 && subscribing.replay_goes_on {
        return await_replay(parts, index, connection);
    }
    subscribing.replay_pings = subscribing.replay_pings.saturating_sub(1);
    subscribing.tidy();
}
