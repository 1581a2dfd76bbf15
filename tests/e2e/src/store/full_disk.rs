//! A disk that runs out of space and gets it back, whatever the means.

use spinetail_wire::{Ack, AckKind, ServerPacket, Version};

use super::{Stream, eventually, number_of};
use crate::{Broker, Client};

const STREAM: Stream<'_> = Stream { topic: "t", bytes: 4000, qos: 1 };

/// More than any disk that is meant to be full can take.
const MOST_MESSAGES: usize = 10_000;

/// Offers messages one at a time, and remembers what became of them.
#[derive(Default)]
struct Publisher {
    client: Option<Client>,
    offered: usize,
    accepted: Vec<usize>,
    /// Their connection was closed instead, so they may or may not have been stored.
    unanswered: Vec<usize>,
}

impl Publisher {
    fn offer(&mut self, broker: &Broker) -> bool {
        let client = self.client.get_or_insert_with(|| broker.client(Version::V5, "p"));
        let number = self.offered;
        self.offered += 1;
        client.send(STREAM.message(number).id(1));
        match client.packet() {
            Some(ServerPacket::Ack(Ack { kind: AckKind::PubAck, id: 1, reason: 0, .. })) => self.accepted.push(number),
            Some(ServerPacket::Ack(Ack { kind: AckKind::PubAck, id: 1, reason: 0x97, .. })) => {}
            None | Some(ServerPacket::Disconnect(_)) => {
                self.unanswered.push(number);
                self.client = None;
            }
            other => panic!("message {number} was answered with {other:?}"),
        }
        self.accepted.last() == Some(&number)
    }
}

/// Calls `squeeze`, publishes for an absent session until the broker says no and logs `complaint`, and calls `relieve`.
/// The broker must recover by itself, and deliver everything that it acknowledged after a crash.
pub fn outlast_a_full_disk(broker: &mut Broker, complaint: &str, squeeze: impl FnOnce(), relieve: impl FnOnce()) {
    broker.absent_subscriber(Version::V311, "s1", STREAM.topic, 1);
    let mut publisher = Publisher::default();
    assert!(publisher.offer(broker));
    squeeze();
    assert!((0..MOST_MESSAGES).any(|_| !publisher.offer(broker)), "the disk never became full");
    broker.log().expect(&[complaint]);
    for _ in 0..20 {
        publisher.offer(broker);
    }

    let mut live = broker.subscriber(Version::V311, "live", "live", 1);
    Stream::new("live").publish(&mut live, 0..1);
    Stream::new("live").consume(&mut live, 0..1);

    relieve();
    eventually(|| publisher.offer(broker).then_some(()).ok_or("publishes are still refused".into()));
    assert!((0..100).all(|_| publisher.offer(broker)), "a publish was refused after the recovery");
    broker.kill_and_restart();
    let mut delivered: Vec<_> = broker.resume(Version::V311, "s1").drain().iter().map(number_of).collect();
    delivered.retain(|number| !publisher.unanswered.contains(number));
    assert_eq!(delivered, publisher.accepted);
    assert_eq!(broker.log().matching(&["damaged"]), [""; 0]);
}
