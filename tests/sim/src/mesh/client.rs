//! The clients of a network. Each connects whenever it should be there and its router serves, and answers at once.

use std::collections::{BTreeMap, BTreeSet};

use spinetail_wire::{Ack, AckKind, Connect, Filter, Publish, ServerPacket, Subscribe, Version};

use crate::{NodeId, PipeFaults, Violation, World, peer::Peer};

/// Each router has one client of each role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Publisher,
    /// A persistent session, with fixed filters.
    Subscriber,
    /// A clean session, which wants the retained values.
    Visitor,
}

impl Role {
    pub(super) const ALL: [Self; 3] = [Self::Publisher, Self::Subscriber, Self::Visitor];
}

/// What a client has heard that matters to the ledger.
#[derive(Debug)]
pub(super) enum Heard {
    Subscribed,
    /// The message with this index is acknowledged, or else refused.
    Answer(usize, bool),
    Message(Publish),
}

pub(super) struct Client {
    pub(super) should_be_there: bool,
    pub(super) peer: Option<Peer>,
    pub(super) is_accepted: bool,
    /// The QoS 2 ids that it has received, and that are not released.
    pub(super) unreleased: BTreeSet<u16>,
    /// The index of the message under each packet id that has no answer.
    pub(super) unanswered: BTreeMap<u16, usize>,
    role: Role,
}

impl Client {
    pub(super) fn new(role: Role) -> Self {
        let (unreleased, unanswered) = Default::default();
        Self { should_be_there: role == Role::Publisher, peer: None, is_accepted: false, unreleased, unanswered, role }
    }

    /// Gives the new connection's pipe.
    pub(super) fn connect(&mut self, world: &mut World, node: NodeId) -> usize {
        let (socket, connect) = (world.dial(node, 0, PipeFaults::default()), Connect::new(format!("{:?}", self.role)));
        let peer = self.peer.insert(Peer::new(format!("{node}'s {:?}", self.role), socket, Version::V5));
        peer.send(world, &if self.role == Role::Subscriber { connect.persistent() } else { connect }.keep_alive(0));
        socket.pipe()
    }

    pub(super) fn hang_up(&mut self, world: &mut World) {
        if let Some(peer) = self.peer.take() {
            world.abort(peer.socket);
        }
        self.is_accepted = false;
        self.unanswered.clear();
    }

    pub(super) fn subscribe<'a>(&mut self, world: &mut World, filters: impl Iterator<Item = &'a str>) {
        if let Some(peer) = &mut self.peer {
            peer.send(world, &Subscribe::new(1, filters.map(|filter| Filter::new(filter, 2))));
        }
    }

    pub(super) fn publish(&mut self, world: &mut World, index: usize, mut publish: Publish) {
        if publish.qos > 0 {
            publish.id = index as u16 + 1;
            self.unanswered.insert(publish.id, index);
        }
        if let Some(peer) = &mut self.peer {
            peer.send(world, &publish);
        }
    }

    /// Reads and answers what has come.
    pub(super) fn serve(&mut self, world: &mut World) -> Result<Vec<Heard>, Violation> {
        let mut heard = Vec::new();
        let Some(peer) = &mut self.peer else { return Ok(heard) };
        peer.flush(world);
        peer.read(world);
        while let Some(packet) = peer.receive(world)? {
            match packet {
                ServerPacket::ConnAck(connack) => {
                    self.is_accepted = connack.reason == 0;
                    self.unreleased.retain(|_| connack.session_present);
                }
                ServerPacket::SubAck(ack) if ack.reasons.iter().all(|reason| *reason == 2) => {
                    heard.push(Heard::Subscribed)
                }
                ServerPacket::Publish(publish) => {
                    if publish.qos > 0 {
                        let kind = if publish.qos == 1 { AckKind::PubAck } else { AckKind::PubRec };
                        peer.send(world, &Ack::new(kind, publish.id));
                    }
                    if publish.qos < 2 || self.unreleased.insert(publish.id) {
                        heard.push(Heard::Message(publish));
                    }
                }
                ServerPacket::Ack(Ack { kind: AckKind::PubRel, id, .. }) => {
                    self.unreleased.remove(&id);
                    peer.send(world, &Ack::new(AckKind::PubComp, id));
                }
                ServerPacket::Ack(Ack { kind, id, reason, .. }) => {
                    if kind == AckKind::PubRec && reason < 0x80 {
                        peer.send(world, &Ack::new(AckKind::PubRel, id));
                    }
                    heard.extend(self.unanswered.remove(&id).map(|index| Heard::Answer(index, reason < 0x80)));
                }
                _ => {}
            }
        }
        Ok(heard)
    }
}
