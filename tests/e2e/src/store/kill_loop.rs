//! `kill -9` again and again in mid-stream, with clients that keep their side of each exchange across the crashes.

use std::collections::{BTreeMap, HashSet};
use std::sync::mpsc::{self, Sender};
use std::thread;

use spinetail_wire::AckKind::{PubAck, PubComp, PubRec, PubRel};
use spinetail_wire::Version::{V5, V311};
use spinetail_wire::{Ack, ServerPacket};

use super::{Stream, number_of, with_segments_of};
use crate::{Binary, Client, PATIENCE};

const WINDOW: usize = 64;

// A send fails once the broker is dead. The read that follows it then ends the round.

struct Publisher {
    stream: Stream<'static>,
    begun: usize,
    /// The unfinished messages, and whether each has had its PUBREC.
    open: BTreeMap<usize, bool>,
}

fn id_of(number: usize) -> u16 {
    (number % usize::from(u16::MAX)) as u16 + 1
}

impl Publisher {
    /// Resends what is open, and goes on until the broker dies or `total` messages are finished.
    fn run(&mut self, client: &mut Client, total: usize, finished: &Sender<()>) {
        for (&number, &received) in &self.open {
            let _ = match received {
                true => client.try_send(Ack::new(PubRel, id_of(number))),
                false => client.try_send(self.stream.message(number).id(id_of(number)).dup()),
            };
        }
        while self.begun < total || !self.open.is_empty() {
            while self.begun < total && self.open.len() < WINDOW {
                let _ = client.try_send(self.stream.message(self.begun).id(id_of(self.begun)));
                self.open.insert(self.begun, false);
                self.begun += 1;
            }
            let ack = match client.packet() {
                Some(ServerPacket::Ack(ack)) if ack.reason == 0 => ack,
                None => return,
                other => panic!("the publisher got {other:?}"),
            };
            let number = *self.open.keys().find(|number| id_of(**number) == ack.id).expect("an open packet id");
            if ack.kind == PubRec {
                self.open.insert(number, true);
                let _ = client.try_send(Ack::new(PubRel, ack.id));
            } else {
                self.open.remove(&number);
                finished.send(()).expect("a receiver that outlives the round");
            }
        }
    }
}

#[derive(Default)]
struct Subscriber {
    /// All messages before this one have come.
    next: usize,
    unreleased: HashSet<u16>,
}

impl Subscriber {
    /// Consumes until the broker dies or `total` messages are finished. Only QoS 1 may repeat a message.
    fn run(&mut self, client: &mut Client, stream: Stream<'_>, total: usize) {
        while self.next < total || !self.unreleased.is_empty() {
            let answer = match client.packet() {
                Some(ServerPacket::Publish(message)) => {
                    let number = number_of(&message);
                    assert_eq!((&message.payload, message.qos), (&stream.message(number).payload, stream.qos));
                    let is_new = if stream.qos == 2 { self.unreleased.insert(message.id) } else { number >= self.next };
                    if is_new {
                        assert_eq!(number, self.next, "a message was lost or repeated");
                        self.next += 1;
                    }
                    Ack::new(if stream.qos == 2 { PubRec } else { PubAck }, message.id)
                }
                Some(ServerPacket::Ack(Ack { kind: PubRel, id, .. })) => {
                    self.unreleased.remove(&id);
                    Ack::new(PubComp, id)
                }
                None => return,
                other => panic!("the subscriber got {other:?}"),
            };
            let _ = client.try_send(answer);
        }
    }
}

/// Kills the broker `kills` times under load. One subscriber consumes all along, and one only at the end.
pub fn kill_loop(binary: Binary, qos: u8, kills: usize) {
    let stream = Stream { topic: "t", bytes: 300, qos };
    // Small segments, so that kills also meet a change of segment, a checkpoint or a removal.
    let mut broker = binary.start_with(with_segments_of(kills * (32 << 10)));
    for id in ["online", "offline"] {
        broker.absent_subscriber(V311, id, stream.topic, qos);
    }
    broker.persistent(V311, "p").disconnect();
    let (mut publisher, mut online) = (Publisher { stream, begun: 0, open: BTreeMap::new() }, Subscriber::default());
    for round in 0..kills {
        let (mut sending, mut receiving) = (broker.resume(V311, "p"), broker.resume(V5, "online"));
        let (finished, progress) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(|| publisher.run(&mut sending, usize::MAX, &finished));
            scope.spawn(|| online.run(&mut receiving, stream, usize::MAX));
            let progressed = (0..=round * 337 % 900).all(|_| progress.recv_timeout(PATIENCE).is_ok());
            broker.kill();
            assert!(progressed, "the publisher got no answers in round {round}");
        });
        assert_eq!(broker.log().matching(&["damaged"]), [""; 0]);
        broker.restart();
        if round % 3 == 0 {
            // This one meets the writes with which a start ends.
            broker.kill_and_restart();
        }
    }

    // The last message is new, so that no repeat can follow it.
    let total = publisher.begun + 1;
    let (finished, _progress) = mpsc::channel();
    publisher.run(&mut broker.resume(V311, "p"), total, &finished);
    assert_eq!(publisher.open, BTreeMap::new());
    for (id, mut subscriber) in [("online", online), ("offline", Subscriber::default())] {
        let mut client = broker.resume(V5, id);
        subscriber.run(&mut client, stream, total);
        assert_eq!(subscriber.next, total, "{id}");
        client.expect_nothing();
    }
}
