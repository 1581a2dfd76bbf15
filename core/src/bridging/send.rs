//! What a bridge sends. A message leaves its queue only when the remote has acknowledged it or refused it for good.

use alloc::{format, vec::Vec};
use core::time::Duration;

use spinetail_proto_mqtt::{QoS, ReasonCode, Version, server::Reply};

use super::{Body, Wire, keeps_flags, subscribe::subscribe, topics};
use crate::{
    Direction, DropReason, Event,
    broker::{Parts, exit, trim},
    clock::seconds,
    connection::ConnectionKey,
    journal::{Batch, Carried, Entry},
    message::{Delivery, Message},
    queue::{Head, Item},
    session::{Awaiting, Parcel},
    timer::Timer,
};

/// A window that holds this many bytes is full.
const MAX_BODY_BYTES: usize = 8 << 20;
/// An MQTT 3 remote cannot announce its limit. With 20 QoS 2 exchanges open, Mosquitto by default acknowledges any further
/// message and drops it.
const MAX_EXCHANGES_IN_MQTT_3: usize = 10;
const QUOTA_PAUSE: Duration = Duration::from_secs(1);

impl Wire {
    /// Keeps a message of the window, to be sent, and perhaps sent again or put aside.
    pub(super) fn keep(&mut self, packet_id: u16, item: &Item<'_>, is_repeat: bool) {
        self.body_bytes += item.message.weight() as usize;
        self.bodies
            .insert(packet_id, Body { parcel: Parcel::new(item.delivery, &item.message, item.gate, None), is_repeat });
    }

    fn take_body(&mut self, packet_id: u16) -> Option<Body> {
        let body = self.bodies.remove(&packet_id)?;
        self.body_bytes -= body.parcel.item().message.weight() as usize;
        Some(body)
    }
}

/// A bridge with its connection.
struct Sender<'a> {
    parts: &'a mut Parts,
    index: usize,
    connection: ConnectionKey,
    /// For a topic's name at the remote.
    topic: Vec<u8>,
}

/// Fills the connection's output, as far as its credit and the remote's limits allow.
pub(crate) fn serve(parts: &mut Parts, index: usize, connection: ConnectionKey) {
    Sender { parts, index, connection, topic: Vec::new() }.serve();
}

