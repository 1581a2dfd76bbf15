//! Each topic's retained value acts as a register: a subscriber reads a value that no acknowledged write had replaced.

use std::collections::BTreeSet;

use crate::{
    model::{
        Message, MessageId, TOPICS, Tick,
        history::{Delivery, History},
    },
    trace::{Violation, require},
};

fn writes<'a>(history: &'a History, topic: &'a str) -> impl Iterator<Item = &'a Message> {
    history.messages.iter().filter(move |write| write.content.retain && write.content.topic == topic && !write.refused)
}

/// Whether the router had promised by `tick` to keep this write.
fn is_kept(history: &History, write: &Message, tick: Tick) -> bool {
    let lasts = write.content.qos > 0 || !history.allowances.refusals && history.halts_since(write.first_sent) == 0;
    lasts && !write.damaged && write.accepted.is_some_and(|accepted| accepted.tick < tick)
}

/// A write that had surely replaced `old` by `tick`.
fn replacement<'a>(history: &'a History, old: &Message, tick: Tick) -> Option<&'a Message> {
    writes(history, old.content.topic).find(|new| {
        let pipelined = old.publisher == new.publisher && old.transmissions == 1 && old.id < new.id;
        let later = pipelined && old.will_of.is_none() || old.settled.is_some_and(|settled| settled < new.first_sent);
        later && is_kept(history, new, tick)
    })
}

/// Every write that may be the topic's value at some time from `tick` on. `None` if it may have no value.
fn candidates<'a>(history: &'a History, topic: &'a str, tick: Tick) -> Option<Vec<&'a Message>> {
    let open: Vec<_> = writes(history, topic).filter(|write| replacement(history, write, tick).is_none()).collect();
    let empties = open.iter().any(|write| write.content.length == 0 || history.may_vanish(write));
    (!empties && open.iter().any(|write| is_kept(history, write, tick))).then_some(open)
}

pub(in crate::model) fn check(history: &History, delivery: &Delivery<'_>) -> Result<(), Violation> {
    let Delivery { session, message, qos, .. } = *delivery;
    let client = session.client;
    require!(message.content.retain, "c{client} got {message} as a retained value, which it is not");
    let asked = || session.subscriptions.subscribes(message.content.topic);
    if let Some(new) = asked().map(|request| request.sent).min().and_then(|tick| replacement(history, message, tick)) {
        return Err(Violation(format!("c{client} got the retained {message}, which {new} had replaced")));
    }
    let earlier = session.retained.get(&message.id).copied().unwrap_or(0);
    require!(qos < 2 || earlier < asked().count(), "duplicate: c{client} got the retained {message} once too often");
    Ok(())
}

/// Once all has drained: each lasting subscription has had the values that were there all along.
pub(in crate::model) fn none_withheld(history: &History) -> Result<(), Violation> {
    for session in history.live_sessions().filter(|session| history.allowances.lossy_client != Some(session.client)) {
        for topic in TOPICS {
            let lasting = session.subscriptions.standing(topic).filter(|request| request.qos > Some(0));
            let asked = lasting.map(|request| request.sent).max();
            if let Some([value]) = asked.and_then(|tick| candidates(history, topic, tick)).as_deref() {
                let served = value.content.qos == 0 || session.retained.contains_key(&value.id);
                require!(served, "c{} subscribed and never got the retained {value}", session.client);
            }
        }
    }
    Ok(())
}

/// A new subscriber to everything on a quiet router was given `found`.
pub(in crate::model) fn none_lost(history: &History, found: &BTreeSet<MessageId>) -> Result<(), Violation> {
    for topic in TOPICS {
        let values = found.iter().filter(|id| history.message(**id).content.topic == topic).count();
        require!(values <= 1, "{topic} has {values} retained values");
        if let Some([.., value]) = candidates(history, topic, history.now.tick).as_deref() {
            require!(values == 1, "loss: {topic} has no retained value, such as {value}");
        }
    }
    Ok(())
}
