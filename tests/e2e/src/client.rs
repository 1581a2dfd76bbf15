//! An accepted client that runs whole exchanges. When one of its methods returns, the broker has acted on it.

use std::net::{Shutdown, SocketAddr};
use std::ops::{Deref, DerefMut};

use spinetail_wire::{
    Ack, AckKind, ConnAck, Connect, Disconnect, Encode, Filter, PingReq, Publish, ServerPacket, Subscribe, Unsubscribe,
    Version, find_property,
};

use crate::Connection;

/// A connected client. Its [`Connection`] is there for single packets.
#[derive(Debug)]
pub struct Client {
    connection: Connection,
    connack: ConnAck,
    last_id: u16,
}

impl Deref for Client {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl DerefMut for Client {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }
}

impl Client {
    /// Connects, and must be accepted.
    #[track_caller]
    pub fn connect(address: SocketAddr, version: Version, connect: Connect) -> Self {
        let mut connection = Connection::open(address, version);
        let connack = connection.handshake(connect);
        assert_eq!(connack.reason, 0, "the {version:?} client was refused");
        Self { connection, connack, last_id: 0 }
    }

    /// How it was accepted.
    pub fn connack(&self) -> &ConnAck {
        &self.connack
    }

    /// Identifiers below 1000 are left for tests that choose their own.
    fn next_id(&mut self) -> u16 {
        self.last_id = self.last_id.wrapping_add(1).max(1000);
        self.last_id
    }

    /// Subscribes to one filter, which must be granted at `qos`.
    #[track_caller]
    pub fn subscribe(&mut self, filter: &str, qos: u8) {
        self.subscribe_to(Filter::new(filter, qos));
    }

    /// [`subscribe`](Self::subscribe), for a chain of calls.
    #[track_caller]
    pub fn subscribed(mut self, filter: &str, qos: u8) -> Self {
        self.subscribe(filter, qos);
        self
    }

    /// Subscribes to one filter with options.
    #[track_caller]
    pub fn subscribe_to(&mut self, filter: Filter) {
        let (id, qos) = (self.next_id(), filter.options & 3);
        assert_eq!(self.request(Subscribe::new(id, [filter])), [qos]);
    }

    /// Sends a SUBSCRIBE, and returns the codes of its SUBACK.
    #[track_caller]
    pub fn request(&mut self, subscribe: Subscribe) -> Vec<u8> {
        self.send(&subscribe);
        match self.packet_where(|packet| matches!(packet, ServerPacket::SubAck(_))) {
            ServerPacket::SubAck(suback) if suback.id == subscribe.id => suback.reasons,
            other => panic!("{subscribe:?} was answered with {other:?}"),
        }
    }

    /// Unsubscribes, and returns the codes of the UNSUBACK.
    #[track_caller]
    pub fn unsubscribe(&mut self, filters: &[&str]) -> Vec<u8> {
        let id = self.next_id();
        self.send(Unsubscribe::new(id, filters));
        match self.packet_where(|packet| matches!(packet, ServerPacket::UnsubAck(_))) {
            ServerPacket::UnsubAck(unsuback) if unsuback.id == id => unsuback.reasons,
            other => panic!("UNSUBSCRIBE {id} was answered with {other:?}"),
        }
    }

    /// Publishes a message, which must be accepted.
    #[track_caller]
    pub fn publish(&mut self, publish: Publish) {
        self.publish_all([publish]);
    }

    /// Publishes messages, many at a time. All must be accepted, and acknowledged in order.
    #[track_caller]
    pub fn publish_all(&mut self, messages: impl IntoIterator<Item = Publish>) {
        let window = find_property!(self.connack, ReceiveMaximum).unwrap_or(u16::MAX).min(200);
        let mut messages = messages.into_iter().peekable();
        while messages.peek().is_some() {
            let batch: Vec<_> = messages.by_ref().take(window.into()).map(|each| each.id(self.next_id())).collect();
            let bytes = batch.iter().map(|each| each.encode(self.version())).collect::<Vec<_>>().concat();
            self.send(bytes);
            for publish in batch.iter().filter(|each| each.qos > 0) {
                self.expect_ack(first_answer(publish), publish.id);
            }
            for publish in batch.iter().filter(|each| each.qos == 2) {
                self.send(Ack::new(AckKind::PubRel, publish.id));
            }
            for publish in batch.iter().filter(|each| each.qos == 2) {
                self.expect_ack(AckKind::PubComp, publish.id);
            }
            if batch.last().is_some_and(|last| last.qos == 0) {
                self.ping();
            }
        }
    }

