//! Numbered messages of one size, sent and checked by the million without keeping any.

use std::ops::Range;

use spinetail_wire::{Ack, AckKind, Encode, Publish, ServerPacket};

use crate::Client;

const DIGITS: usize = 10;

/// Well below the broker's window, so that it never waits for answers that are being held back.
const ANSWERS_PER_WRITE: usize = 128;

/// The messages on one topic.
#[derive(Clone, Copy, Debug)]
pub struct Stream<'a> {
    /// Where they are published.
    pub topic: &'a str,
    /// The length of each payload, at least 12.
    pub bytes: usize,
    /// 0, 1 or 2.
    pub qos: u8,
}

/// The number of a message of any [`Stream`].
#[track_caller]
pub fn number_of(message: &Publish) -> usize {
    let number = message.payload.get(1..=DIGITS).and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
    number.unwrap_or_else(|| panic!("{message:?} has no number"))
}

impl<'a> Stream<'a> {
    /// Messages of 1 KiB at QoS 1.
    pub const fn new(topic: &'a str) -> Self {
        Self { topic, bytes: 1024, qos: 1 }
    }

    /// The message with this number. Its payload starts with `<`, the number and `>`.
    pub fn message(self, number: usize) -> Publish {
        let mut payload = vec![b'a' + (number % 26) as u8; self.bytes];
        payload[..DIGITS + 2].copy_from_slice(format!("<{number:0DIGITS$}>").as_bytes());
        Publish::new(self.topic, payload).qos(self.qos)
    }

    /// Publishes these messages, which must all be accepted.
    #[track_caller]
    pub fn publish(self, publisher: &mut Client, numbers: Range<usize>) {
        publisher.publish_all(numbers.map(|number| self.message(number)));
    }

    /// Consumes these messages, which must be the next to come, whole and in order.
    #[track_caller]
    pub fn consume(self, subscriber: &mut Client, numbers: impl IntoIterator<Item = usize>) {
        let mut numbers = numbers.into_iter().peekable();
        let (mut answers, mut unreleased) = (Vec::new(), 0);
        while numbers.peek().is_some() || unreleased > 0 {
            let answer = match subscriber.packet() {
                Some(ServerPacket::Publish(message)) => {
                    let Some(due) = numbers.next() else { panic!("{message:?} is one too many") };
                    let expected = self.message(due);
                    let is_right = (&message.payload, message.qos) == (&expected.payload, self.qos);
                    assert!(is_right && message.topic == self.topic, "expected {expected:?}, got {message:?}");
                    unreleased += usize::from(self.qos == 2);
                    let kind = [None, Some(AckKind::PubAck), Some(AckKind::PubRec)][usize::from(self.qos)];
                    kind.map(|kind| Ack::new(kind, message.id))
                }
                Some(ServerPacket::Ack(Ack { kind: AckKind::PubRel, id, .. })) => {
                    unreleased -= 1;
                    Some(Ack::new(AckKind::PubComp, id))
                }
                other => panic!("expected message {:?}, got {other:?}", numbers.peek()),
            };
            answers.extend(answer.map(|answer| answer.encode(subscriber.version())));
            if answers.len() == ANSWERS_PER_WRITE || numbers.peek().is_none() {
                subscriber.send(answers.concat());
                answers.clear();
            }
        }
    }
}
