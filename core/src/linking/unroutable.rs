//! The queue `unroutable`, and the way out of it.

use alloc::vec::Vec;
use core::time::Duration;

use spinetail_proto_mqtt::QoS;

use super::look_up;
use crate::{
    Event,
    broker::{Broker, Parts, Source, exit},
    message::{Delivery, Message},
    network::ADDRESS_PREFIX,
    queue::QueueKey,
    state::State,
};

pub(crate) const UNROUTABLE: &str = "unroutable";
const LOG_EVERY: Duration = Duration::from_secs(10);

/// What the queue keeps with a message, with a zero byte between its parts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Unroutable<'a> {
    pub(crate) reason: &'a [u8],
    /// The router that it was for, unless its topic names that.
    pub(super) router: Option<&'a [u8]>,
    /// Its tag in that router's queue, if it was there.
    pub(super) tag: Option<&'a [u8]>,
}

impl<'a> Unroutable<'a> {
    pub(crate) fn decode(bytes: &'a [u8]) -> Self {
        let mut parts = bytes.splitn(3, |byte| *byte == 0);
        Self { reason: parts.next().unwrap_or_default(), router: parts.next(), tag: parts.next() }
    }
}

/// The queue, for a message that the log should hear of.
pub(super) fn queue(parts: &mut Parts, router: &str, reason: &str) -> QueueKey {
    if parts.links.quiet_until <= parts.now() {
        parts.links.quiet_until = parts.now() + LOG_EVERY;
        parts.report.event(Event::Unroutable { router: router.into(), cause: reason.into() });
    }
    exit::dead_letters(parts, UNROUTABLE)
}

/// Puts aside a message that was on its way to `router`, in whose queue it may have had a `tag`.
pub(super) fn put_aside(parts: &mut Parts, router: &str, reason: &str, tag: Option<&[u8]>, message: &Message<'_>) {
    let kept = Vec::from_iter([reason.as_bytes(), router.as_bytes()].into_iter().chain(tag)).join(&0);
    let key = queue(parts, router, reason);
    exit::store_for(parts, key, &kept, message);
}

/// The queue of the router that a message was for, if that is known by now.
pub(crate) fn destination(state: &State, kept: &[u8], message: &Message<'_>) -> Option<QueueKey> {
    let in_topic = || Some(look_up(state, message.topic.strip_prefix(ADDRESS_PREFIX.as_bytes())?).0);
    let name = Unroutable::decode(kept).router.map_or_else(in_topic, |name| str::from_utf8(name).ok())?;
    Some(&state.network[state.network.find(name)?]).filter(|peer| peer.is_known()).map(|peer| peer.queue)
}

/// Sends a message of the queue to the router that it was for. One that still cannot go comes back at the end.
pub(crate) fn route_again(broker: &mut Broker, kept: &[u8], message: &Message<'_>) {
    let (Broker { parts, publisher, .. }, Unroutable { router, tag, .. }) = (broker, Unroutable::decode(kept));
    let queue = destination(&parts.state, kept, message).filter(|queue| parts.state.allows(*queue, message.topic));
    if let Some((queue, tag)) = queue.zip(tag) {
        return exit::store_as(parts, queue, Delivery { qos: QoS::AtLeastOnce, retain: message.retain, tag }, message);
    }
    let addressed = router.map(|router| [ADDRESS_PREFIX.as_bytes(), router, b"/", message.topic].concat());
    let (topic, qos) = (addressed.as_deref().unwrap_or(message.topic), message.qos.max(QoS::AtLeastOnce));
    let _ = publisher.publish(parts, Source::Replay, &Message { topic, qos, ..*message });
}