    /// Publishes at QoS 1 or 2, and returns the reason code.
    #[track_caller]
    pub fn try_publish(&mut self, publish: Publish) -> u8 {
        let publish = publish.id(self.next_id());
        self.send(&publish);
        let reason = self.ack(first_answer(&publish), publish.id);
        if publish.qos == 2 && reason < 0x80 {
            self.release(publish.id);
        }
        reason
    }

    /// Sends PUBREL and waits for PUBCOMP.
    #[track_caller]
    pub fn release(&mut self, id: u16) {
        self.send(Ack::new(AckKind::PubRel, id));
        self.expect_ack(AckKind::PubComp, id);
    }

    /// The next acknowledgement of this kind must be for `id`. Returns its reason code.
    #[track_caller]
    pub fn ack(&mut self, kind: AckKind, id: u16) -> u8 {
        match self.packet_where(|packet| matches!(packet, ServerPacket::Ack(ack) if ack.kind == kind)) {
            ServerPacket::Ack(ack) if ack.id == id => ack.reason,
            other => panic!("expected {kind:?} {id}, got {other:?}"),
        }
    }

    /// The next acknowledgement of this kind must be for `id`, and report success.
    #[track_caller]
    pub fn expect_ack(&mut self, kind: AckKind, id: u16) {
        let reason = self.ack(kind, id);
        assert!(reason < 0x80, "{kind:?} {id} has the reason {reason:#04x}");
    }

    /// Returns once the broker has read everything that this client has sent.
    #[track_caller]
    pub fn ping(&mut self) {
        self.send(PingReq);
        self.packet_where(|packet| *packet == ServerPacket::PingResp);
    }

    /// The next message, left unacknowledged.
    #[track_caller]
    pub fn receive(&mut self) -> Publish {
        match self.packet_where(|packet| matches!(packet, ServerPacket::Publish(_))) {
            ServerPacket::Publish(publish) => publish,
            _ => unreachable!(),
        }
    }

    /// Runs the receiver's side of a message's exchange.
    #[track_caller]
    pub fn acknowledge(&mut self, publish: &Publish) {
        if publish.qos > 0 {
            self.send(Ack::new(first_answer(publish), publish.id));
        }
        if publish.qos == 2 {
            self.expect_ack(AckKind::PubRel, publish.id);
            self.send(Ack::new(AckKind::PubComp, publish.id));
        }
    }

    /// The next message, acknowledged.
    #[track_caller]
    pub fn consume(&mut self) -> Publish {
        let publish = self.receive();
        self.acknowledge(&publish);
        publish
    }

    /// Consumes every message that the broker has for this client, by sending itself one more and waiting for that.
    #[track_caller]
    pub fn drain(&mut self) -> Vec<Publish> {
        // No wildcard at the root matches a `$` topic, so other clients do not see it.
        let sentinel = format!("$sentinel/{}", self.socket().local_addr().expect("a bound socket").port());
        self.subscribe(&sentinel, 0);
        self.send(Publish::new(&sentinel, ""));
        let mut messages = Vec::new();
        loop {
            match self.consume() {
                message if message.topic == sentinel => break,
                message => messages.push(message),
            }
        }
        self.unsubscribe(&[&sentinel]);
        messages
    }

    /// The broker must have nothing for this client.
    #[track_caller]
    pub fn expect_nothing(&mut self) {
        assert_eq!(self.drain(), [], "{:?}", self.version());
        assert_eq!(*self.passed_over(), [], "{:?}", self.version());
    }

    /// Exactly one message must come.
    #[track_caller]
    pub fn expect_one(&mut self) -> Publish {
        let message = self.consume();
        self.expect_nothing();
        message
    }

    /// Exactly these payloads must come, in this order.
    #[track_caller]
    pub fn expect(&mut self, payloads: impl IntoIterator<Item: AsRef<str>>) {
        for payload in payloads {
            assert_eq!(self.consume().text(), payload.as_ref(), "{:?}", self.version());
        }
        self.expect_nothing();
    }

    /// Leaves with a normal DISCONNECT.
    #[track_caller]
    pub fn disconnect(self) {
        self.disconnect_with(Disconnect::default());
    }

    /// Leaves with this DISCONNECT, and waits for the broker to close its side.
    #[track_caller]
    pub fn disconnect_with(mut self, disconnect: Disconnect) {
        self.send(disconnect);
        self.rest();
    }

    /// Ends the stream with no DISCONNECT, and waits until the broker has noticed.
    #[track_caller]
    pub fn vanish(mut self) {
        self.socket().shutdown(Shutdown::Write).expect("an open socket");
        self.rest();
    }
}

fn first_answer(publish: &Publish) -> AckKind {
    if publish.qos == 1 { AckKind::PubAck } else { AckKind::PubRec }
}
