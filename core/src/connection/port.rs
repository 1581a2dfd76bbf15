//! Writes packets to one connection.

use alloc::vec::Vec;

use spinetail_proto_mqtt::{
    QoS,
    server::{Outbound, Outgoing, Reply, TooLarge},
};

use super::{Connection, ConnectionKey, Shared, outbox::Kind};
use crate::{ListenerSettings, Output, clock::Time, journal::Batch, queue::Item};

/// A connection, borrowed with what it takes to write to it.
#[derive(Debug)]
pub(crate) struct Port<'a> {
    pub(super) key: ConnectionKey,
    pub(crate) connection: &'a mut Connection,
    pub(super) listener: &'a ListenerSettings,
    pub(super) shared: &'a mut Shared,
}

impl Port<'_> {
    /// Whether another message fits into its byte credit.
    #[inline]
    pub(crate) fn has_credit(&self) -> bool {
        self.unsent_bytes() < self.credit_bytes()
    }

    #[inline]
    pub(crate) fn credit_bytes(&self) -> usize {
        self.listener.output_bytes_per_turn.max(1)
    }

    /// What counts against that.
    #[inline]
    pub(crate) fn unsent_bytes(&self) -> usize {
        self.connection.outbox.wire.len() + self.connection.outbox.held_bytes(Kind::Delivery)
    }

    /// Has the host call for its output.
    #[inline]
    pub(crate) fn wake(&mut self) {
        self.shared.wake(self.key, self.connection);
    }

    /// Stops its input until the journal has caught up.
    pub(crate) fn stall(&mut self) {
        self.shared.stall(self.key, self.connection);
    }

    /// Lets a link write its frames, which wait for no gate here.
    pub(crate) fn write_raw<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let result = write(&mut self.connection.outbox.wire.copied);
        if !self.connection.outbox.wire.is_empty() {
            self.wake();
        }
        result
    }

    /// Writes a packet of the client's side, in order with the messages.
    pub(crate) fn write_in_turn<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        self.write(Kind::Delivery, Batch::NONE, 0, 0, |_, output| write(&mut output.copied))
    }

    /// Writes one behind all replies.
    pub(crate) fn write_last(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.write(Kind::Reply, Batch::NONE, 0, 0, |_, output| write(&mut output.copied));
    }

    /// Makes room for `size` more bytes in a buffer that a link has taken from its wire.
    pub(crate) fn reserve(&mut self, buffer: &mut Vec<u8>, size: usize) {
        self.shared.pool.grow(buffer, size, self.listener.output_step_bytes);
    }

    /// Sends a reply, in order with the others, once `gate` is synced.
    #[inline(always)]
    pub(crate) fn reply(&mut self, gate: Batch, reply: &Reply<'_>) {
        let acknowledgements = u32::from(matches!(reply, Reply::PubAck { .. }));
        self.write(Kind::Reply, gate, 16, acknowledgements, |outbound, output| {
            outbound.reply(&mut output.copied, reply)
        });
    }

    /// Sends a reply that no later delivery or PINGRESP may overtake.
    pub(crate) fn reply_first(&mut self, gate: Batch, reply: &Reply<'_>) {
        self.reply(gate, reply);
        self.connection.floor = self.connection.outbox.last_gate(Kind::Reply).unwrap_or_default();
    }

    /// Answers a ping without waiting for held acknowledgements.
    pub(crate) fn pong(&mut self) {
        if self.connection.floor > self.shared.synced {
            return self.reply(Batch::NONE, &Reply::PingResp);
        }
        self.write_now(Kind::Reply, 2, |outbound, output| outbound.reply(&mut output.copied, &Reply::PingResp));
    }

    /// Sends a message, in order with the others, once `gate` is synced.
    #[inline(always)]
    pub(crate) fn publish(
        &mut self,
        gate: Batch,
        item: &Item<'_>,
        packet_id: u16,
        dup: bool,
        now: Time,
    ) -> Result<(), TooLarge> {
        self.publish_uncounted(gate, item, packet_id, dup, now)?;
        self.connection.tab.count_sent(1);
        Ok(())
    }

    /// The same for a message that the usage figures leave out.
    #[inline(always)]
    pub(crate) fn publish_uncounted(
        &mut self,
        gate: Batch,
        item: &Item<'_>,
        packet_id: u16,
        dup: bool,
        now: Time,
    ) -> Result<(), TooLarge> {
        let Item { delivery, message, .. } = item;
        let outgoing = Outgoing {
            topic: message.topic,
            properties: message.properties,
            subscription_ids: delivery.tag,
            expiry: message.expiry_left(now),
            payload_len: message.payload.len(),
            qos: delivery.qos,
            retain: delivery.retain,
            dup: dup && delivery.qos > QoS::AtMostOnce,
            packet_id,
        };
        let copied = message.weight() as usize - message.shared.map_or(0, |shared| shared.len());
        self.write(Kind::Delivery, gate.max(self.connection.floor), copied, 0, |outbound, output| {
            outbound.publish_header(&mut output.copied, &outgoing)?;
            match message.shared {
                Some(shared) => output.share(shared.clone()),
                None => output.copied.extend_from_slice(message.payload),
            }
            Ok(())
        })
    }

    /// `size` is about what `write` will copy.
    #[inline(always)]
    fn write<T>(
        &mut self,
        kind: Kind,
        gate: Batch,
        size: usize,
        acknowledgements: u32,
        write: impl FnOnce(&mut Outbound, &mut Output) -> T,
    ) -> T {
        let connection = &mut *self.connection;
        if gate <= self.shared.synced && connection.outbox.last_gate(kind).is_none() {
            return self.write_now(kind, size, write);
        }
        if !core::mem::replace(&mut connection.listed_as_gated, true) {
            self.shared.gated.push(self.key);
        }
        let held = &mut connection.outbox.held.get_or_insert_with(|| self.shared.pool.take_hold())[kind as usize];
        held.add(gate, acknowledgements, |output| write(&mut connection.outbound, output))
    }

    #[inline(always)]
    fn write_now<T>(&mut self, kind: Kind, size: usize, write: impl FnOnce(&mut Outbound, &mut Output) -> T) -> T {
        self.wake();
        let Connection { outbox, outbound, .. } = &mut *self.connection;
        let before = outbox.wire.copied.len();
        if outbox.wire.copied.capacity() - before < size {
            self.shared.pool.grow(&mut outbox.wire.copied, size, self.listener.output_step_bytes);
        }
        let result = write(outbound, &mut outbox.wire);
        if kind == Kind::Reply {
            outbox.reply_bytes = outbox.reply_bytes.saturating_add((outbox.wire.copied.len() - before) as u32);
        }
        result
    }
}
