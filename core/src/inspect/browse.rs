//! Shows a queue's messages, and leaves them where they are.

use alloc::{string::String, vec::Vec};

use spinetail_proto_mqtt::{QoS, property::PropertyId};
use spinetail_proto_routing::Frame;

use super::{
    Answer, MAX_PAGE, Message, Messages, Refusal, Reply,
    message::show,
    queues,
    reader::{Found, Reader},
};
use crate::{broker::Parts, linking::Unroutable, message, queue::Item};

#[derive(Debug)]
pub(super) struct Browse {
    reader: Reader,
    payload_bytes: usize,
}

impl Browse {
    pub(super) fn begin(
        parts: &mut Parts,
        name: &str,
        from: u64,
        limit: usize,
        payload_bytes: Option<usize>,
    ) -> Result<Self, Refusal> {
        let ids = Vec::from_iter(queues::find(&parts.state, name)?.into_iter().map(|key| parts.state.queues[key].id));
        let numbers = from.into()..parts.store.journal.stamp().next_number;
        let reader = Reader::begin(parts, &ids, numbers, limit.clamp(1, MAX_PAGE));
        Ok(Self { reader, payload_bytes: payload_bytes.unwrap_or(usize::MAX) })
    }

    pub(super) fn is_ready(&self, parts: &Parts) -> bool {
        self.reader.is_ready(parts)
    }

    pub(super) fn end(self, parts: &mut Parts) -> Reply {
        let failed = || Refusal::Unavailable("the disk has not given the queue's messages back; see the log".into());
        let (page, rest) = self.reader.end(parts).ok_or_else(failed)?;
        let mut items = Vec::new();
        page.iter().for_each(|found| show_found(parts, found, self.payload_bytes, &mut items));
        Ok(Answer::Browse(Messages {
            items,
            next: (!rest.is_empty()).then(|| rest.start.into()),
            end: rest.end.into(),
        }))
    }
}

fn show_found(parts: &Parts, Found { queue, number, parcel }: &Found, most: usize, items: &mut Vec<Message>) {
    let Some(queue) = parts.state.queues.find(*queue).map(|key| &parts.state.queues[key]) else { return };
    let Item { delivery, message, .. } = parcel.item();
    let is_dead = parts.state.dead_letters.contains_key(&queue.id);
    let in_flight = match queue.peer.filter(|_| queue.cumulative) {
        Some(peer) => parts.state.network[peer].outbound.sent.is_some_and(|sent| u64::from(*number) <= sent.number),
        None => !is_dead && *number < queue.backlog.cursor && queue.backlog.is_live(*number),
    };
    // What a session has left behind is still tagged with its subscription identifiers.
    let has_reason = is_dead && delivery.tag.first().is_some_and(|it| *it != PropertyId::SubscriptionIdentifier as u8);
    let reason = has_reason.then(|| String::from_utf8_lossy(Unroutable::decode(delivery.tag).reason).into_owned());
    let mut add = |message: &message::Message<'_>| {
        let shown = show(parts, *number, message, message.payload.len(), most);
        items.push(Message { in_flight, reason: reason.clone(), ..shown });
    };

    if queue.peer.is_none() || queue.cumulative {
        add(&message);
    } else if let Ok(Frame::Transfer(envelope, _)) = Frame::decode(message.payload) {
        for cargo in envelope.messages().flatten() {
            let qos = QoS::from_bits(cargo.qos).unwrap_or(QoS::ExactlyOnce);
            add(&message::Message {
                retain: cargo.retained.is_some(),
                expiry: cargo.expiry.map(|left| u64::from(left).saturating_sub(envelope.waited_ms / 1000) as u32),
                properties: cargo.properties,
                ..message::Message::bare(qos, message.received, cargo.topic, cargo.payload)
            });
        }
    }
}