impl Sender<'_> {
    fn wire(&mut self) -> Option<&mut Wire> {
        self.parts.bridges[self.index].wire.as_deref_mut().filter(|wire| wire.terms.is_some())
    }

    fn serve(&mut self) -> Option<()> {
        let (now, key, enabled) =
            (self.parts.now(), self.parts.bridges[self.index].key, self.parts.bridges[self.index].dialler.enabled);
        if self.wire()?.next_ping.is_some_and(|at| at <= now) {
            ping(self.parts, self.index, self.connection);
        }
        if enabled {
            subscribe(self.parts, self.index, self.connection, Direction::In);
            trim(self.parts, key);
            if self.read_window().is_some() && self.is_worth_filling()? {
                while self.send_one().is_some() {}
            }
            trim(self.parts, key);
        }
        let timeout = self.parts.settings.bridges[self.index].delivery_timeout;
        let wire = self.wire()?;
        let end = if wire.is_waiting() { Some(wire.progress + timeout) } else { (!enabled).then_some(now) };
        let next = [end, wire.next_ping, wire.quota_wait.filter(|at| *at > now)].into_iter().flatten().min()?;
        self.parts.timers.advance(Timer::Connection(self.connection), next);
        Some(())
    }

    /// Answers come one by one. A write for each would cost both ends more than the message does.
    fn is_worth_filling(&mut self) -> Option<bool> {
        let limit = usize::from(self.parts.connections[self.connection].window_limit);
        Some(self.wire()?.awaited.len() < limit - limit / 8)
    }

    /// Reads the messages that an earlier connection left in the window. `None` until all are there.
    fn read_window(&mut self) -> Option<()> {
        let (bridge, queues) = (&mut self.parts.bridges[self.index], &mut self.parts.state.queues);
        let wire = bridge.wire.as_mut()?;
        while let Some(&(packet_id, number)) = wire.unread.front() {
            match queues.head(bridge.key, &mut self.parts.store.journal) {
                _ if !queues[bridge.key].backlog.is_live(number) => {}
                Head::OnDisk(first) if first <= number => return None,
                Head::Ready(first) if first <= number => {
                    if first == number {
                        wire.keep(packet_id, &queues.item(bridge.key, first)?, true);
                    }
                    queues.pop(bridge.key, first);
                    continue;
                }
                _ => {}
            }
            wire.unread.pop_front();
        }
        Some(())
    }

    /// Sends the next message, or puts it aside. `None` if there is none, or no room for it.
    fn send_one(&mut self) -> Option<()> {
        let (now, port) = (self.parts.now(), self.parts.connections.port(self.connection));
        let bridge = &mut self.parts.bridges[self.index];
        let wire = bridge.wire.as_mut()?;
        let is_single = bridge.blame.is_careful() || wire.quota_wait.is_some();
        let limit = if is_single { 1 } else { port.connection.window_limit.into() };
        if !port.has_credit() || wire.awaited.len() >= limit || wire.quota_wait.is_some_and(|at| now < at) {
            return None;
        }
        if wire.exchanges.len() >= MAX_EXCHANGES_IN_MQTT_3 && wire.terms?.version != Version::V5 {
            return None;
        }
        let first_willing = wire.unsent.iter().position(|id| !bridge.blame.yields(*id));
        if first_willing.is_none() && self.send_new().is_some() {
            return Some(());
        }
        let key = self.parts.bridges[self.index].key;
        let is_reading = self.parts.state.queues[key].reading != crate::queue::Reading::No;
        let packet_id = self.wire()?.unsent.remove(first_willing.or((!is_reading).then_some(0))?)?;
        self.transmit(packet_id);
        Some(())
    }

    /// Takes a message into the window, and sends it: a retained value that was missed, once the backlog before it is
    /// out, or else the queue's next.
    fn send_new(&mut self) -> Option<()> {
        let Parts { state, store, bridges, report, .. } = &mut *self.parts;
        let (now, key) = (store.journal.now(), bridges[self.index].key);
        let (wire, session) = (bridges[self.index].wire.as_mut()?, state.sessions.get_mut(key)?);
        if wire.body_bytes >= MAX_BODY_BYTES || !session.window.has_room(u16::MAX - 1) {
            return None;
        }
        let (head, queue) = (state.queues.head(key, &mut store.journal), state.queues[key].id);
        if head.number().is_none_or(|number| number >= wire.backlog_end) {
            if let Some(topic) = state.bridged.get(&key).and_then(|stored| stored.missed.first()).cloned() {
                return self.send_missed(&topic);
            }
            if !wire.subscribing.has_asked(Direction::Both) {
                // Only now, or the remote's retained values would undo the changes that were waiting here.
                subscribe(self.parts, self.index, self.connection, Direction::Both);
                return Some(());
            }
        }
        let Head::Ready(number) = head else { return None };
        let item = state.queues.item(key, number)?;
        let (stored, weight, qos) = (item.stored, item.message.weight(), item.delivery.qos.min(wire.terms?.max_qos));
        if item.message.is_expired(now) {
            report.dropped(DropReason::Expired, 1);
            state.queues.pop(key, number);
            stored.then(|| state.queues.consume(key, number, weight, &mut store.journal));
            return Some(());
        }
        // A QoS 0 message has no packet id, and is kept under 0 for the moment that it is sent.
        let packet_id = if stored { session.window.free_id() } else { 0 };
        wire.keep(packet_id, &Item { delivery: Delivery { qos, ..item.delivery }, ..item }, false);
        state.queues.pop(key, number);
        if stored {
            self.parts.note(&Entry::Send { queue, packet_id, qos, carried: Carried::Queued { number, weight } });
        }
        self.transmit(packet_id);
        Some(())
    }

    fn send_missed(&mut self, topic: &[u8]) -> Option<()> {
        let Parts { state, store, bridges, .. } = &mut *self.parts;
        let (key, now) = (bridges[self.index].key, store.journal.now());
        let (queue, wire) = (state.queues[key].id, bridges[self.index].wire.as_mut()?);
        let (value, mut packet_id) = (state.retained.get(topic), None);
        // A change since the connection began is in the queue.
        if value.is_none_or(|value| value.number < wire.backlog_end) {
            let deletion = Message::bare(QoS::AtLeastOnce, now, topic, &[]);
            let message = value.filter(|value| !value.is_deletion()).map_or(deletion, |value| value.message.view());
            let delivery = Delivery { qos: QoS::AtLeastOnce.min(wire.terms?.max_qos), retain: true, tag: &[] };
            let id = *packet_id.insert(state.sessions.get_mut(key)?.window.free_id());
            let parcel = Parcel::new(delivery, &message, Batch::NONE, None);
            wire.keep(id, &parcel.item(), false);
            self.parts.note(&Entry::Send {
                queue,
                packet_id: id,
                qos: QoS::AtLeastOnce,
                carried: parcel.item().into(),
            });
        }
        self.parts.note(&Entry::Missed { queue, topic, is_missed: false });
        packet_id.into_iter().for_each(|packet_id| self.transmit(packet_id));
        Some(())
    }

    /// Writes a message of the window, under its name at the remote, or else puts it aside.
    fn transmit(&mut self, packet_id: u16) {
        match self.write(packet_id) {
            Ok(QoS::AtMostOnce) => finish(self.parts, self.index, packet_id),
            Ok(_) => {}
            Err(reason) => put_aside(self.parts, self.index, packet_id, reason),
        }
    }

    fn write(&mut self, packet_id: u16) -> Result<QoS, &'static str> {
        const DAMAGED: &str = "it could not be read";
        let Parts { state, store, bridges, connections, settings, report, .. } = &mut *self.parts;
        let (now, bridge, settings) = (store.journal.now(), &mut bridges[self.index], &settings.bridges[self.index]);
        let (wire, session) = bridge.wire.as_mut().zip(state.sessions.get_mut(bridge.key)).ok_or(DAMAGED)?;
        wire.expect_answer(now);
        let (terms, body) = wire.terms.zip(wire.bodies.get(&packet_id)).ok_or(DAMAGED)?;
        if bridge.blame.is_guilty(packet_id) {
            return Err("the remote closes the connection whenever it is sent");
        }
        let mut item = body.parcel.item();
        topics::map(settings, Direction::Out, item.message.topic, &mut self.topic)
            .ok_or("none of the bridge's topics maps it")?;
        item.message.topic = &self.topic;
        item.delivery.retain &= terms.retain_available;
        item.delivery.qos = item.delivery.qos.min(terms.max_qos);
        if item.delivery.qos == QoS::ExactlyOnce && !body.is_repeat {
            session.gate = store.journal.gate();
        }
        let (qos, gate) = (
            item.delivery.qos,
            if item.delivery.qos == QoS::ExactlyOnce { session.gate.max(item.gate) } else { item.gate },
        );
        connections
            .port(self.connection)
            .publish(gate, &item, packet_id, body.is_repeat, now)
            .map_err(|_| "it is larger than the remote's maximum packet size")?;
        report.counters.sent += 1;

        let is_subscribed = |filter: &str| spinetail_proto_mqtt::topic::matches(filter.as_bytes(), &self.topic);
        let mut filters = state
            .bridged
            .get(&bridge.key)
            .into_iter()
            .flat_map(|stored| stored.subscribed.keys())
            .chain(wire.subscribing.filters());
        if !keeps_flags(bridge.dialect) && !body.is_repeat && filters.any(|filter| is_subscribed(filter)) {
            bridge.echoes.expect(&self.topic, item.message.payload, now);
        }
        if qos > QoS::AtMostOnce {
            wire.awaited.push_back(packet_id);
            wire.exchanges.extend((qos == QoS::ExactlyOnce).then_some(packet_id));
        }
        Ok(qos)
    }
}

