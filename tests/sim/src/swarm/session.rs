//! A correct MQTT client's side of the protocol: its session state, its resends, and what it answers to each packet.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use spinetail_wire::{Ack, AckKind, Filter, Property, Publish, ServerPacket, Subscribe, Unsubscribe, Version};

use super::{Goal, plan::Profile, stage::Stage};
use crate::{
    model::{Content, GROUPS, Message, MessageId, Tick, WILL_TOPIC},
    peer::Peer,
    trace::{Violation, require},
};

/// One connection, and the state that ends with it.
pub(super) struct Link {
    pub(super) peer: Peer,
    pub(super) clean_start: bool,
    pub(super) accepted: bool,
    /// Answers to deliveries, not yet sent.
    pub(super) acks: Vec<Ack>,
    /// Deliveries on this connection that count against the client's Receive Maximum.
    open_deliveries: BTreeSet<u16>,
    requests: BTreeMap<u16, Tick>,
}

impl Link {
    pub(super) fn new(peer: Peer, clean_start: bool) -> Self {
        Self {
            peer,
            clean_start,
            accepted: false,
            acks: Vec::new(),
            open_deliveries: BTreeSet::new(),
            requests: BTreeMap::new(),
        }
    }

    pub(super) fn send_ack(&mut self, stage: &mut Stage, index: usize) {
        let ack = self.acks.remove(index);
        if ack.kind != AckKind::PubRec {
            self.open_deliveries.remove(&ack.id);
        }
        self.peer.send(&mut stage.world, &ack);
    }
}

struct Outgoing {
    id: u16,
    message: MessageId,
    /// What the router sends next.
    awaits: AckKind,
}

/// The state that outlives a connection.
pub(super) struct Session {
    client: usize,
    /// Messages not yet sent.
    pub(super) backlog: VecDeque<Content>,
    outgoing: Vec<Outgoing>,
    /// QoS 2 deliveries that are not yet released.
    incoming: BTreeSet<u16>,
    /// The profile's filters have been granted.
    subscribed: bool,
}

pub(super) fn properties(message: &Message) -> Vec<Property> {
    let expiry = message.content.expiry_seconds.map(Property::MessageExpiry);
    expiry.into_iter().chain(message.correlation().map(Property::CorrelationData)).collect()
}

impl Session {
    pub(super) fn new(client: usize) -> Self {
        Self { client, backlog: VecDeque::new(), outgoing: Vec::new(), incoming: BTreeSet::new(), subscribed: false }
    }

    /// Whether it waits for nothing.
    pub(super) fn is_settled(&self, link: &Link) -> bool {
        let sent = self.backlog.is_empty() && self.outgoing.is_empty() && link.requests.is_empty();
        link.accepted && sent && self.incoming.is_empty() && link.acks.is_empty()
    }

    /// The lowest, so that a router that remembers an id for too long loses a message.
    fn free_id(&self, link: &Link) -> u16 {
        let taken = |id: &u16| link.requests.contains_key(id) || self.outgoing.iter().any(|open| open.id == *id);
        (1..u16::MAX).find(|id| !taken(id)).unwrap_or(u16::MAX)
    }

