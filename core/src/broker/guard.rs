//! What a connected client may publish and subscribe to, by its grants and by the router's limits.

use alloc::{borrow::Cow, format, string::String, vec::Vec};
use core::time::Duration;

use spinetail_proto_mqtt::{ReasonCode, Version, topic::split_shared};

use super::Parts;
use crate::{
    Event, ResourceLimits,
    access::shown_client_id,
    connection::ConnectionKey,
    message::Message,
    queue::{QueueId, QueueKey},
    state::State,
    system::is_system,
};

const LOG_REFUSALS_EVERY: Duration = Duration::from_secs(1);
const MAX_LOGGED_TOPIC_BYTES: usize = 200;

/// Why something is refused.
#[derive(Debug)]
pub(super) struct Refusal {
    pub(super) reason: ReasonCode,
    pub(super) text: String,
}

/// The last topic that a session was allowed to publish to.
#[derive(Debug, Default)]
pub(crate) struct Allowed(Option<QueueId>, Vec<u8>);

fn quoted(topic: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(&topic[..topic.len().min(MAX_LOGGED_TOPIC_BYTES)]))
}

/// Holds a topic or a filter to the limits on its size.
#[inline]
pub(super) fn check_size(limits: &ResourceLimits, topic: &[u8], reason: ReasonCode) -> Result<(), Refusal> {
    // A topic has at most one more level than bytes.
    if topic.len() < limits.topic_bytes.min(limits.topic_levels) {
        return Ok(());
    }
    let text = if topic.len() > limits.topic_bytes {
        format!("{} is longer than the max-topic-length of {}", quoted(topic), limits.topic_bytes)
    } else if topic.iter().filter(|byte| **byte == b'/').count() >= limits.topic_levels {
        format!("{} is deeper than the max-topic-levels of {}", quoted(topic), limits.topic_levels)
    } else {
        return Ok(());
    };
    Err(Refusal { reason, text })
}

/// Checks a publish before anything is done with it.
#[inline]
pub(super) fn check_publish(
    parts: &mut Parts,
    key: ConnectionKey,
    session: QueueKey,
    message: &Message<'_>,
) -> Result<(), Refusal> {
    let limits = &parts.settings.limits;
    check_size(limits, message.topic, ReasonCode::TOPIC_NAME_INVALID)?;
    if parts.state.access.enabled || message.retain || limits.publish_rate.is_some() || is_system(message.topic) {
        return check_further(parts, key, session, message);
    }
    Ok(())
}

#[inline(never)]
fn check_further(
    parts: &mut Parts,
    key: ConnectionKey,
    session: QueueKey,
    message: &Message<'_>,
) -> Result<(), Refusal> {
    let Parts { settings, state, connections, allowed, .. } = parts;
    if let Some(rate) = settings.limits.publish_rate {
        let (now_us, paid_us) = (message.received.millis().saturating_mul(1000), &mut connections[key].rate_paid_us);
        *paid_us = now_us.max(*paid_us).saturating_add(1_000_000 / u64::from(rate.max(1)));
        if *paid_us > now_us.saturating_add(1_000_000) {
            return Err(Refusal {
                reason: ReasonCode::MESSAGE_RATE_TOO_HIGH,
                text: format!("it passed the max-publish-rate of {rate} a second"),
            });
        }
    }
    if is_system(message.topic) {
        // Mosquitto's bridges publish their state there, and in MQTT 3 a refusal would close them. It reaches nobody.
        let text = format!("it published to {}, and only the broker writes under $SYS", quoted(message.topic));
        let can_be_told = connections[key].outbound.version() == Version::V5;
        return if can_be_told { Err(Refusal { reason: ReasonCode::NOT_AUTHORIZED, text }) } else { Ok(()) };
    }
    let id = Some(state.queues[session].id);
    if state.access.enabled && (allowed.0 != id || allowed.1 != message.topic) {
        let rights = state.sessions.get(session).and_then(|session| state.access.of_session(session));
        if !rights.is_some_and(|rights| rights.allow_publish(message.topic)) {
            return Err(Refusal {
                reason: ReasonCode::NOT_AUTHORIZED,
                text: format!("it has no grant to publish to {}", quoted(message.topic)),
            });
        }
        allowed.0 = id;
        allowed.1.clear();
        allowed.1.extend_from_slice(message.topic);
    }
    if message.retain && !has_room_to_retain(state, &settings.limits, message) {
        let text =
            format!("the retained values are at the max-retained-size of {} bytes", settings.limits.retained_bytes);
        return Err(Refusal { reason: ReasonCode::QUOTA_EXCEEDED, text });
    }
    Ok(())
}