pub(super) fn ping(parts: &mut Parts, index: usize, connection: ConnectionKey) {
    let (now, Some(wire)) = (parts.store.journal.now(), &mut parts.bridges[index].wire) else { return };
    parts.connections.port(connection).write_raw(|out| wire.client.ping(out));
    (wire.pings, wire.pinged) = (wire.pings + 1, now);
    wire.next_ping =
        wire.terms.filter(|terms| terms.keep_alive > 0).map(|terms| now + seconds(terms.keep_alive.into()) * 3 / 4);
}

/// The message has left the window for good.
fn finish(parts: &mut Parts, index: usize, packet_id: u16) {
    let bridge = &mut parts.bridges[index];
    bridge.wire.as_mut().and_then(|wire| wire.take_body(packet_id));
    bridge.blame.forget(packet_id);
    if packet_id != 0 {
        let queue = parts.state.queues[bridge.key].id;
        parts.note(&Entry::Done { queue, packet_id });
    }
}

/// Moves a message that cannot cross to the bridge's dead-letter queue.
fn put_aside(parts: &mut Parts, index: usize, packet_id: u16, reason: &str) {
    let (bridge, name) = (&mut parts.bridges[index], parts.settings.bridges[index].name.clone());
    match bridge.wire.as_mut().and_then(|wire| wire.take_body(packet_id)) {
        Some(_) if packet_id == 0 => parts.report.dropped(DropReason::Rejected, 1),
        Some(Body { parcel, .. }) => {
            let (item, queue) = (parcel.item(), format!("dead$bridge${name}"));
            let key = exit::dead_letters(parts, &queue);
            exit::store_as(parts, key, Delivery { tag: reason.as_bytes(), ..item.delivery }, &item.message);
            parts.report.repeated(Event::DeadLetter { queue, cause: reason.into() }, parts.now());
        }
        None => parts.state.queues.lost.push((parts.state.queues[bridge.key].id, 1)),
    }
    finish(parts, index, packet_id);
}