    /// Subscribes to the filters, or unsubscribes if they have no QoS.
    pub(super) fn request(&self, stage: &mut Stage, link: &mut Link, changes: &[(&'static str, Option<u8>)]) {
        let id = self.free_id(link);
        link.requests.insert(id, stage.model.request(self.client, changes));
        match changes.iter().map(|(filter, qos)| Some(Filter::new(*filter, (*qos)?))).collect::<Option<Vec<_>>>() {
            Some(filters) => link.peer.send(&mut stage.world, &Subscribe::new(id, filters)),
            None => {
                let filters: Vec<_> = changes.iter().map(|(filter, _)| *filter).collect();
                link.peer.send(&mut stage.world, &Unsubscribe::new(id, &filters));
            }
        }
    }

    /// Sends as much of the backlog as the window allows.
    pub(super) fn publish(&mut self, stage: &mut Stage, link: &mut Link, profile: &Profile) {
        while self.outgoing.len() < profile.window
            && let Some(content) = self.backlog.pop_front()
        {
            let message = stage.model.compose(self.client, content, None);
            let id = if content.qos == 0 { 0 } else { self.free_id(link) };
            transmit(stage, link, message, id, false);
            match content.qos {
                0 if stage.healthy => stage.model.owe(message, 0),
                0 => {}
                1 => self.outgoing.push(Outgoing { id, message, awaits: AckKind::PubAck }),
                _ => self.outgoing.push(Outgoing { id, message, awaits: AckKind::PubRec }),
            }
        }
    }

    pub(super) fn handle(
        &mut self,
        stage: &mut Stage,
        link: &mut Link,
        profile: &Profile,
        packet: ServerPacket,
    ) -> Result<(), Violation> {
        let client = self.client;
        let first = matches!(packet, ServerPacket::ConnAck(_));
        require!(first != link.accepted, "c{client} got {packet:?} out of turn");
        match packet {
            // A router that is short of space may refuse a new persistent session, and then closes.
            ServerPacket::ConnAck(connack)
                if matches!(connack.reason, 0x03 | 0x97) && stage.plan.allowances().refusals && !stage.healthy => {}
            ServerPacket::ConnAck(connack) => {
                require!(connack.reason == 0, "c{client} was refused: {connack:?}");
                let present = (profile.version != Version::V31).then_some(connack.session_present);
                if !stage.model.connected(link.peer.socket.pipe(), present)? {
                    *self = Self { backlog: std::mem::take(&mut self.backlog), ..Self::new(client) };
                }
                link.accepted = true;
                self.resume(stage, link, profile);
            }
            ServerPacket::Publish(publish) => self.handle_publish(stage, link, profile, &publish)?,
            ServerPacket::Ack(ack) => self.handle_ack(stage, link, &ack)?,
            ServerPacket::SubAck(ack) | ServerPacket::UnsubAck(ack) => {
                let request = link.requests.remove(&ack.id);
                let request = request.ok_or_else(|| Violation(format!("c{client} got {ack:?} for no request")))?;
                // A router that is short of space may refuse a subscription, which then stays in doubt.
                if ack.reasons.iter().all(|reason| *reason < 0x80) {
                    stage.model.request_acknowledged(client, request);
                    self.subscribed = true;
                } else {
                    require!(stage.plan.allowances().refusals && !stage.healthy, "c{client} was refused: {ack:?}");
                }
            }
            ServerPacket::PingResp => {}
            ServerPacket::Disconnect(disconnect) => {
                let accused = matches!(disconnect.reason, 0x81 | 0x82 | 0x93 | 0x94 | 0x95);
                require!(!accused, "c{client} kept to the protocol and got {disconnect:?}");
            }
        }
        Ok(())
    }

    fn resume(&mut self, stage: &mut Stage, link: &mut Link, profile: &Profile) {
        for open in &self.outgoing {
            match open.awaits {
                AckKind::PubComp => link.peer.send(&mut stage.world, &Ack::new(AckKind::PubRel, open.id)),
                _ => transmit(stage, link, open.message, open.id, true),
            }
        }
        if !self.subscribed && !profile.filters.is_empty() {
            let changes: Vec<_> = profile.filters.iter().map(|(filter, qos)| (*filter, Some(*qos))).collect();
            self.request(stage, link, &changes);
        }
    }

    fn handle_publish(
        &mut self,
        stage: &mut Stage,
        link: &mut Link,
        profile: &Profile,
        publish: &Publish,
    ) -> Result<(), Violation> {
        let client = self.client;
        if publish.qos > 0 {
            require!(link.open_deliveries.insert(publish.id), "c{client} got {publish:?} under an id that is in use");
            let announced = if profile.version == Version::V5 { profile.receive_maximum } else { u16::MAX };
            require!(link.open_deliveries.len() <= announced.into(), "c{client} got more than its Receive Maximum");
            link.acks.push(Ack::new(if publish.qos == 1 { AckKind::PubAck } else { AckKind::PubRec }, publish.id));
        }
        if publish.qos == 2 && !self.incoming.insert(publish.id) {
            require!(publish.dup, "c{client} got {publish:?} as new, under an id that is not released");
            return Ok(());
        }
        stage.coverage.reach(match publish {
            Publish { retain: true, .. } => Goal::RetainedDelivered,
            Publish { dup: true, .. } => Goal::Resent,
            Publish { topic, .. } if topic == WILL_TOPIC => Goal::WillDelivered,
            Publish { topic, .. } if GROUPS.iter().any(|group| group.1 == topic) => Goal::SharedDelivered,
            _ => Goal::Delivered,
        });
        stage.model.deliver(link.peer.socket.pipe(), profile.version, publish)
    }

    fn handle_ack(&mut self, stage: &mut Stage, link: &mut Link, ack: &Ack) -> Result<(), Violation> {
        let client = self.client;
        if ack.kind == AckKind::PubRel {
            self.incoming.remove(&ack.id);
            link.acks.push(Ack::new(AckKind::PubComp, ack.id));
            return Ok(());
        }
        // PUBACK and PUBREC keep the order of the publishes.
        let candidate = |open: &Outgoing| match ack.kind {
            AckKind::PubComp => open.id == ack.id,
            _ => open.awaits != AckKind::PubComp,
        };
        let index = self.outgoing.iter().position(candidate);
        let Some(index) = index.filter(|i| (self.outgoing[*i].id, self.outgoing[*i].awaits) == (ack.id, ack.kind))
        else {
            return Err(Violation(format!("c{client} got {ack:?} out of order, or for nothing that it sent")));
        };
        if ack.kind != AckKind::PubComp {
            let accepted = ack.reason < 0x80;
            require!(accepted || !stage.healthy, "c{client} is still refused long after the last fault: {ack:?}");
            stage.coverage.reach(if accepted { Goal::Acknowledged } else { Goal::Refused });
            stage.model.acknowledged(self.outgoing[index].message, accepted)?;
        }
        if ack.kind == AckKind::PubRec && ack.reason < 0x80 {
            self.outgoing[index].awaits = AckKind::PubComp;
            link.peer.send(&mut stage.world, &Ack::new(AckKind::PubRel, ack.id));
        } else {
            self.outgoing.remove(index);
        }
        Ok(())
    }
}

fn transmit(stage: &mut Stage, link: &mut Link, message: MessageId, id: u16, dup: bool) {
    stage.model.send(message);
    let message = stage.model.message(message);
    let Content { topic, qos, retain, .. } = message.content;
    let (payload, properties) = (message.payload(), properties(message));
    link.peer.send(&mut stage.world, &Publish { topic: topic.into(), payload, qos, id, retain, dup, properties });
}
