//! A client gets only what was published, unchanged, through a subscription of its own and at the right QoS.

use spinetail_wire::{Publish, Version, find_property};

use crate::{
    model::{
        Message,
        history::{Delivery, History, Session},
    },
    trace::{Violation, require},
};

pub(in crate::model) fn intact(message: &Message, publish: &Publish, version: Version) -> Result<(), Violation> {
    require!(publish.topic == message.content.topic, "{message} came under the topic {:?}", publish.topic);
    require!(publish.payload == message.payload(), "{message} came with a changed payload");
    if version == Version::V5 {
        let (left, given) = (find_property!(publish, MessageExpiry), message.content.expiry_seconds);
        require!(left.is_some() == given.is_some() && left <= given, "{message} had expiry {given:?}, now {left:?}");
        let correlation = find_property!(publish, CorrelationData);
        require!(correlation == message.correlation(), "{message} came with Correlation Data {correlation:?}");
    }
    Ok(())
}

pub(in crate::model) fn subscribed(delivery: &Delivery<'_>) -> Result<(), Violation> {
    let Delivery { session, message, qos, retained, .. } = *delivery;
    let (client, content) = (session.client, message.content);
    require!(!message.refused, "c{client} got {message}, which was refused");
    // A member of a group can get a message that waited from before it joined.
    let during = match retained {
        true => 0..u64::MAX,
        false if crate::model::subscriptions::is_shared(content.topic) => message.first_sent..u64::MAX,
        false => message.routed(),
    };
    let granted = session.subscriptions.granted(content.topic, during);
    let Some(most) = granted.most else {
        return Err(Violation(format!("c{client} got {message} without a subscription")));
    };
    let right = content.qos.min(granted.least.unwrap_or(0))..=content.qos.min(most);
    require!(right.contains(&qos), "c{client} got {message} at QoS {qos}, and not in {right:?}");
    Ok(())
}

/// An empty payload has no number, so any deletion of that topic's retained value may be its source.
pub(in crate::model) fn deletion(history: &History, session: &Session, publish: &Publish) -> Result<(), Violation> {
    let mut deletions = history.messages.iter().filter(|m| m.content.length == 0 && m.content.topic == publish.topic);
    let explained = deletions.any(|m| session.subscriptions.granted(m.content.topic, m.routed()).most.is_some());
    require!(explained && !publish.retain, "c{} got {publish:?}, which nobody sent to it", session.client);
    Ok(())
}