/// Handles a PUBACK, PUBREC or PUBCOMP, which is the one that `answers` waits for.
pub(super) fn answered(
    parts: &mut Parts,
    index: usize,
    connection: ConnectionKey,
    packet_id: u16,
    answers: Awaiting,
    reason: ReasonCode,
) -> Option<()> {
    let (now, bridge) = (parts.store.journal.now(), &mut parts.bridges[index]);
    let (key, wire) = (bridge.key, bridge.wire.as_mut()?);
    let (queue, session) = (parts.state.queues[key].id, parts.state.sessions.get(key)?);
    let release = |reason| Reply::PubRel { packet_id, reason };
    // A QoS 2 message goes at QoS 1 to a remote that has come to take no more.
    let is_expected = |(_, awaiting): &(usize, Awaiting)| {
        *awaiting == answers || (*awaiting, answers) == (Awaiting::Rec, Awaiting::Ack)
    };
    let Some((place, _)) = session.window.find(packet_id).filter(is_expected) else {
        if answers == Awaiting::Rec && !reason.is_failure() {
            let known = session.window.find(packet_id).is_some();
            parts.connections.port(connection).reply(
                session.gate,
                &release(if known { ReasonCode::SUCCESS } else { ReasonCode::PACKET_IDENTIFIER_NOT_FOUND }),
            );
        }
        return None;
    };
    let turn = wire.awaited.iter().position(|id| *id == packet_id);
    // An answer to a later packet does not excuse the oldest.
    if turn == Some(0) {
        wire.progress = now;
    }
    turn.and_then(|turn| wire.awaited.remove(turn));
    wire.exchanges.remove(&packet_id);
    bridge.blame.answered(packet_id);
    parts.connections.port(connection).wake();

    // Some brokers answer so when a QoS 2 message that they have is repeated.
    let is_in_use = reason == ReasonCode::PACKET_IDENTIFIER_IN_USE;
    let has_it = is_in_use && answers == Awaiting::Rec && wire.bodies.get(&packet_id).is_none_or(|body| body.is_repeat);
    if reason == ReasonCode::QUOTA_EXCEEDED || is_in_use && !has_it {
        let body = turn.and(wire.bodies.get_mut(&packet_id))?;
        (body.is_repeat, wire.quota_wait) = (false, Some(now + QUOTA_PAUSE));
        let later = wire.unsent.partition_point(|id| session.window.find(*id).is_some_and(|(other, _)| other < place));
        wire.unsent.insert(later, packet_id);
        if is_in_use {
            // The id is left from an exchange that this store never knew.
            parts.connections.port(connection).reply(session.gate, &release(ReasonCode::SUCCESS));
        }
        return Some(());
    }
    if turn.is_none() {
        // It answers what an earlier connection sent.
        if reason.is_failure() && !has_it {
            return None;
        }
        wire.unsent.retain(|id| *id != packet_id);
    }
    wire.has_delivered = true;
    wire.quota_wait.take_if(|at| *at <= now);
    match answers {
        _ if reason.is_failure() && !has_it => {
            put_aside(parts, index, packet_id, &format!("the remote refused it: {reason}"))
        }
        Awaiting::Ack | Awaiting::Comp => finish(parts, index, packet_id),
        Awaiting::Rec => {
            wire.take_body(packet_id);
            wire.expect_answer(now);
            wire.awaited.push_back(packet_id);
            wire.exchanges.insert(packet_id);
            parts.note(&Entry::Received { queue, packet_id });
            parts.sync_session(key);
            let gate = parts.state.sessions.get(key)?.gate;
            parts.connections.port(connection).reply(gate, &release(ReasonCode::SUCCESS));
        }
    }
    Some(())
}