/// At the limit, a value can still be deleted, or replaced by one that is no larger.
pub(super) fn has_room_to_retain(state: &State, limits: &ResourceLimits, message: &Message<'_>) -> bool {
    let (retained, weight) = (&state.retained, message.weight());
    let shrinks = || {
        retained.get(message.topic).is_some()
            && (message.payload.is_empty() || weight <= retained.weight(message.topic))
    };
    retained.bytes() + u64::from(weight) <= limits.retained_bytes || shrinks()
}

/// The name under which the session's account has a shared subscription. Any other filter is its own name.
pub(super) fn scoped_filter<'a>(state: &State, key: QueueKey, filter: &'a str) -> Cow<'a, str> {
    let rights = state.sessions.get(key).and_then(|session| state.access.of_session(session));
    match split_shared(filter).zip(rights.as_ref().and_then(|rights| rights.account())) {
        Some(((group, filter), account)) => format!("$share/{account}:{group}/{filter}").into(),
        None => filter.into(),
    }
}

/// A plain filter may be wider than the grants, since each message is checked. A group's messages are not.
pub(super) fn may_subscribe(state: &State, key: QueueKey, filter: &str) -> bool {
    let Some((session, rights)) =
        state.sessions.get(key).and_then(|session| Some((session, state.access.of_session(session)?)))
    else {
        return true;
    };
    match split_shared(filter) {
        Some((_, filter)) => rights.allow_all(session.right_to_receive(), filter),
        None => rights.allow_some(session.right_to_receive(), filter),
    }
}

pub(super) fn check_subscribe(parts: &Parts, key: QueueKey, filter: &str, is_new: bool) -> Result<(), Refusal> {
    let limits = &parts.settings.limits;
    check_size(limits, filter.as_bytes(), ReasonCode::TOPIC_FILTER_INVALID)?;
    if !may_subscribe(&parts.state, key, filter) {
        return Err(Refusal {
            reason: ReasonCode::NOT_AUTHORIZED,
            text: format!("it has no grant to subscribe to {}", quoted(filter.as_bytes())),
        });
    }
    if is_new && parts.state.queues[key].durable && parts.store.is_overdrawn() {
        return Err(Refusal {
            reason: ReasonCode::QUOTA_EXCEEDED,
            text: "the store is too full for another subscription".into(),
        });
    }
    if is_new
        && parts.state.sessions.get(key).is_some_and(|session| session.subscriptions as usize >= limits.subscriptions)
    {
        return Err(Refusal {
            reason: ReasonCode::QUOTA_EXCEEDED,
            text: format!("it is at the max-subscriptions of {}", limits.subscriptions),
        });
    }
    Ok(())
}

/// Logs a refusal that leaves the client connected, but not too many of them.
pub(super) fn log(parts: &mut Parts, key: ConnectionKey, session: QueueKey, cause: String) {
    let (now, connection) = (parts.now(), &mut parts.connections[key]);
    if connection.quiet_until <= now {
        connection.quiet_until = now + LOG_REFUSALS_EVERY;
        let client =
            parts.state.sessions.get(session).map(|session| shown_client_id(&session.client_id)).unwrap_or_default();
        parts.report.event(Event::Refused { client, cause });
    }
}
